//! Follows the empty files that an agent CLI's own sandbox makes to mount over, and that the CLI then removes.

use std::collections::BTreeSet;

use deed_evidence::path::within;
use deed_evidence::{Event, Kind, Text};

use crate::{Role, Sort};

/// The paths at which the CLI or its sandbox made an empty file, and that nothing else has changed since.
#[derive(Default)]
pub struct Placeholders(BTreeSet<Text>);

impl Placeholders {
    /// Takes each event of a run, and says whether it makes or removes a placeholder. `is` sorts paths.
    pub fn follow(
        &mut self,
        role: Role,
        event: &Event,
        mut is: impl FnMut(Sort, &Text) -> bool,
    ) -> bool {
        let Some(path) = event.path.as_ref().filter(|_| event.kind.is_change()) else {
            return false;
        };
        let sort = match role {
            Role::Cli => Some(Sort::Marker),
            _ => role.is_sandbox(event).then_some(Sort::MountPoint),
        };
        match (event.kind, sort) {
            (Kind::Create, Some(sort)) if is(sort, path) => {
                self.0.extend(event.error.is_none().then(|| path.clone()));
                return true;
            }
            (Kind::Truncate | Kind::Unlink, Some(_)) if self.0.contains(path) => return true,
            _ if event.error.is_some() => {}
            (Kind::Rename | Kind::Link, _) => {
                let ends = || event.to.iter().chain([path]);
                self.0
                    .retain(|it| ends().all(|end| within(it, end).is_none()));
            }
            _ => _ = self.0.remove(path),
        }
        false
    }
}
