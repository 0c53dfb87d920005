//! The format's stated limits. A writer stays within them and a reader refuses what does not.

pub(crate) const MIB: usize = 1 << 20;

/// A frame's body, decompressed. The kernel allows 6 MiB of arguments.
pub(crate) const PLAIN_BYTES: usize = 16 * MIB;
/// A frame's body as stored: zstd makes noise slightly larger.
pub(crate) const STORED_BYTES: usize = 17 * MIB;
/// The records in one chunk.
pub(crate) const RECORDS: usize = 65_536;
/// The shared texts in one chunk, counted at each use.
pub(crate) const SHARED_BYTES: usize = 64 * MIB;
/// The items in one list, and the commas in one JSON document. The kernel allows 700,000 arguments.
pub(crate) const ITEMS: usize = 1 << 20;
/// The frames of links after the header.
pub(crate) const LINK_FRAMES: usize = 64;
/// A timestamp token, with its certificates.
pub(crate) const TOKEN_BYTES: usize = 64 << 10;
/// How deep JSON may nest.
pub(crate) const DEPTH: usize = 32;
