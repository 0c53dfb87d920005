//! Undoes what HTTP and WebSocket do to the bytes that they carry, as they come.

use std::io::{self, Write};

use flate2::write::{MultiGzDecoder, ZlibDecoder};
use hyper::header::{CONTENT_ENCODING, HeaderMap, TRANSFER_ENCODING};

/// The most that one piece of a compressed body may grow to.
const LARGEST_PIECE: usize = 32 << 20;

pub(super) enum Decoder {
    Plain,
    Gzip(MultiGzDecoder<Piece>),
    Deflate(ZlibDecoder<Piece>),
    Zstd(zstd::stream::write::Decoder<'static, Piece>),
    WebSocket(Frames),
    Unknown,
}

impl Decoder {
    pub(super) fn of_body(headers: &HeaderMap) -> Self {
        let values = [CONTENT_ENCODING, TRANSFER_ENCODING].map(|name| headers.get_all(name));
        let values = values.iter().flatten();
        let values = Vec::from_iter(values.map(|it| it.as_bytes().to_ascii_lowercase()));
        let codings = values.iter().flat_map(|it| it.split(|byte| *byte == b','));
        let codings = codings.map(<[u8]>::trim_ascii);
        let codings = codings.filter(|it| !matches!(*it, b"" | b"identity" | b"chunked"));
        match Vec::from_iter(codings)[..] {
            [] => Self::Plain,
            [b"gzip" | b"x-gzip"] => Self::Gzip(MultiGzDecoder::new(Piece::default())),
            [b"deflate"] => Self::Deflate(ZlibDecoder::new(Piece::default())),
            [b"zstd"] => zstd::stream::write::Decoder::new(Piece::default())
                .map_or(Self::Unknown, Self::Zstd),
            _ => Self::Unknown,
        }
    }

    /// What the next bytes of the stream stand for. After an error, the rest cannot be read either.
    pub(super) fn decode(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let push = |into: &mut dyn Write| into.write_all(bytes).and_then(|()| into.flush());
        let take = |piece: &mut Piece| std::mem::take(&mut piece.0);
        match self {
            Self::Plain => Ok(bytes.into()),
            Self::Gzip(decoder) => push(decoder).map(|()| take(decoder.get_mut())),
            Self::Deflate(decoder) => push(decoder).map(|()| take(decoder.get_mut())),
            Self::Zstd(decoder) => push(decoder).map(|()| take(decoder.get_mut())),
            Self::WebSocket(frames) => frames.payload(bytes),
            Self::Unknown => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}

#[derive(Default)]
pub(super) struct Piece(Vec<u8>);

impl Write for Piece {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > LARGEST_PIECE {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// One side's WebSocket frames (RFC 6455, section 5.2).
#[derive(Default)]
pub(super) struct Frames {
    /// Only a client masks its frames.
    is_servers: bool,
    /// As much of the next frame's header as has come.
    header: Vec<u8>,
    /// The first byte of this frame's header.
    kind: u8,
    /// How many bytes of this frame's payload are still to come.
    left: u64,
    /// Turned so that its first byte is for the next byte of the payload.
    mask: [u8; 4],
}

const LAST_FRAME: u8 = 0x80;
const EXTENSION_BITS: u8 = 0x70;
const CONTROL_FRAME: u8 = 0x08;
const MASKED: u8 = 0x80;

impl Frames {
    pub(super) fn new(is_servers: bool) -> Self {
        Self {
            is_servers,
            ..Self::default()
        }
    }

    fn payload(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let payload = bytes.iter().filter_map(|it| self.step(*it).transpose());
        payload.collect()
    }

    /// The messages that these bytes complete. `begun` holds what has come of the next one.
    pub(super) fn messages(
        &mut self,
        bytes: &[u8],
        begun: &mut Vec<u8>,
    ) -> io::Result<Vec<Vec<u8>>> {
        let mut messages = Vec::new();
        for &byte in bytes {
            let payload = self.step(byte)?;
            if self.kind & CONTROL_FRAME == 0 {
                begun.extend(payload);
                if self.kind & LAST_FRAME != 0 && self.left == 0 && self.header.is_empty() {
                    messages.push(std::mem::take(begun));
                }
            }
        }
        Ok(messages)
    }

    /// Takes the next byte, and gives it unmasked if it is one of a payload.
    fn step(&mut self, byte: u8) -> io::Result<Option<u8>> {
        if self.left == 0 {
            self.header.push(byte);
            return self.read_header().map(|()| None);
        }
        let byte = byte ^ self.mask[0];
        self.mask.rotate_left(1);
        self.left -= 1;
        Ok(Some(byte))
    }

    fn read_header(&mut self) -> io::Result<()> {
        let [first, second, rest @ ..] = &self.header[..] else {
            return Ok(());
        };
        if first & EXTENSION_BITS != 0 || (second & MASKED == 0) != self.is_servers {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let unmasked = self.is_servers.then_some((rest, &[0; 4]));
        let Some((length, mask)) = unmasked.or(rest.split_last_chunk()) else {
            return Ok(());
        };
        self.left = match (second & !MASKED, length.len()) {
            (short @ ..126, 0) => short.into(),
            (126, 2) | (127, 8) => length.iter().fold(0, |sum, it| sum << 8 | u64::from(*it)),
            _ => return Ok(()),
        };
        (self.kind, self.mask) = (*first, *mask);
        self.header.clear();
        Ok(())
    }
}
