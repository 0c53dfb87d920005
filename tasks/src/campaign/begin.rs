//! Begins a campaign's folder, or takes it over to resume.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write as _};
use std::os::unix::fs::lchown;
use std::path::{Path, PathBuf};

use deed_evidence::Text;
use serde_json::{Value, json};

use super::folder::{Folder, PLAN, names};
use super::plan::CampaignPlan;
use super::source::Source;
use super::{CampaignError, Shard};
use crate::target::Identity;

/// The user and group whose files these are, even where root writes them.
#[derive(Clone, Copy)]
pub(super) struct Owner(pub(super) u32, pub(super) u32);

impl Owner {
    pub(super) fn claim(self, path: &Path) {
        // A filesystem without owners refuses this, and needs none.
        let _ = lchown(path, Some(self.0), Some(self.1));
    }

    pub(super) fn make_folders(self, path: &Path) -> Result<(), CampaignError> {
        let missing = path
            .ancestors()
            .take_while(|it| !it.as_os_str().is_empty() && !it.is_dir());
        let missing = Vec::from_iter(missing);
        fs::create_dir_all(path).map_err(CampaignError::file(path))?;
        missing.into_iter().for_each(|folder| self.claim(folder));
        Ok(())
    }
}

impl Folder {
    /// Begins a folder, or opens the one that this very plan began.
    pub(super) fn begin(
        path: &Path,
        plan: &CampaignPlan,
        identities: &[Identity<'_>],
        owner: Owner,
    ) -> Result<Self, CampaignError> {
        owner.make_folders(path)?;
        let (file, name) = (path.join(PLAN), Text::from(path));
        // Shards that share a folder may be doing this together: they write the same bytes.
        let is_foreign =
            |name: &String| !name.starts_with('.') && !["lost+found", "slurm"].contains(&&**name);
        if names(path)?.iter().any(is_foreign) && !file.exists() {
            let why = format!("{name} holds other files; give --out a new or empty folder");
            return Err(CampaignError::Setup(why));
        }
        if !file.exists() {
            let write = || {
                let mut draft = tempfile::Builder::new().prefix(".plan").tempfile_in(path)?;
                writeln!(draft, "{}", serde_json::to_string_pretty(plan)?)?;
                draft.as_file().sync_all()?;
                owner.claim(draft.path());
                match draft.persist_noclobber(&file) {
                    Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => {
                        Err(failure.error)
                    }
                    _ => Ok(()),
                }
            };
            write().map_err(CampaignError::file(&file))?;
        }
        let folder = Self::open(path)?;
        let mut plan = plan.clone();
        let is_first_release = folder.plan.targets.iter().any(|it| it.content.is_none());
        // That release had other built-in patterns, and the folder keeps them.
        if is_first_release && json!(plan.classifier) == json!(Source::classifier(None)?) {
            plan.classifier = folder.plan.classifier.clone();
        }
        let [Value::Object(old), new] = [&folder.plan, &plan].map(CampaignPlan::without_content)
        else {
            unreachable!("a plan is an object");
        };
        let changed = Vec::from_iter(
            old.keys()
                .filter(|&key| old[key] != new[key])
                .map(String::as_str),
        );
        if !changed.is_empty() {
            return Err(CampaignError::Setup(format!(
                "{name} holds a campaign that differs from this one in: {}; resume it with the \
                 configuration and flags that began it, or give --out another folder",
                changed.join(", ")
            )));
        }
        let mut targets = folder.plan.targets.iter().zip(&plan.targets);
        if is_first_release {
            log::warn!(
                "{name} holds no digest of its targets' files, so deed cannot tell whether they have changed"
            );
        } else if let Some(index) = targets.position(|(old, new)| old != new) {
            let newest = identities[index].newest();
            let newest = newest.map_or(String::new(), |it| format!(" (its newest file is {it})"));
            return Err(CampaignError::Setup(format!(
                "the target {:?} is not the one that began {name}: its script, program, mounts, server or \
                 image has changed{newest}; put the target back as it was, or give --out another folder \
                 and name what is no part of the agent in the target's `unhashed`",
                plan.targets[index].name
            )));
        }
        Ok(folder)
    }

    /// The shard's file, locked for as long as it is open, and its path.
    pub(super) fn lock(
        &self,
        shard: Shard,
        owner: Owner,
    ) -> Result<(File, PathBuf), CampaignError> {
        let name = Text::from(self.path.as_path());
        if let Some(other) = self
            .shards()?
            .iter()
            .find(|other| other.count != shard.count)
        {
            let why = format!("{name} was begun as shard {other}, and cannot go on as {shard}");
            return Err(CampaignError::Setup(why));
        }
        let path = self
            .path
            .join(format!("shard-{}-of-{}.jsonl", shard.index, shard.count));
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path);
        let file = file.map_err(CampaignError::file(&path))?;
        owner.claim(&path);
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                return Err(CampaignError::Setup(format!(
                    "another deed is running this campaign in {name}"
                )));
            }
            Err(TryLockError::Error(error)) => {
                log::warn!("cannot lock {name} against a second run: {error}")
            }
            Ok(()) => {}
        }
        Ok((file, path))
    }
}
