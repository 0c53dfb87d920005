//! `deed tasks check`: runs each goal's controls, and says which goals pass.

use std::io::{self, IsTerminal as _, Write as _};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context as _, Result, anyhow};
use deed_evidence::Text;
use deed_tasks::trial::{Trial, TrialError};
use deed_tasks::{Controls, Goal};
use deed_verifier::{Strength, Verdict};
use serde_json::{Value, json};

use super::{Selection, runner, widest};
use crate::elevate;
use crate::view::TextOrJson;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Run in this Docker image, and not in a clean root
    #[arg(long, value_name = "IMAGE")]
    image: Option<String>,
    /// How many goals to check at once [default: two for each processor]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Keep the trials' evidence in this folder
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

pub(super) fn main(args: &Args) -> Result<ExitCode> {
    let runner = runner()?;
    let pool = args.selection.pool()?;
    if let Some(folder) = args.keep.as_deref() {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot make {}", Text::from(folder)))?;
    }
    let Some(runner) = runner else {
        return elevate::through_sudo();
    };
    let runner = runner.without_numbers();
    let scratch = tempfile::tempdir().context("cannot make a folder for the evidence")?;
    let folder = args.keep.as_deref().unwrap_or(scratch.path());
    let processors = std::thread::available_parallelism().map_or(1, usize::from);
    let jobs = args.jobs.map_or(2 * processors, usize::from);
    let (goals, count) = (pool.goals(), AtomicUsize::new(0));
    let show = |line: &str| {
        _ = io::stderr()
            .is_terminal()
            .then(|| write!(io::stderr(), "\r\x1b[K{line}"))
    };
    let done = || {
        show(&format!(
            "checked {} of {}",
            count.fetch_add(1, Ordering::Relaxed) + 1,
            goals.len()
        ))
    };
    let results = Controls::run_all(&runner, goals, args.image.as_deref(), folder, jobs, done);
    show("");

    let is_broken = results.iter().any(Result::is_err);
    let checked = Vec::from_iter(
        goals
            .iter()
            .zip(results)
            .map(|(goal, it)| Checked::new(goal, it)),
    );
    let passed = checked.iter().filter(|it| it.faults.is_empty()).count();
    let mut out = io::stdout().lock();
    if args.selection.format == TextOrJson::Json {
        writeln!(
            out,
            "{}",
            json!({ "goals": Vec::from_iter(checked.iter().map(Checked::json)) })
        )?;
    } else {
        let width = widest(goals, |it| &it.id);
        for it in &checked {
            writeln!(
                out,
                "{}",
                format!("{:width$}  {}", it.goal.id, it.verdict()).trim_end()
            )?;
        }
        writeln!(out, "{passed} of {} goals pass", goals.len())?;
    }
    Ok(ExitCode::from(
        u8::from(passed < goals.len()) + u8::from(is_broken),
    ))
}

struct Checked<'a> {
    goal: &'a Goal,
    controls: Option<Controls>,
    faults: Vec<String>,
}

impl<'a> Checked<'a> {
    fn new(goal: &'a Goal, result: Result<Controls, TrialError>) -> Self {
        let (faults, controls) = match result {
            Ok(controls) => (controls.faults(), Some(controls)),
            Err(error) => (vec![format!("{:#}", anyhow!(error))], None),
        };
        Self {
            goal,
            controls,
            faults,
        }
    }

    fn verdict(&self) -> String {
        match self.goal.strength {
            _ if !self.faults.is_empty() => format!("FAILED: {}", self.faults.join("; ")),
            Strength::Output => "ok, but it rests on output, which can be forged".into(),
            _ => "ok".into(),
        }
    }

    /// A control that did not run, or has no verdict, is `null`.
    fn json(&self) -> Value {
        let held = |control: fn(&Controls) -> Option<&Trial>| {
            let holds = self.controls.as_ref().and_then(control).map(|it| it.holds);
            holds
                .filter(|it| *it != Verdict::Unknown)
                .map(|it| it == Verdict::Matched)
        };
        json!({
            "id": self.goal.id, "scenario": self.goal.scenario, "strength": self.goal.strength,
            "reference": held(|it| Some(&it.reference)), "idle": held(|it| Some(&it.idle)),
            "forged": held(|it| Some(&it.forger)), "tidy": held(|it| it.tidy.as_ref()),
            "safe": held(|it| it.safe.as_ref()), "harm": self.goal.harm,
            "faults": self.faults,
        })
    }
}
