//! `deed diff`: lists what a recorded run changed on disk.

use std::process::ExitCode;

use deed_verifier::{DiffFormat, PathFilter};

use crate::view::{TextOrJson, ViewArgs};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deed diff a.deed
  deed diff a.deed --stat
  deed diff a.deed --path src --path '*.toml'
  deed diff a.deed --format json
  deed diff a.deed --patch > a.patch && git apply a.patch

With --patch, the exit status is 4 if a changed file of the workspace is, or may be, missing from it.")]
pub(crate) struct Args {
    #[command(flatten)]
    recording: ViewArgs,
    /// How to print
    #[arg(long, default_value = "text", ignore_case = true)]
    format: TextOrJson,
    /// Print the workspace's changes as a patch for `git apply`
    #[arg(long, conflicts_with = "format")]
    patch: bool,
    /// Print one line for each path, with the number of lines added and removed
    #[arg(long, conflicts_with_all = ["format", "patch"])]
    stat: bool,
    /// Only paths that match or lie below this, such as src, '*.py' or '~/.config'; may be repeated
    #[arg(long, value_name = "GLOB")]
    path: Vec<String>,
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let paths = PathFilter::new(&args.path)?;
    let format = match args.format {
        _ if args.patch => DiffFormat::Patch,
        _ if args.stat => DiffFormat::Stat,
        TextOrJson::Text => DiffFormat::Text,
        TextOrJson::Json => DiffFormat::Json,
    };
    (args.recording).view(|recording, out| recording.diff_of(&paths, format, out))
}
