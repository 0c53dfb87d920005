//! Messages and descriptors between the sandbox's own processes.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Context, Result};

const TALK: &str = "talk to the sandbox's other processes";
const FD_SPACE: usize = rustix::cmsg_space!(ScmRights(1));

/// One end of a connection. Both ends know the order in which messages and descriptors come.
#[derive(Debug)]
pub(crate) struct Channel(UnixStream);

impl Channel {
    pub(crate) fn pair() -> Result<(Self, Self)> {
        let (one, other) = UnixStream::pair().to("make a socket pair")?;
        Ok((Self(one), Self(other)))
    }

    pub(crate) fn send(&self, message: &impl Serialize) -> Result<()> {
        let body = serde_json::to_vec(message).to(TALK)?;
        let frame = [&body.len().to_ne_bytes()[..], &body].concat();
        (&self.0).write_all(&frame).to(TALK)
    }

    pub(crate) fn receive<T: DeserializeOwned>(&self) -> Result<T> {
        let mut length = [0; size_of::<usize>()];
        (&self.0).read_exact(&mut length).to(TALK)?;
        let mut body = vec![0; usize::from_ne_bytes(length)];
        (&self.0).read_exact(&mut body).to(TALK)?;
        serde_json::from_slice(&body).to(TALK)
    }

    pub(crate) fn send_fd(&self, fd: impl AsFd) -> Result<()> {
        let fds = [fd.as_fd()];
        let mut space = [MaybeUninit::uninit(); FD_SPACE];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&fds));
        let data = [IoSlice::new(&[0])];
        retry_on_intr(|| sendmsg(&self.0, &data, &mut control, SendFlags::NOSIGNAL)).to(TALK)?;
        Ok(())
    }

    pub(crate) fn receive_fd(&self) -> Result<OwnedFd> {
        receive_fd(&self.0).to(TALK)
    }

    /// Makes the other end see the end of the stream.
    pub(crate) fn hang_up(&self) {
        let _ = self.0.shutdown(std::net::Shutdown::Both);
    }
}

/// Takes one byte from a Unix socket, and the descriptor that came with it.
pub(crate) fn receive_fd(socket: impl AsFd) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); FD_SPACE];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut byte = [0];
    let mut data = [IoSliceMut::new(&mut byte)];
    retry_on_intr(|| recvmsg(&socket, &mut data, &mut control, RecvFlags::CMSG_CLOEXEC))?;
    let fd = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
        _ => None,
    });
    fd.ok_or_else(|| io::Error::other("no descriptor came; the limit on open files may be too low"))
}

impl From<OwnedFd> for Channel {
    fn from(fd: OwnedFd) -> Self {
        Self(fd.into())
    }
}

impl From<Channel> for OwnedFd {
    fn from(channel: Channel) -> Self {
        channel.0.into()
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Defines a `serde(with)` module that sends paths as `OsString`s: serde refuses a path that is not UTF-8.
macro_rules! as_os_strings {
    ($name:ident, $paths:ty, $strings:ty, $out:expr, $back:expr) => {
        pub(super) mod $name {
            use serde::{Deserialize, Deserializer, Serialize, Serializer};
            use std::{ffi::OsString, path::PathBuf};

            #[allow(clippy::ptr_arg, reason = "serde passes the field's own type")]
            pub(in crate::sandbox) fn serialize<S: Serializer>(
                paths: &$paths,
                to: S,
            ) -> Result<S::Ok, S::Error> {
                let out: fn($paths) -> $strings = $out;
                out(paths.clone()).serialize(to)
            }

            pub(in crate::sandbox) fn deserialize<'de, D: Deserializer<'de>>(
                from: D,
            ) -> Result<$paths, D::Error> {
                <$strings>::deserialize(from).map($back)
            }
        }
    };
}

as_os_strings!(raw_path, PathBuf, OsString, Into::into, Into::into);
as_os_strings!(
    raw_paths,
    Vec<PathBuf>,
    Vec<OsString>,
    |all| all.into_iter().map(Into::into).collect(),
    |all| all.into_iter().map(Into::into).collect()
);
as_os_strings!(
    raw_path_pair,
    Option<(PathBuf, PathBuf)>,
    Option<(OsString, OsString)>,
    |pair| pair.map(|(a, b)| (a.into(), b.into())),
    |pair| pair.map(|(a, b)| (a.into(), b.into()))
);
