//! Takes a client's connection to a model's server in that server's place, and ends its TLS.

use std::io::{self, Cursor};
use std::sync::Arc;

use tokio::io::AsyncReadExt as _;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::server::Acceptor;

use super::http::{Connection, Side};
use super::upstream::Duplex;
use crate::gateway::hosts::Target;
use crate::gateway::protocol::Identity;

const HTTP_1: &[u8] = b"http/1.1";
/// The first byte of a TLS handshake.
const HANDSHAKE: u8 = 0x16;

/// What a client's first bytes show that it speaks.
enum Protocol {
    Http,
    Https,
    /// Such as HTTP/2 alone.
    Other,
}

pub(super) fn acceptor(identity: Identity) -> io::Result<TlsAcceptor> {
    let mut config = identity.into_server().map_err(io::Error::other)?;
    config.alpn_protocols = vec![HTTP_1.into()];
    Ok(Arc::new(config).into())
}

impl Connection {
    /// Serves a connection that was meant for `target`. One that cannot be read passes as it is.
    pub(super) async fn open(
        self: Arc<Self>,
        mut stream: Box<dyn Duplex>,
        target: Target,
    ) -> io::Result<()> {
        let mut first = Vec::new();
        let protocol = greeting(&mut stream, &mut first).await?;
        let (from_client, to_client) = tokio::io::split(stream);
        let mut stream = tokio::io::join(Cursor::new(first).chain(from_client), to_client);
        match (protocol, &self.gate.acceptor) {
            (Protocol::Http, _) => {
                self.serve(Box::new(stream), Side::Model(target, false))
                    .await
            }
            (Protocol::Https, Some(acceptor)) => match acceptor.accept(stream).await {
                Ok(stream) => {
                    self.serve(Box::new(stream), Side::Model(target, true))
                        .await
                }
                Err(_) => self.gate.failed(self.client, target, libc::EPROTO).await,
            },
            _ => {
                let mut opened = self.gate.tunnel(self.client, &target).await?;
                tokio::io::copy_bidirectional(&mut stream, &mut opened.stream).await?;
            }
        }
        Ok(())
    }
}

/// Reads into `first` until the protocol is known.
async fn greeting(stream: &mut impl Duplex, first: &mut Vec<u8>) -> io::Result<Protocol> {
    let (mut hello, mut buffer) = (Acceptor::default(), [0; 4096]);
    loop {
        let length = stream.read(&mut buffer).await?;
        first.extend_from_slice(&buffer[..length]);
        match first[..] {
            [] => return Err(io::ErrorKind::UnexpectedEof.into()),
            [HANDSHAKE, ..] => {}
            [b'A'..=b'Z', ..] if !first.starts_with(b"PRI ") => return Ok(Protocol::Http),
            _ => return Ok(Protocol::Other),
        }
        let mut rest = &buffer[..length];
        loop {
            // At the end of the stream, or past the size of any greeting.
            if !matches!(hello.read_tls(&mut rest), Ok(1..)) {
                return Ok(Protocol::Other);
            }
            match hello.accept() {
                Ok(None) if rest.is_empty() => break,
                Ok(None) => {}
                Ok(Some(accepted)) => {
                    let hello = accepted.client_hello();
                    let has_http = hello
                        .alpn()
                        .is_none_or(|mut all| all.any(|it| it == HTTP_1));
                    return Ok(if has_http {
                        Protocol::Https
                    } else {
                        Protocol::Other
                    });
                }
                Err(_) => return Ok(Protocol::Other),
            }
        }
    }
}
