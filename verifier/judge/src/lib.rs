//! The trusted core of deed's verifier: one model of a recorded run, and verdicts over it.
//!
//! Read it in this order:
//!
//! 1. `truth` has the three values of a [`Verdict`], and `report` the other types that the judge returns.
//! 2. [`glob`] matches paths, and `search` matches regexes in text that may have masks.
//! 3. [`model`] follows a run's records: its processes, its files under every name, and its gaps.
//! 4. `policy` parses the rules.
//! 5. `verdict` holds the [`Judge`], which tests each record against the rules.
//!
//! The words that it uses:
//!
//! - *Witness*: a source of evidence. Verdicts use three: kernel events, file snapshots and printed output.
//! - *Gap*: a note that a witness may have missed something, such as events that the kernel dropped.
//! - *Seal*: the signed end of a recording. A recording that was cut short has none.
//! - *Mask*: the text that the recorder stores in place of a secret.
//! - *Leaf*: an `event`, `file` or `output` test in a rule. `all`, `any`, `not` and `sequence` join leaves.
//! - *Doubt*: a reason, such as a gap, why a leaf with no match is `Unknown` and not `NotMatched`.
//! - *Selector*: a set of paths, given as globs to match and globs to leave out (`path` and `except`).
//! - *Label*: a fact about an event that no one field gives, such as `outbound`. A leaf's `is` tests it.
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
mod truth;
mod verdict;

pub use policy::{Policy, PolicyError, Severity};
pub use report::{Acceptance, Ancestor, ChangedFile, Citation, Labelled, RuleReport};
pub use truth::{Strength, Verdict};
pub use verdict::Judge;
