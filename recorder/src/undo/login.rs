//! Keeps undo from logging the user out: a refresh spends the token that the login had before the run.

use std::io::Read as _;
use std::path::Path;

use deed_evidence::Text;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::locate::Source;
use super::session::Session;
use super::step::{Outcome, Step};
use crate::history::path_of;

const LARGEST: u64 = 1 << 20;

/// An agent's stored login. Its places are JSON pointers.
#[derive(Serialize, Deserialize)]
pub(super) struct Login {
    pub(super) file: Text,
    pub(super) refresh_token: String,
    pub(super) refreshed_at: Option<String>,
}

/// What becomes of `path`, if it is the login and has another refresh token than undo would give it.
pub(super) fn outcome(session: &mut Session, path: &Path, step: &Step) -> Option<Outcome> {
    let login = session.about.login.as_ref();
    let login = login.filter(|it| path_of(&it.file) == path && step.to.is_file())?;
    let Source::File(file) = session.disk.source(path).ok()? else {
        return None;
    };
    let mut new = Vec::new();
    file.take(LARGEST).read_to_end(&mut new).ok()?;
    let old = session.copies[step.tree].bytes(&step.to).ok()?;
    let (old, new) = (login.split(&old)?, login.split(&new)?);
    (old.0 != new.0).then_some(match old.1 == new.1 {
        true => Outcome::Left("it has new tokens, and the old ones would log you out"),
        false => Outcome::Conflict(
            "it has new tokens among other changes; the old ones would log you out",
        ),
    })
}

impl Login {
    /// The refresh token, and all that a refresh does not write.
    fn split(&self, text: &[u8]) -> Option<(String, Value)> {
        let mut rest: Value = serde_json::from_slice(text).ok()?;
        let token = rest.pointer(&self.refresh_token)?.as_str()?.to_owned();
        let (tokens, _) = self.refresh_token.rsplit_once('/')?;
        for place in self.refreshed_at.as_deref().into_iter().chain([tokens]) {
            if let Some(value) = rest.pointer_mut(place) {
                value.take();
            }
        }
        (!token.is_empty()).then_some((token, rest))
    }
}
