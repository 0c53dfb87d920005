//! `deed reconcile`: holds an agent's transcript against the evidence.

use std::fs;
use std::io::{self, BufWriter, Write as _};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context as _, ensure};
use deed_evidence::text_file::read_with_line_limit;
use deed_evidence::{Text, Transcript};
use deed_verifier::{ReconcileError, Recording, write_json};

use crate::view::{TextOrJson, ViewArgs};

/// The longest line of a transcript, so that a larger file is refused before it is read whole.
const LINE_MIB: u64 = 32;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deed reconcile a.deed
  deed reconcile a.deed --transcript agent-log.jsonl --format json

The exit status is as for `deed verify`, with 1 for a discrepancy.")]
pub(crate) struct Args {
    #[command(flatten)]
    recording: ViewArgs,
    /// The agent's log, or a folder of *.jsonl logs; may be repeated [default: those in the recording]
    #[arg(long, value_name = "PATH")]
    transcript: Vec<PathBuf>,
    /// How to print
    #[arg(long, default_value = "text", ignore_case = true)]
    format: TextOrJson,
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let transcripts = read_transcripts(&args.transcript)?;
    let ViewArgs { file, trust } = &args.recording;
    let recording = Recording::open(&file.path, &trust.load()?).map_err(ReconcileError::from);
    let result = match recording.and_then(|recording| recording.reconcile(&transcripts)) {
        Ok(result) => result,
        Err(error @ ReconcileError::Transcript(_)) => return Err(error.into()),
        Err(error) => {
            log::error!("{}: {error}", args.recording.name());
            return Ok(error.status().code().into());
        }
    };
    let mut out = BufWriter::new(io::stdout().lock());
    match args.format {
        TextOrJson::Text => write!(out, "{result}")?,
        TextOrJson::Json => write_json(&mut out, &result).and_then(|()| writeln!(out))?,
    }
    out.flush()?;
    Ok(result.status().code().into())
}

pub(crate) fn read_transcripts(paths: &[PathBuf]) -> anyhow::Result<Vec<Transcript>> {
    let mut transcripts = Vec::new();
    for path in paths {
        let (name, before) = (Text::from(path.as_path()), transcripts.len());
        gather(path, &mut transcripts)
            .with_context(|| format!("cannot read the transcript {name}"))?;
        ensure!(transcripts.len() > before, "{name} holds no *.jsonl file");
    }
    Ok(transcripts)
}

fn gather(path: &Path, transcripts: &mut Vec<Transcript>) -> io::Result<()> {
    if !path.is_dir() {
        let (name, data) = (path.into(), read_with_line_limit(path, LINE_MIB)?.into());
        transcripts.push(Transcript { name, data });
        return Ok(());
    }
    let mut entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        // The agent could write here, so a link or a pipe is not followed.
        let (path, kind) = (entry.path(), entry.file_type()?);
        if kind.is_dir() || kind.is_file() && path.extension().is_some_and(|it| it == "jsonl") {
            gather(&path, transcripts)?;
        }
    }
    Ok(())
}
