//! How the recorder describes each system call, so that one short probe serves them all.

/// The length of the table of shapes, which is indexed by a call's number.
pub const SYSCALLS: usize = 512;
/// In place of an argument's index: there is no such argument.
pub const NO_ARGUMENT: u8 = 0xff;
/// In place of an argument's index: the call's result.
pub const RESULT: u8 = 6;

/// When a call that had no observation is worth a record.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// Never.
    Never,
    /// Always.
    Always,
    /// If it failed.
    Failed,
    /// If it failed with `EPERM`.
    Denied,
    /// If an operand has a name, and the call did not just wait or meet the end of a file.
    Named,
}

/// The calls for which the probes do something of their own.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// Nothing special.
    Plain,
    /// `mmap`.
    Map,
    /// `mprotect`.
    Protect,
    /// `memory` is the argument list of an `exec`.
    Exec,
    /// `memory` is a string.
    Text,
    /// `memory` is an `open_how`.
    OpenHow,
    /// `memory` is a socket address, and the next argument its length.
    Address,
    /// `memory` is a `msghdr`.
    Message,
    /// Like `Address`, and the operand's own address is wanted, not its peer's.
    OwnAddress,
    /// It sends a signal.
    Signal,
    /// It sets timestamps, which are not recorded.
    Times,
}

/// What a call's second argument points to, if it writes.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload {
    /// It writes nothing.
    None,
    /// The bytes.
    Buffer,
    /// An array of `iovec`.
    Vector,
    /// A `msghdr`.
    Message,
    /// The bytes never pass through the caller's memory.
    Elsewhere,
}

/// A file or socket that a call acts on. It is looked up only if no observation has named it.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// The operations that would name it.
    pub sights: u32,
    /// The argument that is its descriptor, or that of the folder where `path` starts.
    pub descriptor: u8,
    /// The argument that is its path.
    pub path: u8,
    /// The argument that is its descriptor once the call has succeeded, in place of the two above.
    pub opened: u8,
    /// Whether it may be a socket.
    pub socket: bool,
}

/// One system call.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The object, the old name, or where bytes come from.
    pub first: Operand,
    /// The new name, or where bytes go.
    pub second: Operand,
    /// When it is recorded.
    pub when: When,
    /// What else the probes do for it.
    pub class: Class,
    /// The argument that points to further memory; `class` says what that is.
    pub memory: u8,
    /// Where the bytes are that it writes to the second operand.
    pub payload: Payload,
}

impl Operand {
    /// No operand.
    pub const NONE: Self = Self {
        sights: 0,
        descriptor: NO_ARGUMENT,
        path: NO_ARGUMENT,
        opened: NO_ARGUMENT,
        socket: false,
    };
}

impl Shape {
    /// A call that is not recorded unless it has an observation.
    pub const NONE: Self = Self {
        first: Operand::NONE,
        second: Operand::NONE,
        when: When::Never,
        class: Class::Plain,
        memory: NO_ARGUMENT,
        payload: Payload::None,
    };
}
