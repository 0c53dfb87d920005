//! Writes a recording as it happens.

use std::io::{self, Write};

use crate::chunk::Encoder;
use crate::frame::{self, FrameWriter};
use crate::header_frames::HeaderFrames;
use crate::seal::Recording;
use crate::{Digest, Header, Key, ReadError, Record, Summary};

/// Appends records to a `.deed` file.
///
/// After any error every later call fails, so a recording that lacks a record is never sealed.
/// Dropping a writer leaves incomplete evidence that holds all up to the last checkpoint.
pub struct Writer<W: Write> {
    frames: FrameWriter<W>,
    header: Header,
    chunk: Encoder,
    events: u64,
    failure: Option<(io::ErrorKind, String)>,
}

impl<W: Write> Writer<W> {
    /// Writes the header, signed and flushed. `out` needs no buffering.
    pub fn new(out: W, key: Key, header: &Header) -> io::Result<Self> {
        let mut header = header.clone();
        let header_frames = HeaderFrames::new(&mut header).map_err(unreadable)?;
        let mut frames = FrameWriter::new(out, key)?;
        header_frames.write(&mut frames)?;
        Ok(Self {
            frames,
            header,
            chunk: Encoder::default(),
            events: 0,
            failure: None,
        })
    }

    /// Buffers a record, and writes a chunk once one is full. An event's `seq` is replaced by its place.
    pub fn write(&mut self, record: Record) -> io::Result<()> {
        self.attempt(|writer| {
            if let Err(too_large) = writer.chunk.push(&record) {
                writer.write_chunk()?;
                return Err(io::Error::new(io::ErrorKind::InvalidInput, too_large));
            }
            writer.events += u64::from(matches!(record, Record::Event(_)));
            if writer.chunk.is_full() {
                writer.write_chunk()?;
            }
            Ok(())
        })
    }

    /// Writes and flushes what is buffered, if anything is, as a signed chunk.
    pub fn checkpoint(&mut self) -> io::Result<()> {
        self.attempt(Self::write_chunk)
    }

    /// Ends the recording, and returns the seal's digest.
    pub fn seal(mut self, summary: &Summary) -> io::Result<Digest> {
        self.checkpoint()?;
        let recording = Recording {
            header: &self.header,
            subject: self.frames.subject(),
            events: self.events,
        };
        let key = self.frames.key();
        let envelope = recording.sign(summary, key);
        let seal = recording
            .check(envelope.as_bytes(), &key.public())
            .map_err(unreadable)?;
        self.frames.write(frame::SEAL, envelope.as_bytes())?;
        Ok(seal.digest)
    }

    fn write_chunk(&mut self) -> io::Result<()> {
        if !self.chunk.bytes().is_empty() {
            self.frames.write(frame::CHUNK, self.chunk.bytes())?;
        }
        self.chunk.clear();
        Ok(())
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> io::Result<()>) -> io::Result<()> {
        if let Some((kind, message)) = &self.failure {
            return Err(io::Error::new(*kind, message.as_str()));
        }
        step(self).inspect_err(|error| self.failure = Some((error.kind(), error.to_string())))
    }
}

fn unreadable(error: ReadError) -> io::Error {
    match error {
        ReadError::Malformed { reason } => io::Error::new(io::ErrorKind::InvalidInput, reason),
        other => io::Error::other(other),
    }
}
