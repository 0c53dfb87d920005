//! Events about sockets.

use deed_abi::Operation;
use deed_evidence::{Kind, Source};

use super::Decoder;
use super::call::Returned;
use super::operand::Object;
use crate::capture::calls::Action;

impl Decoder {
    pub(super) fn sockets(&mut self, returned: &Returned) {
        // A send with TCP fast open connects, too.
        for (operation, kind) in [
            (Operation::Connect, Kind::Connect),
            (Operation::Bind, Kind::Bind),
        ] {
            for object in observed(returned, operation) {
                self.socket_event(returned, kind, object, Source::Kernel);
            }
        }
        let asked = returned
            .extra
            .and_then(|memory| Object::from_sockaddr(memory.whole()?));
        let asked = asked.map(|object| (object, Source::Argument));
        match returned.call.action {
            Action::Is(Kind::Connect | Kind::Bind)
                if observed(returned, Operation::Connect)
                    .chain(observed(returned, Operation::Bind))
                    .next()
                    .is_some() => {}
            Action::Is(kind @ (Kind::Connect | Kind::Bind | Kind::Listen | Kind::Accept)) => {
                // The socket knows where it got to; only the argument knows where it failed to.
                let socket = returned.first.as_ref().filter(|(object, _)| {
                    is_socket(object) && !(kind == Kind::Connect && is_nowhere(object))
                });
                let found = if returned.error.is_none() {
                    socket.or(asked.as_ref())
                } else {
                    asked.as_ref().or(socket)
                };
                if let Some((object, source)) = found {
                    self.socket_event(returned, kind, object, *source);
                }
            }
            _ if returned.failed_with(&[libc::EAGAIN, libc::EINTR]) => {}
            Action::Is(Kind::Send) => self.sends(returned, asked),
            _ => self.sends(returned, None),
        }
    }

    fn sends(&mut self, returned: &Returned, asked: Option<(Object, Source)>) {
        let mut addressed = false;
        for object in observed(returned, Operation::Address) {
            self.socket_event(returned, Kind::Send, object, Source::Kernel);
            addressed = true;
        }
        let peer = observed(returned, Operation::Send)
            .next()
            .map(|object| (object, Source::Kernel));
        let looked_up = returned
            .second
            .as_ref()
            .map(|(object, source)| (object, *source));
        let peer = peer.or(looked_up.filter(|(object, _)| is_socket(object)));
        let asked = asked.as_ref().map(|(object, source)| (object, *source));
        let found = match peer {
            // Only `sendmmsg` can send both to addresses of its own and to the peer.
            Some((object, _)) if addressed => {
                peer.filter(|_| returned.call.name == "sendmmsg" && !is_nowhere(object))
            }
            None if addressed => None,
            Some((Object::Address(_, 1..), _)) => peer,
            _ => asked.or(peer),
        };
        if let Some((object, source)) = found {
            self.socket_event(returned, Kind::Send, object, source);
        }
    }

    fn socket_event(&mut self, returned: &Returned, kind: Kind, object: &Object, source: Source) {
        let mut event = returned.event(kind, source);
        match object {
            Object::Address(address, port) => {
                (event.addr, event.port) = (Some(*address), Some(*port))
            }
            Object::File(file) => event.path = file.path.clone(),
            // A relative one could be anywhere.
            Object::Unix(path) => {
                event.path = matches!(path.first(), Some(b'/' | b'@')).then(|| path.clone())
            }
            Object::Foreign => {}
        }
        // `sendmmsg` returns a number of messages.
        if kind == Kind::Send && returned.call.name != "sendmmsg" {
            event.bytes = u64::try_from(returned.result).ok();
        }
        self.emit(&returned.head, event);
    }
}

fn observed<'a>(
    returned: &Returned<'a>,
    operation: Operation,
) -> impl Iterator<Item = &'a Object> + use<'a> {
    returned
        .observed(operation)
        .flat_map(|observation| &observation.first)
}

fn is_socket(object: &Object) -> bool {
    object
        .file()
        .is_none_or(|file| file.mode & libc::S_IFMT == libc::S_IFSOCK)
}

/// The peer of a socket that is not connected.
fn is_nowhere(object: &Object) -> bool {
    matches!(object, Object::Address(address, 0) if address.is_unspecified())
}
