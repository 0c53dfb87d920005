//! Makes a plan's steps fit together: a new path needs its folder, and a folder must be empty to go.

use std::io;
use std::path::{Path, PathBuf};

use super::session::Session;
use super::step::{Outcome, Step, Steps};
use crate::history::path_of;
use crate::snapshot::State;

/// Finds the steps whose folder will not be there. With `force`, it adds steps that make the folder.
pub(super) fn provide(steps: &mut Steps, session: &mut Session, force: bool) {
    let creations = steps
        .iter()
        .filter(|(_, it)| it.is_intended() && !it.now.exists());
    for path in Vec::from_iter(creations.map(|(path, _)| path.clone())) {
        let (tree, owner) = (steps[&path].tree, steps[&path].to);
        let mut will_be_folder = |above: &Path| match steps.get(above) {
            Some(step) if step.is_intended() => step.to.is_dir(),
            _ => matches!(session.disk.stat(above), Ok(Some(stat)) if State::of(&stat).is_dir()),
        };
        let missing = path
            .ancestors()
            .skip(1)
            .take_while(|it| !will_be_folder(it));
        let missing = Vec::from_iter(missing.map(Path::to_owned));
        let top = path_of(&session.about.trees[tree].top);
        let is_barred = |above: &PathBuf| {
            let outcome = steps.get(above).map(|it| it.outcome);
            !above.starts_with(top) || matches!(outcome, Some(Outcome::Impossible(_)))
        };
        let states = missing.iter().map(|it| session.disk.state(it).ok());
        let outcome = match states.collect::<Option<Vec<_>>>() {
            _ if missing.is_empty() => continue,
            Some(states) if !missing.iter().any(is_barred) => {
                if force {
                    let folder = State {
                        mode: libc::S_IFDIR | 0o755,
                        uid: owner.uid,
                        gid: owner.gid,
                        ..State::default()
                    };
                    let made = states.into_iter().map(|now| Step::new(tree, now, folder));
                    steps.extend(missing.into_iter().zip(made));
                    continue;
                }
                Outcome::Conflict("its folder is gone")
            }
            _ => Outcome::Impossible("its folder cannot be made"),
        };
        steps.get_mut(&path).expect("it was found there").outcome = outcome;
    }
}

/// Finds the folders that are to go and hold something that stays. With `force`, one that stands in
/// the way of a file is emptied.
pub(super) fn empty(steps: &mut Steps, session: &mut Session, force: bool) {
    let going = steps
        .iter()
        .filter(|(_, it)| it.is_intended() && it.now.is_dir() && !it.to.is_dir());
    for path in Vec::from_iter(going.map(|(path, _)| path.clone()))
        .into_iter()
        .rev()
    {
        let staying = session.disk.names(&path).map(|names| {
            let inside = names.iter().map(|name| path.join(name));
            Vec::from_iter(inside.filter(|it| !steps.get(it).is_some_and(Step::is_intended)))
        });
        let (tree, is_in_the_way) = (steps[&path].tree, steps[&path].to.exists());
        let outcome = match staying {
            Ok(staying) if staying.is_empty() => continue,
            Ok(_) if !is_in_the_way => Outcome::Left("it holds files that stay"),
            Ok(_) if !force => Outcome::Conflict("it is a folder that holds other files"),
            staying => match staying.and_then(|it| removals(it, tree, session)) {
                Ok(more) => {
                    steps.extend(more);
                    continue;
                }
                Err(_) => Outcome::Impossible("it is a folder that cannot be emptied"),
            },
        };
        steps.get_mut(&path).expect("it was found there").outcome = outcome;
    }
}

/// The steps that remove `paths` with all that is below them.
fn removals(mut paths: Vec<PathBuf>, tree: usize, session: &mut Session) -> io::Result<Steps> {
    let mut steps = Steps::new();
    while let Some(path) = paths.pop() {
        if session.about.skips(&path) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let now = session.disk.state(&path)?;
        if now.is_dir() {
            paths.extend(
                session
                    .disk
                    .names(&path)?
                    .iter()
                    .map(|name| path.join(name)),
            );
        }
        steps.insert(path, Step::new(tree, now, State::default()));
    }
    Ok(steps)
}
