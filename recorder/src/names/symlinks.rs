//! Resolves symbolic links a name at a time, and remembers every path that each leads through.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use deed_evidence::Text;

use super::is_kernel_path;

/// The kernel gives up after as many links.
const MOST_HOPS: usize = 40;

#[derive(Default)]
pub(super) struct Symlinks {
    /// Where each path leads. Thousands of links lead into the same few folders.
    known: HashMap<OsString, Option<PathBuf>>,
    /// Each link that was met, with each path that it leads through and to.
    pub(super) pairs: Vec<(Text, Text)>,
}

impl Symlinks {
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
        let real = match path.read_link() {
            Ok(text) => {
                let hops = hops.checked_sub(1)?;
                self.known.insert(path.into(), None);
                self.resolve(path, &text, hops)
            }
            Err(_) => Some(path.into()),
        };
        self.known.insert(path.into(), real.clone());
        real
    }

    fn resolve(&mut self, link: &Path, text: &Path, hops: usize) -> Option<PathBuf> {
        let mut real = link.parent()?.to_owned();
        let mut rest = text.components();
        while let Some(component) = rest.next() {
            match component {
                Component::RootDir => real = "/".into(),
                Component::ParentDir => _ = real.pop(),
                Component::Normal(name) => {
                    real.push(name);
                    let next = self.follow_within(&real, hops);
                    // Whoever replaces a link on the way decides where this one leads.
                    let climbs = || rest.clone().any(|it| it == Component::ParentDir);
                    if next.as_ref().map(|it| it.as_os_str()) != Some(real.as_os_str()) && !climbs()
                    {
                        real.extend(rest.clone());
                        self.add(link, &real);
                    }
                    real = next?;
                }
                Component::CurDir | Component::Prefix(_) => {}
            }
        }
        self.add(link, &real);
        Some(real).filter(|real| !is_kernel_path(real))
    }

    fn add(&mut self, link: &Path, target: &Path) {
        if !is_kernel_path(target) {
            self.pairs.push((link.into(), target.into()));
        }
    }
}
