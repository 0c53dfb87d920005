//! What verifying one recording found. As JSON it is the output of `deed verify --format json`.

use std::collections::BTreeMap;

use deed_evidence::{Digest, Gap, Level, Text};
use deed_judge::{RuleReport, Verdict};
use deed_reconcile::{Integrity, SealedProfile, Status};
use serde::Serialize;

use crate::{RunSummary, Standing};

/// The result for one recording. Nothing is reported from evidence that was refused.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The recording's name.
    pub file: Text,
    /// The run's random name.
    pub run_id: Option<String>,
    /// When it started: RFC 3339, UTC.
    pub started: Option<String>,
    /// The caller's labels.
    pub labels: BTreeMap<String, String>,
    /// The command and its arguments.
    pub command: Vec<Text>,
    /// The agent's profile, if it is not built in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<SealedProfile>,
    /// The seal's digest.
    pub seal: Option<Digest>,
    /// The lowest level of any mount.
    pub level: Option<Level>,
    /// The digest of the policy that judged it.
    pub policy: Option<Digest>,
    /// The version of the verifier that judged it.
    pub verifier: Option<&'static str>,
    /// Why there are no verdicts.
    pub error: Option<String>,
    /// Whether the bytes are those that were signed; `None` if that could not be checked.
    pub integrity: Option<Integrity>,
    /// Who signed, where that is known.
    pub signer: Option<Signer>,
    /// How it stands against the receipts, if it was held against any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Standing>,
    #[serde(skip)]
    pub(crate) workspace: Text,
    /// What the run did, in short. `None` for evidence that gives no verdicts.
    pub summary: Option<RunSummary>,
    /// What may have been missed.
    pub gaps: Vec<Gap>,
    /// The rules, in the policy's order.
    pub rules: Vec<RuleReport>,
}

/// The key that signed a recording.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Signer {
    /// As `ssh-keygen -l` prints it.
    pub fingerprint: String,
    /// Whether it is among the trusted keys.
    pub trusted: bool,
}

impl Report {
    /// The result in one word.
    pub fn status(&self) -> Status {
        let own = match self.integrity {
            _ if self.signer.as_ref().is_some_and(|it| !it.trusted) => Status::Refused,
            Some(integrity) => Status::of_rules(&self.rules, integrity),
            None => Status::Unreadable,
        };
        own.max(self.receipt.map_or(Status::Clean, Standing::status))
    }

    pub(crate) fn rules_that_are(&self, verdict: Verdict) -> impl Iterator<Item = &RuleReport> {
        self.rules
            .iter()
            .filter(move |rule| rule.verdict == verdict)
    }
}
