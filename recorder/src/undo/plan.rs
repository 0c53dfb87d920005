//! Holds a run's changes against the disk, and decides what to do at each path. It changes nothing.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;

use super::changes::{Author, Change, Direction, Progress};
use super::session::{Session, UndoError};
use super::step::{Outcome, Step, Steps};
use super::{copies, folders, git, links, login, restore};
use crate::history::{History, PastRun, path_of};
use crate::snapshot::State;

/// What an undo or an apply would do. It holds the run's lock.
pub struct Plan {
    session: Session,
    direction: Direction,
    steps: Steps,
    /// The paths that are as they should be already.
    settled: Vec<(PathBuf, State)>,
    /// The files that hold the only copy of what another path needs, as after a rename.
    donors: Vec<(PathBuf, usize, State)>,
}

impl Plan {
    /// Plans for the changed paths that pass `filter`. With `force` there are no conflicts.
    pub fn new(
        history: &History,
        run: &PastRun,
        direction: Direction,
        force: bool,
        filter: impl FnMut(&Path) -> bool,
    ) -> Result<Self, UndoError> {
        let mut plan = Self {
            session: Session::open(history, run)?,
            direction,
            steps: Steps::new(),
            settled: Vec::new(),
            donors: Vec::new(),
        };
        for path in plan.select(filter) {
            plan.look(path, force);
        }
        plan.find_copies();
        git::spare_objects(&mut plan.steps, &mut plan.session);
        folders::provide(&mut plan.steps, &mut plan.session, force);
        folders::empty(&mut plan.steps, &mut plan.session, force);
        Ok(plan)
    }

    /// Each path in order, whether it is a folder, and what is to become of it.
    pub fn paths(&self) -> impl Iterator<Item = (&Path, bool, Outcome)> {
        self.steps.iter().map(|(path, step)| {
            let shown = if step.to.exists() { step.to } else { step.now };
            (path.as_path(), shown.is_dir(), step.outcome)
        })
    }

    /// Carries out a plan that has no conflict, and gives the paths at which that failed.
    pub fn carry_out(mut self) -> Result<Vec<(PathBuf, std::io::Error)>, UndoError> {
        self.steps.retain(|_, step| step.is_active());
        let (session, direction) = (&mut self.session, self.direction);
        if self.steps.is_empty() && self.settled.is_empty() {
            return Ok(Vec::new());
        }
        let replaced = self
            .steps
            .iter()
            .filter(|(_, it)| it.outcome != Outcome::SetMode);
        let replaced = replaced.map(|(path, it)| (path, it.tree, it.now));
        let donors = self
            .donors
            .iter()
            .map(|(path, tree, state)| (path, *tree, *state));
        restore::save(session, replaced.chain(donors))?;

        let mut written = Vec::new();
        for (path, now) in self.settled {
            let change = session
                .changes
                .get_mut(&path)
                .expect("it was selected there");
            match change.progress {
                Progress::Moving => written.push((path, change.sides(direction).1)),
                // The user did this one, so the opposite command must not take it back.
                _ => *change = Change::moving(now, now, change.tree, direction),
            }
            change.progress = direction.goal();
        }
        if direction == Direction::Undo {
            written.extend(links::survivors(session, &self.steps));
        }
        for (path, step) in &self.steps {
            let change = Change::moving(step.from, step.to, step.tree, direction);
            session.changes.insert(path.clone(), change);
        }
        session.save()?;

        let failures = restore::write(session, &self.steps, written);
        for path in self.steps.keys().filter(|it| !failures.contains_key(*it)) {
            let change = session
                .changes
                .get_mut(path)
                .expect("it was just put there");
            change.progress = direction.goal();
        }
        if direction == Direction::Undo && failures.is_empty() {
            links::warn_of_parted(session, &self.steps);
        }
        // If this fails, the next try finds those paths as they should be.
        let _ = session.save();
        Ok(failures.into_iter().collect())
    }

    /// The chosen paths that have yet to move, with the folders that they need.
    fn select(&self, mut filter: impl FnMut(&Path) -> bool) -> BTreeSet<PathBuf> {
        let (changes, direction) = (&self.session.changes, self.direction);
        let is_due = |change: &Change| change.progress != direction.goal();
        let mut chosen = BTreeSet::new();
        for (path, change) in changes
            .iter()
            .filter(|(path, it)| is_due(it) && filter(path))
        {
            let is_needed = |above: &&Path| {
                let folder = changes.get(*above).filter(|it| is_due(it));
                let sides = folder.map(|it| it.sides(direction));
                change.sides(direction).1.exists()
                    && sides.is_some_and(|(from, to)| to.is_dir() && !from.is_dir())
                    && !chosen.contains(*above)
            };
            let folders = Vec::from_iter(path.ancestors().skip(1).take_while(is_needed));
            chosen.extend(folders.into_iter().chain([&**path]).map(Path::to_owned));
        }
        chosen
    }

    fn look(&mut self, path: PathBuf, force: bool) {
        let change = self.session.changes[&path];
        let (from, to) = change.sides(self.direction);
        let Ok(now) = self.session.disk.state(&path) else {
            let mut step = Step::new(change.tree, from, to);
            step.outcome = Outcome::Impossible("it cannot be read with your rights");
            self.steps.insert(path, step);
            return;
        };
        // The command can give a file its old size and time, which is all that is known of an unhashed one.
        let is_doubtful = to.is_file()
            && !(to.is_hashed() && now.is_hashed())
            && now.is_like(&from)
            && change.progress != Progress::Moving;
        let copies = &self.session.copies[change.tree];
        let has_content = now.has_content_of(&to) && !(is_doubtful && copies.has(&to));
        if has_content && now.mode == to.mode && now.has_owner_of(&to) {
            return self.settled.push((path, now));
        }

        let mut step = Step::new(change.tree, now, to);
        step.in_place = self.is_written_in_place(&path, &step);
        // A mode belongs to all of a file's names, and the run may have linked it to another file.
        if has_content && (now.links <= 1 || step.in_place) {
            step.outcome = Outcome::SetMode;
        }
        let is_half_done = change.progress == Progress::Moving && self.is_half_done(&step, &from);
        if is_half_done {
            step.from = from;
        }
        let session = &mut self.session;
        if self.direction == Direction::Undo
            && !force
            && let Some(outcome) = login::outcome(session, &path, &step)
        {
            step.outcome = outcome;
            self.steps.insert(path, step);
            return;
        }
        let is_unedited = is_half_done
            || now.is_like(&from)
            || now.is_like(&to)
            || git::is_refreshed_index(session, &path, &step, &from);
        let changed = match step.in_place || step.outcome == Outcome::SetMode {
            true => &path,
            false => path.parent().unwrap_or(&path),
        };
        step.outcome = match change.author {
            Author::Other if !force => Outcome::Left("another process changed it during the run"),
            _ if matches!(
                to.file_type(),
                FileType::BlockDevice | FileType::CharacterDevice
            ) =>
            {
                Outcome::Impossible("it is a device")
            }
            _ if !session.disk.may_change(changed) => {
                Outcome::Impossible("you may not write there")
            }
            _ if force => step.outcome,
            _ if !is_unedited => Outcome::Conflict("it has been changed since"),
            Author::Unknown => Outcome::Conflict("someone else may have changed it"),
            _ => step.outcome,
        };
        self.steps.insert(path, step);
    }

    /// A new file is safer, but would part the old one from its other names or from a mount on it.
    fn is_written_in_place(&mut self, path: &Path, Step { now, to, tree, .. }: &Step) -> bool {
        let Session { disk, about, .. } = &mut self.session;
        let is_live_file = || path == path_of(&about.trees[*tree].top) && now.links == 1;
        let mut is_linked = || {
            now.inode == to.inode
                && (2..=to.links).contains(&now.links)
                && disk.was_born_before(path, about.started)
        };
        [now, to].iter().all(|it| it.is_file() && it.is_hashed()) && (is_live_file() || is_linked())
    }

    /// Whether an earlier try was killed between two types, or in the middle of writing in place.
    fn is_half_done(&self, step: &Step, from: &State) -> bool {
        let begins = |whole: &State| {
            let reader = self.session.copies[step.tree].reader(whole);
            let start = reader.and_then(|it| copies::hash(it.take(step.now.size)));
            step.now.size == 0 || start.is_ok_and(|key| key == step.now.key)
        };
        match step.now.exists() {
            true => step.in_place && (begins(&step.to) || begins(from)),
            false => from.is_dir() != step.to.is_dir(),
        }
    }

    /// Checks the copy that each step needs. Where the store has none, a renamed file may serve.
    fn find_copies(&mut self) {
        let mut lacking = Vec::new();
        for (path, step) in &self.steps {
            let needs_copy = step.is_intended() && step.outcome != Outcome::SetMode;
            if needs_copy && !self.session.copies[step.tree].is_sound(&step.to) {
                lacking.push(path.clone());
            }
        }
        if lacking.is_empty() {
            return;
        }
        let mut present = HashMap::<_, Vec<_>>::new();
        for (path, step) in self.steps.iter().filter(|(_, it)| it.now.has_bytes()) {
            let files = present.entry((step.now.size, step.now.mtime)).or_default();
            files.push((path.clone(), step.now));
        }
        for path in lacking {
            let step = self.steps.get_mut(&path).expect("it was found there");
            let mut files = present
                .get(&(step.to.size, step.to.mtime))
                .into_iter()
                .flatten();
            match files.find(|(_, it)| it.has_content_of(&step.to)) {
                Some((donor, state)) => {
                    step.to.key = state.key;
                    self.donors.push((donor.clone(), step.tree, *state));
                }
                None => step.outcome = Outcome::Impossible("no copy of it was kept"),
            }
        }
    }
}
