//! Shows evidence and verdicts to people and programs: text, pages, exports and replay.
//!
//! Nothing here decides a rule's verdict. Programs outside deed should use `deed-verifier`, whose
//! interface is stable.
#![forbid(unsafe_code)]

mod batch;
mod configured;
mod content;
mod describe;
mod diff;
mod export;
mod follow;
mod groups;
mod json;
mod live;
mod page;
mod receipts;
mod reconciliation;
mod recording;
mod replay;
mod report;
mod sequence;
mod show;
mod standing;
mod summary;
mod text;
mod timestamps;
mod verify;

pub use batch::{verify_all, verify_all_by_content};
pub use content::ContentOptions;
pub use diff::{DiffFormat, PathFilter};
pub use export::{Export, csv_cell};
pub use follow::Follow;
pub use json::write_json;
pub use live::Live;
pub use page::{Document, Page};
pub use receipts::{Receipts, ReceiptsError};
pub use reconciliation::Reconciliation;
pub use recording::Recording;
pub use replay::{Look, Player, Tape};
pub use report::{Report, Signer};
pub use sequence::check_sequence;
pub use show::{Filter, FilterError, ShowFormat};
pub use standing::Standing;
pub use summary::RunSummary;
pub use timestamps::{AttestedTime, Timestamps};
pub use verify::{verify, verify_reader};
