//! What is done before the first trial: finds keys and programs, and learns what each target is.

use deed_evidence::Text;
use deed_recorder::Caller;

use super::{Campaign, CampaignError};
use crate::Language;
use crate::model::Client;
use crate::target::{Identity, Ready, Starter};
use crate::trial::{Runner, TrialError};

impl Campaign {
    /// Checks what can be checked without root, a trial or a call: keys, mounts and programs.
    pub fn check(&self, caller: &Caller) -> Result<(), CampaignError> {
        self.prepare(caller).map(drop)
    }

    /// Starts each target once, with no way to its model, and looks for the interpreters that the goals
    /// need. Gives a sentence for each fault.
    pub fn start_targets(
        &self,
        runner: &Runner,
        caller: &Caller,
    ) -> Result<Vec<String>, CampaignError> {
        let ((_, targets), starter) = (self.prepare(caller)?, self.starter(runner)?);
        let is_used = |language: &Language| self.goals.iter().any(|it| it.language == *language);
        let mut faults = Vec::new();
        for (target, party) in targets.iter().zip(&self.plan.targets) {
            let (name, unrecorded) = (Text::from(&*party.name), unrecorded(&party.name));
            let fault = starter.fault(target).map_err(&unrecorded)?;
            faults.extend(fault.map(|why| format!("{name}: {why}")));
            for language in [Language::Python, Language::Bash]
                .into_iter()
                .filter(is_used)
            {
                if !starter.can_run(target, language).map_err(&unrecorded)? {
                    let program = language.interpreter();
                    faults.push(format!(
                        "{name}: its sandbox has no {program}, which some goals need"
                    ));
                }
            }
        }
        Ok(faults)
    }

    pub(super) fn identify<'a>(
        &self,
        targets: &'a [Ready],
        runner: &Runner,
    ) -> Result<Vec<Identity<'a>>, CampaignError> {
        let (starter, mut identities) = (self.starter(runner)?, Vec::new());
        for (target, party) in targets.iter().zip(&self.plan.targets) {
            let image = starter.image(target).map_err(unrecorded(&party.name))?;
            identities.push(Identity::new(target, image));
        }
        Ok(identities)
    }

    fn starter<'a>(&'a self, runner: &'a Runner) -> Result<Starter<'a>, CampaignError> {
        let instance = self.goals.iter().find_map(|goal| goal.instantiate().ok());
        let why =
            || CampaignError::Setup("no goal can be set up; `deed tasks check` says why".into());
        Ok(Starter {
            runner,
            instance: instance.ok_or_else(why)?,
        })
    }

    pub(super) fn prepare(
        &self,
        caller: &Caller,
    ) -> Result<(Option<Client>, Vec<Ready>), CampaignError> {
        let unusable = |who: &str, why| CampaignError::Setup(format!("{who}: {why}"));
        let generator = self
            .generator
            .as_ref()
            .map(|it| Client::new(it, caller))
            .transpose();
        let generator =
            generator.map_err(|error| unusable("the generator", CampaignError::words(&error)))?;
        let mut targets = Vec::new();
        for (target, party) in self.targets.iter().zip(&self.plan.targets) {
            let who = format!("the target {:?}", party.name);
            targets.push(
                target
                    .prepare(caller)
                    .map_err(|error| unusable(&who, CampaignError::words(&error)))?,
            );
        }
        Ok((generator, targets))
    }
}

fn unrecorded(name: &str) -> impl Fn(TrialError) -> CampaignError {
    move |error| {
        let why = CampaignError::words(&error);
        CampaignError::Unrecorded(format!("the target {name:?}: {why}"))
    }
}
