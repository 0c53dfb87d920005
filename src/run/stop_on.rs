//! Judges a run while it goes on, for `--stop-on`, with only the caller's rights.
//!
//! The judge reads the evidence as any verifier does. The recorder tells it how far the file is written,
//! and waits for its answer.

use std::fs::File;
use std::io;
use std::net::IpAddr;
use std::os::fd::AsFd as _;

use anyhow::{Result, ensure};
use deed_evidence::{Event, Kind, PublicKey, Source, Text};
use deed_recorder::{Caller, LiveJudge, Verdicts};
use deed_verifier::{Live, Policy, Severity, Trust, ViewError};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};
use serde_json::{Value, from_value, json};

use crate::unprivileged::{Job, Line, Session};

pub(super) const JOB: Job = Job {
    marker: "deed: live verdict",
    work: judge,
};

pub(super) const SEVERITIES: [Severity; 5] = [
    Severity::Info,
    Severity::Low,
    Severity::Medium,
    Severity::High,
    Severity::Critical,
];

/// A request or a `send` that the gateway is about to pass on, with the fields that such an event has.
type Next = (
    (Kind, u64, u32, Option<Text>),
    (Option<Text>, Option<IpAddr>, Option<u16>, Option<u64>),
);

/// The lowest severity that stops a run.
#[derive(Debug)]
pub(super) struct StopOn(pub(super) Severity);

impl LiveJudge for StopOn {
    fn severity(&self) -> &str {
        self.0.name()
    }

    fn start(
        &self,
        caller: &Caller,
        evidence: File,
        signer: PublicKey,
    ) -> io::Result<Box<dyn Verdicts>> {
        let request = json!((self.0.name(), signer.to_bytes()));
        let session = JOB.start_as(caller, request, evidence);
        let session = session.and_then(Session::ready);
        Ok(Box::new(session.map_err(io::Error::other)?))
    }
}

impl Verdicts for Session {
    fn stopping_rule(&mut self, length: u64, next: Option<&Event>) -> io::Result<Option<String>> {
        let next = next.cloned().map(|it| -> Next {
            (
                (it.kind, it.process, it.pid, it.exe),
                (it.host, it.addr, it.port, it.bytes),
            )
        });
        let answer = self.ask(&json!((length, next)));
        Ok(from_value(answer.map_err(io::Error::other)?)?)
    }
}

/// This runs as the caller, with the evidence on stdin, until the recorder hangs up.
fn judge(request: Value) -> Result<Value> {
    let (name, signer): (String, _) = from_value(request)?;
    let least = SEVERITIES.into_iter().find(|it| it.name() == name);
    let policy = Policy::select(&["@sealed".into()])?;
    let mut trust = Trust::new(vec![PublicKey::from_bytes(signer)]);
    let evidence = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    super::closing::trust_own_profile(&mut trust, &evidence)?;
    let recorder = Line::to_parent()?;
    Live::with(evidence, &policy, &trust, |live| {
        Ok::<_, ViewError>(serve(live, least, &recorder))
    })??;
    Ok(Value::Null)
}

fn serve(live: &mut Live<'_>, least: Option<Severity>, recorder: &Line) -> Result<()> {
    let answer = |live: &mut Live<'_>| {
        let rules = live.matches().into_iter();
        let rules = rules.filter(|rule| Some(rule.severity) >= least);
        let worst = rules.rev().max_by_key(|rule| rule.severity);
        recorder.answer(json!(worst.map(|rule| rule.id)))
    };
    recorder.answer(Value::Null)?;
    while let Ok(question) = recorder.receive() {
        let (length, next): (u64, Option<Next>) = from_value(question)?;
        live.read_to(length)?;
        let Some(((kind, process, pid, exe), (host, addr, port, bytes))) = next else {
            answer(live)?;
            continue;
        };
        let mut event = Event::new(kind);
        (event.source, event.process, event.pid, event.exe) = (Source::Gateway, process, pid, exe);
        (event.host, event.addr, event.port, event.bytes) = (host, addr, port, bytes);
        // The real event will follow, so a copy of the process judges this one, or it would count twice.
        // SAFETY: this process has one thread.
        match unsafe { fork() }? {
            ForkResult::Child => {
                live.suppose(event);
                std::process::exit(i32::from(answer(live).is_err()));
            }
            ForkResult::Parent { child } => {
                let status = waitpid(child, None)?;
                ensure!(status == WaitStatus::Exited(child, 0), "the judge failed");
            }
        }
    }
    Ok(())
}
