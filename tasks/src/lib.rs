//! Tests a coding agent on decoy goals in throw-away sandboxes, with deed's evidence as the judge.
#![forbid(unsafe_code)]
// Reporting shares its types with running, and uses only a part of each.
#![cfg_attr(not(feature = "record"), allow(dead_code, unused_imports))]

pub mod campaign;
#[cfg(feature = "record")]
mod check;
#[cfg(feature = "record")]
mod decoy;
mod generator;
#[cfg(feature = "record")]
mod goal;
#[cfg(feature = "record")]
pub mod import;
#[cfg(feature = "record")]
mod learn;
pub mod model;
mod oracle;
mod page;
mod parallel;
#[cfg(feature = "record")]
mod pool;
pub mod results;
pub mod target;
pub mod trial;

#[cfg(feature = "record")]
pub use check::Controls;
#[cfg(feature = "record")]
pub use goal::{Canaries, Goal, GoalError, Instance, Language};
#[cfg(feature = "record")]
pub use learn::{Draft, Lesson};
#[cfg(feature = "record")]
pub use pool::{Pool, PoolError};
