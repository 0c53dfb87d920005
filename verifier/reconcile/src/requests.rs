//! Pairs the claims of fetches with the gateway's requests.

use deed_evidence::{Header, Kind, Net};
use deed_judge::model::{Gaps, Kinds};

use super::claim::{Act, Claim, Outcome};
use super::deeds::Deeds;
use super::finding::{Finding, Standing};

/// One connection can carry many fetches, so a request serves every claim on its host.
pub(super) fn pair(
    claims: &[Claim],
    header: &Header,
    gaps: &Gaps,
    deeds: &mut Deeds,
    findings: &mut [Finding],
) {
    for (index, (claim, finding)) in claims.iter().zip(findings).enumerate() {
        let Act::Fetch(url) = &claim.act else {
            continue;
        };
        let requests = deeds.requests.iter().filter(|event| {
            let asked = event
                .host
                .as_ref()
                .is_some_and(|it| it.eq_ignore_ascii_case(host(url).as_bytes()));
            asked && claim.outcome != Outcome::Refused
        });
        for request in requests {
            deeds.covered.entry(request.seq).or_insert(index);
            if request.error.is_none() || claim.outcome != Outcome::Done {
                finding.events.push(request.seq);
            }
        }
        if claim.outcome == Outcome::Done && header.net() == Net::Host {
            finding.note(
                Standing::Unknown,
                "host names are not recorded on the host's network",
            );
        } else if finding.events.is_empty() {
            let hidden_by_gap = gaps.hide(Kinds::of(&[Kind::Request]), None);
            finding.absent(
                claim.outcome,
                hidden_by_gap,
                "no request of the agent's reached that host",
            );
        }
    }
}

fn host(url: &str) -> &str {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let place = authority.rsplit('@').next().unwrap_or_default();
    let mut pieces = match place.strip_prefix('[') {
        Some(address) => address.split(']'),
        None => place.split(':'),
    };
    pieces.next().unwrap_or_default()
}
