//! The binary encoding of the records in a chunk. This file holds the numbers that both directions
//! share; they are fixed for good, and new ones go last.

mod decode;
mod encode;

pub(crate) use decode::Decoder;
pub(crate) use encode::Encoder;

use crate::{Access, ChangeKind, FileType, Kind, MessageKind, Source, Witness};

/// The types of record.
const EVENT: u64 = 0;
const OUTPUT: u64 = 1;
const CHANGE: u64 = 2;
const TRANSCRIPT: u64 = 3;
const MESSAGE: u64 = 4;

/// The streams of output.
const STDOUT: u64 = 0;
const STDERR: u64 = 1;
const TERMINAL: u64 = 2;

/// An enum that is stored as its place in a list.
trait Coded: Copy + PartialEq + 'static {
    const WHAT: &str;
    const CODES: &[Self];
}

impl Coded for Kind {
    const WHAT: &str = "event kind";
    const CODES: &[Self] = Self::ALL;
}

impl Coded for Source {
    const WHAT: &str = "event source";
    const CODES: &[Self] = &[
        Self::Kernel,
        Self::Descriptor,
        Self::Argument,
        Self::Gateway,
    ];
}

impl Coded for Access {
    const WHAT: &str = "access mode";
    const CODES: &[Self] = &[Self::Read, Self::Write, Self::ReadWrite];
}

impl Coded for Witness {
    const WHAT: &str = "witness";
    const CODES: &[Self] = &[Self::Events, Self::Files, Self::Output, Self::Conversation];
}

impl Coded for MessageKind {
    const WHAT: &str = "message kind";
    const CODES: &[Self] = &[Self::Prompt, Self::Call, Self::Result, Self::Reply];
}

impl Coded for ChangeKind {
    const WHAT: &str = "change kind";
    const CODES: &[Self] = &[Self::Added, Self::Modified, Self::Deleted, Self::Metadata];
}

impl Coded for FileType {
    const WHAT: &str = "file type";
    const CODES: &[Self] = &[
        Self::File,
        Self::Dir,
        Self::Symlink,
        Self::Fifo,
        Self::Socket,
        Self::Device,
    ];
}
