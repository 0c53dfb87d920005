//! Profiles that come from a user's file. One is sealed in the evidence, but whoever recorded the run
//! chose it, so it counts only if the verifier was given the same one.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use deed_evidence::Header;
use deed_evidence::text_file::line_at;
use deed_evidence::toml_file::explain_toml_error;

use crate::Profile;

impl Profile {
    /// Reads a profile's TOML. An error has its line, if it lies in one.
    pub fn parse(text: &str) -> Result<Self, (Option<usize>, String)> {
        let profile: Self = toml::from_str(text).map_err(|error| {
            let (offset, message) = explain_toml_error(text, &error, "");
            (Some(line_at(text, offset)), message)
        })?;
        profile.housekeeping.check().map_err(|(pattern, why)| {
            let line = text.find(pattern).map(|offset| line_at(text, offset));
            (line, format!("bad pattern `{pattern}`: {why}"))
        })?;
        let state = &profile.run.state;
        let mut paths = state.files.keys().chain(Some(&state.folder));
        if let Some(path) = paths.find(|it| it.starts_with("~") || it.starts_with("$HOME")) {
            let path = path.to_string_lossy();
            let offset = ["\"", "'"]
                .iter()
                .find_map(|it| text.find(&format!("{it}{path}{it}")));
            let message =
                format!("`{path}` is taken from the home folder; leave out its first part");
            return Err((offset.map(|it| line_at(text, it)), message));
        }
        Ok(profile)
    }

    /// Whether two texts have the same keys and values, whatever their comments and spacing.
    pub fn is_same(first: &str, second: &str) -> bool {
        let [first, second] = [first, second].map(|it| it.parse::<toml::Table>().ok());
        first.is_some() && first == second
    }

    /// The profile that says what is housekeeping in the run that `header` begins.
    pub fn of(header: &Header) -> Option<&'static Self> {
        // Each text that was given is kept until the program ends, as the built-in ones are.
        static GIVEN: Mutex<BTreeMap<String, Option<&'static Profile>>> =
            Mutex::new(BTreeMap::new());
        let Some(sealed) = &header.profile else {
            return Self::named(header.agent()?);
        };
        let text = header.trusts_profile.then(|| sealed.text.clone())?;
        let mut given = GIVEN.lock().unwrap_or_else(PoisonError::into_inner);
        let load = |text: &String| Some(&*Box::leak(Box::new(Self::parse(text).ok()?)));
        *given.entry(text).or_insert_with_key(load)
    }
}
