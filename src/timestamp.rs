//! `deed timestamp`, and the timestamps of `deed run`. No process that is root talks to an authority
//! or parses its reply.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek as _, SeekFrom, Write as _};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use anyhow::{Context as _, Result, anyhow, ensure};
use deed_evidence::{Digest, PublicKey, Seal, Text, Token};
use deed_recorder::{Caller, post_bytes};
use deed_timestamp::{CLOCK_TOLERANCE, read_reply, request};
use deed_verifier::{Recording, Trust};
use serde_json::{Value, from_value, json};

use crate::elevate;
use crate::unprivileged::Job;
use crate::view::ViewArgs;

const PATIENCE: Duration = Duration::from_secs(20);
const NOBODY: u32 = 65_534;

pub(crate) const ASK: Job = Job {
    marker: "deed: timestamp",
    work: |request| {
        let (url, statement, variables): (String, String, Vec<(OsString, OsString)>) =
            from_value(request)?;
        let caller = Caller::new(NOBODY, NOBODY, Vec::new(), BTreeMap::from_iter(variables));
        Ok(json!(exchange(&caller, &url, &statement)?))
    },
};

pub(crate) const STORE: Job = Job {
    marker: "deed: store timestamp",
    work: |request| {
        let (path, signer, digest, token): (OsString, _, Digest, Token) = from_value(request)?;
        let trust = Trust::new(vec![PublicKey::from_bytes(signer)]);
        let recording = Recording::open(path.as_ref(), &trust)?;
        let seal = recording.seal().filter(|seal| seal.digest == digest);
        let seal = seal.context("the evidence was replaced after it was sealed")?;
        store(&open_to_write(path.as_ref())?, seal, &token)?;
        Ok(Value::Null)
    },
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deed timestamp a.deed --url https://tsa.example.com

It needs no private key. The token attests the time at which it is added, and `deed verify` says how late that was.")]
pub(crate) struct Args {
    #[command(flatten)]
    recording: ViewArgs,
    /// The RFC 3161 authority to ask
    #[arg(long, value_parser = url)]
    url: String,
}

pub(crate) fn url(text: &str) -> Result<String, &'static str> {
    let is_web = text.starts_with("http://") || text.starts_with("https://");
    (is_web.then(|| text.into())).ok_or("give a URL that begins with http:// or https://")
}

pub(crate) fn main(args: Args) -> Result<ExitCode> {
    let (path, name) = (&args.recording.file.path, args.recording.name());
    let recording = match Recording::open(path, &args.recording.trust.load()?) {
        Ok(recording) => recording,
        Err(error) => {
            log::error!("{name}: {error}");
            return Ok(error.status().code().into());
        }
    };
    ensure!(
        recording.header().timestamp.is_some(),
        "{name} was recorded without --timestamp, and a start cannot be stamped afterwards"
    );
    let seal = recording.seal();
    let seal = seal.with_context(|| format!("{name} is incomplete: it has no seal to stamp"))?;
    if seal.timestamp.is_some() {
        writeln!(io::stderr(), "deed: {name} has its timestamps already")?;
        return Ok(ExitCode::SUCCESS);
    }
    let file = open_to_write(path)?;
    let statement = Token::seal_statement(seal.digest);
    let (token, _) = ask(&elevate::caller()?, &args.url, &statement)?;
    store(&file, seal, &token)?;
    writeln!(io::stderr(), "deed: added the seal's timestamp to {name}")?;
    Ok(ExitCode::SUCCESS)
}

/// The token for a run's start. With a wrong clock, the run would be refused as backdated.
pub(crate) fn for_start(caller: &Caller, url: &str, statement: &str) -> Result<Token, String> {
    match ask(caller, url, statement) {
        Err(error) => Err(format!("{error:#}")),
        Ok((_, off)) if off > CLOCK_TOLERANCE => Err(format!(
            "this machine's clock is {} from the authority's; set the clock",
            humantime::format_duration(off)
        )),
        Ok((token, _)) => Ok(token),
    }
}

/// Stamps the seal of a run that has just ended. A failure loses nothing, so it is only a warning.
pub(crate) fn add_to(recording: &deed_recorder::Recording, caller: &Caller, url: &str) {
    let (path, seal) = (&recording.path, recording.seal);
    let stored = ask(caller, url, &Token::seal_statement(seal)).and_then(|(token, _)| {
        let signer = recording.signer.to_bytes();
        STORE.run_as(caller, json!((path.as_os_str(), signer, seal, token)))
    });
    if let Err(error) = stored {
        log::warn!(
            "the evidence is sealed, but the seal has no timestamp: {error:#}; \
             add it with `deed timestamp {} --url URL`",
            Text::from(path.as_path())
        );
    }
}

/// A token for `statement`, and how far this machine's clock is from its time.
fn ask(caller: &Caller, url: &str, statement: &str) -> Result<(Token, Duration)> {
    if !elevate::is_root() {
        return exchange(caller, url, statement);
    }
    let variables = caller.environment.iter().filter(|(name, _)| {
        let name = name.to_string_lossy().to_uppercase();
        name.ends_with("_PROXY") || name.starts_with("SSL_CERT_")
    });
    let request = json!((url, statement, Vec::from_iter(variables)));
    let nobody = Caller::new(NOBODY, NOBODY, Vec::new(), BTreeMap::new());
    let user = if caller.uid == 0 { &nobody } else { caller };
    Ok(from_value(ASK.run_as(user, request)?)?)
}

/// Of `caller`, this uses only the proxy and the TLS roots.
fn exchange(caller: &Caller, url: &str, statement: &str) -> Result<(Token, Duration)> {
    let headers = [("content-type", "application/timestamp-query".into())];
    let answer = post_bytes(caller, url, &headers, request(statement), PATIENCE);
    let answer = answer.context("the timestamp authority did not answer")?;
    ensure!(
        answer.status == 200,
        "the timestamp authority answered with HTTP status {}",
        answer.status
    );
    let (token, stamp) =
        read_reply(&answer.body, statement).map_err(|error| anyhow!("the timestamp {error}"))?;
    let off = stamp.distance(SystemTime::now());
    Ok((token, Duration::from_secs(off.as_secs())))
}

fn open_to_write(path: &Path) -> Result<File> {
    let file = File::options().write(true).open(path);
    file.with_context(|| format!("cannot write to {}", Text::from(path)))
}

/// Writes the token after the seal, in place of any that was cut short.
fn store(mut file: &File, seal: &Seal, token: &Token) -> Result<()> {
    let mut write = || {
        file.lock()?;
        file.set_len(seal.frame.end)?;
        file.seek(SeekFrom::End(0))?;
        file.write_all(&token.trailer(seal.digest))?;
        file.sync_all()
    };
    write().context("cannot store the timestamp")
}
