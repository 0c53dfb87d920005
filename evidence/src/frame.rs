//! The outer layer of a file: a preamble, then frames that are each compressed, chained and signed.

use std::io::{self, Read, Write};

use sha2::{Digest as _, Sha256};

use crate::{Digest, Key, PublicKey, ReadError, Token, limits, timestamp};

const MAGIC: &[u8; 8] = b"\x89DEED\r\n\x1a";
const VERSION: u16 = 1;
/// Magic, version, public key and salt.
const PREAMBLE: usize = 8 + 2 + 32 + 16;

const MARKER: &[u8; 3] = b"\xdeFR";
/// The part of a head that is chained: marker, index, type, two lengths and the body's hash.
const FIELDS: usize = 3 + 8 + 1 + 4 + 4 + 32;
/// The fields and their signature.
const HEAD: usize = FIELDS + 64;

/// Keeps a frame's signature from standing for anything else that the key signs.
const DOMAIN: &[u8] = b"deed evidence frame\0";

/// The types of frame.
pub(crate) const HEADER: u8 = 1;
pub(crate) const CHUNK: u8 = 2;
pub(crate) const SEAL: u8 = 3;
pub(crate) const LINKS: u8 = 4;

/// The two hashes by which a seal names all that comes before it.
pub(crate) struct Subject {
    pub(crate) chain_head: Digest,
    pub(crate) sha256: Digest,
}

/// The hash of all frames so far, and their number.
struct Chain {
    head: blake3::Hash,
    frames: u64,
    /// Of every byte so far, for tools that know no BLAKE3.
    sha256: Sha256,
}

impl Chain {
    fn new(preamble: &[u8]) -> Self {
        Self {
            head: blake3::hash(preamble),
            frames: 0,
            sha256: Sha256::new_with_prefix(preamble),
        }
    }

    fn subject(&self) -> Subject {
        Subject {
            chain_head: Digest(self.head.into()),
            sha256: Digest(self.sha256.clone().finalize().into()),
        }
    }

    /// How the next frame's head must begin.
    fn lead(&self) -> Vec<u8> {
        [MARKER, &self.frames.to_le_bytes()[..]].concat()
    }

    /// Adds a frame, and returns the message that its signature covers.
    fn extend(&mut self, fields: &[u8]) -> Vec<u8> {
        self.head = blake3::hash(&[self.head.as_bytes(), fields].concat());
        self.frames += 1;
        [DOMAIN, self.head.as_bytes()].concat()
    }
}

/// Appends frames to a file.
pub(crate) struct FrameWriter<W> {
    out: W,
    key: Key,
    chain: Chain,
    compressor: zstd::bulk::Compressor<'static>,
}

impl<W: Write> FrameWriter<W> {
    pub(crate) fn new(mut out: W, key: Key) -> io::Result<Self> {
        // Without the salt, frames could move between two runs that began alike.
        let mut salt = [0; 16];
        getrandom::fill(&mut salt)?;
        let preamble = [MAGIC, &VERSION.to_le_bytes()[..], &key.public().0, &salt].concat();
        out.write_all(&preamble)?;
        Ok(Self {
            out,
            key,
            chain: Chain::new(&preamble),
            // The quickest of the usual levels, as this runs beside the command.
            compressor: zstd::bulk::Compressor::new(1)?,
        })
    }

    pub(crate) fn key(&self) -> &Key {
        &self.key
    }

    pub(crate) fn subject(&self) -> Subject {
        self.chain.subject()
    }

    pub(crate) fn write(&mut self, frame_type: u8, plain: &[u8]) -> io::Result<()> {
        if plain.len() > limits::PLAIN_BYTES {
            return Err(io::Error::new(
                io::ErrorKind::InvalidInput,
                oversize(plain.len(), limits::PLAIN_BYTES),
            ));
        }
        let body = self.compressor.compress(plain)?;
        let mut frame = self.chain.lead();
        frame.push(frame_type);
        frame.extend((body.len() as u32).to_le_bytes());
        frame.extend((plain.len() as u32).to_le_bytes());
        frame.extend(blake3::hash(&body).as_bytes());
        frame.extend(self.key.sign(&self.chain.extend(&frame)));
        frame.extend(body);
        self.chain.sha256.update(&frame);
        self.out.write_all(&frame)?;
        self.out.flush()
    }
}

/// Yields a file's frames, each only once it is known to be what a trusted key signed.
pub(crate) struct FrameReader<R> {
    input: R,
    offset: u64,
    signer: PublicKey,
    chain: Chain,
    body: Vec<u8>,
    decompressor: zstd::bulk::Decompressor<'static>,
}

/// A head whose signature holds.
struct Head {
    frame_type: u8,
    stored: usize,
    plain: usize,
    hash: [u8; 32],
}

impl<R: Read> FrameReader<R> {
    /// Checks the preamble and the signer, and puts the header's frame in `plain`.
    pub(crate) fn open(
        mut input: R,
        trusted: &[PublicKey],
        plain: &mut Vec<u8>,
    ) -> Result<Self, ReadError> {
        let mut preamble = Vec::new();
        read_up_to(&mut input, PREAMBLE, &mut preamble)?;
        if !begins_like(&preamble, MAGIC) {
            return Err(ReadError::Altered {
                offset: 0,
                reason: "it does not begin as deed evidence does",
            });
        }
        if preamble.len() < PREAMBLE {
            return Err(ReadError::NoHeader);
        }
        let mut frames = Self {
            input,
            offset: PREAMBLE as u64,
            signer: PublicKey(field(&preamble, 10)),
            chain: Chain::new(&preamble),
            body: Vec::new(),
            decompressor: zstd::bulk::Decompressor::new()?,
        };
        // The first signature covers the preamble: a changed version or key is altered, not new or unknown.
        let head = frames.head()?.ok_or(ReadError::NoHeader)?;
        if !trusted.contains(&frames.signer) {
            return Err(ReadError::Untrusted {
                fingerprint: frames.signer.fingerprint(),
            });
        }
        let version = u16::from_le_bytes(field(&preamble, 8));
        if version != VERSION {
            return Err(ReadError::newer("format version", version));
        }
        match frames.body(&head, plain)? {
            Some(HEADER) => Ok(frames),
            Some(_) => Err(ReadError::malformed("the first frame is not a header")),
            None => Err(ReadError::NoHeader),
        }
    }

    pub(crate) fn signer(&self) -> &PublicKey {
        &self.signer
    }

    pub(crate) fn subject(&self) -> Subject {
        self.chain.subject()
    }

    /// How many bytes have been read and checked.
    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    /// Puts the next frame in `plain` and returns its type, or `None` where the file ends or is cut.
    pub(crate) fn next(&mut self, plain: &mut Vec<u8>) -> Result<Option<u8>, ReadError> {
        match self.head()? {
            Some(head) => self.body(&head, plain),
            None => Ok(None),
        }
    }

    pub(crate) fn expect_end(&mut self) -> Result<(), ReadError> {
        read_up_to(&mut self.input, 1, &mut self.body)?;
        if !self.body.is_empty() {
            return Err(self.altered("there are bytes after the seal"));
        }
        Ok(())
    }

    /// Reads to the end of a file in which a timestamp may follow the seal.
    pub(crate) fn trailer(&mut self, seal: Digest) -> Result<Option<Token>, ReadError> {
        let too_long = timestamp::LONGEST_TRAILER + 1;
        read_up_to(&mut self.input, too_long, &mut self.body)?;
        Token::from_trailer(&self.body, seal).map_err(|reason| self.altered(reason))
    }

    fn head(&mut self) -> Result<Option<Head>, ReadError> {
        let mut bytes = Vec::with_capacity(HEAD);
        read_up_to(&mut self.input, HEAD, &mut bytes)?;
        if !begins_like(&bytes, MARKER) {
            return Err(self.altered("no frame begins here"));
        }
        if !begins_like(&bytes, &self.chain.lead()) {
            return Err(self.altered("a frame is missing, repeated or out of order"));
        }
        if bytes.len() < HEAD {
            return Ok(None);
        }
        let message = self.chain.extend(&bytes[..FIELDS]);
        if !self.signer.signed(&message, &bytes[FIELDS..]) {
            return Err(self.altered("a frame's signature does not hold"));
        }
        self.chain.sha256.update(&bytes);
        self.offset += HEAD as u64;
        Ok(Some(Head {
            frame_type: bytes[11],
            stored: u32::from_le_bytes(field(&bytes, 12)) as usize,
            plain: u32::from_le_bytes(field(&bytes, 16)) as usize,
            hash: field(&bytes, 20),
        }))
    }

    fn body(&mut self, head: &Head, plain: &mut Vec<u8>) -> Result<Option<u8>, ReadError> {
        for (length, limit) in [
            (head.stored, limits::STORED_BYTES),
            (head.plain, limits::PLAIN_BYTES),
        ] {
            if length > limit {
                return Err(ReadError::malformed(oversize(length, limit)));
            }
        }
        read_up_to(&mut self.input, head.stored, &mut self.body)?;
        if self.body.len() < head.stored {
            return Ok(None);
        }
        if blake3::hash(&self.body) != head.hash {
            return Err(self.altered("a frame's body does not match its signed hash"));
        }
        self.chain.sha256.update(&self.body);
        self.offset += head.stored as u64;
        // Into a slice, zstd can neither write nor allocate more than the stated length.
        plain.resize(head.plain, 0);
        match self
            .decompressor
            .decompress_to_buffer(&self.body, &mut plain[..])
        {
            Ok(length) if length == head.plain => Ok(Some(head.frame_type)),
            _ => Err(ReadError::malformed(
                "a frame does not decompress to its stated length",
            )),
        }
    }

    fn altered(&self, reason: &'static str) -> ReadError {
        ReadError::Altered {
            offset: self.offset,
            reason,
        }
    }
}

fn oversize(length: usize, limit: usize) -> String {
    format!(
        "a frame of {length} bytes is over the limit of {} MiB",
        limit / limits::MIB
    )
}

fn read_up_to(input: &mut impl Read, length: usize, into: &mut Vec<u8>) -> io::Result<()> {
    into.clear();
    into.reserve(length);
    input.take(length as u64).read_to_end(into).map(drop)
}

/// Whether the two agree as far as both go.
fn begins_like(bytes: &[u8], expected: &[u8]) -> bool {
    bytes
        .iter()
        .zip(expected)
        .all(|(byte, expected)| byte == expected)
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|index| bytes[at + index])
}
