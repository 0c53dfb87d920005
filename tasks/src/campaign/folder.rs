//! A campaign's folder: its plan, a file for each shard that has run in it, and its trials.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use deed_evidence::Text;
use serde::Deserialize;

use super::plan::CampaignPlan;
use super::{CampaignError, Shard, Version};

pub(super) const PLAN: &str = "plan.json";

pub(super) struct Folder {
    pub(super) path: PathBuf,
    pub(super) plan: CampaignPlan,
    /// Of the plan's bytes, which nothing vouches for until a trial that seals this has been read.
    pub(super) digest: String,
}

impl Folder {
    pub(super) fn open(path: &Path) -> Result<Self, CampaignError> {
        #[derive(Deserialize)]
        struct Versioned {
            #[allow(dead_code, reason = "reading it is the check")]
            version: Version,
        }
        let file = path.join(PLAN);
        if path.exists() && !file.exists() {
            let why = format!(
                "{} is no campaign's folder: it has no {PLAN}",
                Text::from(path)
            );
            return Err(CampaignError::Setup(why));
        }
        let bytes = fs::read(&file).map_err(CampaignError::file(path))?;
        let plan = serde_json::from_slice::<Versioned>(&bytes)
            .and_then(|_| serde_json::from_slice(&bytes));
        let unreadable = |why: serde_json::Error| {
            let (file, why) = (
                Text::from(file.as_path()),
                Text::from(why.to_string().as_str()),
            );
            CampaignError::Setup(format!("{file}: {why}"))
        };
        Ok(Self {
            path: path.into(),
            plan: plan.map_err(unreadable)?,
            digest: blake3::hash(&bytes).to_string(),
        })
    }

    /// The shards that have run here, by their own word: it serves only to explain what is missing.
    pub(super) fn shards(&self) -> Result<Vec<Shard>, CampaignError> {
        let shard = |name: String| {
            let numbers = name.strip_prefix("shard-")?.strip_suffix(".jsonl")?;
            Shard::find(Some(&numbers.replace("-of-", "/")), |_| None).ok()
        };
        Ok(names(&self.path)?.into_iter().filter_map(shard).collect())
    }

    /// Every evidence file below `trials`, by its path within the folder.
    pub(super) fn evidence(&self) -> Result<BTreeSet<PathBuf>, CampaignError> {
        let (mut found, mut left) = (BTreeSet::new(), vec![PathBuf::from("trials")]);
        while let Some(place) = left.pop() {
            for name in names(&self.path.join(&place))? {
                let entry = place.join(&name);
                if self
                    .path
                    .join(&entry)
                    .symlink_metadata()
                    .is_ok_and(|it| it.is_dir())
                {
                    left.push(entry);
                } else if is_evidence(&name) {
                    found.insert(entry);
                }
            }
        }
        Ok(found)
    }
}

/// macOS puts a `._NAME` beside each file that it copies.
pub(super) fn is_evidence(name: &str) -> bool {
    name.ends_with(".deed") && !name.starts_with("._")
}

/// What a folder holds; nothing, if it does not exist.
pub(super) fn names(folder: &Path) -> Result<Vec<String>, CampaignError> {
    let name =
        |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
    match fs::read_dir(folder).and_then(|entries| entries.map(name).collect()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        names => names.map_err(CampaignError::file(folder)),
    }
}
