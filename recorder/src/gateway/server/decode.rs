//! Undoes what HTTP and WebSocket do to the bytes that a client sends, as they come.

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

/// A client's WebSocket frames (RFC 6455, section 5.2).
#[derive(Default)]
pub(super) struct Frames {
    /// As much of the next frame's header as has come.
    header: Vec<u8>,
    /// How many bytes of this frame's payload are still to come.
    left: u64,
    /// Turned so that its first byte is for the next byte of the payload.
    mask: [u8; 4],
}

impl Frames {
    fn payload(&mut self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        let mut payload = Vec::new();
        for &byte in bytes {
            if self.left > 0 {
                payload.push(byte ^ self.mask[0]);
                self.mask.rotate_left(1);
                self.left -= 1;
            } else {
                self.header.push(byte);
                self.read_header()?;
            }
        }
        Ok(payload)
    }

    fn read_header(&mut self) -> io::Result<()> {
        const EXTENSION_BITS: u8 = 0x70;
        const MASKED: u8 = 0x80;
        let [first, second, rest @ ..] = &self.header[..] else {
            return Ok(());
        };
        if first & EXTENSION_BITS != 0 || second & MASKED == 0 {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let Some((length, mask)) = rest.split_last_chunk() else {
            return Ok(());
        };
        self.left = match (second & !MASKED, length.len()) {
            (short @ ..126, 0) => short.into(),
            (126, 2) | (127, 8) => length.iter().fold(0, |sum, it| sum << 8 | u64::from(*it)),
            _ => return Ok(()),
        };
        self.mask = *mask;
        self.header.clear();
        Ok(())
    }
}
