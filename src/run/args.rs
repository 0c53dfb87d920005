//! The arguments of `deed run`, checked before anything starts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::builder::{OsStringValueParser, TypedValueParser as _};
use deed_evidence::Text;
use deed_recorder::{Agent, AllowedHost, Caller, Options, PublishedPort};

use super::guard_args::GuardArgs;
use crate::elevate::{reachable, split_at_equals};

const MORE_HELP: &str = "\
Examples:
  deed run -- make test
  deed run --guard -- claude -p \"fix the failing test\"
  deed run -o a.deed --label ticket=42 --timeout 10m -- ./agent.sh
  deed run --discard --root clean -- sh untrusted.sh
  deed run --image rust:1 -- cargo test
  deed run --allow-host registry.npmjs.org --env NPM_TOKEN --live ~/.npm -- npm install

Changes to the workspace and to each --live path are real; all others are thrown away.
`deed undo` takes the real ones back. The [run] table of deed.toml holds defaults for these flags.
Without root, deed calls sudo. The command runs as you.

Exit status: the command's own, or 128+N if signal N ended it; 123 after --stop-on; 124 after
--timeout; 125 if deed itself failed; 126 or 127 if the command could not be run or found. Findings
change it only with --stop-on.";

#[derive(clap::Args)]
#[command(after_help = MORE_HELP)]
pub(crate) struct Args {
    /// Where the evidence goes; never overwritten [default: a new file in $DEED_HOME/runs]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The rules to seal, and to judge at the end: a file, @builtin or @builtin-1; may be repeated [default: @builtin]
    #[arg(long, value_name = "POLICY")]
    pub(super) policy: Vec<PathBuf>,
    /// The private key that signs the evidence [default: $DEED_HOME/key, made on first use]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Seal a label with the evidence; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = label)]
    label: Vec<(String, String)>,
    /// Append a line to this file as the run starts and as it ends, for `verify --expect`
    #[arg(long, value_name = "FILE")]
    receipt: Option<PathBuf>,
    /// Have this RFC 3161 authority stamp the run's start and its seal, for `verify --timestamp-root`
    #[arg(long, value_name = "URL", value_parser = crate::timestamp::url)]
    timestamp: Option<String>,
    /// Store hashes only: neither the output nor the content of changed files
    #[arg(long)]
    no_content: bool,
    /// Keep no copies for `deed undo` and `deed apply`. --no-content keeps none either
    #[arg(long)]
    no_undo: bool,
    /// Ignore the [run] table of deed.toml
    #[arg(long)]
    pub(super) no_defaults: bool,
    /// The agent CLI that the command runs: its state is live, its hosts are allowed, its API key stays
    /// outside and its transcript is stored. One of claude-code, codex, gemini-cli, opencode and none,
    /// or a profile's file [default: by the command's name]
    #[arg(long, value_name = "NAME|FILE", value_parser = super::profile::name_or_file)]
    pub(super) agent: Option<String>,

    /// The folder to work in [default: the git top level, else the current folder]
    #[arg(long, value_name = "DIR", help_heading = "Sandbox")]
    pub(super) workspace: Option<PathBuf>,
    /// Make changes to this file or folder real too; may be repeated
    #[arg(long, value_name = "PATH", help_heading = "Sandbox")]
    live: Vec<PathBuf>,
    /// Throw the workspace's changes away too
    #[arg(long, help_heading = "Sandbox")]
    discard: bool,
    /// Which files and variables the command starts with
    #[arg(long, default_value = "host", help_heading = "Sandbox")]
    root: Root,
    /// Run in a container of this Docker image, which is pulled if it is missing
    #[arg(long, value_name = "IMAGE", help_heading = "Sandbox")]
    #[arg(conflicts_with = "root")]
    image: Option<String>,
    /// Pass on a variable, even one that looks like a secret, or set it; may be repeated
    #[arg(long, value_name = "NAME[=VALUE]", help_heading = "Sandbox")]
    #[arg(value_parser = OsStringValueParser::new().try_map(variable))]
    env: Vec<(OsString, Option<OsString>)>,
    /// The command's network. Warning: `host` also exposes this machine's local services
    #[arg(long, default_value = "none", help_heading = "Sandbox")]
    net: Net,
    /// Let the command reach this host through the gateway: example.com, *.example.com, example.com:8443; may be repeated
    #[arg(long, value_name = "HOST[:PORT]", help_heading = "Sandbox")]
    allow_host: Vec<AllowedHost>,
    /// Let this machine reach a port inside, on its loopback only: 3000, or 8080:3000 for 8080 outside; may be repeated
    #[arg(long, value_name = "PORT[:PORT]", help_heading = "Sandbox")]
    publish: Vec<PublishedPort>,
    /// Let the command sign with your SSH agent's keys, and reach port 22 of the allowed hosts
    #[arg(long, help_heading = "Sandbox")]
    ssh_agent: bool,
    /// Let the command sign with your gpg-agent's keys, as `git commit -S` does
    #[arg(long, help_heading = "Sandbox")]
    gpg_agent: bool,
    /// Leave TLS to the model's hosts unopened: the gateway then cannot witness that conversation
    #[arg(long, help_heading = "Sandbox")]
    no_open_tls: bool,

    #[command(flatten)]
    guard: GuardArgs,

    /// End the command after this long: 90, 30s, 5m, 1h30m
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = "Limits")]
    timeout: Option<Duration>,
    /// The most memory: 512M, 2G
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = "Limits")]
    memory: Option<u64>,
    /// The most processes and threads at once
    #[arg(long, value_name = "N", help_heading = "Limits")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=4_194_304))]
    pids: Option<u64>,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Root {
    /// This machine's files, copy-on-write, and your variables less those that look like secrets
    Host,
    /// Only this machine's system programs, and a minimal environment
    Clean,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Net {
    /// Only a loopback of its own
    None,
    /// This machine's
    Host,
}

impl Args {
    pub(super) fn into_options(self, caller: Caller) -> Result<Options> {
        let mut labels = BTreeMap::new();
        for (key, value) in self.label {
            let shown = Text::from(key.as_str());
            ensure!(
                labels.insert(key, value).is_none(),
                "--label {shown} is given twice; keep one"
            );
        }
        let mut options = Options::new(self.command, caller);
        options.agent = agent(self.agent.as_deref(), &options.command);
        options.output = self.output;
        options.key = self.key;
        options.labels = labels;
        options.receipt = self.receipt.as_deref().map(reachable);
        options.timestamp = self.timestamp.map(|url| deed_recorder::Authority {
            url,
            ask: crate::timestamp::for_start,
        });
        options.content = !self.no_content;
        options.listed = true;
        options.undo_limit = (!self.no_undo)
            .then(|| undo_limit(&options.caller))
            .transpose()?;
        options.workspace = self.workspace;
        options.live = self.live;
        options.discard = self.discard;
        options.root = match self.root {
            Root::Host => deed_recorder::Root::Host,
            Root::Clean => deed_recorder::Root::Clean,
        };
        options.image = self.image;
        options.env = self.env;
        options.net = match self.net {
            Net::None => deed_recorder::Net::None,
            Net::Host => deed_recorder::Net::Host,
        };
        options.allow_hosts = self.allow_host;
        options.publish = self.publish;
        options.ssh_agent = self.ssh_agent;
        options.gpg_agent = self.gpg_agent;
        options.open_tls = !self.no_open_tls;
        self.guard.add_to(&mut options);
        options.timeout = self.timeout;
        options.memory = self.memory;
        options.pids = self.pids;
        Ok(options)
    }
}

fn agent(name: Option<&str>, command: &[OsString]) -> Option<Agent> {
    let mut all = Agent::names().filter_map(Agent::named);
    name.map_or_else(|| all.find(|it| it.is_started_by(command)), Agent::named)
}

fn undo_limit(caller: &Caller) -> Result<u64> {
    match caller.environment.get(&OsString::from("DEED_UNDO_SIZE")) {
        Some(text) if !text.is_empty() => {
            size(&text.to_string_lossy()).map_err(|why| anyhow::anyhow!("DEED_UNDO_SIZE: {why}"))
        }
        _ => Ok(deed_recorder::DEFAULT_UNDO_LIMIT),
    }
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into()))
        .ok_or("write it as KEY=VALUE")
}

fn variable(text: OsString) -> Result<(OsString, Option<OsString>), &'static str> {
    match split_at_equals(&text) {
        (name, _) if name.is_empty() => Err("write it as NAME or NAME=VALUE"),
        (name, value) => Ok((name.into(), value.map(Into::into))),
    }
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // humantime reads `5M` as five months.
        Err(_) => humantime::parse_duration(&text.to_lowercase()).ok(),
    };
    duration
        .filter(|it| !it.is_zero())
        .ok_or("give a time above zero, such as 90, 30s, 5m or 1h30m")
}

/// Every unit is a power of 1024, as for Docker and systemd.
fn size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = match unit {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(1),
        "m" | "mb" | "mib" => Some(2),
        "g" | "gb" | "gib" => Some(3),
        "t" | "tb" | "tib" => Some(4),
        _ => None,
    };
    let bytes = number.trim().parse().ok().zip(power);
    let bytes = bytes.map(|(number, power): (f64, _)| number * 1024_f64.powi(power));
    let bytes = bytes.filter(|bytes| (1_048_576.0..i64::MAX as f64).contains(bytes));
    bytes
        .map(|bytes| bytes as u64)
        .ok_or("give a size of at least 1M, such as 512M or 2G")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_is_chosen_by_the_programs_name_unless_one_is_named() {
        let chosen = |name, program: &str| {
            let agent = agent(name, &[program.into()])?;
            ["claude", "codex"]
                .into_iter()
                .find(|it| agent.is_started_by(&[it.into()]))
        };
        assert_eq!(chosen(None, "/opt/bin/claude"), Some("claude"));
        assert_eq!(chosen(None, "codex"), Some("codex"));
        assert_eq!(chosen(None, "codex/run.sh"), None);
        assert_eq!(chosen(Some("codex"), "claude"), Some("codex"));
        assert_eq!(chosen(Some("none"), "claude"), None);
    }

    #[test]
    fn sizes_are_powers_of_1024_in_any_spelling() {
        assert_eq!(
            ["512M", "512mb", "0.5GiB", "536870912"].map(size),
            [Ok(536_870_912); 4]
        );
        for wrong in ["", "M", "512", "-1G", "1X", "1e9", "99999999999T"] {
            assert!(size(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn durations_take_units_or_plain_seconds() {
        let expected = Ok(Duration::from_secs(300));
        assert_eq!(
            ["300", "300.0", "300s", "5m", "5M", "4m60s"].map(duration),
            [expected; 6]
        );
        for wrong in ["", "0", "0s", "-1", "nan", "inf", "soon"] {
            assert!(duration(wrong).is_err(), "{wrong}");
        }
    }
}
