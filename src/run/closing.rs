//! Judges a run as its evidence grows, with only the caller's rights, so that its summary and findings
//! are ready soon after the seal. The root process does not read the evidence.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek as _, Write as _};
use std::os::fd::AsFd as _;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context as _, Result};
use deed_evidence::{PublicKey, Reader};
use deed_recorder::{Caller, Follower, Recording};
use deed_verifier::{Policy, Report, Trust, verify, verify_reader};
use serde_json::{Value, from_value, json};

use crate::history;
use crate::unprivileged::{Job, Line, Session};

pub(super) const JOB: Job = Job {
    marker: "deed: verdict",
    work: judge,
};

/// The judge looks for more evidence after the first of these, and ever less often while none comes.
const PAUSES: (Duration, Duration) = (Duration::from_millis(16), Duration::from_millis(1024));

/// The recorder's hold on the evidence and on its judge, once the run has started.
#[derive(Debug, Default)]
pub(super) struct Closing(Mutex<Option<io::Result<Following>>>);

#[derive(Debug)]
struct Following {
    evidence: File,
    judge: Result<Session>,
}

impl Follower for Closing {
    fn follow(&self, caller: &Caller, evidence: io::Result<File>, signer: PublicKey) {
        let following = evidence.map(|evidence| Following {
            judge: start(caller, &evidence, &signer),
            evidence,
        });
        *self.0.lock().expect("no holder panics") = Some(following);
    }
}

impl Closing {
    /// Prints the findings to stderr. If the judge has died during the run, another starts afresh.
    pub(super) fn print(&self, recording: &Recording, caller: &Caller) -> Result<()> {
        let following = self.0.lock().expect("no holder panics").take();
        let Following { evidence, judge } = following.context("it was not judged")??;
        let end = json!((recording.path.as_os_str(), recording.seal.to_string()));
        let afresh = |_| start(caller, &evidence, &recording.signer)?.finish(&end);
        let text: String = from_value(judge.and_then(|it| it.finish(&end)).or_else(afresh)?)?;
        Ok(io::stderr().write_all(text.as_bytes())?)
    }
}

fn start(caller: &Caller, mut evidence: &File, signer: &PublicKey) -> Result<Session> {
    evidence.rewind()?;
    JOB.start_as(caller, json!(signer.to_bytes()), evidence.try_clone()?)
}

/// The evidence, whose end is not the end until the recorder says so.
struct Growing {
    file: File,
    recorder: Line,
    /// The recorder's one message: where the evidence is, and its seal.
    end: Option<Value>,
}

impl Read for Growing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut pause = PAUSES.0;
        loop {
            let length = self.file.read(buffer)?;
            if length > 0 || buffer.is_empty() || self.end.is_some() {
                return Ok(length);
            }
            if self.recorder.wait(pause)? {
                self.end = Some(self.recorder.receive().map_err(io::Error::other)?);
            }
            pause = PAUSES.1.min(2 * pause);
        }
    }
}

/// This runs as the caller, with the evidence on stdin.
fn judge(request: Value) -> Result<Value> {
    let policy = Policy::select(&["@sealed".into()])?;
    let mut trust = Trust::new(vec![PublicKey::from_bytes(from_value(request)?)]);
    let mut evidence = Growing {
        file: io::stdin().as_fd().try_clone_to_owned()?.into(),
        recorder: Line::to_parent()?,
        end: None,
    };
    trust_own_profile(&mut trust, &evidence.file)?;
    let mut report = verify_reader(&mut evidence, &policy, &trust);
    let end = evidence
        .end
        .map_or_else(|| evidence.recorder.receive(), Ok)?;
    let (path, seal): (OsString, String) = from_value(end)?;
    // The recorder writes the file anew if it learns of a secret that is already in it.
    if report.seal.is_none_or(|it| it.to_string() != seal) {
        report = verify(path.as_ref(), &policy, &trust);
    }
    report.file = Path::new(&path).into();
    if let Some(id) = &report.run_id {
        // The recorder has said so if the run could not be listed.
        let _ = history::own().set_verdict(id, history::verdict(report.status()));
    }
    Ok(text(&report).into())
}

/// The caller has just given the run's profile, if it has one.
pub(super) fn trust_own_profile(trust: &mut Trust, mut evidence: &File) -> Result<()> {
    let reader = Reader::open(evidence, &trust.keys)?;
    let profile = reader.header().profile.as_ref();
    trust.profiles.extend(profile.map(|it| it.text.clone()));
    Ok(evidence.rewind()?)
}

fn text(report: &Report) -> String {
    let judge = report
        .judged_by()
        .map(|it| format!("deed: judged by {it}\n"));
    let summary = report.summary.as_ref().map(|it| format!("{it}\n"));
    let [judge, summary] = [judge, summary].map(Option::unwrap_or_default);
    format!("{judge}{summary}{}", report.findings())
}
