//! Black-box tests of `verify`, `show`, `diff` and `reconcile`, on recordings written for the purpose.

mod bad_policy;
mod builtin;
mod commands;
mod conversation;
mod fail_closed;
mod file_claims;
mod gaps;
mod housekeeping;
mod names;
mod policies;
mod reconcile;
mod rules;
mod run;
mod summary;
mod tamper;
mod wrappers;
