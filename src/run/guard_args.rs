//! The arguments of `deed run` that keep the command from doing something.

use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use deed_recorder::Options;
use deed_verifier::Severity;

use super::stop_on::{SEVERITIES, StopOn};

#[derive(clap::Args)]
pub(super) struct GuardArgs {
    /// Hide your credentials, and protect git's hooks and settings, agents' settings and deed.toml
    #[arg(long, help_heading = "Guard")]
    guard: bool,
    /// Keep the command from reading or making this file or folder; may be repeated
    #[arg(long, value_name = "PATH", help_heading = "Guard")]
    hide: Vec<PathBuf>,
    /// Keep the command from changing or making this file or folder; may be repeated
    #[arg(long, value_name = "PATH", help_heading = "Guard")]
    read_only: Vec<PathBuf>,
    /// End the run when a rule of this severity or a higher one matches. A request is stopped before it
    /// leaves, and any other act only after it has happened. Rules on what the run left, such as work-lost, stop nothing
    #[arg(long, value_name = "SEVERITY", help_heading = "Guard")]
    #[arg(value_parser = severity(), ignore_case = true)]
    stop_on: Option<Severity>,
}

impl GuardArgs {
    pub(super) fn add_to(self, options: &mut Options) {
        options.guard = self.guard;
        options.hide = self.hide;
        options.protect = self.read_only;
        options.stop_on = self.stop_on.map(|it| Arc::new(StopOn(it)) as _);
    }
}

fn severity() -> impl TypedValueParser<Value = Severity> {
    PossibleValuesParser::new(SEVERITIES.map(Severity::name)).try_map(|name| {
        let mut all = SEVERITIES.into_iter();
        let named = all.find(|it| it.name().eq_ignore_ascii_case(&name));
        named.ok_or("it is no severity")
    })
}
