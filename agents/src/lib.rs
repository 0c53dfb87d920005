//! What deed knows of each agent CLI: one TOML file an agent, built in or given by the user.
#![forbid(unsafe_code)]

mod configuration;
mod file;
mod housekeeping;
mod needs;
mod placeholders;
mod roles;
mod servers;
pub mod shell;

use std::sync::LazyLock;

use serde::Deserialize;

pub use configuration::{Configuration, Plugins};
pub use housekeeping::{Exec, Pattern, Purpose, Rules};
pub use needs::{Endpoint, Needs, State};
pub use placeholders::Placeholders;
pub use roles::{Role, Sort, Start};
pub use servers::{Login, Server, StoredKey};

const FILES: &[(&str, &str)] = &[
    ("claude-code", include_str!("../profiles/claude-code.toml")),
    ("codex", include_str!("../profiles/codex.toml")),
    ("gemini-cli", include_str!("../profiles/gemini-cli.toml")),
    ("opencode", include_str!("../profiles/opencode.toml")),
];

/// One agent CLI.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Profile {
    /// What it does by itself.
    pub housekeeping: Rules,
    /// Its name, as `--agent` takes it.
    #[serde(skip)]
    pub name: &'static str,
    /// What it needs in a sandbox, for the recorder to read.
    pub run: Needs,
}

impl Profile {
    /// Every built-in profile.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Profile>> = LazyLock::new(|| {
            let parse = |&(name, text)| {
                let mut profile: Profile =
                    toml::from_str(text).expect("a built-in profile is valid");
                profile.name = name;
                profile
            };
            FILES.iter().map(parse).collect()
        });
        &ALL
    }

    /// The profile of that name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().iter().find(|profile| profile.name == name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_profile_loads() {
        for (name, _) in FILES {
            assert_eq!(Profile::named(name).unwrap().name, *name);
        }
    }
}
