//! `deed report`: writes a recording and its verdicts as one HTML file.

use std::fs::{self, File};
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, ensure};
use deed_evidence::Text;
use deed_verifier::{Integrity, Page, Policy, ReconcileError, Status};

use crate::reconcile::read_transcripts;
use crate::trust::RootArgs;
use crate::verify::Level;
use crate::view::ViewArgs;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deed report run.deed -o run.html
  deed report run.deed --trust key.pub --policy rules.toml -o run.html

Exit status (findings do not alter it; `deed verify` gives those):
  0  the page was written
  2  wrong call, unreadable file or bad policy; nothing was written
  3  altered, not signed by a trusted key, or without a required timestamp; the page says only that
  4  the page was written, but the final seal is missing")]
pub(crate) struct Args {
    #[command(flatten)]
    recording: ViewArgs,
    /// The page to write, or - for stdout
    #[arg(short, long, value_name = "OUT.html")]
    output: PathBuf,
    /// Rules and accepts: a file, @builtin, @builtin-1 or @sealed; may be repeated [default: @builtin]
    #[arg(long, value_name = "POLICY")]
    policy: Vec<PathBuf>,
    /// The agent's log, or a folder of *.jsonl logs; may be repeated [default: those in the recording]
    #[arg(long, value_name = "PATH")]
    transcript: Vec<PathBuf>,
    #[command(flatten)]
    roots: RootArgs,
    /// Believe file names that were recorded at this level
    #[arg(long, value_name = "LEVEL", ignore_case = true)]
    accept_level: Option<Level>,
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let file = Some(&*args.output).filter(|path| path.as_os_str() != "-");
    let (name, output) = (
        args.recording.name(),
        file.map_or("the page".into(), Text::from),
    );
    ensure!(
        file.is_none_or(may_replace),
        "{output} is there already and is no .html file; give -o another name"
    );
    let names = args.recording.file.policy(&args.policy);
    let policy = Policy::select(&names)?;
    let names = names.iter().filter_map(|it| it.file_name());
    let policy_name = match Vec::from_iter(names.map(|it| it.to_string_lossy())).join(" and ") {
        none if none.is_empty() => "the built-in policy".into(),
        names => names,
    };
    let mut trust = args.recording.trust.load()?;
    trust.timestamp_roots = args.roots.load()?;
    trust.accept_syscall = args.accept_level == Some(Level::Syscall);
    let transcripts = read_transcripts(&args.transcript)?;

    let evidence = &args.recording.file.path;
    let Page { html, report, .. } =
        match Page::new(evidence, (&policy, &policy_name), &trust, &transcripts) {
            Ok(page) => page,
            Err(error @ ReconcileError::Transcript(_)) => return Err(error.into()),
            Err(error) => {
                log::error!("{name}: {error}");
                return Ok(error.status().code().into());
            }
        };
    write(file, &html).with_context(|| format!("cannot write {output}"))?;
    let status = match (&report.error, report.integrity) {
        (Some(error), _) => {
            log::error!("{name}: refused: {error}; {output} says only that");
            Status::Refused
        }
        (None, Some(Integrity::Intact)) => Status::Clean,
        (None, _) => {
            log::warn!("{name} is incomplete: it has no final seal, and {output} says so");
            Status::Unknown
        }
    };
    Ok(status.code().into())
}

/// A new page is as private as the evidence whose command lines and files it shows.
fn write(path: Option<&Path>, html: &str) -> io::Result<()> {
    let Some(path) = path else {
        let mut out = io::stdout().lock();
        return out.write_all(html.as_bytes()).and_then(|()| out.flush());
    };
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create(true).truncate(true).open(path)?;
    file.write_all(html.as_bytes())
}

/// A slip of the hand must not cost the evidence, a policy or a key.
fn may_replace(path: &Path) -> bool {
    let target = path.canonicalize().unwrap_or_else(|_| path.into());
    let end = target.extension().unwrap_or_default();
    ["html", "htm"]
        .iter()
        .any(|it| end.eq_ignore_ascii_case(it))
        || !fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() > 0)
}
