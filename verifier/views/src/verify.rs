//! Checks a recording and judges a policy over it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use deed_evidence::{Level, ReadError, Reader};
use deed_judge::{Judge, Policy};
use deed_reconcile::{Integrity, SealedProfile, Status, Trust};

use crate::summary::Summariser;
use crate::{Report, Signer, Timestamps};

/// Verifies the recording at `path`. Whatever goes wrong is in the report.
pub fn verify(path: &Path, policy: &Policy, trust: &Trust) -> Report {
    let mut report = match File::open(path) {
        Ok(file) => verify_reader(file, policy, trust),
        Err(error) => refusal(&error.into(), None),
    };
    report.file = path.into();
    report
}

/// Verifies a recording in one pass over `input`. The report's `file` is left empty.
pub fn verify_reader(input: impl Read, policy: &Policy, trust: &Trust) -> Report {
    let mut reader = match Reader::open(input, &trust.keys) {
        Ok(reader) => reader,
        Err(error) => return refusal(&error, None),
    };
    let signer = Some(Signer {
        fingerprint: reader.signer().fingerprint(),
        trusted: true,
        name: trust.names.get(reader.signer()).cloned(),
    });
    let header = trust.applied_to(reader.header());
    let sealed = policy.needs_sealed().then(|| policy.with_sealed(&header));
    let policy = match &sealed {
        None => policy,
        Some(Ok(sealed)) => sealed,
        Some(Err(error)) => {
            return Report {
                error: Some(error.to_string()),
                signer,
                ..Report::default()
            };
        }
    };
    let mut summariser = Summariser::new(&header);
    let mut judge = Judge::new(policy, &header);
    if let Err(error) = reader.visit_all(|record| summariser.take(record, judge.record(record))) {
        return refusal(&error, signer);
    }
    let seal = reader.seal();
    let (rules, gaps) = judge.verdicts(seal.map(|seal| &seal.summary), trust.accept_syscall);
    drop(judge);
    let summary = summariser.finish(seal.map(|seal| &seal.summary), &gaps);
    let mut levels = header.mounts.iter().map(|mount| mount.level);
    let timestamps = Timestamps::check((&header, seal), reader.signer(), &trust.timestamp_roots);
    let mut report = Report {
        timestamps: Some(timestamps.clone().unwrap_or(Timestamps::Refused)),
        start: Some(header.start_digest(reader.signer())),
        number: header.sequence.as_ref().map(|it| it.number),
        place: header.sequence.clone(),
        level: levels
            .find(|&level| level != Level::Kernel)
            .or(Some(Level::Kernel)),
        policy: Some(policy.digest()),
        verifier: Some(env!("CARGO_PKG_VERSION")),
        profile: SealedProfile::of(&header),
        run_id: Some(header.run_id),
        started: Some(header.started),
        workspace: header.workspace,
        labels: header.labels,
        command: header.command,
        seal: seal.map(|seal| seal.digest),
        integrity: Some(seal.map_or(Integrity::Incomplete, |_| Integrity::Intact)),
        signer,
        summary: Some(summary),
        gaps,
        rules,
        ..Report::default()
    };
    if let Err(why) = timestamps {
        report.refuse(why);
    }
    report
}

fn refusal(error: &ReadError, signer: Option<Signer>) -> Report {
    let (integrity, signer) = match error {
        ReadError::Untrusted { fingerprint } => {
            let fingerprint = fingerprint.clone();
            (
                None,
                Some(Signer {
                    fingerprint,
                    trusted: false,
                    name: None,
                }),
            )
        }
        _ => (
            (Status::from(error) == Status::Refused).then_some(Integrity::Altered),
            signer,
        ),
    };
    Report {
        error: Some(deed_reconcile::explain_refusal(error)),
        integrity,
        signer,
        ..Report::default()
    }
}
