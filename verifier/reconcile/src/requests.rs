//! Pairs the claims of fetches with the gateway's requests.

use deed_evidence::{Event, Header, Kind, Net};
use deed_judge::model::{Gaps, Kinds};
use foldhash::HashMap;

use super::claim::{Act, Claim, Outcome};
use super::deeds::Deeds;
use super::finding::{Finding, Standing};

/// How many requests a claim cites.
const CITED: usize = 8;

/// One connection can carry many fetches, so a request serves every claim on its host.
pub(super) fn pair(
    claims: &[Claim],
    header: &Header,
    gaps: &Gaps,
    deeds: &mut Deeds<'_>,
    findings: &mut [Finding],
) {
    // For each host: the requests that got through, those that failed, and whether a claim has covered them.
    let mut by_host = HashMap::<_, ([Vec<&Event>; 2], bool)>::default();
    for request in &deeds.requests {
        let host = request.host.as_ref().map(|it| it.to_ascii_lowercase());
        by_host.entry(host).or_default().0[usize::from(request.error.is_some())].push(request);
    }
    for (index, (claim, finding)) in claims.iter().zip(findings).enumerate() {
        let Act::Fetch(url) = &claim.act else {
            continue;
        };
        let asked = by_host.get_mut(&Some(host(url).to_ascii_lowercase().into_bytes()));
        if let Some(([passed, failed], covered)) =
            asked.filter(|_| claim.outcome != Outcome::Refused)
        {
            if !std::mem::replace(covered, true) {
                deeds
                    .covered
                    .extend(passed.iter().chain(&*failed).map(|it| (it.seq, index)));
            }
            let failed = failed.iter().take_while(|_| claim.outcome != Outcome::Done);
            finding
                .events
                .extend(passed.iter().chain(failed).take(CITED).map(|it| it.seq));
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
