//! Turns the bytes of a chunk back into records, one at a time.

use std::net::IpAddr;

use super::{CHANGE, Coded, EVENT, MESSAGE, OUTPUT, STDERR, STDOUT, TERMINAL, TRANSCRIPT};
use crate::{
    Change, Digest, Errno, Event, FileState, Gap, Kind, Message, Output, ReadError, Record, Source,
    Stream, Text, Transcript, limits,
};

/// Boxed, so that a result fits in registers.
type Result<T> = std::result::Result<T, Box<ReadError>>;

/// The chunk that is being read.
#[derive(Default)]
pub(crate) struct Decoder {
    bytes: Vec<u8>,
    at: usize,
    texts: Vec<Text>,
    time_ns: u64,
    records: usize,
    shared_bytes: usize,
    /// Counted over all chunks.
    events: u64,
}

/// Presence bits, taken from the lowest up.
struct Flags(u64);

impl Flags {
    fn take(&mut self) -> bool {
        let flag = self.0 & 1 == 1;
        self.0 >>= 1;
        flag
    }
}

impl Decoder {
    /// Starts a new chunk, and returns the buffer to put it in.
    pub(crate) fn refill(&mut self) -> &mut Vec<u8> {
        self.texts.clear();
        (self.at, self.time_ns, self.records, self.shared_bytes) = (0, 0, 0, 0);
        &mut self.bytes
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.at == self.bytes.len()
    }

    pub(crate) fn events(&self) -> u64 {
        self.events
    }

    pub(crate) fn next(&mut self) -> std::result::Result<Record, ReadError> {
        let mut record = Record::Event(Event::new(Kind::Gap));
        self.record(&mut record, false).map_err(|error| *error)?;
        Ok(record)
    }

    /// Shows `visit` each record that is left in the chunk.
    pub(crate) fn visit(
        &mut self,
        visit: &mut impl FnMut(&Record),
    ) -> std::result::Result<(), ReadError> {
        // One record serves for all, so that each need only change what differs from the last.
        let (mut record, mut has_rare) = (Record::Event(Event::new(Kind::Gap)), false);
        while !self.is_empty() {
            has_rare = self.record(&mut record, has_rare).map_err(|error| *error)?;
            visit(&record);
        }
        Ok(())
    }

    /// Appends records until it has read `bytes` more, or the whole chunk.
    pub(crate) fn extend(
        &mut self,
        records: &mut Vec<Record>,
        bytes: usize,
    ) -> std::result::Result<(), ReadError> {
        let end = self.bytes.len().min(self.at + bytes);
        while self.at < end {
            records.push(self.next()?);
        }
        Ok(())
    }

    /// Replaces `record`. The flag that it takes and gives says whether the record is an event with
    /// any of the fields that most lack.
    #[inline(always)]
    fn record(&mut self, record: &mut Record, has_rare: bool) -> Result<bool> {
        self.records += 1;
        if self.records > limits::RECORDS {
            return Err(over(limits::RECORDS, "records"));
        }
        *record = match (self.number()?, &mut *record) {
            (EVENT, Record::Event(event)) => return self.event(event, has_rare),
            (EVENT, _) => {
                let mut event = Event::new(Kind::Gap);
                let has_rare = self.event(&mut event, false)?;
                *record = Record::Event(event);
                return Ok(has_rare);
            }
            (OUTPUT, _) => Record::Output(self.output()?),
            (CHANGE, _) => Record::Change(self.change()?),
            (TRANSCRIPT, _) => Record::Transcript(self.transcript()?),
            (MESSAGE, _) => Record::Message(self.message()?),
            (other, _) => return Err(ReadError::newer("record type", other).into()),
        };
        Ok(false)
    }

    // Here and below, fields are read as written, which is their order in the file.
    #[inline(always)]
    fn event(&mut self, event: &mut Event, had_rare: bool) -> Result<bool> {
        event.seq = self.events;
        self.events += 1;
        event.kind = self.code()?;
        let has = &mut self.flags("event field", 29)?;
        event.time_ns = self.time()?;
        event.process = self.number()?;
        event.pid = self.narrow()?;
        self.shared_in(has, &mut event.exe)?;
        self.shared_in(has, &mut event.path)?;
        event.bytes = self.optional(has, Self::number)?;
        event.access = self.optional(has, Self::code)?;
        event.error = self.optional(has, Self::narrow)?.map(Errno);
        event.source = self.optional(has, Self::code)?.unwrap_or(Source::Kernel);
        event.folder = has.take();
        event.count = self.optional(has, Self::count)?.unwrap_or(1);
        event.mode = self.optional(has, Self::narrow)?;
        self.shared_in(has, &mut event.to)?;
        event.exchange = has.take();
        event.uid = self.optional(has, Self::narrow)?;
        event.gid = self.optional(has, Self::narrow)?;
        let has_rare = has.0 != 0;
        if has_rare || had_rare {
            self.rare_fields(has, event)?;
        }
        Ok(has_rare)
    }

    fn rare_fields(&mut self, has: &mut Flags, event: &mut Event) -> Result<()> {
        event.name = self.optional(has, Self::shared)?;
        event.argv = self.optional(has, |input| input.list(Self::text))?;
        event.cwd = self.optional(has, Self::shared)?;
        event.status = self.optional(has, Self::narrow)?;
        event.signal = self.optional(has, Self::narrow)?;
        event.target = self.optional(has, Self::number)?;
        event.target_pid = self.optional(has, |input| fit(input.signed()?))?;
        event.addr = self.optional(has, Self::address)?;
        event.port = self.optional(has, Self::narrow)?;
        event.host = self.optional(has, Self::shared)?;
        event.call = self.optional(has, Self::shared)?;
        event.data = self.optional(has, Self::text)?;
        event.gap = self.optional(has, Self::gap)?;
        event.deleted = has.take();
        event.links = self.optional(has, |input| input.list(Self::shared))?;
        event.via = self.optional(has, Self::shared)?;
        Ok(())
    }

    fn gap(&mut self) -> Result<Box<Gap>> {
        let has = &mut self.flags("gap field", 3)?;
        Ok(Box::new(Gap {
            reason: self.string()?,
            detail: self.string()?,
            witness: self.code()?,
            kinds: self.list(Self::code)?,
            path: self.optional(has, Self::shared)?,
            subtree: has.take(),
            count: self.optional(has, Self::number)?,
        }))
    }

    fn output(&mut self) -> Result<Output> {
        Ok(Output {
            time_ns: self.time()?,
            stream: match self.number()? {
                STDOUT => Stream::Stdout,
                STDERR => Stream::Stderr,
                TERMINAL => Stream::Terminal {
                    columns: self.narrow()?,
                    rows: self.narrow()?,
                },
                other => return Err(ReadError::newer("output stream", other).into()),
            },
            data: self.text()?,
        })
    }

    fn transcript(&mut self) -> Result<Transcript> {
        Ok(Transcript {
            name: self.shared()?,
            data: self.text()?,
        })
    }

    fn message(&mut self) -> Result<Message> {
        let kind = self.code()?;
        let has = &mut self.flags("message field", 3)?;
        Ok(Message {
            kind,
            failed: has.take(),
            cut: has.take(),
            aside: has.take(),
            time_ns: self.time()?,
            process: self.number()?,
            id: self.shared()?,
            tool: self.shared()?,
            data: self.text()?,
        })
    }

    fn change(&mut self) -> Result<Change> {
        let change = self.code()?;
        let has = &mut self.flags("change field", 4)?;
        Ok(Change {
            change,
            path: self.shared()?,
            before: self.optional(has, Self::state)?,
            after: self.optional(has, Self::state)?,
            attributed: has.take(),
            kept: has.take(),
        })
    }

    fn state(&mut self) -> Result<FileState> {
        let file_type = self.code()?;
        let has = &mut self.flags("file field", 2)?;
        Ok(FileState {
            file_type,
            size: self.number()?,
            mode: self.narrow()?,
            uid: self.narrow()?,
            gid: self.narrow()?,
            blake3: self
                .optional(has, |input| fit(input.literal()?))?
                .map(Digest),
            content: self.optional(has, Self::text)?,
        })
    }

    // Left to itself, the compiler makes a call for each absent field and copies each event again.
    #[inline(always)]
    fn optional<T>(
        &mut self,
        has: &mut Flags,
        get: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        if has.take() {
            get(self).map(Some)
        } else {
            Ok(None)
        }
    }

    fn list<T>(&mut self, get: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let length = self.number()?;
        if length > limits::ITEMS as u64 {
            return Err(over(limits::ITEMS, "items in a list"));
        }
        (0..length).map(|_| get(self)).collect()
    }

    /// A bit beyond the `known` ones is a field of a later release, which could change the record's meaning.
    fn flags(&mut self, what: &str, known: u32) -> Result<Flags> {
        let bits = self.number()?;
        if bits >> known != 0 {
            return Err(ReadError::newer(what, bits.ilog2()).into());
        }
        Ok(Flags(bits))
    }

    fn code<T: Coded>(&mut self) -> Result<T> {
        let code = self.number()?;
        let known = usize::try_from(code)
            .ok()
            .and_then(|code| T::CODES.get(code));
        known
            .copied()
            .ok_or_else(|| ReadError::newer(T::WHAT, code).into())
    }

    fn count(&mut self) -> Result<u64> {
        match self.number()? {
            0 => Err(broken("an event with a count of 0")),
            count => Ok(count),
        }
    }

    fn time(&mut self) -> Result<u64> {
        let step = self.signed()?;
        self.time_ns = self.time_ns.wrapping_add_signed(step);
        Ok(self.time_ns)
    }

    fn address(&mut self) -> Result<IpAddr> {
        match *self.literal()? {
            [a, b, c, d] => Ok([a, b, c, d].into()),
            ref other => fit::<_, [u8; 16]>(other).map(IpAddr::from),
        }
    }

    fn shared(&mut self) -> Result<Text> {
        self.shared_text().cloned()
    }

    /// An optional shared text. Counting one more use of a text is slow, and it is often there already.
    #[inline(always)]
    fn shared_in(&mut self, has: &mut Flags, field: &mut Option<Text>) -> Result<()> {
        let text = has.take().then(|| self.shared_text()).transpose()?;
        if text.map(|it| it.as_ptr()) != field.as_ref().map(|it| it.as_ptr()) {
            *field = text.cloned();
        }
        Ok(())
    }

    #[inline(always)]
    fn shared_text(&mut self) -> Result<&Text> {
        let place = match self.narrow::<usize>()?.checked_sub(1) {
            Some(place) => place,
            None => {
                let text = self.text()?;
                self.texts.push(text);
                self.texts.len() - 1
            }
        };
        let text = self.texts.get(place);
        let text = text.ok_or_else(|| broken("a reference to no text"))?;
        self.shared_bytes += text.len();
        if self.shared_bytes > limits::SHARED_BYTES {
            return Err(over(limits::SHARED_BYTES, "bytes of shared text"));
        }
        Ok(text)
    }

    fn string(&mut self) -> Result<String> {
        String::from_utf8(self.literal()?.to_vec())
            .map_err(|_| broken("a string that is not UTF-8"))
    }

    fn text(&mut self) -> Result<Text> {
        self.literal().map(Text::from)
    }

    fn literal(&mut self) -> Result<&[u8]> {
        let length: usize = self.narrow()?;
        let bytes = self.bytes[self.at..].get(..length).ok_or_else(unfinished)?;
        self.at += length;
        Ok(bytes)
    }

    fn narrow<T: TryFrom<u64>>(&mut self) -> Result<T> {
        fit(self.number()?)
    }

    fn signed(&mut self) -> Result<i64> {
        let zigzag = self.number()?;
        Ok((zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed())
    }

    #[inline(always)]
    fn number(&mut self) -> Result<u64> {
        match self.bytes.get(self.at) {
            Some(&byte) if byte < 0x80 => {
                self.at += 1;
                Ok(byte.into())
            }
            _ => self.long_number(),
        }
    }

    fn long_number(&mut self) -> Result<u64> {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = *self.bytes.get(self.at).ok_or_else(unfinished)?;
            self.at += 1;
            if shift == 63 && byte > 1 {
                return Err(broken("a number over 64 bits"));
            }
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
            shift += 7;
        }
    }
}

fn fit<T, U: TryFrom<T>>(value: T) -> Result<U> {
    U::try_from(value).map_err(|_| broken("a value that does not fit its field"))
}

fn unfinished() -> Box<ReadError> {
    broken("an unfinished record")
}

fn over(limit: usize, what: &str) -> Box<ReadError> {
    broken(&format!("more than {limit} {what}"))
}

#[cold]
fn broken(what: &str) -> Box<ReadError> {
    ReadError::malformed(format!("a chunk holds {what}")).into()
}
