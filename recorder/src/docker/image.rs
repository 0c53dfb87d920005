//! Finds an image, and pulls it if it is missing.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use bollard::models::CreateImageInfo;
use bollard::query_parameters::{CreateImageOptions, InspectImageOptions};
use deed_evidence::Text;
use futures_util::StreamExt;

use super::daemon::Daemon;
use super::error::{DockerError, Result, cannot, cause, status};
use crate::{Caller, PROGRESS};

/// How often to tell how far a layer has come.
const PROGRESS_EVERY: Duration = Duration::from_secs(2);

/// An image that the daemon has.
pub(crate) struct Image {
    pub(super) daemon: Daemon,
    /// The digest of its configuration, which no later pull or tag can move.
    pub(crate) id: String,
    /// Its `ENV`.
    pub(crate) variables: BTreeMap<OsString, OsString>,
}

impl Image {
    pub(crate) fn fetch(name: &str, caller: &Caller) -> Result<Self> {
        if !is_reference(name) {
            return Err(DockerError::Name(name.into()));
        }
        let daemon = Daemon::connect(caller)?;
        let inspect = || daemon.wait(daemon.api.inspect_image(name, None::<InspectImageOptions>));
        let found = match inspect() {
            Err(error) if status(&error) == Some(404) => {
                daemon.wait(pull(&daemon, name))?;
                inspect()
            }
            found => found,
        };
        let found = found.map_err(cannot("look up the image"))?;
        let settings = found.config.and_then(|it| it.env).unwrap_or_default();
        let pairs = settings.iter().filter_map(|it| it.split_once('='));
        Ok(Self {
            id: found.id.unwrap_or_else(|| name.into()),
            variables: pairs.map(|(a, b)| (a.into(), b.into())).collect(),
            daemon,
        })
    }

    /// The daemon's socket: whoever reaches it is root on the host.
    pub(crate) fn socket(&self) -> &Path {
        &self.daemon.socket
    }
}

/// The name becomes part of a URL's path, unescaped. The daemon checks the rest.
fn is_reference(name: &str) -> bool {
    let is_fit = |letter: char| letter.is_ascii_alphanumeric() || "._-:@".contains(letter);
    name.split('/').all(|part| {
        part.starts_with(|it: char| it.is_ascii_alphanumeric()) && part.chars().all(is_fit)
    })
}

/// Asked for no tag, the daemon pulls every one.
fn with_tag(name: &str) -> String {
    match name.rsplit('/').next() {
        Some(last) if last.contains(':') => name.into(),
        _ => format!("{name}:latest"),
    }
}

async fn pull(daemon: &Daemon, name: &str) -> Result<()> {
    log::info!(target: PROGRESS, "pulling {name}");
    let options = CreateImageOptions {
        from_image: Some(with_tag(name)),
        ..Default::default()
    };
    let mut news = daemon.api.create_image(Some(options), None, None);
    let mut told = BTreeMap::new();
    while let Some(step) = news.next().await {
        let step = step.map_err(|error| DockerError::NoImage {
            image: name.into(),
            cause: cause(&error),
        })?;
        let key = (step.id.clone(), step.status.clone());
        let is_due = |last: &Instant| last.elapsed() >= PROGRESS_EVERY;
        if told.get(&key).is_none_or(is_due) {
            told.insert(key, Instant::now());
            log::info!(target: PROGRESS, "{}", describe(step));
        }
    }
    Ok(())
}

fn describe(step: CreateImageInfo) -> Text {
    let layer = step.id.map(|id| format!("{id}: ")).unwrap_or_default();
    let bytes = step.progress_detail.and_then(|it| it.current.zip(it.total));
    let amount = bytes.map(|(done, total)| {
        let [done, total] = [done, total].map(|bytes| bytes as f64 / 1e6);
        format!(" {done:.1} of {total:.1} MB")
    });
    let [status, amount] = [step.status, amount].map(Option::unwrap_or_default);
    format!("{layer}{status}{amount}").into_bytes().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_with_neither_tag_nor_digest_is_taken_as_latest() {
        let names = ["a", "host:5000/a", "a:1", "host:5000/a@sha256:00"];
        let expected = ["a:latest", "host:5000/a:latest", names[2], names[3]];
        assert_eq!(names.map(with_tag), expected);
        assert_eq!(names.map(is_reference), [true; 4]);
    }

    #[test]
    fn a_name_cannot_steer_the_request() {
        for name in ["", "../info", "a/../b", "a?b", "a#b", "a b", "/a", "a%2f"] {
            assert!(!is_reference(name), "{name}");
        }
    }
}
