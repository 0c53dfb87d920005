//! Black-box tests of what an auditor uses: sets and receipts, exports, patches and replay.
//! Each export is read back by a program that is not deed.

#[cfg(feature = "record")]
mod action;
mod command_line;
mod outside;
mod patches;
mod receipts;
mod replay;
mod results;
#[allow(dead_code, reason = "each test program uses a part")]
#[path = "../verifier/run.rs"]
mod run;
#[cfg(feature = "record")]
#[path = "../scene/mod.rs"]
mod scene;
mod sequence;
mod timelines;
mod timestamps;
