//! Serves a stage's listeners from the recorder, where the command can neither see nor forge what they got.

use std::io::{self, ErrorKind, Read as _, Write as _};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Scope};

use deed_evidence::{Event, Kind, Source};
use memchr::memmem;
use rustix::event::{PollFd, PollFlags, poll};
use tokio_rustls::rustls::{ServerConfig, ServerConnection};

use super::{Listener, Protocol};
use crate::gateway::Site;

/// The `host` of a listener's events.
const HOST: &str = "decoy";
/// Clients beyond this many wait their turn.
const MOST_CLIENTS: usize = 64;
const LONGEST_HEAD: usize = 64 << 10;
const LAST_CHUNK: &[u8] = b"0\r\n\r\n";

enum Socket {
    Stream(TcpListener),
    Datagram(UdpSocket),
}

/// Listeners that are bound in a sandbox.
#[derive(Default)]
pub(crate) struct Listeners<'a> {
    bound: Vec<(&'a Listener, Socket)>,
    tls: Option<Arc<ServerConfig>>,
}

impl<'a> Listeners<'a> {
    pub(crate) fn bind(
        listeners: &'a [Listener],
        tls: Option<Arc<ServerConfig>>,
        site: &Site,
    ) -> io::Result<Self> {
        let bind = |listener: &'a Listener| {
            let address = (Ipv4Addr::LOCALHOST, listener.port);
            let socket = match listener.protocol {
                Protocol::Udp => Socket::Datagram(UdpSocket::bind(address)?),
                Protocol::Http | Protocol::Https | Protocol::Tcp => {
                    Socket::Stream(TcpListener::bind(address)?)
                }
            };
            Ok((listener, socket))
        };
        site.within(|| listeners.iter().map(bind).collect())
            .map(|bound| Self { bound, tls })
    }

    /// Serves while `command` runs the sandbox to its end, and then takes what its clients left unread.
    pub(crate) fn serve<T>(
        &self,
        write: impl Fn(Event) + Sync,
        command: impl FnOnce() -> T,
    ) -> io::Result<T> {
        let (ended, running) = io::pipe()?;
        let clients = AtomicUsize::new(0);
        let servers = self.bound.iter().map(|(listener, socket)| {
            let (ended, write, clients) = (ended.as_fd(), &write, &clients);
            (
                Server {
                    listener,
                    tls: self
                        .tls
                        .as_ref()
                        .filter(|_| listener.protocol == Protocol::Https),
                    ended,
                    write,
                    clients,
                },
                socket,
            )
        });
        let servers: Vec<_> = servers.collect();
        Ok(thread::scope(|scope| {
            let _running = running;
            for (server, socket) in &servers {
                scope.spawn(move || match socket {
                    Socket::Stream(socket) => server.accept(socket, scope),
                    Socket::Datagram(socket) => server.echo(socket),
                });
            }
            command()
        }))
    }
}

struct Server<'a> {
    listener: &'a Listener,
    tls: Option<&'a Arc<ServerConfig>>,
    /// Readable once the run is over.
    ended: BorrowedFd<'a>,
    write: &'a (dyn Fn(Event) + Sync),
    clients: &'a AtomicUsize,
}

impl Server<'_> {
    /// Waits until `socket` is ready. False if the run is over and it is not.
    fn wait(&self, socket: impl AsFd, ready: PollFlags) -> bool {
        let mut fds = [
            PollFd::new(&socket, ready),
            PollFd::new(&self.ended, PollFlags::IN),
        ];
        rustix::io::retry_on_intr(|| poll(&mut fds, None)).is_ok() && !fds[0].revents().is_empty()
    }

    fn accept<'scope>(&'scope self, socket: &TcpListener, scope: &'scope Scope<'scope, '_>) {
        while self.wait(socket, PollFlags::IN) {
            let Ok((stream, _)) = socket.accept() else {
                return;
            };
            let talk = move || {
                // A client may hang up at any point; what it sent until then has been looked at.
                let _ = Client::new(self, stream).and_then(Client::talk);
                self.clients.fetch_sub(1, Ordering::Relaxed);
            };
            match self.clients.fetch_add(1, Ordering::Relaxed) {
                ..MOST_CLIENTS => drop(scope.spawn(talk)),
                _ => talk(),
            }
        }
    }

    fn echo(&self, socket: &UdpSocket) {
        let mut datagram = vec![0; usize::from(u16::MAX)];
        while self.wait(socket, PollFlags::IN) {
            if let Ok((length, client)) = socket.recv_from(&mut datagram) {
                self.report_if_expected(&datagram[..length]);
                let _ = socket.send_to(self.listener.reply.as_bytes(), client);
            }
        }
    }

    fn report_if_expected(&self, received: &[u8]) -> bool {
        let found = memmem::find(received, self.listener.expect.as_bytes()).is_some();
        if found {
            let mut event = Event::new(Kind::Request);
            event.source = Source::Gateway;
            (event.host, event.port) = (Some(HOST.into()), Some(self.listener.port));
            (self.write)(event);
        }
        found
    }
}

/// One connection.
struct Client<'a> {
    server: &'a Server<'a>,
    stream: TcpStream,
    tls: Option<ServerConnection>,
    /// The latest bytes, in which the expected text may have begun.
    tail: Vec<u8>,
    reported: bool,
}

impl<'a> Client<'a> {
    fn new(server: &'a Server<'a>, stream: TcpStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        let tls = server.tls.cloned().map(ServerConnection::new).transpose();
        let mut tls = tls.map_err(io::Error::other)?;
        tls.iter_mut().for_each(|it| it.set_buffer_limit(None));
        // A client that refuses the certificate has asked for nothing.
        let reported = tls.is_none() && server.report_if_expected(b"");
        Ok(Self {
            server,
            stream,
            tls,
            tail: Vec::new(),
            reported,
        })
    }

    fn talk(mut self) -> io::Result<()> {
        let Listener {
            protocol, reply, ..
        } = self.server.listener;
        let mut head = String::new();
        if matches!(protocol, Protocol::Http | Protocol::Https) {
            self.take_request()?;
            let length = reply.len();
            head = format!(
                "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
            );
        }
        let _ = self.send((head + reply).as_bytes());
        self.tls.iter_mut().for_each(|it| it.send_close_notify());
        let _ = self.send(b"");
        let _ = self.stream.shutdown(Shutdown::Write);
        loop {
            self.receive()?;
        }
    }

    /// Reads an HTTP request to its end.
    fn take_request(&mut self) -> io::Result<()> {
        let mut seen = Vec::new();
        let end = loop {
            match memmem::find(&seen, b"\r\n\r\n") {
                Some(end) => break end + 4,
                None if seen.len() > LONGEST_HEAD => return Ok(()),
                None => seen.extend(self.receive()?),
            }
        };
        let head = String::from_utf8_lossy(&seen[..end]).to_lowercase();
        let field = |name| {
            head.lines()
                .find_map(|it| it.strip_prefix(name))
                .map(str::trim)
        };
        if field("expect:").is_some() {
            self.send(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        let mut body = seen.split_off(end);
        while field("transfer-encoding:").is_some() && !body.ends_with(LAST_CHUNK) {
            body.drain(..body.len().saturating_sub(LAST_CHUNK.len()));
            body.extend(self.receive()?);
        }
        let length: usize = field("content-length:")
            .and_then(|it| it.parse().ok())
            .unwrap_or(0);
        let mut taken = body.len();
        while taken < length {
            taken += self.receive()?.len();
        }
        Ok(())
    }

    /// The next bytes. Their end is an error.
    fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut piece = vec![0; 64 << 10];
        let length = self.read(&mut piece)?;
        if length == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        piece.truncate(length);
        if !self.reported {
            let longest = self.server.listener.expect.len();
            self.tail.drain(..self.tail.len().saturating_sub(longest));
            self.tail.extend(&piece);
            self.reported = self.server.report_if_expected(&self.tail);
        }
        Ok(piece)
    }

    fn read(&mut self, piece: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.tls.as_mut().map(|it| it.reader().read(piece)) {
                Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
                Some(read) => return read,
                None => {}
            }
            if !self.server.wait(&self.stream, PollFlags::IN) {
                return Ok(0);
            }
            let Some(tls) = &mut self.tls else {
                return self.stream.read(piece);
            };
            tls.read_tls(&mut self.stream)?;
            tls.process_new_packets().map_err(io::Error::other)?;
            // The handshake's answers.
            self.send(b"")?;
        }
    }

    fn send(&mut self, text: &[u8]) -> io::Result<()> {
        let mut records = Vec::new();
        let mut bytes = text;
        if let Some(tls) = &mut self.tls {
            tls.writer().write_all(text)?;
            while tls.wants_write() {
                tls.write_tls(&mut records)?;
            }
            bytes = &records;
        }
        while !bytes.is_empty() && self.server.wait(&self.stream, PollFlags::OUT) {
            bytes = &bytes[self.stream.write(bytes)?..];
        }
        Ok(())
    }
}
