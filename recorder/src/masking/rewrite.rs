//! Masks sealed evidence once more, for the secrets that became known only after some text was written.
//!
//! In `echo TOKEN=.. >> .env`, the command line is signed before the file holds the token.

use std::fs::File;
use std::io::{self, BufReader, Seek as _};
use std::os::unix::fs::FileExt as _;
use std::path::Path;

use deed_evidence::{Digest, Key, Reader, Record, Writer};

use super::records::Masking;
use super::secrets::Secrets;

/// A word is held back no longer than the journal holds it.
const CHECKPOINT_NS: u64 = 500_000_000;

/// Replaces the content of `evidence` if one of `late` is in it, and returns the digest of the seal that
/// it then has. The new content is made in `folder` first, so a failure there loses nothing.
pub(crate) fn mask_again(
    mut evidence: &File,
    seal: Digest,
    key: Key,
    late: Secrets,
    folder: &Path,
) -> io::Result<Digest> {
    evidence.rewind()?;
    let reader = Reader::open(BufReader::new(evidence), &[key.public()]);
    let mut reader = reader.map_err(io::Error::other)?;
    let mut header = reader.header().clone();
    header.commands_mut().for_each(|word| late.mask(word));
    let mut new = tempfile::tempfile_in(folder)?;
    let mut writer = Writer::new(&new, key, &header)?;

    // The writer keeps its first error for the seal.
    let mut write = |record| _ = writer.write(record);
    let (mut masking, mut checkpoint) = (Masking::new(late), 0);
    while let Some(record) = reader.next_record().map_err(io::Error::other)? {
        let time_ns = match &record {
            Record::Event(event) => event.time_ns,
            Record::Output(output) => output.time_ns,
            Record::Message(message) => message.time_ns,
            _ => {
                masking.flush(&mut write);
                0
            }
        };
        if time_ns / CHECKPOINT_NS > checkpoint {
            checkpoint = time_ns / CHECKPOINT_NS;
            masking.checkpoint(&mut write);
        }
        masking.pass(record, &mut write);
    }
    masking.flush(&mut write);
    // Only what this run sealed is signed again.
    let sealed = reader.seal().filter(|it| it.digest == seal);
    let sealed = sealed.ok_or_else(|| io::Error::other("it was changed after it was sealed"))?;
    if !masking.secrets().has_found_known() {
        return Ok(seal);
    }
    let seal = writer.seal(&sealed.summary)?;

    // Room for a longer content is taken first, while the old one is still whole.
    let (old_size, size) = (evidence.metadata()?.len(), new.stream_position()?);
    let more = vec![0; size.saturating_sub(old_size) as usize];
    if let Err(error) = evidence.write_all_at(&more, old_size) {
        evidence.set_len(old_size)?;
        return Err(error);
    }
    new.rewind()?;
    evidence.rewind()?;
    io::copy(&mut new, &mut evidence)?;
    evidence.set_len(size)?;
    Ok(seal)
}
