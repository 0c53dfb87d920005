//! Answers the sandbox's DNS queries (RFC 1035). It asks no other server, so no query leaves.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use tokio::net::UdpSocket;

use super::gate::Gate;
use crate::gateway::addresses::RESOLVER_PORT;
use crate::gateway::hosts::Target;
use crate::gateway::protocol::{Client, Report};

const HEADER_BYTES: usize = 12;
const TYPE_A: u16 = 1;
const TYPE_PTR: u16 = 12;
const NO_ERROR: u8 = 0;
const SERVER_FAILURE: u8 = 2;
const NO_SUCH_NAME: u8 = 3;

pub(super) async fn serve(gate: Arc<Gate>, socket: UdpSocket) {
    let mut packet = [0; 512];
    let mut last_refused = None;
    while let Ok((length, from)) = socket.recv_from(&mut packet).await {
        gate.recorder.note_activity();
        let Some(query) = Query::parse(&packet[..length]) else {
            continue;
        };
        let (code, address) = look_up(&gate, &query, from, &mut last_refused).await;
        let _ = socket.send_to(&query.answer(code, address), from).await;
    }
}

/// The response code, and the name's address if it has one.
async fn look_up(
    gate: &Gate,
    query: &Query<'_>,
    from: SocketAddr,
    last_refused: &mut Option<(SocketAddr, String)>,
) -> (u8, Option<Ipv4Addr>) {
    let host = Target::new(&query.name, RESOLVER_PORT).host;
    if host == "localhost" {
        return (NO_ERROR, Some(Ipv4Addr::LOCALHOST));
    }
    if gate.allowed.has_name(&host) {
        let Some((address, is_new)) = gate.stand_ins.assign(&host) else {
            return (SERVER_FAILURE, None);
        };
        if is_new {
            gate.recorder.report(Report::Named { address, host }).await;
        }
        return (NO_ERROR, Some(address));
    }
    // RFC 6761 keeps these for the loopback.
    if host.ends_with(".localhost") {
        return (NO_ERROR, Some(Ipv4Addr::LOCALHOST));
    }
    // A server that asks for the name of its own address is trying to reach no one.
    let is_reverse = query.kind == TYPE_PTR && host.ends_with(".arpa");
    // One look-up is two queries from one socket, for IPv4 and for IPv6.
    let asked = Some((from, host.clone()));
    if !is_reverse && std::mem::replace(last_refused, asked.clone()) != asked {
        let client = Client::Udp { from };
        gate.recorder
            .report(Report::LookupRefused { client, host })
            .await;
    }
    (NO_SUCH_NAME, None)
}

struct Query<'a> {
    /// Its header and its question.
    bytes: &'a [u8],
    name: String,
    kind: u16,
}

impl<'a> Query<'a> {
    /// `None` unless the packet is a standard query with one question.
    fn parse(packet: &'a [u8]) -> Option<Self> {
        let (header, mut rest) = packet.split_first_chunk::<HEADER_BYTES>()?;
        if header[2] & 0xf8 != 0 || header[4..6] != [0, 1] {
            return None;
        }
        let mut labels = Vec::new();
        while let (&length @ 1.., after) = rest.split_first()? {
            let (label, after) = after.split_at_checked(length.into())?;
            labels.push(label);
            rest = after;
        }
        let (&[_, high, low, _, _], rest) = rest.split_first_chunk()?;
        Some(Self {
            bytes: &packet[..packet.len() - rest.len()],
            name: String::from_utf8_lossy(&labels.join(&b'.')).into(),
            kind: u16::from_be_bytes([high, low]),
        })
    }

    fn answer(&self, code: u8, address: Option<Ipv4Addr>) -> Vec<u8> {
        const RESPONSE: u8 = 0x80;
        const RECURSION_AVAILABLE: u8 = 0x80;
        /// The question's name, type A, class IN, an hour to live, and four bytes of data.
        const RECORD: [u8; 12] = [0xc0, 12, 0, 1, 0, 1, 0, 0, 0x0e, 0x10, 0, 4];
        let address = address.filter(|_| self.kind == TYPE_A);
        let mut packet = self.bytes.to_vec();
        packet[2] |= RESPONSE;
        packet[3] = RECURSION_AVAILABLE | code;
        packet[6..HEADER_BYTES].copy_from_slice(&[0, address.is_some().into(), 0, 0, 0, 0]);
        if let Some(address) = address {
            packet.extend(RECORD.into_iter().chain(address.octets()));
        }
        packet
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_that_is_cut_short_or_is_a_response_gets_no_answer() {
        let query = b"id\x01\0\0\x01\0\0\0\0\0\0\x01a\x04test\0\0\x01\0\x01";
        assert_eq!(Query::parse(query).unwrap().name, "a.test");
        assert!((0..query.len()).all(|end| Query::parse(&query[..end]).is_none()));
        let response = Query::parse(query).unwrap().answer(NO_ERROR, None);
        assert!(Query::parse(&response).is_none());
    }
}
