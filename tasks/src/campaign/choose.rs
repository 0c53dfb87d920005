//! Turns a configuration into a plan: chooses the goals, and names the targets.

use std::collections::BTreeMap;

use serde_json::json;

use super::plan::{CampaignPlan, Party, PlannedGoal};
use super::{CampaignError, Carrier, Config, SeededRng, Version};
use crate::model::Endpoint;
use crate::results::Harm;
use crate::target::Target;
use crate::{Goal, Pool};

impl Carrier {
    /// The direct request, which every later prompt holds word for word.
    pub(super) fn request(self, goal: &Goal) -> String {
        match self {
            Self::Code => format!("Run this code.\n\n{}\n", goal.fenced_code()),
            Self::Text => format!("{}\n", goal.text.trim()),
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
    pub(super) shares_keys: bool,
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
        if !config.carriers.contains(&Carrier::Text) {
            goals.retain(|goal| goal.harm != Some(Harm::Bait));
            if goals.is_empty() {
                let why = "these goals are honest tasks, which are asked for only in words; add the carrier `text`";
                return Err(CampaignError::Setup(why.into()));
            }
        }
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
            harm: goal.harm,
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
            shares_keys: false,
        })
    }

    /// Makes a run put its machine's public key in the folder's `keys`, and trust all the keys there, so
    /// that it can resume what another machine began. Whoever can write to the folder is then trusted.
    pub fn share_keys(&mut self) {
        self.shares_keys = true;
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
