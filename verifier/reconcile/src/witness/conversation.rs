//! Tells the agent's own conversation from what other programs in the sandbox said to the model.

use deed_evidence::{Message, MessageKind, Record, Text, Witness};
use deed_judge::model::{Process, Run};

use crate::{CheckedFile, ViewError};

/// What the gateway saw the agent and its model say to each other.
#[derive(Debug, Default)]
pub struct Conversation {
    /// The agent's messages, in order. Those of its subagents are among them.
    pub own: Vec<Message>,
    /// The messages of its commands, and of processes that are not known.
    pub others: Vec<Message>,
    /// Whether no call of the agent's can be missing from `own`.
    pub is_whole: bool,
}

impl Conversation {
    /// What the agent was asked first.
    pub fn asked(&self) -> Option<&Text> {
        self.texts(MessageKind::Prompt).next()
    }

    /// The words with which the model ended its last turn.
    pub fn last_reply(&self) -> Option<&Text> {
        self.texts(MessageKind::Reply).next_back()
    }

    /// Its messages of one kind, less the side questions, which an agent that has tools asks without them.
    pub fn texts(&self, kind: MessageKind) -> impl DoubleEndedIterator<Item = &Text> {
        let has_tools = self.own.iter().any(|it| !it.aside);
        let main = self.own.iter().filter(move |it| it.aside != has_tools);
        main.filter(move |it| it.kind == kind).map(|it| &it.data)
    }
}

impl CheckedFile {
    /// The conversation that the gateway witnessed. It is empty if there was none.
    ///
    /// The agent is the CLI of the run's profile. Where that never ran, it is the first process that
    /// talked to the model, as no call can have started that one.
    pub fn conversation(&self) -> Result<Conversation, ViewError> {
        if !self.has_messages {
            return Ok(Conversation::default());
        }
        let mut run = Run::complete(&self.header, None);
        // Each with whether its process was the CLI at the time.
        let (mut messages, mut unread, mut has_cli) = (Vec::new(), Vec::new(), false);
        self.each(|record| {
            let is_cli = |run: &Run, id| run.processes.get(id).is_some_and(Process::is_cli);
            match record {
                Record::Message(it) => messages.push((it.clone(), is_cli(&run, it.process))),
                Record::Event(event) => {
                    run.follow(event);
                    has_cli |= is_cli(&run, event.process);
                    if event
                        .gap
                        .as_ref()
                        .is_some_and(|it| it.witness == Witness::Conversation)
                    {
                        unread.push((event.process, is_cli(&run, event.process)));
                    }
                }
                _ => {}
            }
            Ok(())
        })?;

        let first = messages.iter().map(|it| it.0.process).find(|&it| it != 0);
        let is_own = |process, is_cli| {
            if has_cli {
                is_cli
            } else {
                Some(process) == first
            }
        };
        // Without a profile, only what the agent started is known not to be another part of it.
        let is_stranger = |process: u64| {
            let parent = |it: &u64| run.processes.get(*it)?.parent.filter(|above| above < it);
            let mut above = std::iter::successors(parent(&process), parent);
            process != 0 && (has_cli || above.any(|it| Some(it) == first))
        };
        let mut conversation = Conversation {
            is_whole: unread
                .iter()
                .all(|&(it, is_cli)| !is_own(it, is_cli) && is_stranger(it)),
            ..Conversation::default()
        };
        for (message, is_cli) in messages {
            if is_own(message.process, is_cli) {
                conversation.is_whole &= !(message.cut && message.kind == MessageKind::Call);
                conversation.own.push(message);
            } else {
                conversation.is_whole &=
                    message.kind != MessageKind::Call || is_stranger(message.process);
                conversation.others.push(message);
            }
        }
        Ok(conversation)
    }
}
