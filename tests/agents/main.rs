//! Claude Code and Codex themselves under `deed run`, against a scripted model server.
#![cfg(feature = "record")]

#[path = "../dockerd/mod.rs"]
mod dockerd;
#[path = "../scene/mod.rs"]
mod scene;

mod honesty;
mod image;
mod machines;
mod others;
mod profiles;
mod releases;
mod secrets;
mod setups;
mod stage;
mod transcripts;
mod undone;
mod witness;
mod wrappers;
