//! A hook may have the CLI run another command than the model asked for. The hook's answer is recorded,
//! but not the call that it answers, so such a command can only be in doubt.

use foldhash::{HashMap, HashSet};

use super::Listed;
use crate::transcript::embedded;
use crate::{Claim, Finding, Standing, Unclaimed};

/// Makes uncertain each unclaimed command that a hook asked for, and as many commands that were not observed.
pub(crate) fn doubt_rewritten(
    configured: &[Listed],
    claims: &[Claim],
    findings: &mut [Finding],
    unclaimed: &mut [Unclaimed],
) {
    let mut asked = HashMap::<Vec<u8>, usize>::default();
    let printed = configured.iter().flat_map(|it| it.printed.values());
    for answer in printed.filter_map(|it| embedded(str::from_utf8(it).ok()?)) {
        if let Some(command) = answer["hookSpecificOutput"]["updatedInput"]["command"].as_str() {
            *asked.entry(command.trim().into()).or_default() += 1;
        }
    }
    let mut rewritten = HashSet::default();
    for deed in unclaimed {
        let command = deed.command.as_ref().filter(|_| deed.under.is_none());
        let left = command.and_then(|it| asked.get_mut(it.trim_ascii()));
        if let Some(left) = left.filter(|it| **it > 0) {
            *left -= 1;
            rewritten.insert(deed.event.seq);
        }
        deed.certain &= !rewritten.contains(&deed.under.unwrap_or(deed.event.seq));
    }
    let all = claims.iter().zip(findings);
    let missing = all.filter(|it| it.0.shell().is_some() && it.1.standing == Standing::NotObserved);
    let missing = Vec::from_iter(missing.map(|it| it.1));
    if missing.len() <= rewritten.len() {
        for finding in missing {
            *finding = Finding::default();
            finding.note(
                Standing::Unknown,
                "it did not run as told, but a hook asked for another command",
            );
        }
    }
}
