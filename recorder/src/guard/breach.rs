//! Notices, from the kernel's events, that a command got at a guarded path, and undoes what it can.
//!
//! The sandbox's listener reads a call's path before the kernel does, so a second thread can swap it in
//! between. The events come from the operation itself, and cannot be fooled in that way.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use deed_evidence::{Event, Kind, Source, Text};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::Caller;
use crate::sandbox::{Cover, Guarded, new_run_id};

pub(super) struct Breaches {
    /// What was at each live path that is guarded or leads to one, before the run. Parents are first.
    before: BTreeMap<PathBuf, Option<(u64, u64)>>,
    first: OnceLock<Text>,
}

impl Breaches {
    pub(super) fn new(guarded: &[Guarded], live: &[PathBuf]) -> Self {
        let steps = guarded.iter().flat_map(|it| it.path.ancestors());
        let steps = steps.filter(|it| live.iter().any(|top| it.starts_with(top) && it != top));
        Self {
            before: steps.map(|it| (it.into(), identity(it))).collect(),
            first: OnceLock::new(),
        }
    }

    /// Whether the event is the run's first breach.
    pub(super) fn observe(&self, event: &Event, guarded: &[Guarded]) -> bool {
        let matters = event.kind.is_change() || event.kind == Kind::Open;
        if guarded.is_empty() || !matters || event.error.is_some() || event.source != Source::Kernel
        {
            return false;
        }
        let mut paths = event.path.iter().chain(&event.to);
        let path = paths.find(|path| guarded.iter().any(|it| breaches(event.kind, path, it)));
        path.is_some_and(|path| self.first.set(path.clone()).is_ok())
    }

    pub(super) fn first(&self) -> Option<&Text> {
        self.first.get()
    }

    /// After a breach, renames whatever is new at a guarded path, so that no program obeys it.
    pub(super) fn set_aside(&self, caller: &Caller) {
        if self.first().is_none() {
            return;
        }
        let suffix = format!(".refused-{}", &new_run_id()[..8]);
        let _ = caller.act(|| {
            for (path, before) in &self.before {
                if identity(path).is_none_or(|now| Some(now) == *before) {
                    continue;
                }
                let mut aside = path.clone().into_os_string();
                aside.push(&suffix);
                let (from, to) = (Text::from(&**path), Text::from(Path::new(&aside)));
                match renameat_with(CWD, path, CWD, &aside, RenameFlags::NOREPLACE) {
                    Ok(()) => log::warn!("{from} may be the command's, and is now {to}"),
                    Err(error) => log::error!("{from} may be the command's; remove it ({error})"),
                }
            }
        });
    }
}

fn breaches(kind: Kind, path: &Text, guarded: &Guarded) -> bool {
    let (path, own) = (Path::new(OsStr::from_bytes(path)), &guarded.path);
    let is_moved = matches!(kind, Kind::Rename | Kind::Symlink | Kind::Link);
    match guarded.cover {
        Cover::Hidden if path.starts_with(own) => true,
        _ if kind == Kind::Open => false,
        Cover::ReadOnly | Cover::Link(_) if path.starts_with(own) => true,
        _ => is_moved && own.starts_with(path) || kind == Kind::Unlink && own == path,
    }
}

fn identity(path: &Path) -> Option<(u64, u64)> {
    let about = path.symlink_metadata().ok()?;
    Some((about.dev(), about.ino()))
}
