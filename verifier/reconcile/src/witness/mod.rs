//! Takes the claims from the gateway's record of the conversation, which no command in the sandbox
//! can edit, and holds the transcript against that.
//!
//! `conversation` picks the agent's own messages, `calls` joins each call with its result, and
//! `compare` pairs the two tellings of each call. `wording` holds their texts against each other.

mod calls;
mod compare;
mod conversation;
mod wording;

use std::time::SystemTime;

use deed_agents::Profile;
use foldhash::HashSet;

use self::compare::Comparison;
pub use self::compare::Difference;
pub use self::conversation::Conversation;
use crate::finding::NO_RESULT;
use crate::transcript::{self, Claims, Format};
use crate::{Act, Claim, Finding, Outcome, ReconcileError, Reconciled, Standing, counted};

/// What the gateway's record adds to a reconciliation.
#[derive(Default)]
pub(crate) struct Witnessed {
    differences: Vec<Difference>,
    /// The claims that only the gateway has, and that got no result.
    unanswered: Vec<usize>,
}

/// The claims to judge. `told` is the transcript. One that the user gave is judged as it is.
pub(crate) fn claims(
    conversation: &Conversation,
    told: Result<Claims, ReconcileError>,
    is_given: bool,
    header: &deed_evidence::Header,
) -> Result<(Claims, Witnessed), ReconcileError> {
    let is_plain = told.as_ref().is_ok_and(|it| it.format == Format::Plain);
    // No built-in agent writes the plain format, whose calls cannot be paired with the model's.
    let is_planted = is_plain && !is_given && header.agent().and_then(Profile::named).is_some();
    if conversation.own.is_empty() || is_plain && !is_planted || is_given && told.is_err() {
        return Ok((told?, Witnessed::default()));
    }
    let planted = "the stored transcript is not in this agent's format";
    let told = match is_planted {
        true => Err(ReconcileError::Transcript(planted.into())),
        false => told,
    };
    let format = told.as_ref().ok().map(|it| it.format.name());
    let started: Option<SystemTime> = humantime::parse_rfc3339(&header.started).ok();
    let read = |messages| {
        let calls = calls::joined(messages, started);
        (
            transcript::from_calls(header.agent().or(format), &calls),
            calls,
        )
    };
    let (mut asked, calls) = read(&conversation.own);
    let answered = calls.iter().filter(|it| !it.results.is_empty());
    let answered = HashSet::from_iter(answered.map(|it| &it.id));
    for claim in &mut asked.claims {
        claim.is_witnessed = answered.contains(&claim.id);
    }
    let others = conversation.others.len() as u64;
    let note = (others > 0).then(|| {
        let messages = counted(others, "message");
        format!("left out: {messages} between the model and other programs than the agent")
    });
    let (mut said, witnessed) = match told {
        Ok(told) => {
            let comparison = Comparison {
                calls: &calls,
                others: read(&conversation.others).0.claims,
                is_whole: conversation.is_whole,
                is_given,
            };
            comparison.run(asked, told)
        }
        Err(ReconcileError::Evidence(error)) => return Err(error.into()),
        Err(error) => {
            let is_unreadable = matches!(error, ReconcileError::Transcript(_));
            asked
                .doubts
                .extend(is_unreadable.then(|| error.to_string()));
            let doubt =
                "the gateway could not read all of the conversation, so a call may be unread";
            asked
                .doubts
                .extend((!conversation.is_whole).then(|| doubt.into()));
            asked
                .notes
                .push("the calls are those that the gateway saw; the output that the model was told is not checked".into());
            let places = unanswered(&asked.claims).zip(0..);
            let unanswered = places.filter(|it| it.0).map(|it| it.1).collect();
            let differences = Vec::new();
            (
                asked,
                Witnessed {
                    differences,
                    unanswered,
                },
            )
        }
    };
    said.notes.extend(note);
    Ok((said, witnessed))
}

/// For each of the gateway's claims, whether the model was told nothing of it, nor of its script.
fn unanswered(asked: &[Claim]) -> impl Iterator<Item = bool> {
    (asked.iter()).map(|it| it.outcome == Outcome::Open && !it.is_witnessed)
}

impl Witnessed {
    pub(crate) fn add_to(self, reconciled: &mut Reconciled) {
        reconciled.differences = self.differences;
        // A CLI drops the calls of an answer that broke off, and of its own side questions.
        let could_hide = !reconciled.gaps.is_empty();
        for index in self.unanswered.into_iter().filter(|_| !could_hide) {
            let finding = &mut reconciled.findings[index];
            let is_opaque = reconciled.said.claims[index].act == Act::Opaque;
            let has_no_trace =
                finding.events.is_empty() && finding.reason.as_deref() == Some(NO_RESULT);
            if has_no_trace && !is_opaque {
                *finding = Finding::default();
                finding.note(
                    Standing::Confirmed,
                    "the model asked for it, and it did not happen",
                );
            }
        }
    }
}
