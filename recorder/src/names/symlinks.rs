//! Resolves symbolic links a name at a time, and remembers every path that each leads through.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt as _, OsStringExt as _};
use std::path::{Component, Path, PathBuf};

use deed_evidence::Text;
use deed_evidence::path::join_following;
use foldhash::HashMap;

use super::files::Files;
use super::is_kernel_path;

/// The kernel gives up after as many links.
const MOST_HOPS: usize = 40;

pub(super) struct Symlinks<'a> {
    pub(super) files: Files<'a>,
    /// Where each path leads. Thousands of links lead into the same few folders.
    known: HashMap<OsString, Option<PathBuf>>,
    /// Each link that was met, with each path that it leads through and to.
    pub(super) pairs: Vec<(Text, Text)>,
}

impl<'a> Symlinks<'a> {
    pub(super) fn new(files: Files<'a>) -> Self {
        Self {
            files,
            known: HashMap::default(),
            pairs: Vec::new(),
        }
    }

    /// Where `path` leads, if no folder above it is a link. That place need not exist, since a
    /// write through the link would make it. A loop leads nowhere, and so does a link to a device:
    /// a link to `/dev/null` switches a file off, and does not make the device that file.
    pub(super) fn follow(&mut self, path: &Path) -> Option<PathBuf> {
        self.follow_within(path, MOST_HOPS)
    }

    fn follow_within(&mut self, path: &Path, hops: usize) -> Option<PathBuf> {
        if let Some(known) = self.known.get(path.as_os_str()) {
            return known.clone();
        }
        // `/dev` is on the way to `/dev/shm`.
        if is_kernel_path(path) && path != Path::new("/dev") {
            return None;
        }
        let real = match self.files.read_link(path) {
            Some(text) => {
                let hops = hops.checked_sub(1)?;
                self.known.insert(path.into(), None);
                self.resolve(path, &text, hops)
            }
            None => Some(path.into()),
        };
        self.known.insert(path.into(), real.clone());
        real
    }

    fn resolve(&mut self, link: &Path, text: &Path, hops: usize) -> Option<PathBuf> {
        let base = if text.has_root() {
            Path::new("/")
        } else {
            link.parent()?
        };
        let (mut rest, mut leads_nowhere) = (text.components(), false);
        let [base, names] = [base, text].map(|it| it.as_os_str().as_bytes());
        let real = join_following(base, names, |step, _| {
            rest.find(|it| matches!(it, Component::Normal(_)));
            if leads_nowhere {
                return None;
            }
            let step = OsStr::from_bytes(step);
            let next = self.follow_within(step.as_ref(), hops).map(OsString::from);
            // Whoever replaces a link on the way decides where this one leads.
            if next.as_deref() != Some(step) && rest.clone().all(|it| it != Component::ParentDir) {
                let mut through = PathBuf::from(step);
                through.extend(rest.clone());
                self.add(link, &through);
            }
            leads_nowhere = next.is_none();
            next.map(OsString::into_vec)
        });
        let real = (!leads_nowhere).then(|| PathBuf::from(OsString::from_vec(real)))?;
        self.add(link, &real);
        Some(real).filter(|real| !is_kernel_path(real))
    }

    fn add(&mut self, link: &Path, target: &Path) {
        if !is_kernel_path(target) {
            self.pairs.push((link.into(), target.into()));
        }
    }
}
