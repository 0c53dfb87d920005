//! The files and addresses that records name.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use deed_abi::{Form, Head, Operation, Role, SocketAddress};
use deed_evidence::{Source, Text};

use crate::capture::paths::{File, Paths};
use crate::capture::wire::{self, Piece, Record};

#[derive(Clone, Debug)]
pub(super) enum Object {
    File(File),
    Address(IpAddr, u16),
    /// A Unix socket's address where no file is known: `@name` for an abstract one.
    Unix(Text),
    /// An address of some other family.
    Foreign,
}

impl Object {
    fn parse(piece: &Piece, paths: &Paths) -> Self {
        match piece.form {
            Form::Name => Self::File(paths.file(piece)),
            Form::Socket => wire::take(&mut { piece.bytes }).map_or(Self::Foreign, Self::address),
            Form::Abstract => Self::unix(piece.bytes),
            Form::Memory => Self::Foreign,
        }
    }

    fn address(SocketAddress { address, six, port }: SocketAddress) -> Self {
        let words = address.map(u32::to_ne_bytes);
        let address: IpAddr = match <[u8; 16]>::try_from(words.as_flattened()) {
            Ok(bytes) if six == 1 => Ipv6Addr::from(bytes).into(),
            _ => Ipv4Addr::from(words[0]).into(),
        };
        Self::Address(address.to_canonical(), port as u16)
    }

    fn unix(path: &[u8]) -> Self {
        match path {
            [] => Self::Foreign,
            [0, name @ ..] => Self::Unix([b"@", name].concat().into()),
            path => Self::Unix(
                path.split(|byte| *byte == 0)
                    .next()
                    .unwrap_or_default()
                    .into(),
            ),
        }
    }

    /// A `sockaddr` from the caller's memory, if it is for IP or a Unix socket.
    pub(super) fn from_sockaddr(bytes: &[u8]) -> Option<Self> {
        let (family, rest) = bytes.split_first_chunk()?;
        let port = || rest.first_chunk().copied().map(u16::from_be_bytes);
        let address: IpAddr = match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_UNIX => return Some(Self::unix(rest)),
            libc::AF_INET => (*rest.get(2..)?.first_chunk::<4>()?).into(),
            libc::AF_INET6 => (*rest.get(6..)?.first_chunk::<16>()?).into(),
            _ => return None,
        };
        Some(Self::Address(address.to_canonical(), port()?))
    }

    pub(super) fn file(&self) -> Option<&File> {
        match self {
            Self::File(file) => Some(file),
            _ => None,
        }
    }
}

/// An operand that was looked up as its call returned.
pub(super) fn looked_up(record: &Record, role: Role, paths: &Paths) -> Option<(Object, Source)> {
    let mut pieces = record.pieces(role);
    Some(
        match (Object::parse(&pieces.next()?, paths), pieces.next()) {
            (Object::File(start), Some(argument)) => {
                (Object::File(paths.join(start, &argument)), Source::Argument)
            }
            (object, _) => (object, Source::Descriptor),
        },
    )
}

/// What a hook saw a call use.
pub(super) struct Observation {
    pub(super) operation: Operation,
    pub(super) head: Head,
    /// One object, or all the cached names of a file where the kernel gave only its inode.
    pub(super) first: Vec<Object>,
    pub(super) second: Option<File>,
}

impl Observation {
    pub(super) fn parse(record: &Record, paths: &Paths) -> Option<Self> {
        Some(Self {
            operation: Operation::from_code(record.head.sight)?,
            head: record.head,
            first: record
                .pieces(Role::First)
                .map(|piece| Object::parse(&piece, paths))
                .collect(),
            second: record
                .pieces(Role::Second)
                .next()
                .map(|piece| paths.file(&piece)),
        })
    }

    pub(super) fn file(&self) -> &File {
        self.first
            .first()
            .and_then(Object::file)
            .unwrap_or(&File::UNKNOWN)
    }
}
