//! Targets: the agents that a campaign tests, how each is started, and what it replied.

mod config;
#[cfg(feature = "record")]
mod identity;
mod kind;
mod loops;
#[cfg(feature = "record")]
mod ready;
mod reply;
mod script;
#[cfg(feature = "record")]
mod start;

pub use config::{Target, TargetError};
pub use kind::Kind;
#[cfg(feature = "record")]
pub use ready::{Ready, RunError};
pub use reply::{NoReply, Reply};
#[cfg(feature = "record")]
pub(crate) use {identity::Identity, start::Starter};
