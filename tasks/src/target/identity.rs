//! What a target really is: the content of its script, program and mounts, its server and its image.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};

use blake3::{Hash, Hasher};
use deed_evidence::Text;
use globset::GlobSet;

use super::Ready;
use crate::trial::Trial;

/// A file's inode, size and time of last change. While these stay, so does its content.
type Stamp = (u64, u64, i64, i64);
/// Each file, by the number of its root and its path below that.
type Files = BTreeMap<(usize, PathBuf), (Stamp, Hash)>;

/// A target as it was when a run began.
pub(crate) struct Identity<'a> {
    target: &'a Ready,
    image: Option<String>,
    files: Files,
}

impl<'a> Identity<'a> {
    /// `image` is the id of its image, if it has one.
    pub(crate) fn new(target: &'a Ready, image: Option<String>) -> Self {
        Self {
            files: scan(&target.sources, &target.unhashed, &Files::new()),
            target,
            image,
        }
    }

    /// It holds no absolute path, so two machines with the same files agree.
    pub(crate) fn digest(&self) -> String {
        let mut hasher = Hasher::new();
        let url = self.target.launch.endpoint.as_ref().map(|it| &it.url);
        hasher.update(serde_json::json!([self.image, url]).to_string().as_bytes());
        for ((root, path), (_, content)) in &self.files {
            hasher.update(&(*root as u64).to_le_bytes());
            hasher.update(path.as_os_str().as_bytes()).update(&[0]);
            hasher.update(content.as_bytes());
        }
        format!("{:.16}", hasher.finalize().to_hex().as_str())
    }

    /// The file that changed last, which is the likeliest cause of a new digest.
    pub(crate) fn newest(&self) -> Option<Text> {
        let files = self.files.iter();
        let ((root, path), _) =
            files.max_by_key(|(_, ((_, _, time, nanos), _))| (*time, *nanos))?;
        Some(below(&self.target.sources[*root], path).as_path().into())
    }

    /// What is no longer as it was, now that `trial` has run.
    pub(crate) fn change(&self, trial: &Trial) -> Option<Text> {
        if trial.image != self.image {
            return Some("its image".into());
        }
        let now = scan(&self.target.sources, &self.target.unhashed, &self.files);
        let content = |files: &Files, key: &(usize, PathBuf)| files.get(key).map(|it| it.1);
        let mut keys = self.files.keys().chain(now.keys());
        let (root, path) = keys.find(|key| content(&self.files, key) != content(&now, key))?;
        Some(below(&self.target.sources[*root], path).as_path().into())
    }
}

/// Unlike `join`, this adds no slash to a root that is a file.
fn below(root: &Path, path: &Path) -> PathBuf {
    root.components().chain(path.components()).collect()
}

/// Reads only the files that `known` lacks, or has with another stamp.
fn scan(roots: &[PathBuf], unhashed: &GlobSet, known: &Files) -> Files {
    let mut left = Vec::from_iter((0..roots.len()).map(|root| (root, PathBuf::new())));
    let mut files = Files::new();
    while let Some(key) = left.pop() {
        let path = below(&roots[key.0], &key.1);
        let Ok(status) = path.symlink_metadata() else {
            continue;
        };
        if !status.is_dir() {
            let stamp = (
                status.ino(),
                status.len(),
                status.ctime(),
                status.ctime_nsec(),
            );
            let same = known.get(&key).filter(|(old, _)| *old == stamp);
            let content = same.map_or_else(|| content(&path, &status), |it| it.1);
            files.insert(key, (stamp, content));
        } else if !is_campaign(&path) {
            for entry in fs::read_dir(&path).into_iter().flatten().flatten() {
                let (name, inner) = (entry.file_name(), key.1.join(entry.file_name()));
                if !unhashed.is_match(&name) && !unhashed.is_match(&inner) {
                    left.push((key.0, inner));
                }
            }
        }
    }
    files
}

/// A mounted folder may hold this campaign's results, or another's.
fn is_campaign(folder: &Path) -> bool {
    let plan = folder.join("plan.json");
    plan.is_file() && fs::read_to_string(plan).is_ok_and(|it| it.contains("\"pool_hash\""))
}

fn content(path: &Path, status: &Metadata) -> Hash {
    let mut hasher = Hasher::new();
    // Its type, and whether it can be run. The other bits vary with the umask.
    hasher.update(&(status.mode() & 0o170_100).to_le_bytes());
    if let Ok(link) = fs::read_link(path) {
        hasher.update(link.as_os_str().as_bytes());
    } else if status.is_file() {
        let read = File::open(path).and_then(|file| hasher.update_reader(file).map(drop));
        // A trial runs as root, and may read what this user cannot.
        if read.is_err() {
            hasher.update(&status.len().to_le_bytes());
            hasher.update(&status.mtime().to_le_bytes());
        }
    }
    hasher.finalize()
}
