//! How a run stands in a set: against the receipts, or against the other runs of its key.

use deed_reconcile::Status;
use serde::Serialize;

/// How a run stands against the receipts, or in its key's sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Standing {
    /// It has both receipts, and the seal that they name. In a sequence, no other run contradicts it.
    Confirmed,
    /// It has only one receipt, so it could have been chosen or signed again afterwards.
    Unconfirmed,
    /// It has a receipt, and no trusted recording.
    Withheld,
    /// It has no receipt.
    Extra,
    /// Several recordings are of it or have its number, or it has two starts.
    Doubled,
    /// Its start or seal is not the one that its receipt or a later run names.
    ReSigned,
    /// Its receipt or a later run names a seal, and the recording ends before that.
    CutShort,
    /// A later run of its key is here, and it is not.
    Missing,
    /// It has no place in a sequence, as `deed tasks` and the first release do not number runs.
    Unnumbered,
    /// It stands for a receipt whose signature does not hold.
    Forged,
}

impl Standing {
    pub(crate) fn status(self) -> Status {
        match self {
            Self::Confirmed => Status::Clean,
            Self::Unconfirmed | Self::Unnumbered => Status::Unknown,
            _ => Status::Refused,
        }
    }

    /// Whether the report that has it is of no recording.
    pub(crate) fn has_no_recording(self) -> bool {
        matches!(self, Self::Withheld | Self::Missing | Self::Forged)
    }

    pub(crate) fn word(self) -> &'static str {
        match self {
            Self::Confirmed => "confirmed",
            Self::Unconfirmed => "unconfirmed",
            Self::Withheld => "withheld",
            Self::Extra => "extra",
            Self::Doubled => "doubled",
            Self::ReSigned => "re-signed",
            Self::CutShort => "cut short",
            Self::Missing => "missing",
            Self::Unnumbered => "unnumbered",
            Self::Forged => "forged",
        }
    }
}
