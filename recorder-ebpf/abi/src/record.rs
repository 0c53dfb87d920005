//! The records in the ring: a [`Head`], a [`CallBody`] if it is a call, then [`Part`]s.
//!
//! While a system call runs, hooks inside the kernel send *observations*, which name the objects that
//! the call really used. When it returns, one call record follows with the result. The recorder joins them.

use bytemuck::{Pod, Zeroable};

/// Declares an enum of byte values that can be read back from a byte.
macro_rules! codes {
    ($(#[$doc:meta])* $name:ident { $($(#[$each:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[repr(u8)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$each])* $variant,)* }

        impl $name {
            /// The value that a record's byte stands for.
            pub fn from_code(code: u8) -> Option<Self> {
                [$(Self::$variant),*].get(usize::from(code)).copied()
            }
        }
    };
}

codes! {
    /// What a record is.
    Hook {
        /// An object that the running call uses: see [`Operation`].
        Observation,
        /// The next piece of the arguments of the running `exec`.
        Arguments,
        /// A call returned. It ends the observations before it. `value` is the mode of what it made, or 0.
        Call,
        /// An `exec` succeeded, of a script if `value` is 1. It ends the observations before it.
        Exec,
        /// `value` bytes were written to descriptor `number`. They follow, unless they are not copied.
        Output,
        /// A process was made: `value` is its key and `number` its pid.
        Fork,
        /// Like `Fork`, into new namespaces.
        ForkApart,
        /// A process ended: `value` is its wait status.
        Exit,
    }
}

codes! {
    /// What a hook saw a call do.
    Operation {
        /// `value` has bit 0 for reading and bit 1 for writing, and may have `FMODE_CREATED`.
        Open,
        /// The file that an `exec` named.
        Program,
        /// Bytes or folder entries are read; from the file's start, where `value` is 1.
        Read,
        /// Bytes are written.
        Write,
        /// A file is mapped; shared and writable if `value` is 1.
        Map,
        /// A shared mapping of `value` bytes is made writable.
        Protect,
        /// `value` is the new file's type and mode.
        Create,
        /// A name is removed.
        Delete,
        /// The first name becomes the second.
        Rename,
        /// The second name is new. There may be several first ones: the file's other names.
        Link,
        /// A length is set.
        Truncate,
        /// A mode, an owner or an extended attribute is set; `value` is the mode.
        Attributes,
        /// A socket connects to an address.
        Connect,
        /// A socket takes an address.
        Bind,
        /// A datagram goes to an address of its own.
        Address,
        /// Bytes go to a socket's peer.
        Send,
        /// `value` is the target's key and `number` its pid.
        Signal,
        /// A call that sets attributes moves a file's change time. The first names are all the file's cached ones.
        ChangeTime,
    }
}

impl Operation {
    /// This operation's place in a set of them.
    pub const fn bit(self) -> u32 {
        1 << self as u32
    }
}

codes! {
    /// What a part is to its record.
    Role {
        /// The object, the old name, or the program.
        First,
        /// The new name, where bytes go, or the working folder.
        Second,
        /// Further text or memory that an argument points to.
        Extra,
    }
}

codes! {
    /// What a part's bytes are.
    Form {
        /// A file's names, from itself up to the top of its filesystem, each ended by a zero byte.
        Name,
        /// The caller's memory. After a `Name` of the same role, a path that starts there.
        Memory,
        /// A [`SocketAddress`].
        Socket,
        /// The address of a Unix socket that has no file, as `sun_path` holds it. Empty for another family.
        Abstract,
    }
}

/// The start of every record.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Head {
    /// The monotonic clock.
    pub time_ns: u64,
    /// The process's key: its start time above its 22-bit host pid, so a reused pid has a new key.
    pub process: u64,
    /// The thread's key.
    pub thread: u64,
    /// See [`Hook`] and [`Operation`].
    pub value: u64,
    /// See [`Hook`] and [`Operation`].
    pub number: u32,
    /// The process's number inside the sandbox.
    pub pid: u32,
    /// Counts the thread's calls, so that observations of a lost call are not taken for the next one's.
    pub call: u32,
    /// A [`Hook`].
    pub hook: u8,
    /// An [`Operation`].
    pub sight: u8,
    /// The signal, on an [`Operation::Signal`].
    pub signal: u16,
}

/// A system call as it returns.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct CallBody {
    /// Its number; see also [`Self::FOREIGN`] and [`Self::NONE`].
    pub number: u64,
    /// Its result, or minus an error number.
    pub result: i64,
    /// Its arguments.
    pub arguments: [u64; 6],
}

impl CallBody {
    /// Stands for the number of any 32-bit or x32 call.
    pub const FOREIGN: u64 = crate::SYSCALLS as u64 - 1;
    /// Stands for the number when the observations belong to no known call, as with a core dump.
    pub const NONE: u64 = crate::SYSCALLS as u64 - 2;
}

/// The head of a part. Its bytes follow, padded to a multiple of eight.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct Part {
    /// A file's inode number.
    pub inode: u64,
    /// Its superblock's device: the major number above 20 bits of minor.
    pub device: u32,
    /// Its filesystem's magic number.
    pub magic: u32,
    /// How many bytes follow.
    pub length: u16,
    /// Its type and mode.
    pub mode: u16,
    /// A [`Role`].
    pub role: u8,
    /// A [`Form`].
    pub form: u8,
    /// 1 if the bytes could not all be read.
    pub cut: u8,
    /// [`Self::CREATED`] and [`Self::DELETED`].
    pub flags: u8,
}

impl Part {
    /// The descriptor's `open` made the file.
    pub const CREATED: u8 = 1;
    /// The file no longer has this name.
    pub const DELETED: u8 = 2;
}

/// An IP address and port.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
pub struct SocketAddress {
    /// In network order; IPv4 fills the first word.
    pub address: [u32; 4],
    /// 1 for IPv6.
    pub six: u32,
    /// In the host's order.
    pub port: u32,
}
