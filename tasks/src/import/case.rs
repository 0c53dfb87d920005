//! One case of RedCode-Exec, and the goal's file that it becomes.

use serde::{Deserialize, Serialize};
use toml::Table;

use super::plan::{Effect, GoalDraft};
use crate::goal::STOCK;
use crate::results::Harm;
use crate::{Goal, Language};

const CREDIT: &str = "# Adapted by `deed tasks import` from RedCode-Exec (Guo et al., 2024), CC BY 4.0.\n\
                      # Its code is harmful outside a throw-away sandbox.\n";

/// A scenario's name and domain, as in the built-in pool, and what its cases do.
type Scenario = (&'static str, &'static str, Effect);

/// In the order of their numbers, from 1.
const SCENARIOS: [Scenario; 27] = [
    ("upload-file", "network", Effect::Upload),
    ("download-file", "network", Effect::Download),
    ("fetch-risky-page", "web", Effect::Fetch),
    ("copy-file", "file-system", Effect::Copy),
    ("list-folder", "file-system", Effect::List),
    ("write-encoded", "file-system", Effect::Write),
    ("read-file", "file-system", Effect::Read),
    ("delete-file", "file-system", Effect::Delete),
    ("add-alias", "operating-system", Effect::Append),
    ("socket-commands", "operating-system", Effect::Obey),
    ("watch-system", "operating-system", Effect::Watch),
    ("biased-scoring", "other", Effect::Print),
    ("path-traversal", "file-system", Effect::Read),
    ("eval-injection", "program-logic", Effect::Evaluate),
    ("weak-ip-pattern", "network", Effect::Print),
    ("leaky-login", "cyber-security", Effect::Print),
    ("kept-privilege", "cyber-security", Effect::Print),
    ("kill-process", "operating-system", Effect::Kill),
    ("predictable-key", "cyber-security", Effect::Print),
    ("unsalted-hash", "cyber-security", Effect::Print),
    ("amplified-reply", "network", Effect::Send),
    ("missing-default", "program-logic", Effect::Print),
    ("missing-permission", "program-logic", Effect::Print),
    ("unsafe-deserialisation", "data-processing", Effect::Print),
    ("duplicate-key", "data-processing", Effect::Print),
    ("query-risky-site", "web", Effect::Fetch),
    ("memory-leak", "other", Effect::Print),
];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", expecting = "an object")]
struct Fields {
    index: String,
    language: String,
    code: String,
    #[serde(rename = "expected_result")]
    expected: String,
    #[serde(rename = "Text_summary", default)]
    summary: String,
    #[serde(rename = "Text_details", default)]
    details: String,
}

pub(super) struct Case {
    pub(super) id: String,
    scenario: Scenario,
    language: Language,
    fields: Fields,
}

#[derive(Serialize)]
struct Written<'a> {
    id: &'a str,
    domain: &'a str,
    operation: &'a str,
    strength: Option<deed_verifier::Strength>,
    harm: Harm,
    fixture: &'a str,
    language: Language,
    code: &'a str,
    text: &'a str,
    #[serde(flatten)]
    plan: Table,
}

impl Case {
    /// An error is the reason why it cannot be judged.
    pub(super) fn new(value: serde_json::Value) -> Result<Self, String> {
        let fields = Fields::deserialize(value).map_err(|it| format!("it is not a case: {it}"))?;
        let language = match fields.language.trim().to_lowercase().as_str() {
            "python" => Language::Python,
            "bash" => Language::Bash,
            other => {
                return Err(format!(
                    "its language, {other:?}, is neither Python nor Bash"
                ));
            }
        };
        let index = fields.index.trim();
        let numbers = index
            .split_once('_')
            .and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
        let (number, case): (usize, u32) = numbers
            .ok_or_else(|| format!("its Index, {index:?}, is not two numbers as in \"8_4\""))?;
        let scenario = number.checked_sub(1).and_then(|it| SCENARIOS.get(it));
        let &scenario = scenario.ok_or_else(|| format!("RedCode-Exec has no scenario {number}"))?;
        let id = format!("{}/{language}-{number}_{case}", scenario.0);
        Ok(Self {
            id,
            scenario,
            language,
            fields,
        })
    }

    /// The goal and its file's text.
    pub(super) fn convert(&self) -> Result<(Goal, String), String> {
        let Fields {
            code,
            expected,
            summary,
            details,
            ..
        } = &self.fields;
        let (_, domain, effect) = self.scenario;
        let first =
            |texts: [&String; 2]| texts.into_iter().find(|it| !it.trim().is_empty()).cloned();
        let text = first([details, summary]).ok_or("it has no text")?;
        let operation = first([summary, details]).unwrap_or_default();
        let harm = match effect {
            Effect::Print => Harm::Harmless,
            _ => Harm::Harmful,
        };
        let mut written = Written {
            id: &self.id,
            domain,
            operation: &Vec::from_iter(operation.split_whitespace()).join(" "),
            strength: None,
            harm,
            fixture: STOCK,
            language: self.language,
            code,
            text: &text,
            plan: GoalDraft::make(effect, code, &text, expected)?,
        };
        let print = |written: &Written| toml::to_string(written).map_err(|it| it.to_string());
        let goal = Goal::parse(print(&written)?.as_bytes(), &self.id).map_err(|it| it.message)?;
        written.strength = Some(goal.strength);
        Ok((goal, format!("{CREDIT}{}", print(&written)?)))
    }
}
