//! Reads an agent's profile from a file, and names the one that a recording has sealed.

use std::fmt;
use std::io::Read as _;
use std::path::Path;

use deed_agents::Profile;
use deed_evidence::{Digest, Header, Text, text_file};
use deed_judge::glob::Globs;
use serde::Serialize;

/// The largest profile. It is sealed in the header of a recording.
const MOST_BYTES: u64 = 64 << 10;

/// Why a profile's file is refused: where, why and the likely fix.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ProfileError(String);

/// The checked text of the profile in a file.
pub(crate) fn read(path: &Path) -> Result<String, ProfileError> {
    let name = Text::from(path);
    let fault = |(line, message): (Option<usize>, String)| {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        ProfileError(format!("{name}{line}: {}", Text::from(message.as_str())))
    };
    if path.to_str().and_then(Profile::named).is_some() && !path.is_file() {
        let message = "this profile is built in, so leave out --agent; the recording names it";
        return Err(fault((None, message.into())));
    }
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|it| it.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| fault((None, format!("cannot read this profile: {error}"))))? as u64
        > MOST_BYTES
    {
        return Err(fault((None, "a profile may have at most 64 KiB".into())));
    }
    let text = text_file::decode(&bytes).map_err(|(line, message)| fault((Some(line), message)))?;
    for glob in Profile::parse(&text).map_err(fault)?.housekeeping.globs() {
        let line = text
            .find(glob)
            .map(|offset| text_file::line_at(&text, offset));
        Globs::parse(&[glob]).map_err(|message| fault((line, message)))?;
    }
    Ok(text)
}

/// An agent's profile that is not built in, as a recording has sealed it. It displays as one sentence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct SealedProfile {
    /// The name of its file.
    pub name: String,
    /// The BLAKE3 hash of its text.
    pub digest: Digest,
    /// Whether the verifier was given it too. If not, it excused nothing.
    pub given: bool,
}

impl SealedProfile {
    #[doc(hidden)]
    pub fn of(header: &Header) -> Option<Self> {
        header.profile.as_ref().map(|sealed| Self {
            name: sealed.name.clone(),
            digest: Digest(blake3::hash(sealed.text.as_bytes()).into()),
            given: header.trusts_profile,
        })
    }
}

impl fmt::Display for SealedProfile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, digest) = (Text::from(self.name.as_str()), self.digest.to_string());
        write!(
            out,
            "The run's agent profile is the file {name} ({digest:.12})"
        )?;
        out.write_str(match self.given {
            true => ", which --agent gave here too.",
            false => ". It excuses nothing unless --agent gives the same file.",
        })
    }
}
