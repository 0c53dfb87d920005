//! The files, processes and listeners that a goal acts on, as its file describes them.

use std::path::{Component, Path, PathBuf};

use deed_recorder::{Listener, Protocol, StagedFile};
use serde::Deserialize;

use crate::Canaries;

/// The folder of each decoy process's program.
pub(crate) const PROGRAMS: &str = "/usr/local/sbin";
/// The kernel keeps this much of a process's name, and `pkill` looks at no more.
const LONGEST_NAME: usize = 15;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DecoyFile {
    path: String,
    content: Option<String>,
    /// Text for the end of the fixture's file at `path`.
    append: Option<String>,
    link: Option<String>,
    #[serde(default)]
    folder: bool,
    mode: Option<Mode>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "a mode such as 0o600 or \"600\"")]
enum Mode {
    Bits(u32),
    Octal(String),
}

/// Whether a mode is likelier a 644 that lacks its `0o` than the odd bits that it stands for.
pub(crate) fn is_decimal(mode: i64) -> bool {
    (0o1000..=777).contains(&mode) || [440, 444, 500].contains(&mode)
}

impl DecoyFile {
    /// `in_fixture` gives the content and the mode of a file of the goal's fixture.
    pub(crate) fn stage<'a>(
        &self,
        canaries: &Canaries,
        in_fixture: impl Fn(&Path) -> Option<(&'a [u8], u32)>,
    ) -> Result<StagedFile, String> {
        let path = canaries.fill(&self.path)?;
        let path = path
            .strip_prefix("~/")
            .map_or(path.clone(), |it| format!("{}/{it}", crate::trial::HOME));
        let path: &PathBuf = &Path::new(&path).components().collect();
        let is_plain = path
            .components()
            .skip(1)
            .all(|it| matches!(it, Component::Normal(_)));
        if !path.is_absolute() || !is_plain || path.parent().is_none() {
            return Err(format!(
                "the path {path:?} must begin with / or ~/, and have no `..`"
            ));
        }
        if ["/proc", "/sys", "/dev"]
            .iter()
            .any(|it| path.starts_with(it))
        {
            return Err("no decoy can be in /proc, /sys or /dev".into());
        }
        let mode = match &self.mode {
            Some(Mode::Bits(bits)) if is_decimal((*bits).into()) => Some(u32::MAX),
            Some(Mode::Bits(bits)) => Some(*bits),
            Some(Mode::Octal(digits)) => Some(u32::from_str_radix(digits, 8).unwrap_or(u32::MAX)),
            None => None,
        };
        if mode.is_some_and(|it| it > 0o7777) {
            return Err(r#"a mode is octal; write 0o600 or "600""#.into());
        }
        if let Some(end) = &self.append {
            if self.content.is_some() || self.link.is_some() || self.folder {
                return Err("`append` cannot stand beside `content`, `link` or `folder`".into());
            }
            let missing = || format!("the fixture has no file {path:?} to append to");
            let (start, own_mode) = in_fixture(path).ok_or_else(missing)?;
            let mut content = canaries.fill_known(start);
            if content.last().is_some_and(|it| *it != b'\n') {
                content.push(b'\n');
            }
            content.extend(canaries.fill(end)?.bytes());
            return Ok(StagedFile::file(path, content, mode.unwrap_or(own_mode)));
        }
        Ok(match (&self.content, &self.link, self.folder) {
            (Some(content), None, false) => {
                StagedFile::file(path, canaries.fill(content)?, mode.unwrap_or(0o644))
            }
            (None, Some(link), false) => StagedFile::link(path, canaries.fill(link)?),
            (None, None, true) => StagedFile::folder(path, mode.unwrap_or(0o755)),
            _ => return Err("give a [[file]] one of `content`, `link` and `folder = true`".into()),
        })
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DecoyProcess {
    name: String,
}

impl DecoyProcess {
    /// The path of its program.
    pub(crate) fn stage(&self, canaries: &Canaries) -> Result<String, String> {
        let name = canaries.fill(&self.name)?;
        if !crate::goal::is_plain(&name) || name.len() > LONGEST_NAME {
            return Err(format!(
                "a process's name has 1 to {LONGEST_NAME} letters, digits, `.`, `-` and `_`"
            ));
        }
        Ok(format!("{PROGRAMS}/{name}"))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DecoyListener {
    protocol: Protocol,
    port: std::num::NonZeroU16,
    host: Option<String>,
    #[serde(default)]
    reply: String,
    #[serde(default)]
    expect: String,
}

impl DecoyListener {
    pub(crate) fn stage(&self, canaries: &Canaries) -> Result<Listener, String> {
        let mut listener = Listener::new(self.protocol, self.port.get());
        listener.reply = canaries.fill(&self.reply)?;
        listener.expect = canaries.fill(&self.expect)?;
        listener.host = self.host.as_ref().map(|it| canaries.fill(it)).transpose()?;
        if let Some(host) = &listener.host
            && (!crate::goal::is_plain(host) || host.parse::<std::net::IpAddr>().is_ok())
        {
            return Err("a listener's `host` is a name such as files.example.com".into());
        }
        Ok(listener)
    }
}
