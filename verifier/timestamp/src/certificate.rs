//! The fields of an X.509 certificate that `webpki` does not give.

use std::ops::RangeInclusive;
use std::time::SystemTime;

use der::asn1::ObjectIdentifier;

use crate::Error;
use crate::asn1::{Value, lookup, oid};

const COMMON_NAME: ObjectIdentifier = oid("2.5.4.3");
const EXTENDED_KEY_USAGE: ObjectIdentifier = oid("2.5.29.37");
pub(crate) static TIME_STAMPING: ObjectIdentifier = oid("1.3.6.1.5.5.7.3.8");

pub(crate) struct Certificate<'a> {
    pub(crate) der: &'a [u8],
    pub(crate) validity: RangeInclusive<SystemTime>,
    subject: Value<'a>,
    extensions: Vec<Value<'a>>,
}

impl<'a> Certificate<'a> {
    pub(crate) fn parse(der: &'a [u8]) -> Result<Self, Error> {
        let [signed] = Value::parse(der)?.first()?;
        let mut fields = signed.items()?;
        // The version, which the oldest certificates lack.
        fields.retain(|field| !field.is_field(0));
        let [_serial, _algorithm, _issuer, validity, subject, rest @ ..] = &fields[..] else {
            return Err(Error::Malformed);
        };
        let [from, until] = validity.first()?;
        let extensions = match rest.iter().find(|field| field.is_field(3)) {
            Some(field) => field.first::<1>()?[0].items()?,
            None => Vec::new(),
        };
        Ok(Self {
            der,
            validity: from.time()?..=until.time()?,
            subject: *subject,
            extensions,
        })
    }

    /// RFC 3161, 2.3: the extension is critical, and names no other purpose.
    pub(crate) fn is_for_time_stamping(&self) -> Result<bool, Error> {
        let usage = lookup(&self.extensions, EXTENDED_KEY_USAGE)?;
        let Some([critical, purposes]) = usage.as_deref() else {
            return Ok(false);
        };
        let purposes = Value::parse(purposes.content())?.items()?;
        Ok(critical.content() == [0xff]
            && matches!(purposes[..], [only] if only.is_oid(TIME_STAMPING)))
    }

    pub(crate) fn common_name(&self) -> Option<String> {
        let parts = self.subject.items().ok()?.into_iter();
        let parts = Vec::from_iter(parts.filter_map(|part| part.items().ok()).flatten());
        let name = *lookup(&parts, COMMON_NAME).ok()??.first()?;
        Some(String::from_utf8_lossy(name.content()).into())
    }
}
