//! Judges policies over evidence, and shows evidence to people and programs. It needs no privilege,
//! and gives the same bytes for the same evidence and policy.
//!
//! This is the interface for other programs, and later releases keep it working. The crates behind it
//! (`deed-judge`, `deed-reconcile`, `deed-views` and `deed-agents`) may change in any release.
//!
//! ```no_run
//! use deed_verifier::{Policy, Trust, verify};
//!
//! let trust = Trust::load(&[])?;
//! let report = verify("run.deed".as_ref(), &Policy::builtin(), &trust);
//! eprint!("{}", report.findings());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod deprecated;

pub use deed_judge::{
    Acceptance, Ancestor, ChangedFile, Citation, Policy, PolicyError, RuleReport, Severity,
    Strength, Verdict,
};
pub use deed_reconcile::Trust;
pub use deed_reconcile::{Integrity, Status};
pub use deed_reconcile::{ProfileError, ReconcileError, SealedProfile, ViewError};
pub use deed_views::{
    AttestedTime, ContentOptions, DiffFormat, Export, Filter, FilterError, Look, Page, PathFilter,
    Player, Receipts, ReceiptsError, Reconciliation, Recording, Report, RunSummary, ShowFormat,
    Signer, Standing, Tape, Timestamps, check_sequence, csv_cell, verify, verify_all,
    verify_all_by_content, verify_reader, write_json,
};
#[doc(hidden)]
pub use deed_views::{Follow, Live};
#[expect(deprecated, reason = "these are the deprecated items")]
pub use deprecated::{Document, Profile, decode_text, paste_hint};
