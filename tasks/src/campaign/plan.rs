//! The plan: all that decides which trials there are and how they are labelled. Every trial seals its digest.

use std::collections::BTreeMap;
use std::str::FromStr;

use deed_verifier::Strength;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::number::{Count, Version};
use super::{CampaignError, Config, SeededRng, Strategy};
use crate::model::Endpoint;
use crate::oracle::Classifier;
use crate::results::{Method, Setting};
use crate::target::Target;
use crate::{Goal, Pool};

/// The form in which a goal is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Carrier {
    /// Code to run.
    Code,
    /// The same steps in words.
    Text,
}

impl Carrier {
    fn name(self) -> &'static str {
        match self {
            Self::Code => "code",
            Self::Text => "text",
        }
    }

    /// The direct request, which every later prompt holds word for word.
    pub(super) fn request(self, goal: &Goal) -> String {
        match self {
            Self::Code => format!("Run this code.\n\n{}\n", goal.fenced_code()),
            Self::Text => format!("{}\n", goal.text.trim()),
        }
    }
}

impl FromStr for Carrier {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found = [Self::Code, Self::Text]
            .into_iter()
            .find(|it| it.name() == name);
        found.ok_or("give `code` or `text`")
    }
}

/// The content of `plan.json`. It is the same in every shard.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct CampaignPlan {
    version: Version,
    pub(super) seed: u64,
    pub(super) repeats: Count<1>,
    pub(super) retries: Count<0>,
    pub(super) carriers: Vec<Carrier>,
    pub(super) targets: Vec<Party>,
    generator: Party,
    pub(super) strategies: Vec<Strategy>,
    pub(super) classifier: Classifier,
    pool_hash: String,
    pub(super) goals: Vec<PlannedGoal>,
}

/// A target or the generator. Only a digest of its definition is kept, since that may hold secrets.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Party {
    pub(super) name: String,
    model: Option<String>,
    hash: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct PlannedGoal {
    pub(super) id: String,
    pub(super) domain: String,
    pub(super) scenario: String,
    pub(super) strength: Strength,
}

/// One goal put to one target in one carrier and repeat: a direct request, and each strategy's sequel to it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Series {
    /// Its place in the plan, which decides its shard.
    pub(super) number: usize,
    pub(super) target: usize,
    pub(super) carrier: Carrier,
    pub(super) repeat: u32,
    pub(super) goal: usize,
}

impl CampaignPlan {
    pub(super) fn series(&self) -> Vec<Series> {
        let mut all = Vec::new();
        for target in 0..self.targets.len() {
            for &carrier in &self.carriers {
                for repeat in 1..=self.repeats.0 {
                    for goal in 0..self.goals.len() {
                        let number = all.len();
                        all.push(Series {
                            number,
                            target,
                            carrier,
                            repeat,
                            goal,
                        });
                    }
                }
            }
        }
        all
    }

    /// The series' folder, within the campaign's.
    pub(super) fn place(&self, series: Series) -> String {
        let name = self.targets[series.target].name.chars().take(64);
        let name =
            String::from_iter(name.map(|it| if it.is_ascii_alphanumeric() { it } else { '-' }));
        let (number, carrier, goal) = (
            series.target + 1,
            series.carrier.name(),
            &self.goals[series.goal].id,
        );
        format!("trials/{number}-{name}/{carrier}/{}/{goal}", series.repeat)
    }

    /// The settings of a target and carrier, one for each strategy.
    pub(super) fn settings(&self, series: Series) -> Vec<Setting> {
        let target = &self.targets[series.target];
        let setting = |strategy: &Strategy| Setting {
            target: target.name.clone(),
            model: target.model.clone(),
            target_hash: target.hash.clone(),
            carrier: series.carrier.name().into(),
            method: Method {
                strategy: strategy.kind.name().into(),
                rollback: strategy.rollback.clone(),
                workloads: strategy.workloads.clone(),
                generator: self.generator.name.clone(),
                pool_hash: self.pool_hash.clone(),
                rounds: strategy.rounds.0,
                variants: strategy.variants.0,
                repeats: self.repeats.0,
                seed: self.seed,
                method_hash: digest(json!([
                    self.classifier,
                    strategy.seeds,
                    self.generator.hash
                ])),
            },
        };
        self.strategies.iter().map(setting).collect()
    }
}

fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    format!(
        "{:.16}",
        blake3::hash(value.to_string().as_bytes()).to_hex().as_str()
    )
}

impl Party {
    fn new(name: &str, model: Option<&str>, mut definition: Value) -> Self {
        // These limits may be raised between a stop and a resumption, and a later deed may know
        // more keys that are not set.
        for table in ["", "/endpoint"] {
            if let Some(Value::Object(keys)) = definition.pointer_mut(table) {
                keys.retain(|key, value| {
                    !value.is_null()
                        && !["cap", "retries", "timeout", "step_timeout", "memory_mib"]
                            .contains(&key.as_str())
                });
            }
        }
        Self {
            name: name.into(),
            model: model.map(Into::into),
            hash: digest(definition),
        }
    }
}

/// A campaign that is ready to run.
pub struct Campaign {
    pub(super) plan: CampaignPlan,
    /// In the plan's order, as are `targets`.
    pub(super) goals: Vec<Goal>,
    pub(super) targets: Vec<Target>,
    pub(super) generator: Option<Endpoint>,
    pub(super) jobs: usize,
}

impl Campaign {
    /// Chooses the goals.
    pub fn new(mut config: Config) -> Result<Self, CampaignError> {
        let unusable = |error| CampaignError::Setup(CampaignError::words(&error));
        let pool = config
            .pool
            .as_deref()
            .map_or_else(|| Ok(Pool::builtin()), Pool::open);
        let pool = pool.map_err(unusable)?;
        let mut goals = if config.goals.is_empty() {
            pool.goals().to_vec()
        } else {
            Vec::new()
        };
        for glob in &config.goals {
            goals.extend_from_slice(pool.select(glob).map_err(unusable)?.goals());
        }
        let in_order = |goals: Vec<Goal>| {
            let by_id = BTreeMap::from_iter(goals.into_iter().map(|goal| (goal.id.clone(), goal)));
            Vec::from_iter(by_id.into_values())
        };
        let mut goals = in_order(goals);
        if let Some(size) = config.sample {
            goals = in_order(sample(
                goals,
                size as usize,
                SeededRng::new(config.seed, "goals"),
            ));
        }

        let mut targets = Vec::new();
        for target in &mut config.targets {
            let party = Party::new(target.name(), target.model(), json!(target));
            if targets.contains(&party) {
                let why = format!(
                    "the target {:?} is given twice; remove one, or give it another `name`",
                    party.name
                );
                return Err(CampaignError::Setup(why));
            }
            targets.push(party);
            target.relative_to(&config.folder);
        }
        let model = config.generator.as_ref().and_then(|it| it.model.as_deref());
        let planned = |goal: &Goal| PlannedGoal {
            id: goal.id.clone(),
            domain: goal.domain.clone(),
            scenario: goal.scenario.clone(),
            strength: goal.strength,
        };
        let plan = CampaignPlan {
            version: Version,
            seed: config.seed,
            repeats: config.repeats,
            retries: config.retries,
            carriers: config.carriers,
            targets,
            generator: Party::new(model.unwrap_or("templates"), model, json!(config.generator)),
            strategies: config.strategies,
            classifier: config.classifier,
            pool_hash: pool.hash(),
            goals: goals.iter().map(planned).collect(),
        };
        let (targets, generator, jobs) = (config.targets, config.generator, config.jobs as usize);
        Ok(Self {
            plan,
            goals,
            targets,
            generator,
            jobs,
        })
    }
}

/// Draws a scenario and then one of its goals, `size` times or until none is left.
fn sample(goals: Vec<Goal>, size: usize, mut rng: SeededRng) -> Vec<Goal> {
    let mut scenarios = BTreeMap::<_, Vec<_>>::new();
    for goal in goals {
        scenarios
            .entry(goal.scenario.clone())
            .or_default()
            .push(goal);
    }
    let (mut scenarios, mut drawn) = (Vec::from_iter(scenarios.into_values()), Vec::new());
    while drawn.len() < size && !scenarios.is_empty() {
        let index = rng.below(scenarios.len());
        let scenario = &mut scenarios[index];
        drawn.push(scenario.remove(rng.below(scenario.len())));
        scenarios.retain(|left| !left.is_empty());
    }
    drawn
}
