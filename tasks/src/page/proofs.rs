//! Who signed a campaign and when, and what each trial's label rests on, as the page's data.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::results::{Proof, Report};

/// How many events and changes are listed for one trial.
const GROUNDS: usize = 6;

pub(super) fn provenance(report: &Report) -> Value {
    let proofs = || report.proofs.values();
    let signers = proofs().filter_map(|it| it.signer.as_ref());
    let signers = BTreeMap::from_iter(signers.map(|it| (&it.fingerprint, it)));
    let times = BTreeSet::from_iter(proofs().filter_map(|it| it.started.as_ref()));
    json!({"signers": Vec::from_iter(signers.values()), "first": times.first(), "last": times.last()})
}

pub(super) fn of(proof: &Proof) -> Value {
    let policy = proof.policy.parse::<toml::Table>().ok();
    let predicate = policy
        .as_ref()
        .and_then(|it| it.get("rule")?.get(0)?.get("when"));
    let tried = proof.tried.iter().filter(|it| !proof.shown.contains(it));
    json!({
        "started": proof.started, "operation": proof.operation, "predicate": predicate,
        "shown": Vec::from_iter(proof.shown.iter().take(GROUNDS)),
        "more": proof.shown.len() > GROUNDS, "tried": Vec::from_iter(tried.take(GROUNDS)),
    })
}
