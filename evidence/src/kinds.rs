//! What each kind of event does with its paths, and sets of kinds.

use crate::Kind::{self, *};
use crate::toml_file::keyword;
use crate::{Errno, Event, Text};

/// EINTR, EALREADY and EINPROGRESS: the kernel goes on connecting after the call returns.
const STILL_CONNECTING: [Errno; 3] = [Errno(4), Errno(114), Errno(115)];

/// Whether this `connect` returned an error but goes on connecting, as a non-blocking one does.
pub fn is_connecting(event: &Event) -> bool {
    event.kind == Kind::Connect && event.error.is_some_and(|e| STILL_CONNECTING.contains(&e))
}

/// The name that this event made, or gave to a file, if it succeeded.
pub fn new_name(event: &Event) -> Option<&Text> {
    match event.kind {
        _ if event.error.is_some() => None,
        Create | Mkdir | Symlink => event.path.as_ref(),
        Rename | Link => event.to.as_ref(),
        _ => None,
    }
}

impl Kind {
    /// Whether a successful event of this kind alters what is at its `path` or `to`.
    pub fn is_change(self) -> bool {
        Kinds::CHANGES.has(self)
    }
}

/// What an event does with its `path`.
#[derive(Clone, Copy)]
enum Action {
    ChangesFile,
    UsesFile,
    UsesSocket,
    NamesPath,
    /// A rule cannot test its path.
    Other,
}

/// The sets by which the judge applies rules and gaps are worked out from this. So a new kind of event
/// does not compile until it is listed here, and the judge cannot ignore it by accident.
const fn action(kind: Kind) -> Action {
    match kind {
        Write | Create | Truncate | Unlink | Rename | Link | Symlink | Mkdir | Rmdir | Chmod
        | Chown | Xattr => Action::ChangesFile,
        Open | Read | List => Action::UsesFile,
        Connect | Bind | Listen | Accept | Send => Action::UsesSocket,
        Exec | Mount => Action::NamesPath,
        Fork | Exit | Request | Signal | Ptrace | Privilege | Output | Gap | Secret => {
            Action::Other
        }
    }
}

/// A set of event kinds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Kinds(u64);

impl Kinds {
    /// Every kind.
    pub const ALL: Self = Self(u64::MAX);
    /// Those that change a file or a name.
    pub const CHANGES: Self = Self::that(Action::ChangesFile);
    /// Those that use a file.
    pub const FILES: Self = Self::CHANGES.with(Self::that(Action::UsesFile));
    /// Those that say which process runs which program.
    pub const LINEAGE: Self = Self::of(&[Fork, Exec]);
    /// Those that use a socket.
    pub const SOCKETS: Self = Self::that(Action::UsesSocket);
    /// Those whose `path` a rule can test.
    pub const WITH_PATH: Self = Self::FILES
        .with(Self::SOCKETS)
        .with(Self::that(Action::NamesPath));

    const fn that(wanted: Action) -> Self {
        let (mut kinds, mut rest) = (Self(0), Kind::ALL);
        while let [kind, others @ ..] = rest {
            if action(*kind) as u8 == wanted as u8 {
                kinds = kinds.with(Self::of(&[*kind]));
            }
            rest = others;
        }
        kinds
    }

    /// The set of `kinds`.
    pub const fn of(kinds: &[Kind]) -> Self {
        match kinds {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u32).with(Self::of(rest)),
        }
    }

    /// A kind's name, or `change`.
    pub fn parse(word: &str) -> Result<Self, String> {
        let named = Kind::ALL.iter().map(|&it| (it.name(), Self::of(&[it])));
        let known: Vec<_> = named.chain([("change", Self::CHANGES)]).collect();
        keyword(word, "kind", &known)
    }

    /// The union.
    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The intersection.
    pub const fn shared(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// The set less `kind`.
    pub const fn without(self, kind: Kind) -> Self {
        Self(self.0 & !(1 << kind as u32))
    }

    /// Whether the sets share a kind.
    #[inline]
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether `kind` is in the set.
    #[inline]
    pub fn has(self, kind: Kind) -> bool {
        self.0 & 1 << kind as u32 != 0
    }

    /// Its members.
    pub fn iter(self) -> impl Iterator<Item = Kind> {
        let kinds = Kind::ALL.iter().copied();
        kinds.filter(move |&kind| self.has(kind))
    }

    /// The kinds as a list for people.
    pub fn names(self) -> String {
        Vec::from_iter(self.iter().map(Kind::name)).join(", ")
    }
}
