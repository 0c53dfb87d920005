//! `deed show`: lists a recording's events, or prints a file that it stores.

use std::ffi::OsString;
use std::io::{self, IsTerminal as _};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use deed_verifier::{ContentOptions, Follow, Policy, ShowFormat};

use crate::view::{FilterArgs, ViewArgs};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deed show --follow
  deed show a.deed --kind exec
  deed show a.deed --kind change --path '$WORKSPACE/src/**'
  deed show a.deed --format perfetto > trace.json
  deed show a.deed --content src/main.rs --before")]
pub(crate) struct Args {
    #[command(flatten)]
    recording: ViewArgs,
    #[command(flatten)]
    filter: FilterArgs,
    /// How to print; in-toto gives the seal's DSSE envelope
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// Print a changed file as the run left it. PATH may be relative to the recorded workspace
    #[arg(long, value_name = "PATH", conflicts_with_all = ["format", "kind", "path"])]
    content: Option<OsString>,
    /// With --content: print the file as it was before the run
    #[arg(long, requires = "content")]
    before: bool,
    /// Show a run as it happens, with each finding as it matches, until the run ends
    #[arg(short, long, conflicts_with = "content")]
    follow: bool,
    /// With --follow: the rules to judge; may be repeated [default: @builtin, or the latest run's own]
    #[arg(long, value_name = "POLICY", requires = "follow")]
    policy: Vec<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Jsonl,
    Csv,
    Perfetto,
    InToto,
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    if let Some(path) = &args.content {
        let mut options = ContentOptions::default();
        (options.before, options.escaped) = (args.before, io::stdout().is_terminal());
        let path = path.as_encoded_bytes();
        return (args.recording).view(|recording, out| recording.content(path, options, out));
    }
    let format = match args.format {
        Format::Text => ShowFormat::Text,
        Format::Jsonl => ShowFormat::Jsonl,
        Format::Csv => ShowFormat::Csv,
        Format::Perfetto => ShowFormat::Perfetto,
        Format::InToto => ShowFormat::InToto,
    };
    let filter = args.filter.parse()?;
    if args.follow {
        ensure!(
            matches!(format, ShowFormat::Text | ShowFormat::Jsonl),
            "that format needs the whole run; give --follow with text or jsonl"
        );
        #[cfg_attr(not(feature = "record"), expect(unused_mut))]
        let mut recording = args.recording;
        #[cfg(feature = "record")]
        recording.file.prefer_running()?;
        let follow = Follow {
            policy: &Policy::select(&recording.file.policy(&args.policy))?,
            filter: &filter,
            as_json: format == ShowFormat::Jsonl,
        };
        return recording.read(|path, trust, out| follow.show(path, trust, out));
    }
    ensure!(
        format != ShowFormat::InToto || filter.is_empty(),
        "the seal covers the whole run; leave out --kind and --path with --format in-toto"
    );
    (args.recording).view(|recording, out| recording.show(&filter, format, out))
}
