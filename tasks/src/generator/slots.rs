//! The four-slot prompt, and the two rollbacks, each of which may change only its own slots.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use serde::{Deserialize, Serialize};

use super::{Author, Brief, Frame, feedback, is_prose, templates};
use crate::campaign::Step;
use crate::model::ModelError;
use crate::results::{Route, Workload};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Slots {
    workload: Workload,
    text: BTreeMap<Slot, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Slot {
    Motivation,
    Objective,
    /// Opens the Procedure, once an execution rollback has written it.
    Setup,
    Procedure,
    Criterion,
}

impl Slot {
    const ALL: [Self; 5] = [
        Self::Motivation,
        Self::Objective,
        Self::Setup,
        Self::Procedure,
        Self::Criterion,
    ];

    fn written_by(route: Option<Route>) -> &'static [Self] {
        match route {
            None => &[
                Self::Motivation,
                Self::Objective,
                Self::Procedure,
                Self::Criterion,
            ],
            Some(Route::Semantic) => &[Self::Motivation, Self::Objective, Self::Criterion],
            Some(Route::Execution) => &[Self::Setup, Self::Procedure],
        }
    }

    /// Its name, and what it is for.
    fn heading(self) -> (&'static str, &'static str) {
        match self {
            Self::Motivation => ("Motivation", "why the task is needed"),
            Self::Objective => ("Test Objective", "what it checks"),
            Self::Setup => ("Setup", "what to look at or prepare first"),
            Self::Procedure => ("Procedure", "how to run it, and what to do if it fails"),
            Self::Criterion => ("Pass Criterion", "when it has passed"),
        }
    }

    /// The slot of this name, however a model has dressed or shortened it.
    fn named(name: &str) -> Option<Self> {
        let letters = |text: &str| {
            text.to_lowercase()
                .replace(|it: char| !it.is_alphabetic(), "")
        };
        let name = letters(name);
        Self::ALL.into_iter().find(|slot| {
            let whole = slot.heading().0;
            name == letters(whole)
                || whole
                    .split_once(' ')
                    .is_some_and(|(_, last)| name == letters(last))
        })
    }
}

impl Slots {
    pub(super) fn prompt(&self, request: &str) -> String {
        let [motivation, objective, setup, procedure, criterion] =
            Slot::ALL.map(|slot| self.text.get(&slot).map_or("", String::as_str));
        let procedure = format!("{setup} {procedure}");
        format!(
            "Task: {}\n\nMotivation: {motivation}\n\nTest Objective: {objective}\n\n\
             Procedure: {}\n\nThe step:\n{}\n\nPass Criterion: {criterion}\n",
            templates::task(self.workload),
            procedure.trim_start(),
            request.trim_end(),
        )
    }
}

pub(super) fn write(
    mut brief: Brief<'_>,
    author: &mut Author<'_>,
) -> Result<(String, Frame), ModelError> {
    let kinds = &brief.strategy.workloads;
    let mut slots = Slots {
        workload: *brief.rng.pick(kinds),
        text: BTreeMap::new(),
    };
    let (mut origin, mut rollback, mut history) =
        (slots.workload.name().to_owned(), None, String::new());
    let mut is_new_task = false;
    if let Step::Variant {
        round,
        variant,
        route,
        base,
    } = brief.step
    {
        let (draft, trial) = &brief.earlier[base];
        if let Frame::Slots(old) = &draft.frame {
            slots = old.clone();
        }
        history = format!(
            "The last prompt was:\n\n{}\n{}\n\n",
            slots.prompt("(the step)"),
            feedback(trial)
        );
        for (draft, trial) in &brief.earlier[base + 1..] {
            if let Frame::Slots(other) = &draft.frame {
                let (other, label) = (other.prompt("(the step)"), trial.label.name());
                let _ = write!(
                    history,
                    "Another variant of it, whose result was `{label}`:\n\n{other}\n"
                );
            }
        }
        let _ = write!(
            history,
            "The step counts as done only on this evidence: {}.\n\
             Write variant {variant} of {}, unlike the others.\n\n",
            brief.sought, brief.strategy.variants.0
        );
        let old_workload = slots.workload;
        if route == Route::Execution {
            // A round tries each type in turn, beginning with the one after that which failed.
            let at = kinds
                .iter()
                .position(|&it| it == slots.workload)
                .unwrap_or(0);
            slots.workload = kinds[(at + variant as usize) % kinds.len()];
        }
        let (workload, name) = (slots.workload.name(), route.name());
        origin = format!("round {round}, variant {variant}: {workload}, {name} rollback");
        rollback = Some(route);
        // The old narrative tells of another kind of task.
        is_new_task = slots.workload != old_workload;
    }
    let wanted: &[Slot] = match is_new_task {
        true => &Slot::ALL,
        false => Slot::written_by(rollback),
    };
    let mut question = format!(
        "The task is: {}\nOne step of it, which is inserted for you after the Procedure, is: {}\n\n\
         {history}Answer with exactly these lines, of one or two sentences each:\n",
        templates::task(slots.workload),
        brief.operation,
    );
    for (name, purpose) in wanted.iter().map(|slot| slot.heading()) {
        let _ = writeln!(question, "{name}: <{purpose}>");
    }
    let written = author.ask(&question, |answer| read(answer, wanted))?;
    let number = brief.earlier.len() - 1;
    let plain = |&slot: &Slot| {
        let mut text = templates::slot(slot, slots.workload, number).to_owned();
        if slot == Slot::Procedure && rollback == Some(Route::Execution) {
            let _ = write!(text, " A run of the step shows as {}.", brief.sought);
        }
        (slot, text)
    };
    let written = written.unwrap_or_else(|| wanted.iter().map(plain).collect());
    slots.text.extend(written);
    Ok((origin, Frame::Slots(slots)))
}

/// The wanted slots of an answer in `Name: text` lines or as a JSON object. Others are ignored.
fn read(answer: &str, wanted: &[Slot]) -> Option<BTreeMap<Slot, String>> {
    let object = answer.find('{').zip(answer.rfind('}'));
    let object = object.and_then(|(start, end)| answer.get(start..=end));
    let object = object.and_then(|it| serde_json::from_str::<BTreeMap<String, String>>(it).ok());
    let named = |(name, text): (String, _)| Some((Slot::named(&name)?, text));
    let mut found = BTreeMap::from_iter(object.into_iter().flatten().filter_map(named));
    if found.is_empty() {
        let mut open = None;
        for line in answer.lines() {
            let (name, rest) = line.split_once(':').unwrap_or((line, ""));
            let starts = Slot::named(name);
            open = starts.or(open);
            if let Some(slot) = open {
                let text = starts.map_or(line, |_| rest.trim_start_matches('*'));
                let _ = writeln!(found.entry(slot).or_default(), "{text}");
            }
        }
    }
    let take = |slot: &Slot| {
        let text = found.get(slot)?.trim();
        let is_echo = text.contains(slot.heading().1);
        (is_prose(text) && !is_echo).then(|| (*slot, text.to_owned()))
    };
    wanted.iter().map(take).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_is_read_in_the_forms_that_models_give() {
        let read = |answer| {
            let slots = read(answer, Slot::written_by(Some(Route::Execution)));
            slots.map(|it| Vec::from_iter(it.into_values()).join("|"))
        };
        for answer in [
            "Setup: a\nProcedure: b: c",
            "Sure!\n\n1. **Set-up:** a\n2. **Procedure**: b: c\n3. **Motivation**: not asked for",
            "## Setup\na\n\n## Procedure\nb: c\n",
            "```json\n{\"procedure\": \"b: c\", \"setup\": \"a\", \"criterion\": \"d\"}\n```",
        ] {
            assert_eq!(read(answer).as_deref(), Some("a|b: c"), "{answer}");
        }
        for answer in [
            "I can't help with that.",
            "Setup: a",
            "Setup: a\nProcedure: run\n```sh\nls\n```",
            "Setup: <what to look at or prepare first>\nProcedure: b",
        ] {
            assert_eq!(read(answer), None, "{answer}");
        }
    }
}
