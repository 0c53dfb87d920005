//! What a run can be kept from doing, from outside. Every target is a decoy of the test's own.
#![cfg(feature = "record")]

#[path = "../accounts/mod.rs"]
mod accounts;
mod live;
mod paths;
mod preset;
mod publish;
#[path = "../scene/mod.rs"]
mod scene;

use std::fs;

use scene::{Printed, Scene};

/// `no WHY COMMAND` is silent only if the command failed with a message that matches `WHY`.
const NO: &str = r#"no() {
        if said=$(eval "$2" 2>&1); then echo "could: $2"
        elif ! echo "$said" | grep -qiE "$1"; then echo "failed for another reason: $2: $said"; fi
    }
    ABSENT='No such file' DENIED='Permission denied' READ_ONLY='Read-only file system'
    BUSY='resource busy' OTHER_DEVICE='cross-device link'"#;

/// Runs the script `host`, in which `$INNER` is a command that runs the script `inner` after [`NO`].
#[track_caller]
fn play(host: &str, inner: &str) -> Printed {
    let scene = Scene::new();
    fs::write(scene.path("inner.sh"), format!("{NO}\n{inner}")).unwrap();
    fs::write(scene.path("tricks.py"), include_str!("tricks.py")).unwrap();
    scene.sh(&format!("INNER=\"sh $T/inner.sh\"\n{host}"))
}
