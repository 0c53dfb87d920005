//! The paths of a copy-on-write layer that may have changed, as its upper folder tells them.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, FileType};
use rustix::io::{Errno, Result};

use super::walk::{self, MOST_NAMES, Name, Step, Walk};
use crate::mounts::Layer;

/// Which names of a folder are to be looked at.
#[derive(Clone, Copy)]
pub(super) enum Scope {
    /// Only the top of the tree: the scope of its imagined parent.
    Top,
    /// Those of this node.
    Part(usize),
    /// All, and all below them.
    Whole,
}

/// A tree of names, flat so that dropping a deep one does not recurse.
pub(super) struct Touched {
    top: Scope,
    nodes: Vec<BTreeMap<Box<[u8]>, Scope>>,
    /// Each renamed folder's first and present path.
    pub(super) renamed: Vec<(PathBuf, PathBuf)>,
}

impl Touched {
    /// Whatever cannot be made out in the upper folder is compared whole.
    pub(super) fn read(layer: &Layer) -> Self {
        let mut touched = Self {
            top: Scope::Whole,
            nodes: Vec::new(),
            renamed: Vec::new(),
        };
        let mut walk = Walk::new(&layer.upper, &layer.path);
        // For each folder above the step: its scope, and its first path if it was renamed.
        let mut above: Vec<(Scope, Option<PathBuf>)> = Vec::new();
        let mut steps = 0;
        while let Some(step) = walk.step() {
            above.truncate(step.depth);
            let parent = above.last().map_or(Scope::Top, |(scope, _)| *scope);
            steps += 1;
            if steps > 2 * MOST_NAMES {
                touched.top = Scope::Whole;
                break;
            }
            let mut scope = Scope::Whole;
            if let Ok((opaque, redirect)) = enter(&mut walk, &step) {
                let first = redirect.map(|to| first_path(&layer.path, walk.path(), &above, &to));
                match &first {
                    Some(first) => touched.renamed.push((first.clone(), walk.path().into())),
                    None if opaque || matches!(parent, Scope::Whole) => {}
                    None => scope = touched.new_node(),
                }
                above.push((scope, first));
            }
            match parent {
                Scope::Top => touched.top = scope,
                Scope::Part(node) => drop(touched.nodes[node].insert(step.name.bytes, scope)),
                Scope::Whole => {}
            }
        }
        touched
    }

    fn new_node(&mut self) -> Scope {
        self.nodes.push(BTreeMap::new());
        Scope::Part(self.nodes.len() - 1)
    }

    /// Adds a path, given from the top of the layer.
    pub(super) fn add(&mut self, path: &Path) {
        let mut scope = self.top;
        for name in path.iter().map(OsStr::as_bytes) {
            let Scope::Part(node) = scope else { return };
            if !self.nodes[node].contains_key(name) {
                let child = self.new_node();
                self.nodes[node].insert(name.into(), child);
            }
            scope = self.nodes[node][name];
        }
    }

    /// The scope of the folder `name`, whose parent has the scope `parent`.
    pub(super) fn scope(&self, parent: Scope, name: &[u8]) -> Scope {
        match parent {
            Scope::Top => self.top,
            Scope::Part(node) => *self.nodes[node].get(name).unwrap_or(&Scope::Whole),
            Scope::Whole => Scope::Whole,
        }
    }

    /// The names in a scope, sorted; `None` for all.
    pub(super) fn names(&self, scope: Scope) -> Option<Vec<Name>> {
        let Scope::Part(node) = scope else {
            return None;
        };
        Some(
            self.nodes[node]
                .keys()
                .map(|name| Name::from(&**name))
                .collect(),
        )
    }
}

/// Enters an upper folder. Tells whether it is opaque, and where it was renamed from.
fn enter(walk: &mut Walk, step: &Step) -> Result<(bool, Option<Vec<u8>>)> {
    if !matches!(step.name.file_type, FileType::Directory | FileType::Unknown) {
        return Err(Errno::NOTDIR);
    }
    let folder = step.open_folder()?;
    let opaque = attribute(&folder, "trusted.overlay.opaque")?.is_some();
    let redirect = attribute(&folder, "trusted.overlay.redirect")?;
    let names = walk::names_in(&folder)?;
    walk.enter(folder, names)?;
    Ok((
        opaque && step.depth > 0,
        redirect.filter(|_| step.depth > 0),
    ))
}

fn attribute(folder: &OwnedFd, name: &str) -> Result<Option<Vec<u8>>> {
    let mut value = [0; libc::PATH_MAX as usize];
    match fs::fgetxattr(folder, name, &mut value) {
        Ok(length) => Ok(Some(value[..length].to_vec())),
        Err(Errno::NODATA | Errno::NOTSUP) => Ok(None),
        Err(errno) => Err(errno),
    }
}

/// A redirect is a path from the top of the layer, or a name in the parent's own lower folder.
fn first_path(
    top: &Path,
    path: &Path,
    above: &[(Scope, Option<PathBuf>)],
    redirect: &[u8],
) -> PathBuf {
    if let Some(from_top) = redirect.strip_prefix(b"/") {
        return top.join(OsStr::from_bytes(from_top));
    }
    let mut firsts = above.iter().enumerate().rev();
    let renamed = firsts.find_map(|(depth, (_, first))| Some((depth, first.as_deref()?)));
    let (depth, base) = renamed.unwrap_or((0, top));
    let mut first = base.to_owned();
    first.extend(path.iter().skip(top.iter().count() + depth));
    first.with_file_name(OsStr::from_bytes(redirect))
}
