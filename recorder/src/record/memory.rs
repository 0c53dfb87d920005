//! What deed remembers of a run for its caller, beside the evidence: its place on their list of runs,
//! and the copies for `undo` and `apply`. A failure here is a warning, and never stops a run.

use std::io;
use std::path::{Path, PathBuf};

use deed_evidence::{Header, Summary};
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::own_files::OwnFiles;
use super::setup::Setup;
use crate::Caller;
use crate::history::{History, OpenRun};
use crate::mounts::Layer;
use crate::sandbox::SandboxSpec;
use crate::snapshot::{Altered, Snapshots};
use crate::undo::Keeping;

/// Dropping it removes all trace of a run that never began.
pub(super) struct Memory<'a> {
    caller: &'a Caller,
    run: Option<OpenRun>,
    keeping: Option<Keeping>,
    /// How many changes `undo` and `apply` can move.
    pub(super) movable: (usize, usize),
}

impl<'a> Memory<'a> {
    pub(super) fn open(setup: &'a Setup, files: &OwnFiles, spec: &mut SandboxSpec) -> Self {
        let (options, workspace) = (&setup.options, &setup.workspace);
        let (caller, id) = (&options.caller, &setup.run_id);
        let history = History::in_home(&files.home, caller.uid);
        let open = || as_caller(caller, "add this run to `deed runs`", || history.open(id));
        let run = options.listed.then(open).flatten();
        spec.end_mark = run.iter().map(OpenRun::end_mark).collect();

        // deed itself goes on writing to the evidence and to its own output after the second snapshot.
        let mut skipped = spec.hidden.clone();
        skipped.extend(files.evidence.staged().map(|(_, target)| target));
        skipped.extend(
            [1, 2]
                .iter()
                .flat_map(|fd| std::fs::read_link(format!("/proc/self/fd/{fd}"))),
        );
        let mut discarded: Vec<PathBuf> = Vec::new();
        if options.discard {
            let is_agents = |it| options.copied.contains(it) || options.thrown_away.contains(it);
            let history = workspace.copied.iter().filter(|it| !is_agents(*it));
            discarded.extend([&workspace.path].into_iter().chain(history).cloned());
            discarded.dedup();
        }
        let limit = options
            .undo_limit
            .filter(|_| run.is_some() && options.content);
        let mut keeping =
            limit.map(|limit| Keeping::new(&history, id, limit, &skipped, &discarded));
        let login = options
            .agent
            .as_ref()
            .and_then(|it| it.api().login.as_ref());
        if let (Some(keeping), Some(state), Some(login)) =
            (&mut keeping, &options.agent_home, login)
        {
            keeping.note_login(state, login);
        }
        Self {
            keeping,
            caller,
            run,
            movable: (0, 0),
        }
    }

    /// Copies the live files.
    pub(super) fn before(&mut self, snapshots: &Snapshots) {
        let (caller, trees) = (self.caller, snapshots.listed());
        let Some(keeping) = &mut self.keeping else {
            return;
        };
        let copy = || {
            keeping
                .before(&trees, caller)
                .inspect_err(|_| keeping.remove())
        };
        if as_caller(
            caller,
            "keep copies, so `deed undo` will not work for this run",
            copy,
        )
        .is_none()
        {
            self.keeping = None;
        }
    }

    /// The command is about to start, and the header's secrets are masked.
    pub(super) fn begin(&self, header: &Header, files: &OwnFiles) {
        let (during, staged) = (&files.evidence.path, files.evidence.staged());
        let after: &Path = staged.as_ref().map_or(during, |(_, target)| target);
        if let Some(run) = &self.run {
            as_caller(self.caller, "add this run to `deed runs`", || {
                run.begin(header, [during, after])
            });
        }
    }

    /// The command's processes are dead.
    pub(super) fn end(&self) {
        self.run.iter().for_each(OpenRun::end);
    }

    /// Someone else changed `path` during the run, as well as the command.
    pub(super) fn share(&mut self, path: &Path) {
        if let Some(keeping) = &mut self.keeping {
            keeping.shared.push(path.into());
        }
    }

    /// The command changed the files at `names`, outside the live trees, through other hard links.
    pub(super) fn link(&mut self, names: Vec<PathBuf>) {
        if let Some(keeping) = &mut self.keeping {
            keeping.linked = names;
        }
    }

    pub(super) fn wants_changes(&self) -> bool {
        self.keeping.is_some()
    }

    pub(super) fn after(&mut self, altered: Vec<Altered>, layers: &[Layer], summary: &Summary) {
        let is_whole = summary.lost == 0 && summary.missed == 0;
        if let Some(keeping) = &self.keeping {
            let list = || keeping.after(altered, layers, is_whole);
            let what = "list this run's changes for `deed undo` and `deed apply`";
            self.movable = as_caller(self.caller, what, list).unwrap_or_default();
        }
    }
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        if let Some(run) = self.run.as_ref().filter(|it| !it.has_begun()) {
            let _ = self.caller.act(|| {
                self.keeping.iter().for_each(Keeping::remove);
                run.remove()
            });
        }
    }
}

/// Writes with the caller's rights alone. It may read more, as they may own a file of mode 0.
fn as_caller<T: Send>(
    caller: &Caller,
    what: &str,
    work: impl FnOnce() -> io::Result<T> + Send,
) -> Option<T> {
    let done = caller.act(|| {
        let mut sets = capabilities(None)?;
        sets.effective |= sets.permitted & CapabilitySet::DAC_READ_SEARCH;
        set_capabilities(None, sets)?;
        work()
    });
    let done = done.map_err(io::Error::other).and_then(|done| done);
    done.inspect_err(|error| log::warn!("cannot {what}: {error}"))
        .ok()
}
