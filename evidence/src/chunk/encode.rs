//! Turns records into the bytes of a chunk.

use std::net::IpAddr;

use foldhash::HashMap;

use super::{CHANGE, Coded, EVENT, MESSAGE, OUTPUT, STDERR, STDOUT, TERMINAL, TRANSCRIPT};
use crate::{
    Change, Event, FileState, Gap, Message, Output, Record, Source, Stream, Text, Transcript,
    limits,
};

/// A chunk is full at any of these, which leaves nearly all of each limit for its last record.
const FULL_BYTES: usize = 256 << 10;
const FULL_SHARED_BYTES: usize = limits::SHARED_BYTES / 2;

/// A record that no chunk can hold.
#[derive(Debug, thiserror::Error)]
#[error("a record is over the limit of {} MiB or {} list items", limits::PLAIN_BYTES / limits::MIB, limits::ITEMS)]
pub(crate) struct TooLarge;

/// The chunk that is being filled.
#[derive(Default)]
pub(crate) struct Encoder {
    bytes: Vec<u8>,
    texts: HashMap<Text, u64>,
    time_ns: u64,
    records: usize,
    shared_bytes: usize,
    longest_list: usize,
}

impl Encoder {
    /// Adds a record. After a failure the chunk holds the earlier ones, and must be cleared before it takes more.
    pub(crate) fn push(&mut self, record: &Record) -> Result<(), TooLarge> {
        let start = self.bytes.len();
        match record {
            Record::Event(event) => self.event(event),
            Record::Output(output) => self.output(output),
            Record::Change(change) => self.change(change),
            Record::Transcript(transcript) => self.transcript(transcript),
            Record::Message(message) => self.message(message),
        }
        self.records += 1;
        if self.bytes.len() > limits::PLAIN_BYTES
            || self.shared_bytes > limits::SHARED_BYTES
            || self.longest_list > limits::ITEMS
        {
            self.bytes.truncate(start);
            return Err(TooLarge);
        }
        Ok(())
    }

    pub(crate) fn is_full(&self) -> bool {
        self.bytes.len() >= FULL_BYTES
            || self.shared_bytes >= FULL_SHARED_BYTES
            || self.records >= limits::RECORDS
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(2 * FULL_BYTES);
        self.texts.clear();
        (
            self.time_ns,
            self.records,
            self.shared_bytes,
            self.longest_list,
        ) = (0, 0, 0, 0);
    }

    fn event(&mut self, event: &Event) {
        // No `..`: a field that is added to the model must be given a place here.
        let Event {
            seq: _,
            time_ns,
            kind,
            process,
            pid,
            exe,
            path,
            to,
            links,
            via,
            error,
            source,
            count,
            bytes,
            access,
            folder,
            deleted,
            exchange,
            mode,
            uid,
            gid,
            name,
            argv,
            cwd,
            status,
            signal,
            target,
            target_pid,
            addr,
            port,
            host,
            call,
            data,
            gap,
        } = event;
        let source = (*source != Source::Kernel).then_some(*source);
        let count = (*count > 1).then_some(*count);
        self.number(EVENT);
        self.code(*kind);
        self.flags([
            exe.is_some(),
            path.is_some(),
            bytes.is_some(),
            access.is_some(),
            error.is_some(),
            source.is_some(),
            *folder,
            count.is_some(),
            mode.is_some(),
            to.is_some(),
            *exchange,
            uid.is_some(),
            gid.is_some(),
            name.is_some(),
            argv.is_some(),
            cwd.is_some(),
            status.is_some(),
            signal.is_some(),
            target.is_some(),
            target_pid.is_some(),
            addr.is_some(),
            port.is_some(),
            host.is_some(),
            call.is_some(),
            data.is_some(),
            gap.is_some(),
            *deleted,
            links.is_some(),
            via.is_some(),
        ]);
        self.time(*time_ns);
        self.number(*process);
        self.number(*pid);
        self.optional(exe.as_ref(), Self::shared);
        self.optional(path.as_ref(), Self::shared);
        self.optional(*bytes, Self::number);
        self.optional(*access, Self::code);
        self.optional(error.map(|errno| errno.0), Self::number);
        self.optional(source, Self::code);
        self.optional(count, Self::number);
        self.optional(*mode, Self::number);
        self.optional(to.as_ref(), Self::shared);
        self.optional(*uid, Self::number);
        self.optional(*gid, Self::number);
        self.optional(name.as_ref(), Self::shared);
        self.optional(argv.as_ref(), |out, argv| {
            out.list(argv, |out, argument| out.literal(argument))
        });
        self.optional(cwd.as_ref(), Self::shared);
        self.optional(*status, Self::number);
        self.optional(*signal, Self::number);
        self.optional(*target, Self::number);
        self.optional(target_pid.map(i64::from), Self::signed);
        self.optional(*addr, Self::address);
        self.optional(*port, Self::number);
        self.optional(host.as_ref(), Self::shared);
        self.optional(call.as_ref(), Self::shared);
        self.optional(data.as_deref(), Self::literal);
        self.optional(gap.as_deref(), Self::gap);
        self.optional(links.as_ref(), |out, names| out.list(names, Self::shared));
        self.optional(via.as_ref(), Self::shared);
    }

    fn gap(&mut self, gap: &Gap) {
        let Gap {
            reason,
            detail,
            witness,
            kinds,
            path,
            subtree,
            count,
        } = gap;
        self.flags([path.is_some(), *subtree, count.is_some()]);
        self.literal(reason.as_bytes());
        self.literal(detail.as_bytes());
        self.code(*witness);
        self.list(kinds, |out, kind| out.code(*kind));
        self.optional(path.as_ref(), Self::shared);
        self.optional(*count, Self::number);
    }

    fn output(&mut self, output: &Output) {
        let Output {
            time_ns,
            stream,
            data,
        } = output;
        self.number(OUTPUT);
        self.time(*time_ns);
        match *stream {
            Stream::Stdout => self.number(STDOUT),
            Stream::Stderr => self.number(STDERR),
            Stream::Terminal { columns, rows } => {
                self.number(TERMINAL);
                self.number(columns);
                self.number(rows);
            }
        }
        self.literal(data);
    }

    fn transcript(&mut self, Transcript { name, data }: &Transcript) {
        self.number(TRANSCRIPT);
        self.shared(name);
        self.literal(data);
    }

    fn message(&mut self, message: &Message) {
        self.number(MESSAGE);
        self.code(message.kind);
        self.flags([message.failed, message.cut, message.aside]);
        self.time(message.time_ns);
        self.number(message.process);
        self.shared(&message.id);
        self.shared(&message.tool);
        self.literal(&message.data);
    }

    fn change(&mut self, change: &Change) {
        let Change {
            path,
            change,
            before,
            after,
            attributed,
            kept,
        } = change;
        self.number(CHANGE);
        self.code(*change);
        self.flags([before.is_some(), after.is_some(), *attributed, *kept]);
        self.shared(path);
        self.optional(before.as_ref(), Self::state);
        self.optional(after.as_ref(), Self::state);
    }

    fn state(&mut self, state: &FileState) {
        let FileState {
            file_type,
            blake3,
            size,
            mode,
            uid,
            gid,
            content,
        } = state;
        self.code(*file_type);
        self.flags([blake3.is_some(), content.is_some()]);
        self.number(*size);
        self.number(*mode);
        self.number(*uid);
        self.number(*gid);
        self.optional(*blake3, |out, digest| out.literal(&digest.0));
        self.optional(content.as_deref(), Self::literal);
    }

    fn optional<T>(&mut self, value: Option<T>, put: impl FnOnce(&mut Self, T)) {
        if let Some(value) = value {
            put(self, value);
        }
    }

    fn list<T>(&mut self, items: &[T], put: impl Fn(&mut Self, &T)) {
        self.longest_list = self.longest_list.max(items.len());
        self.number(items.len() as u64);
        items.iter().for_each(|item| put(self, item));
    }

    fn flags<const N: usize>(&mut self, flags: [bool; N]) {
        self.number(
            flags
                .iter()
                .rfold(0, |bits, &flag| bits << 1 | u64::from(flag)),
        );
    }

    fn code<T: Coded>(&mut self, value: T) {
        let place = T::CODES.iter().position(|known| *known == value);
        self.number(place.expect("every variant has a code") as u64);
    }

    fn time(&mut self, time_ns: u64) {
        self.signed(time_ns.wrapping_sub(self.time_ns).cast_signed());
        self.time_ns = time_ns;
    }

    fn address(&mut self, address: IpAddr) {
        match address {
            IpAddr::V4(address) => self.literal(&address.octets()),
            IpAddr::V6(address) => self.literal(&address.octets()),
        }
    }

    fn shared(&mut self, text: &Text) {
        self.shared_bytes += text.len();
        if let Some(&place) = self.texts.get(text) {
            return self.number(place);
        }
        self.texts.insert(text.clone(), self.texts.len() as u64 + 1);
        self.number(0_u8);
        self.literal(text);
    }

    fn literal(&mut self, bytes: &[u8]) {
        self.number(bytes.len() as u64);
        self.bytes.extend_from_slice(bytes);
    }

    fn signed(&mut self, number: i64) {
        self.number(((number << 1) ^ (number >> 63)).cast_unsigned());
    }

    fn number(&mut self, number: impl Into<u64>) {
        let mut rest = number.into();
        while rest >= 0x80 {
            self.bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.bytes.push(rest as u8);
    }
}
