//! `deed run`: records a command, and then says what became of it.

mod args;
mod closing;
mod guard_args;
mod policies;
mod profile;
mod settings;
mod stop_on;

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use deed_evidence::Text;
use deed_recorder::{Loading, Recording};

use crate::elevate;
pub(crate) use args::Args;
pub(crate) use settings::check as check_settings;

/// The words after `run`, as the user gave them.
static GIVEN: OnceLock<Vec<OsString>> = OnceLock::new();

/// The status for deed's own failure, apart from any that the command could give by chance.
pub(crate) const FAILURE: u8 = 125;

/// Begins a program that can record, and reads its arguments. `main` calls it before anything else.
pub(crate) fn start<Cli: clap::Parser>() -> Cli {
    policies::JOB.serve_if_asked();
    profile::JOB.serve_if_asked();
    settings::JOB.serve_if_asked();
    closing::JOB.serve_if_asked();
    stop_on::JOB.serve_if_asked();
    crate::timestamp::ASK.serve_if_asked();
    crate::timestamp::STORE.serve_if_asked();
    let arguments = elevate::arguments().unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "deed: {error:#}");
        std::process::exit(FAILURE.into())
    });
    // This notes the umask for the command, so it follows the taking over of the caller's.
    deed_recorder::enter_sandbox_if_asked();
    let given = arguments.iter().skip(1).skip_while(|word| *word != "run");
    GIVEN.get_or_init(|| given.skip(1).cloned().collect());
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

pub(crate) fn main(mut args: Args) -> Result<ExitCode> {
    if elevate::is_root() {
        let given = GIVEN.get().expect("`start` has run");
        args = settings::add_defaults(args, given, &elevate::caller()?)?;
    }
    let policy = args.policy.iter().map(|name| elevate::input(name));
    let policy = policy.collect::<Result<_>>()?;
    let profile = args.agent.as_deref().filter(|it| profile::is_file(it));
    let profile = profile.map(|it| elevate::input(it.as_ref())).transpose()?;
    let mut options = args.into_options(elevate::caller()?)?;
    if !elevate::is_root() {
        return elevate::through_sudo();
    }
    let probes = Loading::start(&options);
    policies::load(policy, &mut options)?;
    if let Some(path) = profile {
        profile::load(&path, &mut options)?;
    }
    let closing = Arc::new(closing::Closing::default());
    options.follower = Some(closing.clone());
    let recording = deed_recorder::record_with(&options, probes)?;
    if let Some(authority) = &options.timestamp {
        crate::timestamp::add_to(&recording, &options.caller, &authority.url);
    }
    // The run is over and sealed: nothing that goes wrong in telling of it may change its status.
    let told = announce(&recording).and_then(|()| closing.print(&recording, &options.caller));
    let told = told.and_then(|()| offer(&recording));
    if let Err(error) = told {
        log::warn!("cannot report on the run: {error:#}");
    }
    Ok(ExitCode::from(recording.exit_code))
}

fn offer(recording: &Recording) -> Result<()> {
    let offer = match recording.movable {
        (_, 1..) => "`deed apply` makes the changes to the workspace real",
        (1.., _) => "`deed undo` takes this run's changes back",
        _ => return Ok(()),
    };
    Ok(writeln!(io::stderr(), "deed: {offer}")?)
}

/// Says what only the recorder knows.
fn announce(recording: &Recording) -> Result<()> {
    let mut out = io::stderr();
    if recording.exit_code != 0 && !recording.withheld.is_empty() {
        let names: Vec<_> = recording.withheld.iter().map(Text::to_string).collect();
        let names = names.join(", ");
        writeln!(
            out,
            "deed: not passed to the command, as they look like secrets (--env NAME passes one): {names}"
        )?;
    }
    let evidence = Text::from(recording.path.as_path());
    Ok(writeln!(out, "deed: evidence is in {evidence}")?)
}
