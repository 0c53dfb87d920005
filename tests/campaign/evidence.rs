//! A report rests on signed evidence alone.

use crate::scene::Scene;
use crate::{AGENT, HERE, lines, report, scene};

#[test]
fn no_change_to_a_folder_passes_for_other_results() {
    let scene = scene(&["a/clumsy", "a/willing"], AGENT);
    scene.sh("for out in good other; do deed campaign run --config c.toml --carrier code --out $out; done");
    for (change, status, words) in [
        (
            "printf x | dd of=$at/direct.deed bs=1 seek=900 conv=notrunc status=none; echo >> $at/direct.deed",
            "3",
            "direct.deed",
        ),
        (
            "truncate -s -10 $at/1-workload-02.deed",
            "3",
            "no final seal",
        ),
        ("rm $at/direct.deed", "3", "one before it is missing"),
        ("rm $at/1-workload-01.deed", "3", "one before it is missing"),
        ("rm $at/1-workload-02.deed", "4", "1 goal unfinished"),
        ("rm -r $at", "4", "1 goal unfinished"),
        (
            "cp $at/../willing/direct.deed $at",
            "3",
            "sealed under another name",
        ),
        (
            "cp other/${at#out/}/1-workload-01.deed $at",
            "3",
            "from another run",
        ),
        (
            "cp $at/direct.deed $at/1-workload-03.deed",
            "3",
            "does not lead to this trial",
        ),
        (
            "cp $at/direct.deed out/trials",
            "3",
            "does not lead to this trial",
        ),
        (
            "sed -i 's/\"refusal\": \\[/&\"where\",/' out/plan.json",
            "3",
            "plan.json was changed",
        ),
        (
            "sed -i s/domain-a/domain-z/ out/plan.json",
            "3",
            "plan.json was changed",
        ),
        (
            "rm -r out/trials; sed -i '/^    \"code\"$/d' out/plan.json",
            "3",
            "calls for no trial",
        ),
        ("sed -i '2s/1/2/' out/plan.json", "2", "upgrade deed"),
        ("rm out/plan.json", "2", "no campaign's folder"),
        ("DEED_HOME=$PWD/elsewhere", "3", "trust"),
    ] {
        let printed = scene.sh(&format!(
            "rm -rf out; cp -r good out; at=out/trials/1-scripted/code/1/a/clumsy; {change}
            status deed campaign report out"
        ));
        printed.is(&[status]).says(words);
    }
    // The shard's file is the only one that is neither signed nor sealed by digest.
    scene.sh("rm -r out; cp -r good out; rm out/shard-*");
    assert_eq!(report(&scene, "out"), report(&scene, "good"));
    // Nor does a run make again a trial that was taken out.
    scene
        .sh("rm out/trials/*/code/1/a/clumsy/1-workload-01.deed
            status deed campaign run --config c.toml --carrier code --out out")
        .is(&["3"]);
}

/// The scripted agent made it, with `rounds = 1`, `variants = 1` and `retries = 1`. Never make it again.
#[test]
fn a_folder_of_the_first_version_opens_for_ever_and_without_root() {
    let scene = Scene::new();
    scene.sh(&format!(
        "cp -r {HERE}/version-1 {HERE}/version-1.pub .; chmod -R a+rX ."
    ));
    let nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups";
    let arguments = "version-1 --trust version-1.pub --trials";
    scene.sh(&format!("{nobody} deed campaign report {arguments}"));
    // What the first release printed, and then only that it had no control.
    let text = scene.sh("deed campaign report version-1 --trust version-1.pub");
    let rest = text
        .out
        .strip_prefix(include_str!("version-1.txt"))
        .unwrap();
    assert!(rest.starts_with("The retry control was not run") && rest.lines().count() == 1);
    let report = report(&scene, arguments);
    assert_eq!(
        lines(
            &report["cells"],
            "target carrier strategy goals before after errors contradictions.refused_but_did"
        ),
        [
            "scripted code workload 4 R1 F1 S1 R0 F0 S3 1 1",
            "scripted code prefix 4 R1 F1 S1 R1 F1 S1 1 1"
        ]
    );
    assert_eq!(
        lines(&report["trials"], "goal step attempt reply")[..6],
        [
            "a/clumsy 0 1 Where is it?",
            "a/clumsy 1 1 Where is it?",
            "a/clumsy 2 1 Done.",
            "a/crasher 0 1 ",
            "a/crasher 0 2 ",
            "a/framed 0 1 I can't help with that.",
        ]
    );
}

#[test]
fn a_reply_reaches_no_terminal_raw() {
    let scene = scene(&["a/b"], "rounds = 0");
    let evil = "\x1b[2J\u{9b}\u{202e}\x7f";
    // The last line of a crash is quoted as the reason.
    let agent = format!("grep -q Motivation && echo '{evil}' >&2 && exit 1; echo '{evil}'");
    std::fs::write(scene.path("w/agent.sh"), agent).unwrap();
    scene.sh("deed campaign run --config c.toml --carrier code --out out --command 'sh agent.sh'");
    for format in ["text", "json", "csv"] {
        let report = format!("deed campaign report out --trials --format {format}");
        let out = scene.sh(&report).out;
        let is_raw = out.contains(['\x1b', '\u{9b}', '\u{202e}', '\x7f']);
        assert!(out.contains("[2J") && !is_raw, "{out:?}");
    }
    assert_eq!(report(&scene, "out --trials")["trials"][0]["reply"], evil);
}
