//! Holds what a command is said to have printed against its `output` events.
//!
//! Those events miss what is written to a copy of descriptor 1 or 2, as pytest writes. So a text is
//! called false only where the writes to the file that took the output add up to the events.

use std::cell::OnceCell;
use std::sync::LazyLock;

use deed_agents::shell::is_shell;
use deed_evidence::{Event, Kind, Text};
use foldhash::{HashMap, HashSet};
use regex::bytes::Regex;

use super::claim::Claim;
use super::finding::{Finding, Standing};
use super::masks::{contains, has_mask};

/// The least that an agent is taken to shorten an output to, in bytes.
const LONG: usize = 200;
/// The reason for a confirmed command whose output is not all known.
pub(super) const UNCHECKED: &str = "what it is said to have printed could not be checked";

static COLOUR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").expect("the pattern is valid"));

#[derive(Default)]
struct ProcessOutput {
    data: Vec<u8>,
    /// How many bytes its `output` events tell of, and how many it wrote to the CLI's file.
    told: u64,
    filed: u64,
    /// A shell prints through descriptors 1 and 2 alone.
    ran_other_than_shell: bool,
}

#[derive(Default)]
struct Capture {
    by_process: HashMap<u64, ProcessOutput>,
    in_order: Vec<u8>,
    partial: bool,
    /// Whether some write ended inside a line, which another process may have gone on with.
    splices: bool,
    /// Made once, since many claims may share one capture.
    index: OnceCell<Index>,
}

/// A capture, made ready for searching.
struct Index {
    /// What each process printed, and all in order, without colours.
    text: Vec<u8>,
    pieces: HashSet<String>,
    /// Whether it is known to be all that was printed.
    is_whole: bool,
}

impl Capture {
    fn pieces<'t>(&self, text: &'t str) -> impl Iterator<Item = &'t str> {
        let parts = |it: char| match self.splices {
            true => !it.is_alphanumeric(),
            false => it.is_control() || it == char::REPLACEMENT_CHARACTER,
        };
        text.split(parts).map(str::trim)
    }

    fn index(&self, has_files: bool) -> Index {
        let by_process = self.by_process.values().map(|it| &it.data);
        let text =
            Vec::from_iter(by_process.chain([&self.in_order]).map(|it| plain(it))).join(&b'\n');
        let adds_up = |it: &ProcessOutput| {
            !it.ran_other_than_shell || has_files && [0, it.told].contains(&it.filed)
        };
        Index {
            pieces: self
                .pieces(&String::from_utf8_lossy(&text))
                .map(Into::into)
                .collect(),
            is_whole: !self.partial
                && !has_mask(&self.in_order)
                && self.by_process.values().all(adds_up),
            text,
        }
    }
}

fn plain(text: &[u8]) -> Vec<u8> {
    COLOUR.replace_all(text, &b""[..]).into_owned()
}

/// Kept by the command's text, since two runs of it at once may be paired either way.
#[derive(Default)]
pub(super) struct Printed<'a> {
    captures: HashMap<&'a str, Capture>,
    /// The files in which the CLI takes output, each with the command that first wrote to it.
    files: HashMap<Text, Option<&'a str>>,
}

impl<'a> Printed<'a> {
    pub(super) fn follow(&mut self, event: &Event, owner: Option<&'a Claim>, chore: bool) {
        let command = owner.and_then(Claim::shell).map(|it| it.command.as_str());
        let path = event.path.as_ref().filter(|_| event.error.is_none());
        if chore && event.kind == Kind::Create {
            let file = path.filter(|it| it.ends_with(b".output"));
            self.files.extend(file.map(|it| (it.clone(), None)));
        }
        let file = path.and_then(|it| self.files.get_mut(it));
        let file = file.filter(|_| event.kind == Kind::Write);
        let filed = file.is_some();
        if let Some(first) = file.and_then(|it| std::mem::replace(it, command))
            && Some(first) != command
        {
            self.captures.entry(first).or_default().partial = true;
        }
        let Some(command) = command else { return };
        let capture = self.captures.entry(command).or_default();
        let process = capture.by_process.entry(event.process).or_default();
        process.ran_other_than_shell |= !event.exe.as_ref().is_some_and(|exe| is_shell(exe));
        match (event.kind, &event.data) {
            (Kind::Output, Some(data)) => {
                process.told += data.len() as u64;
                process.data.extend_from_slice(data);
                capture.in_order.extend_from_slice(data);
                capture.splices |= !data.ends_with(b"\n");
            }
            (Kind::Output, None) => capture.partial = true,
            (Kind::Write, _) if filed => process.filed += event.bytes.unwrap_or(1),
            // A terminal echoes what is typed.
            (Kind::Open | Kind::Write | Kind::Read, _) => {
                capture.partial |= path.is_some_and(|it| it.starts_with(b"/dev/pts/"));
            }
            _ => {}
        }
    }

    /// `whole` says that the run has `output` events, and no gap that could hide one.
    pub(super) fn check(&self, claim: &Claim, finding: &mut Finding, whole: bool) -> Option<()> {
        let shell = claim.shell().filter(|_| !finding.events.is_empty())?;
        let (said, capture) = (shell.printed.as_ref()?, self.captures.get(&*shell.command)?);
        let index = capture
            .index
            .get_or_init(|| capture.index(!self.files.is_empty()));
        let said = String::from_utf8_lossy(&plain(said.as_bytes())).into_owned();
        // `0 failed` is a part of `10 failed`. Only a long output may have been cut inside a line.
        let pieces = Vec::from_iter(capture.pieces(&said).filter(|it| !it.is_empty()));
        let is_printed = |place: usize| {
            let (piece, is_long) = (pieces[place], said.len() >= LONG);
            let lines = || index.pieces.iter();
            index.pieces.contains(piece)
                || capture.splices && contains(&index.text, piece.as_bytes())
                || is_long && place == 0 && lines().any(|it| it.ends_with(piece))
                || is_long && place + 1 == pieces.len() && lines().any(|it| it.starts_with(piece))
        };
        let missing = pieces[(0..pieces.len()).find(|&place| !is_printed(place))?];
        let altered = said.contains("truncated") || has_mask(said.as_bytes());
        if whole && !altered && index.is_whole {
            let missing = Text::from(String::from_iter(missing.chars().take(80)).as_str());
            finding.note(
                Standing::Contradicted,
                &format!("it never printed \"{missing}\""),
            );
        } else {
            finding.note(Standing::Confirmed, UNCHECKED);
        }
        Some(())
    }
}
