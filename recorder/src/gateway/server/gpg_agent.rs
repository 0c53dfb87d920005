//! Relays the sandbox's requests for signatures to the caller's gpg-agent, in its line protocol, Assuan.

use std::io;
use std::path::Path;
use std::sync::Arc;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::gate::Gate;
use crate::gateway::protocol::{Client, Report};

/// Assuan's own limit, with the line's end.
const LONGEST_LINE: u64 = 1002;
/// What signing needs. The restricted socket would also decrypt.
const ALLOWED: &str = "AGENT_ID BYE GETINFO HAVEKEY KEYINFO NOP OPTION PKSIGN READKEY RESET SETHASH SETKEYDESC SIGKEY";
/// The agent's own answer to what its restricted socket does not allow.
const FORBIDDEN: &[u8] = b"ERR 67109115 Forbidden <GPG Agent>\n";

type Peer = BufReader<UnixStream>;

pub(super) async fn relay(gate: Arc<Gate>, stream: UnixStream, agent: &Path) -> io::Result<()> {
    let pid = stream.peer_cred()?.pid().unwrap_or_default();
    let mut client = BufReader::new(stream);
    let mut agent = BufReader::new(UnixStream::connect(agent).await?);
    let mut key = String::new();
    pass_answer(&mut agent, &mut client).await?;
    loop {
        let line = read_line(&mut client).await?;
        let text = String::from_utf8_lossy(&line);
        let mut words = text.trim_end().split([' ', '\t']);
        let command = words.next().unwrap_or_default().to_ascii_uppercase();
        if !ALLOWED.split(' ').any(|allowed| allowed == command) {
            client.write_all(FORBIDDEN).await?;
            continue;
        }
        if command == "PKSIGN" {
            let (client, key) = (Client::Process(pid.cast_unsigned()), key.clone());
            if !gate.recorder.report(Report::Signing { client, key }).await {
                return Ok(());
            }
        }
        agent.write_all(&line).await?;
        if pass_answer(&mut agent, &mut client).await? && command == "SIGKEY" {
            let keygrip = words.find(|word| !word.is_empty()).unwrap_or_default();
            key = keygrip.chars().take(40).collect();
        }
    }
}

/// Passes on the agent's lines up to its `OK` or `ERR`, and says whether it was `OK`.
async fn pass_answer(agent: &mut Peer, client: &mut Peer) -> io::Result<bool> {
    loop {
        let line = read_line(agent).await?;
        client.write_all(&line).await?;
        if line.starts_with(b"OK") || line.starts_with(b"ERR") {
            return Ok(line.starts_with(b"OK"));
        }
        // The client answers an inquiry with lines of data. Anything else could pass for a command.
        let mut is_inquiring = line.starts_with(b"INQUIRE");
        while is_inquiring {
            let reply = read_line(client).await?;
            is_inquiring = reply.starts_with(b"D ");
            if !is_inquiring && reply != b"END\n" && reply != b"CAN\n" {
                return Err(io::ErrorKind::InvalidData.into());
            }
            agent.write_all(&reply).await?;
        }
    }
}

async fn read_line(from: &mut Peer) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    from.take(LONGEST_LINE).read_until(b'\n', &mut line).await?;
    match line.ends_with(b"\n") {
        true => Ok(line),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}
