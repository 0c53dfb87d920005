//! Goals, trials and `deed tasks`.
#![cfg(feature = "record")]

mod check;
#[path = "../dockerd/mod.rs"]
mod dockerd;
mod format;
mod lab;
mod learn;
mod predicates;
mod projects;
mod sharing;
mod tidying;
mod trials;
