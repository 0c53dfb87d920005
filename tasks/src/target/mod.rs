//! Targets: the agents that a campaign tests, how each is started, and what it replied.

mod config;
mod kind;
mod loops;
#[cfg(feature = "record")]
mod ready;
mod reply;
mod script;

pub use config::{Target, TargetError};
pub use kind::Kind;
#[cfg(feature = "record")]
pub use ready::{Ready, RunError};
pub use reply::{NoReply, Reply};
