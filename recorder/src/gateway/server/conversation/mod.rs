//! Reads the conversation out of the traffic to a model, as it passes. Nothing here changes a byte.
//!
//! `framing` cuts a stream into JSON documents, `request` and `answer` find the messages in those,
//! and `tap` reports them to the recorder.

mod answer;
mod api;
mod framing;
mod request;
mod tap;
#[cfg(test)]
mod tests;

pub(super) use api::Api;
pub(super) use tap::{Exchange, Tap};
