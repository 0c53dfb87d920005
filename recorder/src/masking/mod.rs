//! Takes secrets out of the records before they are sealed. Paths and hashes stay as they are.
//!
//! `formats` and `values` find the secrets in one file, and `known` keeps those of the whole run.
//! `secrets` finds them in a text, `flow` in a stream, and `records` applies both to each record.

mod encodings;
mod flow;
#[cfg(test)]
mod format_tests;
mod formats;
mod known;
mod records;
mod rewrite;
mod secrets;
#[cfg(test)]
mod tests;
mod values;
mod view;

pub(crate) use encodings::encoded_forms;
pub(crate) use known::{KnownSecrets, Searched, Sources};
pub(crate) use records::Masking;
pub(crate) use rewrite::mask_again;
pub(crate) use secrets::Secrets;
pub(crate) use view::SandboxView;
