//! `deed signatures`: writes a recording's seal and timestamps as the files that cosign and openssl check.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use deed_evidence::{Text, Token};
use deed_verifier::{Recording, ViewError};

use crate::view::ViewArgs;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deed signatures a.deed --trust key.pub -o out
  openssl ts -verify -data out/seal.txt -in out/seal.tst -token_in -CAfile root.pem

Files:
  key.pem               the signer's public key
  seal.json, subject    the seal's DSSE envelope, and the bytes that it attests
  start.tst, seal.tst   the RFC 3161 tokens, if the run has them
  start.txt, seal.txt   what those stamp")]
pub(crate) struct Args {
    #[command(flatten)]
    recording: ViewArgs,
    /// The folder to write them in. No file there is overwritten
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

pub(crate) fn main(args: Args) -> anyhow::Result<ExitCode> {
    let evidence = &args.recording.file.path;
    (args.recording).view(|recording, out| write_all(recording, evidence, &args.output, out))
}

fn write_all(
    recording: &Recording,
    evidence: &Path,
    folder: &Path,
    listing: &mut impl Write,
) -> Result<(), ViewError> {
    let mut write = |name: &str, content: &mut dyn Read| {
        let path = folder.join(name);
        let shown = Text::from(path.as_path());
        write_new(folder, &path, content).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write {shown}: {error}"))
        })?;
        writeln!(listing, "{shown}")
    };
    let (header, signer) = (recording.header(), recording.signer());
    write("key.pem", &mut signer.to_pem().as_bytes())?;
    if let Some(token) = &header.timestamp {
        write("start.txt", &mut header.start_statement(signer).as_bytes())?;
        write("start.tst", &mut token.der())?;
    }
    let Some(seal) = recording.seal() else {
        return Ok(());
    };
    write("seal.json", &mut seal.envelope.as_bytes())?;
    write("subject", &mut File::open(evidence)?.take(seal.frame.start))?;
    if let Some(token) = &seal.timestamp {
        let statement = Token::seal_statement(seal.digest);
        write("seal.txt", &mut statement.as_bytes())?;
        write("seal.tst", &mut token.der())?;
    }
    Ok(())
}

/// The subject is as private as the evidence, of which it is a copy.
fn write_new(folder: &Path, path: &Path, content: &mut dyn Read) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(path)?;
    io::copy(content, &mut file).map(drop)
}
