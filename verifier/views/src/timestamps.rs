//! Holds the times that a recording claims against those that a timestamp authority attests.

use std::time::{Duration, SystemTime};

use deed_evidence::{Header, PublicKey, Seal, Token};
use deed_timestamp::{CLOCK_TOLERANCE, Stamp, verify};
use humantime::{format_duration, format_rfc3339_seconds, parse_rfc3339};
use serde::Serialize;

use crate::describe::inert;

const UNSTAMPED_SEAL: &str = "its seal has no timestamp; `deed timestamp FILE --url URL` adds one. \
    The file is intact, and gets its verdicts without --timestamp-root";

/// What is known of a recording's times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
#[non_exhaustive]
pub enum Timestamps {
    /// It has no timestamps, so its times are the word of the key's holder.
    Claimed,
    /// It has timestamps, and no root was given to check them with.
    Unchecked,
    /// An authority that a given root vouches for has attested them.
    Attested {
        /// When the run started.
        start: AttestedTime,
        /// By when it was sealed. `None` if it has no seal.
        seal: Option<AttestedTime>,
    },
    /// Timestamps were required, and one is missing or does not hold.
    Refused,
}

/// What one timestamp attests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct AttestedTime {
    /// RFC 3339, UTC.
    pub time: String,
    /// The common name in the authority's certificate.
    pub authority: String,
    /// How long after the time that the recording claims, if that is more than clocks may differ.
    /// Only a seal's timestamp may be late.
    pub late_by_seconds: Option<u64>,
}

impl Timestamps {
    /// With any `roots`, timestamps are required, and an error says why the recording is refused.
    pub(crate) fn check(
        (header, seal): (&Header, Option<&Seal>),
        signer: &PublicKey,
        roots: &[Vec<u8>],
    ) -> Result<Self, String> {
        let token = match (&header.timestamp, roots) {
            (None, []) => return Ok(Self::Claimed),
            (Some(_), []) => return Ok(Self::Unchecked),
            (None, _) => {
                return Err("it has no timestamps, as it was recorded without --timestamp".into());
            }
            (Some(token), _) => token,
        };
        let start = verify(token, &header.start_statement(signer), roots);
        let start = start.map_err(|error| format!("the timestamp of its start {error}"))?;
        let claimed = claimed_time(&header.started)?;
        if start.distance(claimed) > CLOCK_TOLERANCE {
            return Err(format!(
                "it claims to have started at {}, but its start was stamped at {}",
                header.started,
                format_rfc3339_seconds(start.time)
            ));
        }
        let seal = seal.map(|seal| check_seal(seal, &start, roots));
        Ok(Self::Attested {
            seal: seal.transpose()?,
            start: AttestedTime::new(start, claimed),
        })
    }

    pub(crate) fn word(&self) -> &'static str {
        match self {
            Self::Claimed => "claimed",
            Self::Unchecked => "unchecked",
            Self::Attested { .. } => "attested",
            Self::Refused => "refused",
        }
    }
}

fn check_seal(seal: &Seal, start: &Stamp, roots: &[Vec<u8>]) -> Result<AttestedTime, String> {
    let token = (seal.timestamp.as_ref()).ok_or(UNSTAMPED_SEAL)?;
    let stamp = verify(token, &Token::seal_statement(seal.digest), roots);
    let stamp = stamp.map_err(|error| format!("the timestamp of its seal {error}"))?;
    let claimed = claimed_time(&seal.summary.ended)?;
    if claimed > stamp.time + CLOCK_TOLERANCE || claimed + CLOCK_TOLERANCE < start.time {
        return Err(format!(
            "it claims to have ended at {}, but its start was stamped at {} and its seal at {}",
            seal.summary.ended,
            format_rfc3339_seconds(start.time),
            format_rfc3339_seconds(stamp.time)
        ));
    }
    Ok(AttestedTime::new(stamp, claimed))
}

fn claimed_time(text: &str) -> Result<SystemTime, String> {
    parse_rfc3339(text).map_err(|_| "a time that it claims is not in RFC 3339, UTC".into())
}

impl AttestedTime {
    fn new(stamp: Stamp, claimed: SystemTime) -> Self {
        let late = Some(stamp.distance(claimed)).filter(|it| *it > CLOCK_TOLERANCE);
        Self {
            time: format_rfc3339_seconds(stamp.time).to_string(),
            authority: stamp.authority,
            late_by_seconds: late.map(|it| it.as_secs()),
        }
    }

    /// The time and who attests it, safe for a terminal.
    pub(crate) fn describe(&self) -> String {
        let late = self.late_by_seconds.map(Duration::from_secs);
        let late = late.map(|it| format!(", {} after the claimed end", format_duration(it)));
        let (authority, late) = (inert(&self.authority), late.unwrap_or_default());
        format!("{} (attested by {authority}{late})", self.time)
    }
}
