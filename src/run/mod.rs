//! `deed run`: records a command, and then says what became of it.

mod args;
mod discarded;

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::process::ExitCode;

use anyhow::Result;
use deed_evidence::{Reader, Record, Text};
use deed_recorder::Recording;
use deed_verifier::{Policy, Trust, verify};

use crate::elevate;
pub(crate) use args::Args;
use discarded::Discarded;

/// The status for deed's own failure, apart from any that the command could give by chance.
pub(crate) const FAILURE: u8 = 125;

/// Begins a program that can record, and reads its arguments. `main` calls it before anything else.
pub(crate) fn start<Cli: clap::Parser>() -> Cli {
    let arguments = elevate::arguments().unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "deed: {error:#}");
        std::process::exit(FAILURE.into())
    });
    // This notes the umask for the command, so it follows the taking over of the caller's.
    deed_recorder::enter_sandbox_if_asked();
    Cli::try_parse_from(&arguments).unwrap_or_else(|error| {
        let mut words = arguments.iter().skip(1);
        let subcommand = words.find(|word| !word.as_encoded_bytes().starts_with(b"-"));
        // clap's own status for a wrong call could be taken for the command's.
        if error.use_stderr() && subcommand.is_some_and(|name| name == "run") {
            let _ = error.print();
            std::process::exit(FAILURE.into())
        }
        error.exit()
    })
}

pub(crate) fn main(args: Args) -> Result<ExitCode> {
    let policy = args.policy.as_deref().map(elevate::reachable);
    let mut options = args.into_options(elevate::caller()?)?;
    if !elevate::is_root() {
        return elevate::through_sudo();
    }
    let policy = policy.as_deref().map(Policy::load).transpose()?;
    let policy = policy.unwrap_or_else(Policy::builtin);
    options.places = [policy.places(), Policy::builtin().places()].concat();
    let recording = deed_recorder::record(&options)?;
    // The run is over and sealed: nothing that goes wrong in telling of it may change its status.
    if let Err(error) = report(&mut io::stderr().lock(), &recording, &policy) {
        log::warn!("cannot report on the run: {error:#}");
    }
    Ok(ExitCode::from(recording.exit_code))
}

fn report(out: &mut impl Write, recording: &Recording, policy: &Policy) -> Result<()> {
    if recording.exit_code != 0 && !recording.withheld.is_empty() {
        let names: Vec<_> = recording.withheld.iter().map(Text::to_string).collect();
        let names = names.join(", ");
        writeln!(
            out,
            "deed: not passed to the command, as they look like secrets (--env NAME passes one): {names}"
        )?;
    }
    let evidence = Text::from(recording.path.as_path());
    writeln!(out, "deed: evidence is in {evidence}")?;
    let trust = Trust::new(vec![recording.signer.clone()]);
    let (report, discarded) = std::thread::scope(|scope| {
        let discarded = scope.spawn(|| read_discarded(recording, &trust));
        (verify(&recording.path, policy, &trust), discarded.join())
    });
    write!(out, "{}", report.findings())?;
    let discarded = discarded.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    Ok(discarded.print(out, &evidence)?)
}

fn read_discarded(recording: &Recording, trust: &Trust) -> Result<Discarded> {
    let file = BufReader::new(File::open(&recording.path)?);
    let mut reader = Reader::open(file, &trust.keys)?;
    let mut discarded = Discarded::new(reader.header());
    while let Some(record) = reader.next_record()? {
        match record {
            Record::Change(change) if !change.kept => discarded.add(&change),
            _ => {}
        }
    }
    Ok(discarded)
}
