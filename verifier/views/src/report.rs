//! What verifying one recording found. As JSON it is the output of `deed verify --format json`.

use std::collections::BTreeMap;

use deed_evidence::{Digest, Gap, Level, Sequence, Text};
use deed_judge::{RuleReport, Verdict};
use deed_reconcile::{Integrity, SealedProfile, Status};
use serde::Serialize;

use crate::{AttestedTime, RunSummary, Standing, Timestamps};

/// The result for one recording. Nothing is reported from evidence that was refused.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The recording's name.
    pub file: Text,
    /// The run's random name.
    pub run_id: Option<String>,
    /// Its number among the runs of its key.
    pub number: Option<u64>,
    /// When it claims to have started: RFC 3339, UTC.
    pub started: Option<String>,
    /// Whether an authority attests its times.
    pub timestamps: Option<Timestamps>,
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
    /// How it stands among the other runs of its key, if it was held against them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequence: Option<Standing>,
    /// What it says of those runs.
    #[serde(skip)]
    pub(crate) place: Option<Sequence>,
    /// The digest by which they and its receipts name its start.
    #[serde(skip)]
    pub(crate) start: Option<Digest>,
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
    /// What the file of trusted keys calls it.
    pub name: Option<String>,
}

impl Report {
    /// The result in one word.
    pub fn status(&self) -> Status {
        let own = match self.integrity {
            _ if self.signer.as_ref().is_some_and(|it| !it.trusted) => Status::Refused,
            _ if self.timestamps == Some(Timestamps::Refused) => Status::Refused,
            Some(integrity) => Status::of_rules(&self.rules, integrity),
            None => Status::Unreadable,
        };
        own.max(self.standing().map_or(Status::Clean, Standing::status))
    }

    /// The worse of its two standings.
    pub(crate) fn standing(&self) -> Option<Standing> {
        let both = self.sequence.into_iter().chain(self.receipt);
        both.max_by_key(|standing| standing.status())
    }

    /// The attested times of its start and its seal, where it has them.
    pub(crate) fn attested(&self) -> [Option<&AttestedTime>; 2] {
        match &self.timestamps {
            Some(Timestamps::Attested { start, seal }) => [Some(start), seal.as_ref()],
            _ => [None, None],
        }
    }

    /// Takes its verdicts away.
    pub(crate) fn refuse(&mut self, why: String) {
        self.error = Some(why);
        self.rules.clear();
        self.summary = None;
    }

    pub(crate) fn rules_that_are(&self, verdict: Verdict) -> impl Iterator<Item = &RuleReport> {
        self.rules
            .iter()
            .filter(move |rule| rule.verdict == verdict)
    }
}
