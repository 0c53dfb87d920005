//! What the first release exported only because deed's other crates needed it. It still works.
#![expect(deprecated, reason = "they are defined here")]

use std::sync::LazyLock;

/// One agent CLI.
#[deprecated(note = "use `deed_recorder::Agent::named` and `Agent::names`")]
#[derive(Debug, serde::Deserialize)]
#[non_exhaustive]
pub struct Profile {
    /// Its name, as `--agent` takes it.
    #[serde(skip)]
    pub name: &'static str,
    /// What it needs in a sandbox, for the recorder to read.
    pub run: serde_json::Value,
}

impl Profile {
    /// Every built-in profile.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Profile>> = LazyLock::new(|| {
            let untyped = |profile: &deed_agents::Profile| Profile {
                name: profile.name,
                run: serde_json::json!(profile.run),
            };
            deed_agents::Profile::all().iter().map(untyped).collect()
        });
        &ALL
    }

    /// The profile of that name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().iter().find(|profile| profile.name == name)
    }
}

#[deprecated(note = "it was never meant for other programs")]
#[doc(hidden)]
pub type Document<'a> = deed_views::Document<'a>;

#[deprecated(note = "it was never meant for other programs")]
#[doc(hidden)]
pub fn decode_text(bytes: &[u8]) -> Result<String, (usize, String)> {
    deed_evidence::text_file::decode(bytes)
}

#[deprecated(note = "it was never meant for other programs")]
#[doc(hidden)]
pub fn paste_hint(line: &str) -> Option<&'static str> {
    deed_evidence::toml_file::paste_hint(line)
}
