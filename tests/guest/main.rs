//! Tests that change the machine that they run on, or need a particular one. Only `cargo xtask vm` runs them.
#![cfg(feature = "record")]

mod example;
mod filesystems;
mod hooks;
mod package;
#[path = "../scene/mod.rs"]
mod scene;
mod systemd;
