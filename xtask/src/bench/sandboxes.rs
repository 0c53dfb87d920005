//! The sandboxes that record nothing: bubblewrap alone, and Anthropic's sandbox-runtime, which builds on it.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::Line;
use super::lab::Lab;
use super::samples::{Samples, seconds};
use crate::packages;

/// Like deed's defaults: no network, and only the workspace can be changed.
const BUBBLEWRAP: &str =
    "--unshare-all --die-with-parent --ro-bind / / --dev /dev --proc /proc --bind";
const SETTINGS: &str = r#"{
    "network": {"allowedDomains": [], "deniedDomains": []},
    "filesystem": {"denyRead": [], "allowWrite": ["."], "denyWrite": []}
}"#;

pub(super) struct Sandboxes<'a> {
    lab: &'a Lab,
    runtime: PathBuf,
}

impl<'a> Sandboxes<'a> {
    pub(super) fn new(lab: &'a Lab) -> Result<Self> {
        fs::write(lab.path("home/.srt-settings.json"), SETTINGS)?;
        let runtime = packages::sandbox_runtime()?;
        Ok(Self { lab, runtime })
    }

    pub(super) fn bubblewrap(&self, words: &[&str]) -> Result<f64> {
        let (mut bwrap, work) = (self.lab.program("bwrap"), self.lab.path("work"));
        bwrap.args(BUBBLEWRAP.split(' ')).args([&work, &work]);
        seconds(bwrap.args(words))
    }

    pub(super) fn runtime(&self, words: &[&str]) -> Result<f64> {
        // It starts its proxies on the loopback that it finds, so it gets one of its own.
        const APART: &str = r#"PATH=$PATH:/usr/sbin ip link set lo up; exec "$0" -- "$@""#;
        let mut runtime = self.lab.program("unshare");
        runtime.args(["--net", "sh", "-ec", APART]);
        seconds(runtime.arg(&self.runtime).args(words))
    }

    /// Their lines, below deed's own against the same `base`.
    pub(super) fn lines([bubblewrap, runtime]: [&Samples; 2], base: (&str, &Samples)) -> [Line; 2] {
        [
            Line::beside("… in bubblewrap alone", bubblewrap, base),
            Line::beside("… in sandbox-runtime", runtime, base),
        ]
    }
}
