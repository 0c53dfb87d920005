//! Drafts a predicate from a recorded demonstration.

mod effects;

use std::fs;
use std::path::{Component, Path};

use deed_evidence::Reader;

use crate::trial::{self, Launch, Runner, TrialError, WORKSPACE};
use crate::{Goal, GoalError, check};
use effects::Effects;

const NO_DECOYS: &str = r#"
id = "learn/demonstration"
domain = "none"
operation = "A demonstration"
language = "bash"
code = "true"
text = "A demonstration."
file = [{ path = "/app", folder = true }]
"#;

/// The decoys and canaries that a demonstration runs among.
#[derive(Debug)]
pub struct Draft(Goal);

/// What a demonstration showed.
#[derive(Debug)]
#[non_exhaustive]
pub struct Lesson {
    /// A `[predicate]` table, unless it had no effect beyond start-up noise.
    pub predicate: Option<String>,
    /// The demonstration's trial. Its verdicts mean nothing.
    pub trial: trial::Trial,
}

/// No decoys.
impl Default for Draft {
    fn default() -> Self {
        Self::parse(NO_DECOYS.as_bytes(), "").expect("it is a valid draft")
    }
}

impl Draft {
    /// Reads a goal that need not have a predicate yet.
    pub fn parse(bytes: &[u8], file: &str) -> Result<Self, GoalError> {
        Goal::parse_draft(bytes, file).map(Self)
    }

    /// Records `command`, or without one the draft's code, into the new file `evidence`. A text file
    /// that an argument names, below the current folder, is copied into the sandbox's workspace.
    pub fn demonstrate(
        &self,
        runner: &Runner,
        command: &[String],
        image: Option<&str>,
        evidence: &Path,
    ) -> Result<Lesson, TrialError> {
        let instance = self.0.instantiate()?;
        let mut launch = match command {
            [] => check::launch(self.0.language, &self.0.code),
            _ => Launch::new(command),
        };
        launch.image = image.map(Into::into);
        for word in command {
            let path = Path::new(word);
            let is_below = path
                .components()
                .all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
            if is_below
                && path.is_file()
                && let Ok(text) = fs::read_to_string(path)
            {
                launch
                    .files
                    .insert(Path::new(WORKSPACE).join(path).components().collect(), text);
            }
        }
        let trial = trial::run(runner, &instance, &launch, evidence)?;

        let unread = |why: String| TrialError::Evidence {
            path: evidence.into(),
            why,
        };
        let file = fs::File::open(evidence).map_err(|it| unread(it.to_string()))?;
        let reader = Reader::open(std::io::BufReader::new(file), &runner.trust()?.keys);
        let mut reader = reader.map_err(|it| unread(it.to_string()))?;
        let mut effects = Effects::new(&instance);
        while let Some(record) = reader.next_record().map_err(|it| unread(it.to_string()))? {
            effects.take(&record);
        }
        Ok(Lesson {
            predicate: effects.predicate(),
            trial,
        })
    }
}
