//! Carries ssh's connections, by playing a control master for `ssh -S SOCKET -W HOST:PORT`.
//!
//! ssh cannot use an HTTP proxy by itself, and a sandbox need have no `nc`. This way its
//! `ProxyCommand` is ssh again. OpenSSH's PROTOCOL.mux describes the messages.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::UnixStream;
use tokio::net::unix::pipe;

use super::gate::Gate;
use super::ssh_agent::{read_message, write_message};
use super::upstream::Duplex;
use crate::gateway::hosts::Target;
use crate::gateway::protocol::{Client, Report};
use crate::sandbox::receive_fd;

const VERSION: u32 = 4;
const HELLO: u32 = 1;
const ALIVE_CHECK: u32 = 0x1000_0004;
const NEW_STDIO_FORWARD: u32 = 0x1000_0008;
const PERMISSION_DENIED: u32 = 0x8000_0002;
const FAILURE: u32 = 0x8000_0003;
const ALIVE: u32 = 0x8000_0005;
const SESSION_OPENED: u32 = 0x8000_0006;
const PIPEFS_MAGIC: u32 = 0x5049_5045;

pub(super) async fn serve(gate: Arc<Gate>, mut control: UnixStream) -> io::Result<()> {
    let pid = control.peer_cred()?.pid().unwrap_or_default();
    let client = Client::Process(pid.cast_unsigned());
    reply(&mut control, &[HELLO, VERSION], "").await?;
    let (id, target) = loop {
        let message = read_message(&mut control).await?;
        let mut fields = &message[..];
        match (fields.read_u32().await?, fields.read_u32().await?) {
            (HELLO, _) => {}
            // ssh passes some signals on to the pid given here, unless it is this one.
            (ALIVE_CHECK, id) => reply(&mut control, &[ALIVE, id, 1], "").await?,
            (NEW_STDIO_FORWARD, id) => {
                let _reserved = read_message(&mut fields).await?;
                let host = read_message(&mut fields).await?;
                let port = u16::try_from(fields.read_u32().await?).unwrap_or(0);
                break (id, Target::new(&String::from_utf8_lossy(&host), port));
            }
            _ => return Err(io::ErrorKind::Unsupported.into()),
        }
    };
    let input = pipe::Receiver::from_owned_fd(receive_pipe(&control).await?)?;
    let output = pipe::Sender::from_owned_fd(receive_pipe(&control).await?)?;
    match gate.tunnel(client, &target).await {
        Ok(opened) => {
            reply(&mut control, &[SESSION_OPENED, id, 0], "").await?;
            carry(gate, client, target, (input, output), opened.stream).await
        }
        Err(failure) => {
            let code = if failure.is_refusal() {
                PERMISSION_DENIED
            } else {
                FAILURE
            };
            let reason = format!("deed: {}", failure.message);
            reply(&mut control, &[code, id, reason.len() as u32], &reason).await
        }
    }
}

async fn reply(control: &mut UnixStream, numbers: &[u32], text: &str) -> io::Result<()> {
    let numbers = numbers.iter().flat_map(|number| number.to_be_bytes());
    write_message(control, &Vec::from_iter(numbers.chain(text.bytes()))).await
}

/// Takes nothing that has a name: the probes would not see the gateway read or write it.
async fn receive_pipe(control: &UnixStream) -> io::Result<OwnedFd> {
    let received = control.async_io(Interest::READABLE, || receive_fd(control));
    let fd = received.await?;
    match rustix::fs::fstatfs(&fd)?.f_type as u32 {
        PIPEFS_MAGIC => Ok(fd),
        _ => Err(io::ErrorKind::InvalidInput.into()),
    }
}

async fn carry(
    gate: Arc<Gate>,
    client: Client,
    target: Target,
    (mut input, mut output): (pipe::Receiver, pipe::Sender),
    server: Box<dyn Duplex>,
) -> io::Result<()> {
    let (mut from_server, mut to_server) = tokio::io::split(server);
    // A task of its own, as a report must not be dropped half way.
    tokio::spawn(async move {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = input.read(&mut buffer).await {
            let sending = Report::Sending {
                client,
                target: target.clone(),
                bytes: length as u64,
            };
            if !gate.recorder.report(sending).await {
                break;
            }
            to_server.write_all(&buffer[..length]).await?;
            to_server.flush().await?;
        }
        to_server.shutdown().await
    });
    tokio::io::copy(&mut from_server, &mut output)
        .await
        .map(drop)
}
