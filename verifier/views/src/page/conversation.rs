//! What the agent was asked and what it answered last, as the gateway saw them.

use deed_evidence::{MessageKind, Text};
use deed_reconcile::Conversation;
use serde_json::{Value, json};

use super::{Document, lines};

/// How many characters of a prompt or a reply are kept, and how many prompts after the first.
const WIDTH: usize = 8000;
const LATER_PROMPTS: usize = 50;

pub(super) fn of(conversation: &Conversation) -> Value {
    let text = |text: &Text| Document::clip(&lines(text.trim_ascii()), WIDTH);
    let later = Vec::from_iter(conversation.texts(MessageKind::Prompt).skip(1));
    // The last reply answers the last of them.
    let listed = &later[later.len().saturating_sub(LATER_PROMPTS)..];
    json!({
        "asked": conversation.asked().map(text), "reply": conversation.last_reply().map(text),
        "later": Value::from_iter(listed.iter().copied().map(text)), "later_total": later.len(),
    })
}
