//! `deed completions` and `deed man-pages`: the files that are generated from the command line's definition.

use std::io::{self, Write as _};
use std::path::Path;
use std::process::ExitCode;

use clap_complete::Shell;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  deed completions bash > ~/.local/share/bash-completion/completions/deed
  deed completions zsh > ~/.zfunc/_deed
  deed completions fish > ~/.config/fish/completions/deed.fish
  deed completions powershell >> $PROFILE")]
pub(crate) struct Args {
    /// The shell to complete in
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub(crate) fn main(args: Args, mut command: clap::Command) -> anyhow::Result<ExitCode> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "deed", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn man_pages(folder: &Path, command: clap::Command) -> anyhow::Result<ExitCode> {
    std::fs::create_dir_all(folder)?;
    clap_mangen::generate_to(command, folder)?;
    Ok(ExitCode::SUCCESS)
}
