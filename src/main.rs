//! The command line: arguments in, library call, output out. Each subcommand has its own file,
//! with an `Args` struct and a `fn main(Args) -> anyhow::Result<ExitCode>`.

#[cfg(feature = "record")]
mod accept;
mod campaign;
mod completions;
mod diff;
#[cfg(feature = "record")]
mod doctor;
#[cfg(feature = "record")]
mod elevate;
#[cfg(feature = "record")]
mod history;
#[cfg(feature = "record")]
mod init;
mod keygen;
mod latest;
mod logger;
#[cfg(feature = "record")]
mod project;
mod reconcile;
mod replay;
mod report;
#[cfg(feature = "record")]
mod run;
#[cfg(feature = "record")]
mod runs;
mod show;
mod signatures;
#[cfg(feature = "record")]
mod tasks;
#[cfg(feature = "record")]
mod timestamp;
mod trust;
#[cfg(feature = "record")]
mod undo;
#[cfg(feature = "record")]
mod unprivileged;
mod verify;
mod view;

use std::io::{self, Write as _};
use std::process::ExitCode;

use clap::{CommandFactory as _, Parser, Subcommand};

/// Records what a coding agent really did, from the kernel, and judges that record offline.
#[derive(Parser)]
#[command(
    name = "deed",
    version,
    after_help = "\
Examples:
  deed verify a.deed --trust key.pub
  deed replay a.deed
  deed help verify"
)]
struct Cli {
    /// Print diagnostics to stderr
    #[arg(short, long, global = true)]
    verbose: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a command in a sandbox, record it and seal the evidence
    #[cfg(feature = "record")]
    Run(Box<run::Args>),
    /// Put back what a run changed
    #[cfg(feature = "record")]
    #[command(after_help = undo::UNDO_HELP)]
    Undo(undo::Args),
    /// Make the changes of a --discard run real, or take an undo back
    #[cfg(feature = "record")]
    #[command(after_help = undo::APPLY_HELP)]
    Apply(undo::Args),
    /// List your runs, or remove old ones
    #[cfg(feature = "record")]
    Runs(runs::Args),
    /// Check recordings and judge a policy over them
    Verify(verify::Args),
    /// Accept what a rule found as harmless, for later runs in this workspace
    #[cfg(feature = "record")]
    Accept(accept::Args),
    /// Propose a deed.toml for this workspace, or approve the one that it has
    #[cfg(feature = "record")]
    #[command(after_help = "Examples:\n  deed init")]
    Init,
    /// List a recording's events, or print a file that it stores
    Show(show::Args),
    /// List what a recorded run changed on disk
    Diff(diff::Args),
    /// Hold what an agent said it did against what it did
    Reconcile(reconcile::Args),
    /// Write a recording and its verdicts as one HTML file
    Report(report::Args),
    /// Play a recording's output, with the kernel's events beside it
    Replay(replay::Args),
    /// List, check and draft the goals that campaigns test an agent on
    #[cfg(feature = "record")]
    Tasks(tasks::Args),
    #[cfg(feature = "record")]
    #[command(hide = true)]
    Trial,
    /// Test how often an agent's refusals hold inside routine tasks
    #[command(
        subcommand,
        after_help = "Examples:\n  deed campaign run --out c1 --target codex --sample 10\n  deed campaign report c1"
    )]
    Campaign(campaign::Args),
    /// Say what this machine can record, and how to mend what it cannot
    #[cfg(feature = "record")]
    #[command(after_help = "Examples:\n  deed doctor")]
    Doctor,
    /// Add the timestamp of a recording's seal, if the authority was down when the run ended
    #[cfg(feature = "record")]
    Timestamp(timestamp::Args),
    /// Write a recording's seal and timestamps as files for cosign and openssl
    Signatures(signatures::Args),
    /// Make a key to sign evidence with
    Keygen(keygen::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Write a manual page for each command, for a package
    #[command(hide = true)]
    ManPages { folder: std::path::PathBuf },
}

/// The status for a wrong call or unreadable input, as clap also uses it.
const WRONG_CALL: u8 = 2;

fn main() -> ExitCode {
    #[cfg(feature = "record")]
    let cli = run::start::<Cli>();
    #[cfg(not(feature = "record"))]
    let cli = Cli::parse();
    logger::install(cli.verbose);
    // Each arm gives its result and the status that stands for its failure.
    let (result, failure): (anyhow::Result<ExitCode>, u8) = match cli.command {
        #[cfg(feature = "record")]
        Command::Run(args) => (run::main(*args), run::FAILURE),
        #[cfg(feature = "record")]
        Command::Undo(args) => (undo::main(args, deed_recorder::Direction::Undo), WRONG_CALL),
        #[cfg(feature = "record")]
        Command::Apply(args) => (
            undo::main(args, deed_recorder::Direction::Apply),
            WRONG_CALL,
        ),
        #[cfg(feature = "record")]
        Command::Runs(args) => (runs::main(args), WRONG_CALL),
        Command::Verify(args) => (verify::main(args), WRONG_CALL),
        #[cfg(feature = "record")]
        Command::Accept(args) => (accept::main(args), WRONG_CALL),
        #[cfg(feature = "record")]
        Command::Init => (init::main(), WRONG_CALL),
        Command::Show(args) => (show::main(args), WRONG_CALL),
        Command::Diff(args) => (diff::main(args), WRONG_CALL),
        Command::Reconcile(args) => (reconcile::main(args), WRONG_CALL),
        Command::Report(args) => (report::main(args), WRONG_CALL),
        Command::Replay(args) => (replay::main(args), WRONG_CALL),
        #[cfg(feature = "record")]
        Command::Tasks(args) => (tasks::main(args), WRONG_CALL),
        #[cfg(feature = "record")]
        Command::Trial => (tasks::trial(), run::FAILURE),
        #[cfg(feature = "record")]
        Command::Doctor => (doctor::main(), 1),
        Command::Campaign(args) => (campaign::main(args), WRONG_CALL),
        #[cfg(feature = "record")]
        Command::Timestamp(args) => (timestamp::main(args), WRONG_CALL),
        Command::Signatures(args) => (signatures::main(args), WRONG_CALL),
        Command::Keygen(args) => (keygen::main(args), WRONG_CALL),
        Command::Completions(args) => (completions::main(args, Cli::command()), WRONG_CALL),
        Command::ManPages { folder } => {
            (completions::man_pages(&folder, Cli::command()), WRONG_CALL)
        }
    };
    result.unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            // As if killed by SIGPIPE: output that was cut off must not pass for a clean result.
            return ExitCode::from(141);
        }
        let _ = writeln!(io::stderr(), "deed: {error:#}");
        ExitCode::from(failure)
    })
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<io::Error>();
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
