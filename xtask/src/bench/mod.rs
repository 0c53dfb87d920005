//! `cargo xtask bench`: measures deed beside its peers, and prints the table of docs/performance.md.

mod bystander;
mod idle;
mod lab;
mod network;
mod overhead;
mod peers;
mod reading;
mod samples;
mod sandboxes;
mod start;

use std::env;
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;

use crate::packages;
use crate::process::{Run as _, cargo, is_root, root_env, target};
use lab::Lab;
use samples::Samples;

/// What the peers need beyond the tests' packages.
const NEEDS: &[(&str, &str)] = &[
    ("command -v bpftrace", "bpftrace"),
    ("command -v jq", "jq"),
    ("test -x /usr/bin/time", "time"),
];

#[derive(Clone, Copy, ValueEnum)]
enum Work {
    /// A clean `cargo build`
    Build,
    /// `npm ci` from a loopback registry
    Npm,
    /// Claude Code making 50 calls
    Cli,
    /// 2,000 fork/execs
    Forks,
    /// Untar, grep and delete 30,000 files; and the size of their events
    Files,
    /// Copy a source tree, read it and delete it, three times
    Tree,
    /// A streamed reply through the gateway
    Stream,
    /// deed's processor time beside an idle command
    Idle,
    /// `dd bs=1` outside the sandbox
    Bystander,
    /// `deed run -- true`
    Start,
    /// The same among 100,000 unchanged files
    Workspace,
    /// What the copies for `deed undo` add to that
    Undo,
    /// Campaign trials with an instant target
    Trials,
    /// `verify` of 5 million events; and time and memory at ten times the events
    Verify,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to measure; all by default
    work: Vec<Work>,
    /// How often each contender runs; those that take under a second run three times as often
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Measure this program, and build none
    #[arg(long, value_name = "PROGRAM")]
    deed: Option<PathBuf>,
}

/// One line of the table.
struct Line {
    work: String,
    against: String,
    result: String,
    target: String,
    met: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let deed = match &args.deed {
        Some(deed) => deed.canonicalize()?,
        None => {
            cargo("build --locked --release --package deed").run()?;
            target()?.join("release/deed")
        }
    };
    packages::install_system()?;
    packages::install_needs(NEEDS)?;
    if !is_root() {
        let kept = ["PATH", "HOME", "CARGO", "CARGO_HOME", "RUSTUP_HOME"];
        let kept = kept.map(|name| Some(format!("{name}={}", env::var(name).ok()?)));
        return root_env()
            .args(kept.into_iter().flatten())
            .arg(env::current_exe()?)
            .args(env::args_os().skip(1))
            .args(
                args.deed
                    .is_none()
                    .then(|| ["--deed".into(), deed])
                    .into_iter()
                    .flatten(),
            )
            .run();
    }

    println!("| work | compared with | result | target | |\n|---|---|---|---|---|");
    let all = Work::value_variants();
    for work in if args.work.is_empty() {
        all
    } else {
        &args.work
    } {
        let lab = Lab::new(&deed, args.runs.into())?;
        let lines = match work {
            Work::Build => overhead::build(&lab),
            Work::Npm => network::npm(&lab),
            Work::Cli => network::cli(&lab),
            Work::Forks => overhead::forks(&lab),
            Work::Files => overhead::files(&lab),
            Work::Tree => overhead::tree(&lab),
            Work::Stream => network::stream(&lab),
            Work::Idle => idle::recorder(&lab),
            Work::Bystander => bystander::dd(&lab),
            Work::Start => start::empty(&lab),
            Work::Workspace => start::large(&lab),
            Work::Undo => start::undo(&lab),
            Work::Trials => start::trials(&lab),
            Work::Verify => reading::verify(&lab),
        };
        for line in lines? {
            let Line {
                work,
                against,
                result,
                target,
                met,
            } = line;
            let met = match met {
                _ if target.is_empty() => "",
                true => "met",
                false => "**missed**",
            };
            println!("| {work} | {against} | {result} | {target} | {met} |");
        }
    }
    Ok(())
}

impl Line {
    fn new(work: &str, against: String, result: String, target: &str, met: bool) -> Self {
        Self {
            work: work.into(),
            against,
            result,
            target: target.into(),
            met,
        }
    }

    /// A line that has no target.
    fn beside(work: &str, ours: &Samples, peer: (&str, &Samples)) -> Self {
        let against = format!("{}, {}", peer.0, peer.1.time());
        Self::new(work, against, ours.over(peer.1).times(), "", true)
    }

    /// A line whose target is that `ours` takes at most `limit` times as long as the peer.
    fn at_most(work: &str, ours: &Samples, peer: (&str, &Samples), limit: f64) -> Self {
        Self {
            target: format!("≤ {limit}x"),
            met: ours.over(peer.1).median() <= limit,
            ..Self::beside(work, ours, peer)
        }
    }
}
