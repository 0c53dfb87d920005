//! A run's place among the runs of its key, and the statement of its start.

use std::fmt::Write as _;

use serde::{Deserialize, Serialize};

use crate::{Digest, Header, PublicKey};

/// A run's number, and what it says of the runs before it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Sequence {
    /// The key's first run is 1.
    pub number: u64,
    /// The [`Header::start_digest`] of the run before. Starts are chained, and not seals,
    /// because that run may still be going, or may have been killed.
    pub previous: Option<Digest>,
    /// The number and seal digest of each run that was sealed since the run before started.
    pub sealed: Vec<(u64, Digest)>,
}

impl Header {
    /// The text that stands for the run's start: in its timestamp, its receipts and the next run.
    ///
    /// It leaves out the command, which is masked again if a secret in it turns up during the run.
    pub fn start_statement(&self, signer: &PublicKey) -> String {
        let mut text = format!("deed start\nkey {}\n", signer.fingerprint());
        if let Some(sequence) = &self.sequence {
            _ = writeln!(text, "number {}", sequence.number);
            if let Some(previous) = sequence.previous {
                _ = writeln!(text, "previous {previous}");
            }
            for (number, seal) in &sequence.sealed {
                _ = writeln!(text, "sealed {number} {seal}");
            }
        }
        // Free text comes last, where it cannot pass for one of the lines above.
        text + &format!("started {}\nrun {}\n", self.started, self.run_id)
    }

    /// The hash of [`Self::start_statement`].
    pub fn start_digest(&self, signer: &PublicKey) -> Digest {
        Digest(blake3::hash(self.start_statement(signer).as_bytes()).into())
    }
}
