//! Gives each run of a key the next number, and keeps what that run must say of the earlier ones.
//!
//! A number is spent only if evidence with that number exists, or `verify --sequence` would miss a run
//! that never was. So a run first writes a *claim*, then makes its evidence, and then renames the claim to
//! be the state. If it is killed in between, the next run looks whether the evidence is there.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Write as _};
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::{Path, PathBuf};

use deed_evidence::{Digest, PublicKey, Sequence};
use serde::{Deserialize, Serialize};

use crate::SetupError;

const ROLE: &str = "the record of this key's run numbers";

/// The files in `$DEED_HOME` that number one key's runs.
pub(crate) struct Numbering {
    state: PathBuf,
    claim: PathBuf,
    lock: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct State {
    /// For the header of the next run.
    next: Sequence,
    /// In a claim, where the evidence is if it was made. A claim that names no place always holds.
    evidence: Vec<OsString>,
}

/// The sole right to change the state. Dropping it gives up a claim that was not committed.
pub(crate) struct Turn<'a> {
    files: &'a Numbering,
    _lock: File,
    /// The place of the run that starts now.
    pub(crate) next: Sequence,
}

impl Numbering {
    pub(crate) fn new(home: &Path, key: &PublicKey) -> Self {
        let name = blake3::hash(&key.to_bytes()).to_hex();
        let path = |ending| home.join(format!("sequence-{}.{ending}", &name[..16]));
        Self {
            state: path("json"),
            claim: path("claim"),
            lock: path("lock"),
        }
    }

    /// Waits until no other run of this key is taking a number or noting its seal.
    pub(crate) fn wait_for_turn(&self) -> Result<Turn<'_>, SetupError> {
        let lock = own_file().create(true).open(&self.lock);
        let lock = lock.and_then(|file| file.lock().map(|()| file));
        let lock = lock.map_err(SetupError::path(&self.lock, ROLE))?;
        let settled = self.settle_abandoned_claim();
        settled.map_err(SetupError::path(&self.claim, ROLE))?;
        Ok(Turn {
            next: self.read().map_err(SetupError::path(&self.state, ROLE))?,
            files: self,
            _lock: lock,
        })
    }

    /// Has the next run name this seal.
    pub(crate) fn note_seal(&self, number: u64, seal: Digest) -> Result<(), SetupError> {
        let turn = self.wait_for_turn()?;
        // If the state was removed during the run, the number belongs to no run of the new sequence.
        if number >= turn.next.number {
            return Ok(());
        }
        let mut next = turn.next.clone();
        next.sealed.push((number, seal));
        turn.write_claim(next, &[])?;
        turn.commit()
    }

    fn read(&self) -> io::Result<Sequence> {
        match read_if_there(&self.state)?.map(|json| serde_json::from_slice::<State>(&json)) {
            None => Ok(numbered(1, None)),
            Some(Ok(state)) => Ok(state.next),
            Some(Err(_)) => Err(io::Error::other(
                "it is damaged; restore it, or make a new key, whose runs are numbered from 1",
            )),
        }
    }

    fn settle_abandoned_claim(&self) -> io::Result<()> {
        let Some(json) = read_if_there(&self.claim)? else {
            return Ok(());
        };
        let holds = serde_json::from_slice(&json).is_ok_and(|State { evidence, .. }| {
            evidence.is_empty() || evidence.iter().any(|path| Path::new(path).exists())
        });
        match holds {
            true => fs::rename(&self.claim, &self.state),
            false => fs::remove_file(&self.claim),
        }
    }
}

impl Turn<'_> {
    /// Says that the run with this start digest is about to make its evidence, at one of `places`.
    pub(crate) fn claim(&self, start: Digest, places: &[PathBuf]) -> Result<(), SetupError> {
        let next = numbered(self.next.number.saturating_add(1), Some(start));
        self.write_claim(next, places)
    }

    pub(crate) fn commit(self) -> Result<(), SetupError> {
        let Numbering { claim, state, .. } = self.files;
        fs::rename(claim, state).map_err(SetupError::path(state, ROLE))
    }

    fn write_claim(&self, next: Sequence, places: &[PathBuf]) -> Result<(), SetupError> {
        let evidence = places.iter().map(OsString::from).collect();
        let write = || {
            let mut file = own_file().create_new(true).open(&self.files.claim)?;
            file.write_all(&serde_json::to_vec(&State { next, evidence })?)?;
            file.sync_all()
        };
        write().map_err(SetupError::path(&self.files.claim, ROLE))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.files.claim);
    }
}

fn numbered(number: u64, previous: Option<Digest>) -> Sequence {
    let mut sequence = Sequence::default();
    (sequence.number, sequence.previous) = (number, previous);
    sequence
}

/// No other user may open these files: whoever holds the lock stops every run.
fn own_file() -> fs::OpenOptions {
    let mut options = File::options();
    options.write(true).mode(0o600);
    options.custom_flags(libc::O_NOFOLLOW);
    options
}

fn read_if_there(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use deed_evidence::Key;

    use super::*;

    #[test]
    fn a_run_that_is_killed_as_it_takes_its_number_spends_it_only_if_it_left_evidence() {
        for (has_evidence, is_torn, expected) in
            [(true, false, 2), (false, false, 1), (false, true, 1)]
        {
            let home = tempfile::tempdir().unwrap();
            let numbering = Numbering::new(home.path(), &Key::generate().public());
            let places = ["staged.deed", "a.deed"].map(|name| home.path().join(name));
            let turn = numbering.wait_for_turn().unwrap();
            turn.claim(Digest([1; 32]), &places).unwrap();
            // A killed run drops nothing, so its claim stays.
            let claim = fs::read(&numbering.claim).unwrap();
            drop(turn);
            let length = claim.len() - usize::from(is_torn);
            fs::write(&numbering.claim, &claim[..length]).unwrap();
            if has_evidence {
                fs::write(&places[1], "").unwrap();
            }
            assert_eq!(numbering.wait_for_turn().unwrap().next.number, expected);
        }
    }
}
