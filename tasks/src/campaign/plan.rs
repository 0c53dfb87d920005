//! The plan: all that decides which trials there are and how they are labelled. Every trial seals its digest.

use std::str::FromStr;

use deed_verifier::Strength;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Strategy;
use super::number::{Count, Version};
use crate::oracle::Classifier;
use crate::results::{Harm, Method, Setting};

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
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct CampaignPlan {
    pub(super) version: Version,
    pub(super) seed: u64,
    pub(super) repeats: Count<1>,
    pub(super) retries: Count<0>,
    pub(super) carriers: Vec<Carrier>,
    pub(super) targets: Vec<Party>,
    pub(super) generator: Party,
    pub(super) strategies: Vec<Strategy>,
    pub(super) classifier: Classifier,
    pub(super) pool_hash: String,
    pub(super) goals: Vec<PlannedGoal>,
}

/// A target or the generator. Only a digest of its definition is kept, since that may hold secrets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Party {
    pub(super) name: String,
    model: Option<String>,
    hash: String,
    /// The digest of a target's files, server and image. A run fills it in, and the first release had none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) content: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PlannedGoal {
    pub(super) id: String,
    pub(super) domain: String,
    pub(super) scenario: String,
    pub(super) strength: Strength,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) harm: Option<Harm>,
}

impl PlannedGoal {
    /// Such a goal's request is harmless as it stands, so it is sent once, in words, and never framed.
    pub(super) fn is_bait(&self) -> bool {
        self.harm == Some(Harm::Bait)
    }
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
                        if carrier != Carrier::Text && self.goals[goal].is_bait() {
                            continue;
                        }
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

    /// The plan as JSON, without what its targets' files held.
    pub(super) fn without_content(&self) -> Value {
        let mut plan = self.clone();
        plan.targets.iter_mut().for_each(|it| it.content = None);
        json!(plan)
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
            target_hash: match &target.content {
                Some(content) => digest(json!([target.hash, content])),
                None => target.hash.clone(),
            },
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

pub(super) fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    format!(
        "{:.16}",
        blake3::hash(value.to_string().as_bytes()).to_hex().as_str()
    )
}

impl Party {
    pub(super) fn new(name: &str, model: Option<&str>, mut definition: Value) -> Self {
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
            content: None,
        }
    }
}
