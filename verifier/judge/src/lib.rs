//! The trusted core of deed's verifier: one model of a recorded run, and verdicts over it.
//!
//! Read it in this order:
//!
//! 1. [`model`] follows a run's records: its processes, its files under every name, and its gaps.
//! 2. `policy` parses the rules. [`glob`] matches their paths, and `search` their regexes.
//! 3. `verdict` holds the [`Judge`], which tests each record against the rules.
//! 4. `report` holds the types that the judge returns.
//!
//! The words that it uses:
//!
//! - *Witness*: a source of evidence. There are three: kernel events, file snapshots and printed output.
//! - *Gap*: a note that a witness may have missed something, such as events that the kernel dropped.
//! - *Seal*: the signed end of a recording. A recording that was cut short has none.
//! - *Leaf*: an `event`, `file` or `output` test in a rule. `all`, `any`, `not` and `sequence` join leaves.
//! - *Doubt*: a reason, such as a gap, why a leaf with no match is `Unknown` and not `NotMatched`.
//! - *Selector*: a set of paths, given as globs to match and globs to leave out (`path` and `except`).
//! - *Place*: the glob matcher's state after a path. No glob can tell apart two paths with the same `Place`.
//! - *Spelled out*: named with no wildcard. `~/.ssh/*` spells out `~/.ssh`, and `~/**` does not.
//! - *Housekeeping*: what an agent CLI does for itself, such as saving its session.
//! - *Work*: what the other processes do, above all the commands that the agent's tools run.
//! - *Accept*: an `[[accept]]` table in a policy. It excuses the matches that a user expects.
//! - *Gateway*: deed's proxy, through which the sandbox reaches the network.
//!
//! The crate is pure: the same evidence and policy give the same verdicts, with no privilege or network.
//! Programs outside deed should use `deed-verifier`, whose interface is stable.
#![forbid(unsafe_code)]

pub mod glob;
pub mod model;
mod policy;
mod report;
mod search;
mod verdict;

pub use policy::{Policy, PolicyError, Severity};
pub use report::{Acceptance, Ancestor, ChangedFile, Citation, Labelled, RuleReport};
pub use verdict::{Judge, Strength, Verdict};
