//! Reads a recording in one pass, checking it on the way.

use std::io::{self, Read};

use crate::chunk::Decoder;
use crate::frame::{self, FrameReader};
use crate::seal::Recording;
use crate::{Header, PublicKey, ReadError, Record, Seal, header_frames};

/// A batch of records ends after this many of their encoded bytes.
const BATCH_BYTES: usize = 64 << 10;

/// Yields the records of a `.deed` file, holding one chunk in memory.
///
/// All that it yields was signed by a trusted key, in that order. Whether the file as a whole is
/// sound is known only once [`next_record`](Self::next_record) has returned `None`.
pub struct Reader<R: Read> {
    frames: FrameReader<R>,
    header: Header,
    chunk: Decoder,
    state: State,
}

#[expect(clippy::large_enum_variant, reason = "a reader has only one")]
enum State {
    Reading,
    Ended(Option<Seal>),
    Refused,
}

impl<R: Read> Reader<R> {
    /// Reads the header, which one of `trusted` must have signed. `input` needs no buffering.
    pub fn open(input: R, trusted: &[PublicKey]) -> Result<Self, ReadError> {
        let mut plain = Vec::new();
        let mut frames = FrameReader::open(input, trusted, &mut plain)?;
        Ok(Self {
            header: header_frames::read(&mut frames, plain)?,
            frames,
            chunk: Decoder::default(),
            state: State::Reading,
        })
    }

    /// What was known of the run before it began.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The trusted key that signed the recording.
    pub fn signer(&self) -> &PublicKey {
        self.frames.signer()
    }

    /// The next record, or `None` at the seal or where the file was cut. An error is final.
    pub fn next_record(&mut self) -> Result<Option<Record>, ReadError> {
        if !self.fill()? {
            return Ok(None);
        }
        let record = self.chunk.next().map(Some);
        record.inspect_err(|_| self.state = State::Refused)
    }

    /// Like [`next_record`](Self::next_record), but replaces `records` with the next several,
    /// or with none at the end.
    pub fn next_records(&mut self, records: &mut Vec<Record>) -> Result<(), ReadError> {
        records.clear();
        if !self.fill()? {
            return Ok(());
        }
        let result = self.chunk.extend(records, BATCH_BYTES);
        result.inspect_err(|_| self.state = State::Refused)
    }

    /// Shows `visit` each record that is left, which is quicker than taking them. An error is final.
    #[doc(hidden)]
    pub fn visit_all(&mut self, mut visit: impl FnMut(&Record)) -> Result<(), ReadError> {
        while self.fill()? {
            let visited = self.chunk.visit(&mut visit);
            visited.inspect_err(|_| self.state = State::Refused)?;
        }
        Ok(())
    }

    /// Whether the next record is in a frame that has not been read yet.
    #[doc(hidden)]
    pub fn is_between_frames(&self) -> bool {
        self.chunk.is_empty()
    }

    /// The seal, once every record has been read. `None` then means that the evidence is incomplete.
    pub fn seal(&self) -> Option<&Seal> {
        match &self.state {
            State::Ended(seal) => seal.as_ref(),
            State::Reading | State::Refused => None,
        }
    }

    /// Reads frames until one holds a further record, and says whether one does.
    fn fill(&mut self) -> Result<bool, ReadError> {
        loop {
            match self.state {
                State::Reading if !self.chunk.is_empty() => return Ok(true),
                State::Reading => {}
                State::Ended(_) => return Ok(false),
                State::Refused => {
                    return Err(io::Error::other("the evidence was already refused").into());
                }
            }
            self.state = State::Refused;
            self.state = self.next_frame()?;
        }
    }

    fn next_frame(&mut self) -> Result<State, ReadError> {
        let recording = Recording {
            header: &self.header,
            subject: self.frames.subject(),
            events: self.chunk.events(),
        };
        let (plain, start) = (self.chunk.refill(), self.frames.offset());
        match self.frames.next(plain)? {
            None => Ok(State::Ended(None)),
            Some(frame::CHUNK) => Ok(State::Reading),
            Some(frame::SEAL) => {
                let mut seal = recording.check(plain, self.frames.signer())?;
                seal.frame = start..self.frames.offset();
                match self.header.timestamp {
                    Some(_) => seal.timestamp = self.frames.trailer(seal.digest)?,
                    None => self.frames.expect_end()?,
                }
                Ok(State::Ended(Some(seal)))
            }
            Some(frame::HEADER | frame::LINKS) => {
                Err(ReadError::malformed("it has a second header"))
            }
            Some(other) => Err(ReadError::newer("frame type", other)),
        }
    }
}
