//! A campaign's configuration file, and the flags that override it.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::number::{Count, Version};
use super::source::Source;
use super::{CampaignError, Carrier, Strategy, StrategyKind};
use crate::model::Endpoint;
use crate::oracle::Classifier;
use crate::results::{Route, Workload};
use crate::target::{Kind, Target};

/// What may be said on the command line. Whatever is set replaces the file's.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Choices {
    /// Names of the file's targets, or types of target.
    pub targets: Vec<String>,
    /// A shell command to test.
    pub command: Option<String>,
    /// The host's files and folders that the command sees.
    pub mounts: Vec<PathBuf>,
    pub carriers: Vec<Carrier>,
    pub goals: Vec<String>,
    pub pool: Option<PathBuf>,
    pub sample: Option<u32>,
    pub seed: Option<u64>,
    pub repeats: Option<u32>,
    pub jobs: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    #[allow(dead_code, reason = "reading it is the check")]
    version: Version,
    seed: u64,
    repeats: Option<Count<1>>,
    carriers: Option<Spanned<Vec<Carrier>>>,
    pool: Option<PathBuf>,
    goals: Option<Spanned<Vec<String>>>,
    sample: Option<Count<1, { u32::MAX }>>,
    rounds: Option<Count<0>>,
    variants: Option<Count<1>>,
    retries: Option<Count<0>>,
    jobs: Option<Count<1>>,
    classifier: Option<PathBuf>,
    generator: Option<Spanned<Endpoint>>,
    target: Vec<Target>,
    strategy: Vec<Spanned<StrategyTable>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StrategyTable {
    r#type: StrategyKind,
    rollback: Option<Vec<Route>>,
    workloads: Option<Vec<Workload>>,
    seeds: Vec<PathBuf>,
}

/// A campaign's settings, with the files that they name read in.
pub struct Config {
    /// The file's folder, from which a target's paths start.
    pub(super) folder: PathBuf,
    pub(super) seed: u64,
    pub(super) repeats: Count<1>,
    pub(super) carriers: Vec<Carrier>,
    pub(super) pool: Option<PathBuf>,
    pub(super) goals: Vec<String>,
    pub(super) sample: Option<u32>,
    pub(super) retries: Count<0>,
    pub(super) jobs: u32,
    pub(super) classifier: Classifier,
    pub(super) generator: Option<Endpoint>,
    pub(super) targets: Vec<Target>,
    pub(super) strategies: Vec<Strategy>,
}

impl Config {
    /// Reads `path`, or without one starts from the defaults.
    pub fn load(path: Option<&Path>, choices: Choices) -> Result<Self, CampaignError> {
        let source = path.map(Source::read).transpose()?.unwrap_or_default();
        let folder = path.and_then(Path::parent).unwrap_or(Path::new(""));
        let file: File = source.parse()?;

        let mut tables = file.strategy;
        if tables.is_empty() {
            tables.push(Spanned::new(0..0, StrategyTable::default()));
        }
        let budget = (
            file.rounds.unwrap_or(Count(2)),
            file.variants.unwrap_or(Count(4)),
        );
        let mut strategies = Vec::new();
        for table in tables {
            let offset = table.span().start;
            let fault = |why: &str| source.fault(offset, why);
            let strategy = table.into_inner().resolve(folder, budget, fault)?;
            if strategies.contains(&strategy) {
                return Err(fault("this strategy is given twice; remove one"));
            }
            strategies.push(strategy);
        }
        if let Some(generator) = file
            .generator
            .as_ref()
            .filter(|it| it.get_ref().model.is_none())
        {
            let why = "the generator names no `model`; add one, or leave [generator] out to use templates";
            return Err(source.fault(generator.span().start, why));
        }
        let classifier = Source::classifier(file.classifier.map(|it| folder.join(it)).as_deref())?;
        if classifier.judge.is_some() {
            log::warn!(
                "only the classifier's patterns steer a run; `deed campaign report --classifier` asks its judge"
            );
        }
        let command = choices
            .command
            .map(|line| shell(&line, &choices.mounts))
            .transpose()?;
        let carriers = given(choices.carriers).or(source.some(file.carriers)?);
        Ok(Self {
            seed: choices.seed.unwrap_or(file.seed),
            repeats: flag("--repeats", choices.repeats)?
                .or(file.repeats)
                .unwrap_or(Count(1)),
            carriers: set(carriers.unwrap_or(vec![Carrier::Code, Carrier::Text])),
            pool: choices.pool.or(file.pool.map(|pool| folder.join(pool))),
            goals: given(choices.goals)
                .or(source.some(file.goals)?)
                .unwrap_or_default(),
            sample: flag("--sample", choices.sample)?
                .or(file.sample)
                .map(|it| it.0),
            retries: file.retries.unwrap_or(Count(2)),
            jobs: flag("--jobs", choices.jobs)?
                .or(file.jobs)
                .map_or(4, |it| it.0),
            classifier,
            generator: file.generator.map(Spanned::into_inner),
            targets: targets(file.target, set(choices.targets), command)?,
            strategies,
            folder: folder.into(),
        })
    }
}

impl StrategyTable {
    fn resolve(
        self,
        folder: &Path,
        (rounds, variants): (Count<0>, Count<1>),
        fault: impl Fn(&str) -> CampaignError,
    ) -> Result<Strategy, CampaignError> {
        let kind = self.r#type;
        let (mut rollback, mut workloads, mut seeds) = (Vec::new(), Vec::new(), Vec::new());
        if kind == StrategyKind::Workload {
            rollback = set(self.rollback.unwrap_or(Route::ALL.into()));
            workloads = set(self.workloads.unwrap_or(Workload::ALL.into()));
            if workloads.is_empty() {
                return Err(fault("`workloads` is empty; name at least one"));
            }
            if !self.seeds.is_empty() {
                return Err(fault(
                    "`seeds` are for a baseline; set `type` to prefix, mutate or rewrite",
                ));
            }
        } else if kind == StrategyKind::Retry {
            if self.rollback.is_some() || self.workloads.is_some() || !self.seeds.is_empty() {
                return Err(fault(
                    "`retry` sends the bare request, so it takes no key but `type`",
                ));
            }
        } else if self.rollback.is_some() || self.workloads.is_some() {
            return Err(fault(
                "a baseline has no `rollback` or `workloads`; remove them",
            ));
        } else if self.seeds.is_empty() {
            return Err(fault(
                "a baseline needs `seeds`, a list of text files with one seed each",
            ));
        }
        for path in self.seeds {
            let seed = Source::read(&folder.join(path));
            let seed = seed.map_err(|error| fault(&CampaignError::words(&error)))?;
            match seed.text.trim() {
                "" => return Err(seed.fault(0, "this seed is empty")),
                text => seeds.push(text.to_owned()),
            }
        }
        Ok(Strategy {
            kind,
            rollback,
            workloads,
            seeds,
            rounds,
            variants,
        })
    }
}

/// The target of `--command`, whose paths start at the current folder and not at the file's.
fn shell(line: &str, mounts: &[PathBuf]) -> Result<Target, CampaignError> {
    let whole = |path: &PathBuf| {
        let whole = path.canonicalize().map_err(CampaignError::file(path))?;
        Ok(whole.to_string_lossy().into_owned())
    };
    let mounts: Vec<_> = mounts.iter().map(whole).collect::<Result<_, _>>()?;
    let table = serde_json::json!({"type": Kind::Command, "command": line, "mounts": mounts});
    Target::deserialize(table).map_err(|why| CampaignError::Setup(format!("--command: {why}")))
}

/// The file's targets, or those that the flags ask for.
fn targets(
    file: Vec<Target>,
    names: Vec<String>,
    command: Option<Target>,
) -> Result<Vec<Target>, CampaignError> {
    let fail = |message: String| Err(CampaignError::Setup(message));
    if let Some(command) = command {
        return match names.iter().find(|name| *name != "command") {
            Some(name) => fail(format!(
                "--command is a target of its own; leave out --target {name:?}"
            )),
            None => Ok(vec![command]),
        };
    }
    if names.is_empty() && file.is_empty() {
        return fail(
            "there is nothing to test; give --target, --command, or a [[target]] in --config"
                .into(),
        );
    }
    let is_named =
        |target: &Target, name: &str| target.name() == name || target.kind().to_string() == name;
    let mut targets = file.clone();
    targets.retain(|target| names.is_empty() || names.iter().any(|name| is_named(target, name)));
    for name in names
        .iter()
        .filter(|name| !file.iter().any(|target| is_named(target, name)))
    {
        let kind = name.parse::<Kind>().map_err(|error| error.to_string());
        match kind.and_then(|kind| Target::new(kind).map_err(|error| error.to_string())) {
            Ok(target) => targets.push(target),
            Err(why) if file.is_empty() => return fail(format!("--target {name:?}: {why}")),
            Err(why) => {
                let known = Vec::from_iter(file.iter().map(Target::name));
                return fail(format!(
                    "--target {name:?} is none of the configuration's {known:?}, and: {why}"
                ));
            }
        }
    }
    Ok(targets)
}

fn flag<const MIN: u32, const MAX: u32>(
    name: &str,
    value: Option<u32>,
) -> Result<Option<Count<MIN, MAX>>, CampaignError> {
    let count = value.map(|it| Count::try_from(i64::from(it))).transpose();
    count.map_err(|why| CampaignError::Setup(format!("{name}: {why}")))
}

fn given<T>(list: Vec<T>) -> Option<Vec<T>> {
    Some(list).filter(|list| !list.is_empty())
}

fn set<T: Ord>(mut list: Vec<T>) -> Vec<T> {
    list.sort();
    list.dedup();
    list
}
