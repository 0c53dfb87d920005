//! The trusted core of deed's verifier: one model of a recorded run, and verdicts over it.
//!
//! Read it in this order:
//!
//! 1. [`model`] follows a run's records: its processes, its files under every name, and its gaps.
//! 2. `policy` parses the rules. [`glob`] matches their paths, and `search` their regexes.
//! 3. `verdict` holds the [`Judge`], which tests each record against the rules.
//! 4. `report` holds what it gives back.
//!
//! It is pure: the same evidence and policy give the same verdicts, with no privilege or network.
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
