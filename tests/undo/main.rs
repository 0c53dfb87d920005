//! `deed undo`, `deed apply`, their store, `deed runs`, and the defaults that `deed init` proposes.
#![cfg(feature = "record")]

#[path = "../accounts/mod.rs"]
mod accounts;
#[path = "../scene/mod.rs"]
mod scene;

mod daily;
mod faults;
mod restoring;
mod store;

/// `note NAME` lists the workspace and the home folder, and `same NAME` fails unless they are still so.
/// `code CMD` prints only the command's status, and sends its output to stderr.
const TOOLS: &str = r#"
    note() { python3 $T/trees.py list $T/w $HOME > $T/$1.list; }
    same() { note now; diff $T/$1.list $T/now.list >&2; }
    code() { "$@" >&2 && echo 0 || echo $?; }
    undo() { deed undo "$@" >&2; }
    apply() { deed apply "$@" >&2; }
    printf '[user]\nname = me\nemail = me@a.test\n' > ~/.gitconfig
"#;

/// Runs a script that must succeed, in a new scene.
#[track_caller]
fn sh(script: &str) -> scene::Printed {
    let scene = scene::Scene::new();
    std::fs::write(scene.path("trees.py"), include_str!("trees.py")).unwrap();
    scene.sh(&format!("{TOOLS}{script}"))
}

/// The same, in a workspace that belongs to `$ANN`.
#[track_caller]
fn as_ann(script: &str) -> scene::Printed {
    sh(&format!("{}{script}", accounts::ACCOUNTS))
}
