//! A recording that has been checked to its end, and so may be shown.

use std::path::Path;

use deed_evidence::{Gap, Header, PublicKey, Seal, Transcript};
use deed_judge::model::Gaps;
use deed_reconcile::{CheckedFile, ReconcileError, SealedProfile, Trust, ViewError};

use crate::Reconciliation;

/// Evidence from a trusted signer that is intact, or cut short but not altered.
#[derive(Debug)]
pub struct Recording {
    pub(crate) file: CheckedFile,
}

impl Recording {
    /// Reads the whole file once to check it, since a fault in its last byte refuses all of it.
    pub fn open(path: &Path, trust: &Trust) -> Result<Self, ViewError> {
        CheckedFile::open(path, trust).map(|file| Self { file })
    }

    /// Whether it has its final seal.
    pub fn is_sealed(&self) -> bool {
        self.file.seal.is_some()
    }

    /// The agent's profile, if it is not built in.
    pub fn profile(&self) -> Option<SealedProfile> {
        SealedProfile::of(&self.file.header)
    }

    /// What was known of the run before it began.
    pub fn header(&self) -> &Header {
        &self.file.header
    }

    /// The trusted key that signed it.
    pub fn signer(&self) -> &PublicKey {
        &self.file.signer
    }

    /// Its final seal, unless it was cut short.
    pub fn seal(&self) -> Option<&Seal> {
        self.file.seal.as_ref()
    }

    /// Judges each call in `transcripts`, which are whole files, or else in those that the evidence holds.
    pub fn reconcile(&self, transcripts: &[Transcript]) -> Result<Reconciliation, ReconcileError> {
        self.file.reconcile(transcripts).map(Reconciliation)
    }

    /// The gaps that the header and the seal imply, beyond those among the events.
    pub(crate) fn implied_gaps(&self, recorded: &[Gap]) -> Vec<Gap> {
        let mut gaps = Gaps::default();
        gaps.add_seal(self.file.seal.as_ref().map(|seal| &seal.summary));
        gaps.add_syscall_mounts(&self.file.header);
        Vec::from_iter(gaps.iter().filter(|gap| !recorded.contains(gap)).cloned())
    }
}
