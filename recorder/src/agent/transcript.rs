//! Picks this run's transcripts out of the changes to an agent's state, and keeps the rest of that
//! state, which holds its login and earlier conversations, out of the evidence.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read as _};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use deed_evidence::{Change, Digest, FileType, Gap, Record, Text, Transcript, Witness};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};

use super::AgentSetup;
use crate::Caller;

/// How much is stored, of all the transcripts together.
const MOST_BYTES: u64 = 256 << 20;

pub(crate) struct Transcripts<'a> {
    caller: &'a Caller,
    state: Vec<PathBuf>,
    settings: Vec<PathBuf>,
    folders: Vec<PathBuf>,
    found: Vec<Written>,
}

/// A transcript that the sandbox wrote to.
struct Written {
    name: Text,
    /// Its size and hash before the run, if it was there.
    before: Option<(u64, Option<Digest>)>,
    size: u64,
}

impl<'a> Transcripts<'a> {
    /// Without an agent, it finds none and lets every change pass as it is.
    pub(crate) fn new(setup: Option<&AgentSetup>, caller: &'a Caller) -> Self {
        let (mut state, mut settings, mut folders) = (Vec::new(), Vec::new(), Vec::new());
        if let Some(AgentSetup { agent, place, .. }) = setup {
            let within = |path| place.folder.join(path);
            state.extend(place.live());
            settings.extend(agent.needs.state.settings.iter().map(within));
            folders.extend(agent.needs.state.transcripts.iter().map(within));
        }
        Self {
            caller,
            state,
            settings,
            folders,
            found: Vec::new(),
        }
    }

    /// Takes note of a change on its way to the evidence.
    pub(crate) fn sift(&mut self, change: &mut Change) {
        let path = Path::new(OsStr::from_bytes(&change.path));
        let is_in = |places: &[PathBuf]| places.iter().any(|it| path.starts_with(it));
        if !is_in(&self.state) || is_in(&self.settings) {
            return;
        }
        let [before, after] = [&mut change.before, &mut change.after]
            .map(|side| side.as_mut().filter(|it| it.file_type == FileType::File));
        // What no event explains was written outside, by another conversation.
        let is_ours = change.attributed
            && is_in(&self.folders)
            && path.extension().is_some_and(|it| it == "jsonl");
        if let Some(after) = after.as_ref().filter(|_| is_ours) {
            self.found.push(Written {
                name: change.path.clone(),
                before: before.as_ref().map(|it| (it.size, it.blake3)),
                size: after.size,
            });
        }
        for side in before.into_iter().chain(after) {
            side.content = None;
        }
    }

    /// Emits what was added to each transcript, or a gap for one that cannot be stored.
    pub(crate) fn store(self, mut emit: impl FnMut(Record) -> io::Result<()>) -> io::Result<()> {
        let mut room = MOST_BYTES;
        for written in self.found {
            let added = self.caller.act(|| written.added(room));
            let name = written.name;
            match added.map_err(io::Error::other).flatten() {
                Ok(data) if data.is_empty() => {}
                Ok(data) => {
                    room -= data.len() as u64;
                    let data = data.into();
                    emit(Record::Transcript(Transcript { name, data }))?;
                }
                Err(error) => {
                    log::warn!("the transcript {name} is not stored: {error}");
                    let detail = "a transcript of the agent's could not be stored";
                    let mut gap = Gap::new(Witness::Files, "transcript_unread", detail);
                    gap.path = Some(name);
                    emit(Record::Event(gap.into()))?;
                }
            }
        }
        Ok(())
    }
}

impl Written {
    /// What follows the bytes that the file had before; all of it, if those were changed.
    fn added(&self, room: u64) -> io::Result<Vec<u8>> {
        let mut file = self.open()?;
        let mut start = 0;
        if let Some((size, hash)) = self.before {
            let mut hasher = blake3::Hasher::new();
            hasher.update_reader((&file).take(size))?;
            match hash == Some(Digest(hasher.finalize().into())) {
                true => start = size,
                false => io::Seek::rewind(&mut file)?,
            }
        }
        let length = self.size.saturating_sub(start);
        if length > room {
            return Err(io::Error::other("a run's transcripts may take 256 MiB"));
        }
        let mut data = Vec::new();
        file.take(length).read_to_end(&mut data)?;
        Ok(data)
    }

    fn open(&self) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let no_links = ResolveFlags::NO_SYMLINKS;
        let file = File::from(openat2(CWD, &*self.name, flags, Mode::empty(), no_links)?);
        let found = file.metadata()?;
        match found.is_file() && (found.nlink() == 1 || self.before.is_some()) {
            true => Ok(file),
            false => Err(io::Error::other("it is a link to another file")),
        }
    }
}
