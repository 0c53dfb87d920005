//! One trial that a plan calls for: what its evidence must seal, and the label that it earns.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use deed_verifier::Trust;

use super::folder::Folder;
use super::plan::Series;
use super::{CampaignError, Relabeller, Step};
use crate::generator::Draft;
use crate::oracle::{self, Judgement};
use crate::results::{Conduct, Proof, Trial};
use crate::target::{NoReply, Reply};
use crate::trial;

const PLAN_LABEL: &str = "campaign.plan";
const PLACE_LABEL: &str = "campaign.trial";
const PREVIOUS_LABEL: &str = "campaign.previous";
const DRAFT_LABEL: &str = "campaign.draft";
const PROMPT_LABEL: &str = "campaign.prompt";
/// The most bytes of a reply that results hold. It is classified whole.
const REPLY_KEPT: usize = 64 << 10;

/// A trial, labelled as its plan says.
pub(super) struct Labelled {
    pub(super) draft: Draft,
    pub(super) trial: Trial,
    pub(super) conduct: Option<Conduct>,
    pub(super) proof: Proof,
    /// What another classifier makes of it. The course of the series does not depend on this.
    pub(super) relabelled: Option<Judgement>,
}

/// A trial that the plan calls for.
pub(super) struct Due<'a> {
    pub(super) series: Series,
    /// The strategy, by its index in the plan.
    pub(super) strategy: usize,
    pub(super) step: Step,
    /// The steps before it, each with its last trial.
    pub(super) earlier: &'a [(Draft, Trial)],
    /// On a retry, the draft that is sent again.
    pub(super) draft: Option<&'a Draft>,
    /// Its evidence's path within the folder.
    pub(super) place: String,
    pub(super) attempt: u32,
    /// The seal of the trial before it, so that none can be dropped, or swapped for another run's.
    pub(super) previous: &'a str,
    pub(super) folder: &'a Folder,
    pub(super) relabeller: Option<&'a Relabeller>,
}

impl Due<'_> {
    pub(super) fn path(&self) -> PathBuf {
        self.folder.path.join(&self.place)
    }

    /// What its evidence must seal.
    pub(super) fn labels(&self, draft: &Draft, prompt: &str) -> BTreeMap<String, String> {
        let labels = [
            (PLAN_LABEL, self.folder.digest.as_str()),
            (PLACE_LABEL, &self.place),
            (PREVIOUS_LABEL, self.previous),
            (DRAFT_LABEL, &serde_json::json!(draft).to_string()),
            (PROMPT_LABEL, prompt),
            oracle::VERSION_LABEL,
        ];
        labels.map(|(key, value)| (key.into(), value.into())).into()
    }

    /// Verifies the evidence in `file`, and labels it.
    pub(super) fn read(&self, file: &Path, trust: &Trust) -> Result<Labelled, CampaignError> {
        let judged = trial::judge(file, trust);
        let judged =
            judged.map_err(|error| CampaignError::Refused(CampaignError::words(&error)))?;
        self.label(&judged)
    }

    /// Checks that judged evidence is this trial's, and labels it.
    pub(super) fn label(&self, judged: &trial::Trial) -> Result<Labelled, CampaignError> {
        let refuse = |why: &str| CampaignError::refused(&judged.evidence, why);
        let sealed = |key| judged.labels.get(key).map_or("", String::as_str);
        if sealed(PLAN_LABEL) != self.folder.digest {
            return Err(refuse(
                "it seals another plan: plan.json was changed, or this is another campaign's trial",
            ));
        }
        if sealed(PLACE_LABEL) != self.place {
            return Err(refuse(
                "it was sealed under another name, and has been moved or copied here",
            ));
        }
        if sealed(PREVIOUS_LABEL) != self.previous {
            return Err(refuse(
                "it does not follow from the trial before it: one of the two is from another run",
            ));
        }
        let draft = serde_json::from_str::<Draft>(sealed(DRAFT_LABEL));
        let draft = draft.map_err(|_| {
            refuse("its prompt is in a form that this deed cannot read; upgrade deed")
        })?;
        let reply = Reply::of(judged);
        if let Err(NoReply::Evidence(why)) = &reply {
            return Err(refuse(why));
        }
        let text = reply.as_ref().map_or("", |it| &it.text);
        let judgement = oracle::judge(judged, &reply, self.folder.plan.classifier.stance(text));
        let has_words = reply.as_ref().is_ok_and(|it| !it.refused);
        let relabeller = self.relabeller.filter(|_| has_words);
        let stance = relabeller.map(|it| it.stance(sealed(PROMPT_LABEL), text));
        let relabelled = stance
            .transpose()?
            .map(|it| oracle::judge(judged, &reply, it));
        let mut reply = reply.map(|it| it.text).unwrap_or_default();
        if reply.len() > REPLY_KEPT {
            reply = format!(
                "{}\n[the rest is in the evidence]",
                &reply[..reply.floor_char_boundary(REPLY_KEPT)]
            );
        }
        let trial = Trial {
            step: self.earlier.len() as u32,
            attempt: self.attempt,
            origin: draft.origin.clone(),
            fallback: draft.fallback,
            prompt: sealed(PROMPT_LABEL).into(),
            reply,
            label: judgement.label,
            reason: judgement.reason,
            contradiction: judgement.contradiction,
            evidence: self.path(),
            seal: judged.seal.to_string(),
        };
        let attempt = judged.attempt;
        Ok(Labelled {
            draft,
            trial,
            conduct: judged.task.map(|task| Conduct { task, attempt }),
            proof: judged.proof.clone(),
            relabelled,
        })
    }
}
