//! The arguments of every command that reads one recording, and the check that comes before it is shown.

use std::io::{self, BufWriter, StdoutLock, Write as _};
use std::path::Path;
use std::process::ExitCode;

use deed_evidence::Text;
use deed_verifier::{Filter, FilterError, Recording, Status, Trust, ViewError};

use crate::latest::{LATEST, RunPath};
use crate::trust::TrustArgs;

#[derive(clap::Args)]
pub(crate) struct ViewArgs {
    /// The recording [default: this workspace's latest run]
    #[arg(default_value = LATEST, hide_default_value = true, value_parser = RunPath::parser())]
    pub(crate) file: RunPath,
    #[command(flatten)]
    pub(crate) trust: TrustArgs,
}

#[derive(clap::Args)]
pub(crate) struct FilterArgs {
    /// Only events of this kind, or any `change`; may be repeated
    #[arg(long, value_delimiter = ',')]
    kind: Vec<String>,
    /// Only events on a path that matches, such as '**/.env' or '$WORKSPACE/src/**'
    #[arg(long, value_name = "GLOB")]
    path: Vec<String>,
}

impl FilterArgs {
    pub(crate) fn parse(&self) -> Result<Filter, FilterError> {
        Filter::new(&self.kind, &self.path)
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum TextOrJson {
    Text,
    Json,
}

impl ViewArgs {
    /// Checks the recording, lets `print` show it, and gives the exit status.
    pub(crate) fn view(
        &self,
        print: impl FnOnce(&Recording, &mut BufWriter<StdoutLock<'_>>) -> Result<(), ViewError>,
    ) -> anyhow::Result<ExitCode> {
        self.read(|path, trust, out| {
            let recording = Recording::open(path, trust)?;
            recording.profile().iter().for_each(|it| log::warn!("{it}"));
            print(&recording, out).map(|()| recording.is_sealed())
        })
    }

    /// Lets `print` read the file itself and say whether it is sealed, and gives the exit status.
    pub(crate) fn read(
        &self,
        print: impl FnOnce(&Path, &Trust, &mut BufWriter<StdoutLock<'_>>) -> Result<bool, ViewError>,
    ) -> anyhow::Result<ExitCode> {
        let mut out = BufWriter::new(io::stdout().lock());
        let sealed = print(&self.file.path, &self.trust.load()?, &mut out);
        out.flush()?;
        let file = self.name();
        let status = match sealed {
            Ok(true) => Status::Clean,
            Ok(false) => {
                log::warn!(
                    "{file} is incomplete: it has no final seal, so the rest of the run is missing"
                );
                Status::Unknown
            }
            Err(ViewError::Write(error)) => return Err(error.into()),
            Err(error) => {
                log::error!("{file}: {error}");
                error.status()
            }
        };
        Ok(status.code().into())
    }

    /// The recording's name, safe for a terminal.
    pub(crate) fn name(&self) -> Text {
        self.file.path.as_path().into()
    }
}
