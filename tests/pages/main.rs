//! The HTML reports, driven in headless Chromium. Every test fails on a console error or a request.

mod account;
#[cfg(feature = "record")]
mod agent;
mod browser;
#[cfg(feature = "record")]
mod campaign;
mod command;
mod large;
mod place;
#[allow(dead_code, reason = "this program uses a part")]
#[path = "../verifier/run.rs"]
mod run;
#[cfg(feature = "record")]
#[path = "../scene/mod.rs"]
mod scene;
#[cfg(feature = "record")]
#[allow(dead_code, reason = "this program uses a part")]
#[path = "../agents/stage.rs"]
mod stage;
mod text;
mod verdicts;
mod views;

use browser::Browser;
use run::Desk;

/// Reports on the desk's `a.deed`, which must give the exit status `code`, and opens the page.
#[track_caller]
fn report(desk: &Desk, flags: &str, code: i32) -> Browser {
    let done = desk.deed(&format!("report a.deed -o a.html {flags}"));
    assert_eq!(done.code, code, "{done:?}");
    Browser::open(&desk.0.path().join("a.html"))
}

/// How a page sums up `matched` findings of the built-in policy.
fn built_in_matched(matched: usize) -> String {
    let all = deed_verifier::Policy::BUILTIN.matches("[[rule]]").count();
    format!("{matched} of {all} rules matched")
}
