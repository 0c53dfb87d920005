//! Lets the machines of one campaign trust each other, so that a shard can resume on another.

use std::io::Write as _;
use std::path::Path;

use base64::Engine as _;
use deed_evidence::PublicKey;

use super::CampaignError;
use super::begin::Owner;
use super::folder::names;

/// The folder, within the campaign's, that has each machine's public key.
const KEYS: &str = "keys";
/// What precedes an Ed25519 key's bytes in OpenSSH's format.
const PREFIX: &[u8] = b"\0\0\0\x0bssh-ed25519\0\0\0\x20";

/// Adds this machine's key to the campaign's, and gives them all.
pub(super) fn share(
    campaign: &Path,
    own: &PublicKey,
    owner: Owner,
) -> Result<Vec<PublicKey>, CampaignError> {
    let (folder, bytes) = (campaign.join(KEYS), own.to_bytes());
    owner.make_folders(&folder)?;
    let file = folder.join(format!(
        "{:.16}.pub",
        blake3::hash(&bytes).to_hex().as_str()
    ));
    let text = base64::engine::general_purpose::STANDARD.encode([PREFIX, &bytes].concat());
    let write = || -> std::io::Result<()> {
        // Another shard may be reading the folder, so the file appears whole.
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        writeln!(draft, "ssh-ed25519 {text}")?;
        owner.claim(draft.path());
        draft.persist(&file)?;
        Ok(())
    };
    write().map_err(CampaignError::file(&file))?;
    let mut keys = Vec::new();
    for name in names(&folder)?
        .iter()
        .filter(|it| it.ends_with(".pub") && !it.starts_with('.'))
    {
        let found = PublicKey::load(&folder.join(name));
        keys.extend(found.map_err(|error| CampaignError::Setup(CampaignError::words(&error)))?);
    }
    Ok(keys)
}
