//! What the probes record of workloads whose effects are known. These run on every tested kernel.
#![cfg(feature = "record")]

mod bytes;
mod differential;
mod events;
mod filesystems;
mod levels;
mod loading;
mod paths;
mod preemption;
mod processes;
mod races;
mod run;
#[path = "../scene/mod.rs"]
mod scene;
mod side_doors;
#[path = "../site/mod.rs"]
mod site;
#[path = "../workload/mod.rs"]
mod workload;

/// `cargo xtask vm` runs this on the host, to build the workload for its guests.
#[test]
fn the_workload_runs_unrecorded() {
    let scene = scene::Scene::new();
    let script = format!("{}; wc -c < first", *workload::WORKLOAD);
    let done = std::process::Command::new("sh")
        .args(["-c", &script])
        .current_dir(scene.path("w"))
        .output();
    assert_eq!(done.unwrap().stdout, b"5\n");
}
