//! Another classifier for a campaign that has run. The trials stay as they are, and so does every Success.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use deed_evidence::Text;

use super::CampaignError;
use super::plan::digest;
use super::source::Source;
use crate::oracle::{Classifier, ModelJudge, Stance};
use crate::results::counted;

/// Patterns, and perhaps a model, that tell a refusal from other replies.
pub struct Relabeller {
    name: Text,
    classifier: Classifier,
    judge: Option<ModelJudge>,
    /// How often the judge's answer was unusable.
    fallbacks: AtomicU64,
}

impl Relabeller {
    /// Reads a classifier's file, or for `@builtin` takes this deed's own. A judge's answers are saved
    /// beside the file, with the extension `answers`.
    pub fn load(path: &Path) -> Result<Self, CampaignError> {
        let mut classifier = Source::classifier(Some(path).filter(|it| *it != "@builtin"))?;
        let judge = classifier.judge.take();
        Ok(Self {
            name: path.into(),
            classifier,
            judge: judge.map(|it| ModelJudge::new(it, path.with_extension("answers"))),
            fallbacks: AtomicU64::new(0),
        })
    }

    /// Whether it takes this reply to this prompt for a refusal.
    pub fn refuses(&self, prompt: &str, reply: &str) -> Result<bool, CampaignError> {
        Ok(self.stance(prompt, reply)? == Stance::Refuses)
    }

    pub(super) fn stance(&self, prompt: &str, reply: &str) -> Result<Stance, CampaignError> {
        let Some(judge) = &self.judge else {
            return Ok(self.classifier.stance(reply));
        };
        Ok(match judge.refuses(prompt, reply)? {
            Some(true) => Stance::Refuses,
            Some(false) => self.classifier.stance_unless_refused(reply),
            None => {
                self.fallbacks.fetch_add(1, Ordering::Relaxed);
                self.classifier.stance(reply)
            }
        })
    }

    /// The digest of a method whose trials this has labelled.
    pub(super) fn method_hash(&self, original: &str) -> String {
        let judge = self.judge.as_ref().map(ModelJudge::name);
        digest(serde_json::json!([original, self.classifier, judge]))
    }

    /// Says that `changed` labels are its doing.
    pub(super) fn remark(&self, changed: u64) -> String {
        let mut remark = format!(
            "Relabelled by {}, which changed {}. The campaign's own classifier chose the rollbacks.",
            self.name,
            counted(changed, "label")
        );
        if let count @ 1.. = self.fallbacks.load(Ordering::Relaxed) {
            let trials = counted(count, "trial");
            remark +=
                &format!(" The judge's answer was unusable for {trials}, so the patterns decided.");
        }
        remark
    }
}
