//! Steps through DER. Signatures cover the bytes as they were sent, so nothing is decoded and encoded again.

use std::time::SystemTime;

use der::asn1::{AnyRef, GeneralizedTime, ObjectIdentifier, UtcTime};
use der::{Decode as _, Reader as _, SliceReader, Tag, Tagged as _};

use crate::Error;

/// One value: its tag, its length and its content.
#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    pub(crate) whole: &'a [u8],
    any: AnyRef<'a>,
}

impl<'a> Value<'a> {
    pub(crate) fn parse(whole: &'a [u8]) -> Result<Self, Error> {
        let any = AnyRef::from_der(whole)?;
        Ok(Self { whole, any })
    }

    pub(crate) fn content(self) -> &'a [u8] {
        self.any.value()
    }

    pub(crate) fn is(self, tag: Tag) -> bool {
        self.any.tag() == tag
    }

    /// Whether its tag is `[number]`.
    pub(crate) fn is_field(self, number: u32) -> bool {
        let tag = self.any.tag();
        tag.is_context_specific() && tag.number().value() == number
    }

    pub(crate) fn is_oid(self, oid: ObjectIdentifier) -> bool {
        self.is(Tag::ObjectIdentifier) && self.content() == oid.as_bytes()
    }

    /// The values in a sequence, a set or a tagged field.
    pub(crate) fn items(self) -> Result<Vec<Self>, Error> {
        if !self.any.tag().is_constructed() {
            return Err(Error::Malformed);
        }
        let (mut reader, mut items) = (SliceReader::new(self.content())?, Vec::new());
        while !reader.is_finished() {
            items.push(Self::parse(reader.tlv_bytes()?)?);
        }
        Ok(items)
    }

    /// The first `N` of its items.
    pub(crate) fn first<const N: usize>(self) -> Result<[Self; N], Error> {
        self.items()?.first_chunk().copied().ok_or(Error::Malformed)
    }

    /// A time, less any fraction of a second.
    pub(crate) fn time(self) -> Result<SystemTime, Error> {
        if self.is(Tag::UtcTime) {
            return Ok(self.any.decode_as::<UtcTime>()?.to_system_time());
        }
        let whole_seconds = match self.content().split_at_checked(14) {
            Some((seconds, [b'.', .., b'Z'])) => [seconds, b"Z"].concat(),
            _ => self.content().to_vec(),
        };
        let time: GeneralizedTime = AnyRef::new(self.any.tag(), &whole_seconds)?.decode_as()?;
        Ok(time.to_system_time())
    }
}

/// Of `items` that each begin with an identifier, as attributes and extensions do, the rest of the one with `oid`.
pub(crate) fn lookup<'a>(
    items: &[Value<'a>],
    oid: ObjectIdentifier,
) -> Result<Option<Vec<Value<'a>>>, Error> {
    for item in items {
        if let [name, rest @ ..] = &item.items()?[..]
            && name.is_oid(oid)
        {
            return Ok(Some(rest.to_vec()));
        }
    }
    Ok(None)
}

pub(crate) const fn oid(dotted: &str) -> ObjectIdentifier {
    ObjectIdentifier::new_unwrap(dotted)
}
