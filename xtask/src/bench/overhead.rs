//! What recording costs the command that is recorded.

use std::fs;

use anyhow::Result;

use super::lab::Lab;
use super::samples::{interleave, seconds};
use super::sandboxes::Sandboxes;
use super::{Line, peers};
use crate::process::{Run as _, cargo};

const MANIFEST: &str = r#"
[package]
name = "work"
edition = "2024"

[dependencies]
regex = "1"
serde = { version = "1", features = ["derive"] }
serde_json = "1"
"#;
const PROGRAM: &str = r#"
#[derive(serde::Serialize)]
struct Found(bool);

fn main() {
    let found = Found(regex::Regex::new("a+").unwrap().is_match("banana"));
    println!("{}", serde_json::to_string(&found).unwrap());
}
"#;
const FORKS: &str = "i=0; while [ $i -lt 2000 ]; do /bin/true; i=$((i + 1)); done";
const TREE: &str = "for turn in 1 2 3; do
    cp -r source copy; find copy -type f -exec cat {} + >/dev/null; rm -r copy
done";
/// Needs [`archive`].
pub(super) const FILES: &str = "tar -xf ../files.tar; grep -rq absent tree || :; rm -r tree";

/// Makes the archive that [`FILES`] unpacks.
pub(super) fn archive(lab: &Lab) -> Result<()> {
    lab.fill("tree", 30_000)?;
    lab.shell("tar -cf ../files.tar -C .. tree; rm -r ../tree")
        .run()
}

pub(super) fn build(lab: &Lab) -> Result<Vec<Line>> {
    for folder in ["work/src", "work/.cargo"] {
        fs::create_dir(lab.path(folder))?;
    }
    fs::write(lab.path("work/Cargo.toml"), MANIFEST)?;
    fs::write(lab.path("work/src/main.rs"), PROGRAM)?;
    let config = cargo("vendor ../vendor")
        .current_dir(lab.path("work"))
        .output()?;
    fs::write(lab.path("work/.cargo/config.toml"), config.stdout)?;
    // The toolchain itself, since rustup would look for it in the throw-away home.
    let toolchain = crate::process::command("rustc")
        .args(["--print", "sysroot"])
        .read(0)?;
    let script = format!(
        "PATH='{}/bin':$PATH cargo build --offline --quiet",
        toolchain.trim()
    );
    let clean = || lab.shell("rm -rf target").run().and_then(|()| lab.settle());
    let [bare, ours] = interleave(
        lab.runs,
        [
            &|| clean().and_then(|()| seconds(&mut lab.shell(&script))),
            &|| clean().and_then(|()| lab.record(&script)),
        ],
    )?;
    let work = "a clean `cargo build` with regex, serde and serde_json";
    Ok(vec![Line::at_most(work, &ours, ("bare", &bare), 1.02)])
}

/// The lines of a script that runs bare, recorded, and in the other sandboxes.
fn compare(lab: &Lab, rounds: usize, script: &str, work: &str, limit: f64) -> Result<Vec<Line>> {
    let (sandboxes, words) = (Sandboxes::new(lab)?, ["sh", "-ec", script]);
    let [bare, ours, bubblewrap, runtime] = interleave(
        rounds,
        [
            &|| lab.settle().and_then(|()| seconds(&mut lab.shell(script))),
            &|| lab.settle().and_then(|()| lab.record(script)),
            &|| lab.settle().and_then(|()| sandboxes.bubblewrap(&words)),
            &|| lab.settle().and_then(|()| sandboxes.runtime(&words)),
        ],
    )?;
    let mut lines = vec![Line::at_most(work, &ours, ("bare", &bare), limit)];
    lines.extend(Sandboxes::lines([&bubblewrap, &runtime], ("bare", &bare)));
    Ok(lines)
}

pub(super) fn forks(lab: &Lab) -> Result<Vec<Line>> {
    compare(lab, 3 * lab.runs, FORKS, "2,000 fork/execs", 1.1)
}

pub(super) fn tree(lab: &Lab) -> Result<Vec<Line>> {
    for part in 0..10 {
        lab.fill(&format!("work/source/crates/part_{part}/src"), 1000)?;
    }
    lab.commit()?;
    let work = "copy, read and delete a tree of 10,000 files, three times";
    compare(lab, 2 * lab.runs, TREE, work, 1.4)
}

pub(super) fn files(lab: &Lab) -> Result<Vec<Line>> {
    archive(lab)?;
    let work = "untar, grep and delete 30,000 files";
    let mut lines = compare(lab, 2 * lab.runs, FILES, work, 1.3)?;
    // The tracers are slow, and far from their limits.
    let [bare, ours, bpftrace, strace] = interleave(
        lab.runs.min(3),
        [
            &|| lab.settle().and_then(|()| seconds(&mut lab.shell(FILES))),
            &|| lab.settle().and_then(|()| lab.record(FILES)),
            &|| lab.settle().and_then(|()| peers::bpftrace(lab, FILES)),
            &|| lab.settle().and_then(|()| peers::strace(lab, FILES)),
        ],
    )?;
    let added = ours.over(&bare).median() - 1.0;
    for (name, peer, target, limit) in [
        ("bpftrace", bpftrace, "less", 1.0),
        ("`strace -f`", strace, "≤ 10%", 0.1),
    ] {
        let theirs = peer.over(&bare);
        let share = added / (theirs.median() - 1.0);
        lines.push(Line::new(
            "",
            format!("{name}, {} of bare", theirs.times()),
            format!("adds {:.0}% of what that adds", 100.0 * share),
            target,
            share <= limit,
        ));
    }

    let events = lab.events("last.deed")?;
    let size = fs::metadata(lab.path("last.deed"))?.len() as f64 / events as f64;
    lines.push(Line::new(
        "its evidence, header and seal included",
        format!("{events} events"),
        format!("{size:.1} bytes an event"),
        "≤ 20",
        size <= 20.0,
    ));
    Ok(lines)
}
