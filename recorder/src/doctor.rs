//! Finds out what this machine can record, by trying it.

use std::error::Error;
use std::path::PathBuf;

use deed_evidence::{Level, Text};

use crate::capture::{Loaded, Names, kernel};
use crate::sandbox::{self, CgroupLayout, Controller, Sandbox, SandboxSpec};

/// How one part of the machine stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Health {
    /// It works.
    Good,
    /// Recording works, with less than it could have.
    Limited,
    /// Nothing can be recorded until this is mended.
    Broken,
}

/// One thing that recording needs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Check {
    /// What was tried.
    pub subject: &'static str,
    /// How it stands.
    pub health: Health,
    /// What was found and, unless all is well, how to mend it.
    pub finding: String,
}

#[derive(Default)]
struct Checks(Vec<Check>);

impl Checks {
    fn add(&mut self, subject: &'static str, health: Health, finding: impl Into<String>) {
        self.0.push(Check {
            subject,
            health,
            finding: finding.into(),
        });
    }

    fn needed<T>(&mut self, subject: &'static str, result: Result<T, impl Error>) -> Option<T> {
        let causes = |error: &dyn Error| {
            let chain = std::iter::successors(Some(error), |error| (*error).source());
            chain
                .map(ToString::to_string)
                .collect::<Vec<_>>()
                .join(": ")
        };
        result
            .map_err(|error| self.add(subject, Health::Broken, causes(&error)))
            .ok()
    }

    fn controller(&mut self, name: &'static str, controller: &Controller) {
        if *controller == Controller::Missing {
            self.add(
                name,
                Health::Limited,
                format!(
                    "no such controller, so --{name} cannot work; boot with cgroup_enable={name}"
                ),
            );
        } else {
            self.add(name, Health::Good, format!("limited through {controller}"));
        }
    }

    fn preemption(&mut self, probes: &Loaded) {
        let hooks = probes.hooks();
        let (health, finding) = match hooks.weakness() {
            Some(weakness) => {
                let why_not = probes.why_not().iter().map(|why| format!(" ({why})"));
                let finding = format!(
                    "a busy run will have gaps, as {weakness}{}",
                    String::from_iter(why_not)
                );
                (Health::Limited, finding)
            }
            None if hooks.preempts => (
                Health::Good,
                "on, and the probes use hooks that are safe under it".into(),
            ),
            None => (Health::Good, "off, so no probe can be skipped".into()),
        };
        self.add("preemption", health, finding);
    }

    fn names(&mut self, probes: &Loaded) {
        if probes.names() != Names::None {
            return self.add(
                "file names",
                Health::Good,
                format!("from the kernel's own objects, through {}", probes.names()),
            );
        }
        let why_not = probes
            .why_not()
            .iter()
            .map(|why| format!("{why}; "))
            .collect::<String>();
        let finding = format!(
            "only from system calls, which a command can race, so `verify` needs --accept-level syscall; {why_not}use a kernel with CONFIG_SECURITY=y that allows fentry programs, LSM programs or kprobes"
        );
        self.add("file names", Health::Limited, finding);
    }
}

/// Loads the probes and builds a sandbox, and runs nothing. Like [`crate::record`], it needs root.
pub fn examine() -> Vec<Check> {
    let mut checks = Checks::default();
    let probes = checks.needed("probes", Loaded::new(sandbox::DEFAULT_PIDS));
    if let Some(probes) = &probes {
        let release = kernel::release();
        checks.add(
            "probes",
            Health::Good,
            format!("load on Linux {release}, with its BTF"),
        );
        checks.names(probes);
        checks.preemption(probes);
    }
    let Some(layout) = checks.needed("cgroup v2", CgroupLayout::find()) else {
        return checks.0;
    };
    checks.add(
        "cgroup v2",
        Health::Good,
        format!("at {}", layout.v2.display()),
    );
    checks.controller("pids", &layout.pids);
    checks.controller("memory", &layout.memory);

    let spec = SandboxSpec {
        run_id: sandbox::new_run_id(),
        command: vec!["true".into()],
        cwd: PathBuf::from("/"),
        home: PathBuf::from("/root"),
        ..SandboxSpec::default()
    };
    let Some(sandbox) = checks.needed("sandbox", Sandbox::prepare(&spec)) else {
        return checks.0;
    };
    checks.add(
        "sandbox",
        Health::Good,
        "namespaces and copy-on-write mounts work",
    );
    for mount in sandbox.left_out() {
        let path = Text::from(mount.path.as_path());
        checks.add(
            "sandbox",
            Health::Limited,
            format!(
                "{path} is left out ({}); `--live {path}` shares it, and lets the command change it",
                mount.why
            ),
        );
    }
    let armed = probes.map(|probes| probes.arm(sandbox.cgroup(), sandbox.mounts(), false));
    if let Some(capture) = armed
        .and_then(|armed| checks.needed("probes", armed))
        .filter(|capture| capture.names() != Names::None)
    {
        let mounts = sandbox.mounts().iter().zip(capture.levels());
        for (mount, _) in mounts.filter(|(_, level)| **level != Level::Kernel) {
            let path = Text::from(mount.path.as_path());
            checks.add("file names", Health::Limited, format!("only from system calls on {path}; raise fs.fanotify.max_user_groups, or use a kernel with CONFIG_FANOTIFY=y"));
        }
    }
    checks.0
}
