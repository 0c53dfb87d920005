//! One tree's copies, found by their content.
//!
//! A large file has a file of its own, `KEY.file`, which is a reflink where the filesystem has those.
//! Small files and links share `TIME.pack`: their bytes, then an index, then the index's length.
//! Neither gets its name until it is whole and on the disk.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytemuck::{Pod, Zeroable};
use foldhash::fast::RandomState;
use rustix::fs::{SeekFrom, fstat, ioctl_ficlone, seek};
use rustix::io::Errno;
use tempfile::NamedTempFile;

use super::locate::Source;
use super::store::nanoseconds;
use crate::snapshot::State;

const LARGEST_PACKED: u64 = 256 << 10;

pub(super) type Key = [u8; 32];
pub(super) type Keys = HashSet<Key, RandomState>;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Packed {
    key: Key,
    offset: u64,
    size: u64,
}

#[derive(Clone, Copy)]
enum Place {
    OwnFile,
    Pack { number: u32, offset: u64 },
}

pub(super) struct Copies {
    folder: PathBuf,
    packs: Vec<PathBuf>,
    places: HashMap<Key, Place, RandomState>,
    new: Option<NewPack>,
}

struct NewPack {
    file: BufWriter<NamedTempFile>,
    index: Vec<Packed>,
    keys: Keys,
    end: u64,
}

impl Copies {
    /// The files that hold the copies, with the packs from the oldest. It makes the folder.
    pub(super) fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
        fs::create_dir_all(folder)?;
        let paths = fs::read_dir(folder)?.map(|name| Ok(name?.path()));
        let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
        paths.retain(|it| it.extension().is_some_and(|it| it != "list"));
        paths.sort();
        Ok(paths)
    }

    pub(super) fn open(folder: PathBuf) -> io::Result<Self> {
        // A later copy takes the place of a damaged one.
        let paths = Self::files(&folder)?;
        let mut copies = Self {
            folder,
            packs: Vec::new(),
            places: HashMap::default(),
            new: None,
        };
        for path in paths {
            if let Some(key) = key_in_name(&path) {
                copies.places.insert(key, Place::OwnFile);
            } else if let Some(index) = read_index(&path) {
                copies.adopt(path, &index);
            }
        }
        Ok(copies)
    }

    fn adopt(&mut self, pack: PathBuf, index: &[Packed]) {
        let number = self.packs.len() as u32;
        self.packs.push(pack);
        let place = |&Packed { key, offset, .. }| (key, Place::Pack { number, offset });
        self.places.extend(index.iter().map(place));
    }

    /// Whether all that `state` needs is here. It reads nothing.
    pub(super) fn has(&self, state: &State) -> bool {
        state.size == 0 || self.places.contains_key(&state.key)
    }

    /// The same, having checked the copy against its hash.
    pub(super) fn is_sound(&self, state: &State) -> bool {
        let is_whole = |mut reader: io::Take<File>| match state.is_hashed() {
            true => hash(&mut reader).is_ok_and(|key| key == state.key) && reader.limit() == 0,
            false => true,
        };
        state.size == 0 || self.reader(state).is_ok_and(is_whole)
    }

    pub(super) fn reader(&self, state: &State) -> io::Result<io::Take<File>> {
        let (path, offset) = match self.places.get(&state.key) {
            Some(Place::OwnFile) => (self.own_file(&state.key), 0),
            Some(&Place::Pack { number, offset }) => (self.packs[number as usize].clone(), offset),
            None => return Err(io::Error::other("no copy of it was kept")),
        };
        let mut file = File::open(path)?;
        file.seek(io::SeekFrom::Start(offset))?;
        Ok(file.take(state.size))
    }

    pub(super) fn bytes(&self, state: &State) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.reader(state)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Fills the empty file `to`.
    pub(super) fn write(&self, state: &State, mut to: &File) -> io::Result<()> {
        match self.places.get(&state.key) {
            _ if state.size == 0 => Ok(()),
            Some(Place::OwnFile) => clone(self.reader(state)?.get_ref(), to, state.size),
            _ => to.write_all(&self.bytes(state)?),
        }
    }

    fn own_file(&self, key: &Key) -> PathBuf {
        let name = format!("{}.file", blake3::Hash::from(*key));
        self.folder.join(name)
    }

    /// Copies `source`, and says whether that still held what `state` describes. Call [`Self::commit`] after the last.
    pub(super) fn add(&mut self, state: &State, source: Source) -> io::Result<bool> {
        let bytes = match source {
            Source::Link(text) => text,
            Source::File(file) if state.size > LARGEST_PACKED || !state.is_hashed() => {
                return self.add_own_file(state, &file);
            }
            Source::File(file) => {
                let mut bytes = Vec::with_capacity(state.size as usize);
                if file.take(state.size).read_to_end(&mut bytes).is_err() {
                    return Ok(false);
                }
                bytes
            }
        };
        if blake3::hash(&bytes) != state.key {
            return Ok(false);
        }
        self.pack(state.key, &bytes).map(|()| true)
    }

    fn add_own_file(&mut self, state: &State, source: &File) -> io::Result<bool> {
        let copy = NamedTempFile::new_in(&self.folder)?;
        clone(source, copy.as_file(), state.size)?;
        // A log that has only grown still begins with the bytes that were hashed.
        let is_right = state.is_still(&fstat(source)?)
            || state.is_hashed() && hash(copy.reopen()?)? == state.key;
        if is_right {
            copy.as_file().sync_data()?;
            copy.persist(self.own_file(&state.key))?;
            self.places.insert(state.key, Place::OwnFile);
        }
        Ok(is_right)
    }

    fn pack(&mut self, key: Key, bytes: &[u8]) -> io::Result<()> {
        let pack = match &mut self.new {
            Some(pack) => pack,
            none => none.insert(NewPack {
                file: BufWriter::with_capacity(1 << 20, NamedTempFile::new_in(&self.folder)?),
                index: Vec::new(),
                keys: Keys::default(),
                end: 0,
            }),
        };
        if pack.keys.insert(key) {
            let (offset, size) = (pack.end, bytes.len() as u64);
            pack.file.write_all(bytes)?;
            pack.index.push(Packed { key, offset, size });
            pack.end += size;
        }
        Ok(())
    }

    pub(super) fn commit(&mut self) -> io::Result<()> {
        let Some(NewPack {
            mut file, index, ..
        }) = self.new.take()
        else {
            return Ok(());
        };
        file.write_all(bytemuck::cast_slice(&index))?;
        file.write_all(&(index.len() as u64).to_le_bytes())?;
        let file = file.into_inner()?;
        file.as_file().sync_data()?;
        let (time, pid) = (nanoseconds(SystemTime::now()), std::process::id());
        let path = self.folder.join(format!("{time:020}-{pid}.pack"));
        file.persist_noclobber(&path)?;
        self.adopt(path, &index);
        Ok(())
    }

    /// Removes the copies that are not `wanted`. A pack is rewritten once a quarter of it is waste,
    /// or if it has any and was written before `old`.
    pub(super) fn sweep(mut self, wanted: &Keys, old: SystemTime) -> io::Result<()> {
        for (key, place) in &self.places {
            if matches!(place, Place::OwnFile) && !wanted.contains(key) {
                fs::remove_file(self.own_file(key))?;
            }
        }
        for path in self.packs.clone() {
            let (index, file) = (read_index(&path).unwrap_or_default(), File::open(&path)?);
            let (kept, waste): (Vec<_>, Vec<_>) =
                index.into_iter().partition(|it| wanted.contains(&it.key));
            let size = |part: &[Packed]| part.iter().map(|it| it.size).sum::<u64>();
            let is_due = 3 * size(&waste) >= size(&kept) || file.metadata()?.modified()? < old;
            if waste.is_empty() || !is_due {
                continue;
            }
            for Packed { key, offset, size } in kept {
                let mut bytes = vec![0; size.min(LARGEST_PACKED) as usize];
                file.read_exact_at(&mut bytes, offset)?;
                if blake3::hash(&bytes) == key {
                    self.pack(key, &bytes)?;
                }
            }
            self.commit()?;
            fs::remove_file(path)?;
        }
        Ok(())
    }
}

pub(super) fn hash(reader: impl Read) -> io::Result<Key> {
    let mut hasher = blake3::Hasher::new();
    Ok(hasher.update_reader(reader)?.finalize().into())
}

fn key_in_name(path: &Path) -> Option<Key> {
    let hex = path.file_name()?.to_str()?.strip_suffix(".file")?;
    Some(blake3::Hash::from_hex(hex).ok()?.into())
}

fn read_index(path: &Path) -> Option<Vec<Packed>> {
    path.extension().filter(|it| *it == "pack")?;
    let file = File::open(path).ok()?;
    let end = file.metadata().ok()?.len().checked_sub(8)?;
    let mut count = [0; 8];
    file.read_exact_at(&mut count, end).ok()?;
    let count = u64::from_le_bytes(count);
    let start = end.checked_sub(count.checked_mul(size_of::<Packed>() as u64)?)?;
    let mut index = vec![Packed::zeroed(); count as usize];
    file.read_exact_at(bytemuck::cast_slice_mut(&mut index), start)
        .ok()?;
    Some(index)
}

/// Gives the empty file `to` the first `size` bytes of `from`: as a reflink, or else with its holes.
fn clone(from: &File, mut to: &File, size: u64) -> io::Result<()> {
    let mut done = if ioctl_ficlone(to, from).is_ok() {
        size
    } else {
        0
    };
    while done < size {
        let start = match seek(from, SeekFrom::Data(done)) {
            Err(Errno::NXIO) => break,
            found => found.unwrap_or(done).min(size),
        };
        done = seek(from, SeekFrom::Hole(start)).map_or(size, |end| end.max(start + 1).min(size));
        seek(from, SeekFrom::Start(start))?;
        seek(to, SeekFrom::Start(start))?;
        io::copy(&mut from.take(done - start), &mut to)?;
    }
    to.set_len(size)
}
