//! Relays the sandbox's questions to the caller's SSH agent: which keys it has, and signatures by them.

use std::io;
use std::path::Path;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

/// OpenSSH's own limit.
const LONGEST_MESSAGE: u32 = 256 << 10;
const FAILURE: u8 = 5;
const REQUEST_IDENTITIES: u8 = 11;
const SIGN_REQUEST: u8 = 13;
/// The extension by which ssh names the server, for keys that are limited to certain hosts.
const SESSION_BIND: &[u8] = b"\x1b\0\0\0\x18session-bind@openssh.com";

pub(super) async fn relay(mut client: UnixStream, agent: &Path) -> io::Result<()> {
    let mut agent = UnixStream::connect(agent).await?;
    loop {
        let question = read_message(&mut client).await?;
        // The others add, remove or lock keys, or have the agent load a library on the host.
        let harmless = matches!(question[..], [REQUEST_IDENTITIES | SIGN_REQUEST, ..])
            || question.starts_with(SESSION_BIND);
        let answer = if harmless {
            write_message(&mut agent, &question).await?;
            read_message(&mut agent).await?
        } else {
            vec![FAILURE]
        };
        write_message(&mut client, &answer).await?;
    }
}

/// Reads what SSH calls a string: a length, and as many bytes.
pub(super) async fn read_message(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let length = from.read_u32().await?;
    if length > LONGEST_MESSAGE {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut message = vec![0; length as usize];
    from.read_exact(&mut message).await?;
    Ok(message)
}

pub(super) async fn write_message(to: &mut UnixStream, message: &[u8]) -> io::Result<()> {
    let length = (message.len() as u32).to_be_bytes();
    to.write_all(&[&length, message].concat()).await
}
