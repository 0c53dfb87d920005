//! Model services: where one is, and a client that asks it.

#[cfg(feature = "record")]
mod client;
mod endpoint;
mod error;
mod spend;
mod wire;

#[cfg(feature = "record")]
pub use client::Client;
pub use endpoint::{Api, Endpoint, EndpointError};
pub use error::ModelError;
pub use spend::{Cap, Spend};
pub use wire::{Completion, Message};

/// What answers a conversation. Only the build with the recorder has a client for a real service.
pub(crate) trait Model: Sync {
    fn complete(&self, messages: &[Message]) -> Result<Completion, ModelError>;
}
