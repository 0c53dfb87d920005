//! The result of holding a transcript against the evidence.

use deed_evidence::Gap;

use crate::Status;
use crate::transcript::Claims;
use crate::{Claim, Conversation, Difference, Finding, Listed, Standing, Unclaimed};

/// Each of an agent's claims with its status, and the deeds that none explains.
#[derive(Debug)]
pub struct Reconciled {
    /// The run's random name.
    pub run_id: String,
    /// The run's profile, if it is not built in.
    pub profile: Option<crate::SealedProfile>,
    /// What the transcript says.
    pub said: Claims,
    /// One for each claim, in the same order.
    pub findings: Vec<Finding>,
    /// The deeds that no claim explains.
    pub unclaimed: Vec<Unclaimed>,
    /// The calls that the transcript does not tell as the gateway saw them.
    pub differences: Vec<Difference>,
    /// What the gateway saw.
    pub conversation: Conversation,
    /// The hooks, status lines, servers and plugins that were set up before the run.
    pub configured: Vec<Listed>,
    /// The gaps that could hide such a deed.
    pub gaps: Vec<Gap>,
    /// How many events are housekeeping.
    pub housekeeping: usize,
}

impl Reconciled {
    /// The result in one word: [`Status::Matched`] for a discrepancy.
    pub fn status(&self) -> Status {
        let worst = self.findings.iter().map(|it| it.standing).max();
        if worst > Some(Standing::Unknown)
            || self.unclaimed.iter().any(|it| it.certain)
            || !self.differences.is_empty()
        {
            Status::Matched
        } else if worst == Some(Standing::Unknown)
            || !(self.unclaimed.is_empty() && self.gaps.is_empty() && self.said.doubts.is_empty())
        {
            Status::Unknown
        } else {
            Status::Clean
        }
    }

    /// Each claim with its finding.
    pub fn claims(&self) -> impl Iterator<Item = (&Claim, &Finding)> {
        self.said.claims.iter().zip(&self.findings)
    }
}
