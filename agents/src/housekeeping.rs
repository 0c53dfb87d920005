//! The `[housekeeping]` table of a profile, and the tests that it puts to a program's arguments.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use deed_evidence::Event;
use regex::bytes::Regex;
use serde::Deserialize;

/// Stands in a pattern for the boundary between two arguments.
const BOUNDARY: &str = "␣";
/// The longest pattern, with its words spelled out.
const MOST_BYTES: usize = 64 << 10;

/// What an agent CLI does by itself. Paths are globs. Patterns are regexes on the whole text, in which
/// `␣` separates two arguments and `<name>` stands for an entry of `words`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    /// The path of the CLI's own program.
    pub program: Pattern,
    /// The hosts that it asks by itself.
    #[serde(default)]
    pub hosts: Pattern,
    /// Hosts that it tries by itself but that serve others too, so that only a failed request is its own.
    #[serde(default)]
    pub(crate) tried_hosts: Option<Pattern>,
    /// What it keeps between runs, less `settings`.
    #[serde(default)]
    pub state: Vec<String>,
    /// The part of `state` that changes what it does in later runs.
    #[serde(default)]
    pub settings: Vec<String>,
    /// Its temporary files.
    #[serde(default)]
    pub scratch: Vec<String>,
    /// Folders that it makes and removes, and whose content is not its own for that.
    #[serde(default)]
    pub folders: Vec<String>,
    /// Empty files and folders that a stage makes, to mount over them.
    #[serde(default)]
    pub mount_points: Vec<String>,
    /// Empty files that it makes itself for the same end.
    #[serde(default)]
    pub markers: Vec<String>,
    /// The `settings` that it keeps notes in, by renaming a file of its state over them. Its tools write in place.
    #[serde(default)]
    pub notes: Vec<String>,
    /// What else it reads by itself.
    #[serde(default)]
    pub reads: Vec<String>,
    /// Pieces of pattern, by the `<name>` that stands for each.
    #[serde(default)]
    words: BTreeMap<String, String>,
    /// Whether the CLI starts shells that only lead to another, as for a sandbox of its own. Set it only
    /// for a CLI that wraps every command, so that no tool can choose such a shell's script.
    #[serde(default)]
    pub nested_shells: bool,
    #[serde(default, rename = "exec")]
    execs: Vec<Exec>,
}

/// A program that the CLI starts.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Exec {
    /// What it is for.
    pub is: Purpose,
    /// Its path; the CLI's own program if left out.
    program: Option<Pattern>,
    /// Its arguments.
    argv: Pattern,
    /// The paths of the programs that a helper may start in turn.
    pub children: Option<Pattern>,
    /// The further hosts that a helper may try.
    pub(crate) hosts: Option<Pattern>,
}

/// Why the CLI starts a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// One more process of the CLI itself.
    Cli,
    /// A command that the CLI runs for its own ends.
    Helper,
    /// A step on the way to a tool's command.
    Stage,
    /// The search of a search tool.
    Search,
}

/// A regex on a whole text, compiled when it is first used.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "String")]
pub struct Pattern(String, OnceLock<Regex>);

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self(text, OnceLock::new())
    }
}

impl Rules {
    fn compile(&self, pattern: &Pattern) -> Result<Regex, String> {
        let mut text = pattern.0.clone();
        // Twice, because a word may use another.
        for (name, word) in self.words.iter().chain(&self.words) {
            let name = format!("<{name}>");
            if text.len() + text.matches(&name).count() * word.len() > MOST_BYTES {
                return Err("with its words, it is longer than 64 KiB".into());
            }
            text = text.replace(&name, &format!("(?:{word})"));
        }
        let text = text.replace(BOUNDARY, r"\x00");
        // The last line of an error says what is wrong. The others draw where.
        let reason =
            |error: regex::Error| error.to_string().lines().last().unwrap_or_default().into();
        Regex::new(&format!("(?s-u)^(?:{text})$")).map_err(reason)
    }

    fn regex<'a>(&self, pattern: &'a Pattern) -> &'a Regex {
        let compile = || {
            self.compile(pattern)
                .expect("a profile is checked before it is used")
        };
        pattern.1.get_or_init(compile)
    }

    /// Finds the first pattern that is not valid, and gives it with the reason.
    pub(crate) fn check(&self) -> Result<(), (&str, String)> {
        let execs = self.execs.iter();
        let optional = execs
            .clone()
            .flat_map(|it| [&it.program, &it.children, &it.hosts]);
        let patterns = optional
            .chain([&self.tried_hosts])
            .flatten()
            .chain(execs.map(|it| &it.argv));
        for pattern in [&self.program, &self.hosts].into_iter().chain(patterns) {
            let regex = self.compile(pattern).map_err(|why| (&*pattern.0, why))?;
            pattern.1.get_or_init(|| regex);
        }
        Ok(())
    }

    /// All of its globs.
    pub fn globs(&self) -> impl Iterator<Item = &String> {
        let lists = [
            &self.state,
            &self.settings,
            &self.scratch,
            &self.folders,
            &self.mount_points,
            &self.markers,
            &self.notes,
            &self.reads,
        ];
        lists.into_iter().flatten()
    }

    /// Whether the whole of `text` matches.
    pub fn fits(&self, pattern: &Pattern, text: &[u8]) -> bool {
        self.regex(pattern).is_match(text)
    }

    /// The first entry of a `wanted` purpose that a successful `exec` fits.
    pub fn find(&self, event: &Event, wanted: impl Fn(Purpose) -> bool) -> Option<&Exec> {
        let (path, line) = (event.path.as_ref()?, event.argv.as_ref()?.join(&0));
        self.execs.iter().find(|exec| {
            wanted(exec.is)
                && self.fits(exec.program.as_ref().unwrap_or(&self.program), path)
                && self.fits(&exec.argv, &line)
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::Profile;

    #[test]
    fn every_pattern_of_every_profile_compiles_and_none_fits_an_empty_text() {
        for rules in Profile::all().iter().map(|profile| &profile.housekeeping) {
            let execs = rules.execs.iter();
            let patterns = execs.flat_map(|it| {
                it.program
                    .iter()
                    .chain(&it.children)
                    .chain(&it.hosts)
                    .chain([&it.argv])
            });
            for pattern in patterns
                .chain(&rules.tried_hosts)
                .chain([&rules.program, &rules.hosts])
            {
                assert!(!rules.fits(pattern, b""), "{pattern:?}");
            }
        }
    }
}
