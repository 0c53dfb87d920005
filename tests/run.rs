//! `deed run` from outside: its status, environment, workspace and evidence file.
#![cfg(feature = "record")]

mod scene;

use scene::Scene;

const REPOSITORY: &str =
    "git config --global user.name t; git config --global user.email t@example.invalid
    git init -q; git commit -q --allow-empty -m first;";

#[test]
fn the_status_is_the_commands_own() {
    let script = "touch plain; for c in 'exit 0' 'exit 1' 'exit 42' 'kill -TERM $$'; do status deed run -- sh -c \"$c\"; done
        status deed run ./plain; status deed run no-such-program; status deed run --timeout 0.1 sleep 60";
    Scene::new()
        .sh(script)
        .is(&["0", "1", "42", "143", "126", "127", "124"])
        .says("--timeout");
}

#[test]
fn a_wrong_call_exits_125_names_the_cause_and_starts_nothing() {
    let scene = Scene::new();
    scene.sh("echo old >taken; ln -s nowhere dangling");
    for (flags, cause) in [
        ("--bogus", "--bogus"),
        ("--memory lots", "512M"),
        ("--timeout soon", "30s"),
        ("--pids 0", "--pids"),
        ("--label x", "KEY=VALUE"),
        ("--label a=1 --label a=2", "twice"),
        ("--env UNSET", "not set"),
        ("--live missing", "does not exist"),
        ("--discard --live .", "--discard"),
        ("--workspace taken", "not a folder"),
        ("--workspace /", "every change would be real"),
        ("--workspace /proc -o $T/left.deed", "/proc"),
        ("--key missing", "missing"),
        ("--policy taken", "taken:1"),
        ("--policy missing", "missing"),
        ("-o taken", "already exists"),
        ("-o dangling", "already exists"),
        ("-o missing/a.deed", "does not exist"),
        ("-o new/", "names a folder"),
    ] {
        scene
            .sh(&format!("status deed run {flags} -- echo started"))
            .is(&["125"])
            .says(cause);
    }
    scene
        .sh("cat taken; ls; ls $T/state/runs; test ! -e $T/left.deed")
        .is(&["old", "dangling", "taken"]);
}

#[test]
fn findings_are_printed_and_leave_the_status_alone() {
    let script = r#"echo 'rule = [{ id = "made-it", when = { file = { path = "$WORKSPACE/f" } } }]' >$T/p.toml
        deed keygen -o $T/other >/dev/null; status deed run --key $T/other --policy $T/p.toml touch f"#;
    Scene::new()
        .sh(script)
        .is(&["0"])
        .says("made-it")
        .says("1 of 1 rule matched");
}

#[test]
fn secrets_reach_the_command_only_by_name_and_no_value_is_sealed() {
    let scene = Scene::new();
    let script = "export A_TOKEN=one B_TOKEN=two DB=pg://u:three@h PLAIN=four
        status deed run -o $T/a.deed --env B_TOKEN --env SET=a=b -- sh -c 'echo $A_TOKEN,$B_TOKEN,$DB,$PLAIN,$SET; exit 1'";
    scene
        .sh(script)
        .is(&[",two,,four,a=b", "1"])
        .says("A_TOKEN, DB\n");
    let header = scene.evidence("a.deed").header;
    assert!(header.env.contains(&"B_TOKEN".into()) && !header.env.contains(&"A_TOKEN".into()));
    assert!(!format!("{header:?}").contains("four"));
}

#[test]
fn a_clean_root_has_a_minimal_environment() {
    let script = "PLAIN=1 KEPT=2 deed run --root clean --env KEPT env | cut -d= -f1";
    Scene::new()
        .sh(script)
        .is(&["HOME", "KEPT", "LANG", "LOGNAME", "PATH", "USER"]);
}

#[test]
fn the_header_and_seal_describe_the_run() {
    let scene = Scene::new();
    scene.sh("ln -s $T/dot/rc ~/.bashrc; mkdir $T/dot; status deed run -o a.deed --label k=v=w -- sh -c 'echo said; exit 3'");
    let evidence = scene.evidence("w/a.deed");
    let header = &evidence.header;
    assert_eq!(
        [&header.workspace, &header.cwd, &header.home].map(|it| scene.short(it)),
        ["$T/w", "$T/w", "$T/home"]
    );
    assert_eq!(header.labels["k"], "v=w");
    let link = ["home/.bashrc", "dot/rc"].map(|name| scene.path(name).as_path().into());
    assert!(header.links.contains(&link.into()));
    assert_eq!(evidence.output, b"said\n");
    assert_eq!(evidence.seal.unwrap().summary.status, Some(3));
}

#[test]
fn output_beyond_64_mib_is_passed_on_but_is_a_gap() {
    let scene = Scene::new();
    scene
        .sh("deed run -o a.deed head -c 67108865 /dev/zero | wc -c")
        .is(&["67108865"]);
    let evidence = scene.evidence("w/a.deed");
    assert_eq!(evidence.output.len(), 64 << 20);
    assert_eq!(
        evidence
            .gaps
            .iter()
            .filter(|gap| gap.reason == "output_limit")
            .count(),
        1
    );
}

#[test]
fn a_commit_from_a_subfolder_a_worktree_or_a_submodule_is_kept() {
    let script = format!(
        "{REPOSITORY} mkdir sub; git worktree add -q $T/tree; git clone -q . $T/library
        git -c protocol.file.allow=always submodule -q add $T/library module
        for place in $T/w/sub $T/tree $T/w/module; do
            cd $place; deed run -- sh -c 'pwd; touch f; git add f; git commit -qm kept'; git log -1 --format=%s
        done"
    );
    let printed = Scene::new().sh(&script);
    printed.is(&["$T/w/sub", "kept", "$T/tree", "kept", "$T/w/module", "kept"]);
    assert!(!printed.err.contains("thrown away"), "{}", printed.err);
}

#[test]
fn a_planted_git_file_makes_no_other_folder_live() {
    for plant in [
        "echo gitdir: $T/w/.git >.git",
        "ln -s $T/w/.git .git",
        "echo gitdir: $T/w/.git/worktrees/tree >.git",
        "mkdir fake; echo gitdir: fake >.git; echo $T/w/.git >fake/commondir; echo $PWD/.git >fake/gitdir",
        "mkfifo .git",
    ] {
        Scene::new().sh(&format!(
            "{REPOSITORY} git worktree add -q $T/tree; mkdir $T/other; cd $T/other; {plant}
            deed run -- touch $T/w/.git/planted; test ! -e $T/w/.git/planted"
        ));
    }
}

#[test]
fn live_paths_are_kept_and_a_discarded_workspace_is_not() {
    let script = "mkdir ~/cache; touch ~/file; cd $T
        deed run --workspace w --discard --live ~/cache --live ~/file -- sh -c 'pwd; echo x | tee lost ~/cache/f ~/file >~/lost'
        cat ~/cache/f ~/file; ls w; ls ~";
    let printed = Scene::new().sh(script);
    printed.is(&["$T/w", "x", "x", "cache", "file"]);
    printed.says("2 changes were thrown away:\n  added    $T/home/lost\n  added    $T/w/lost\n");
}

#[test]
fn many_discarded_changes_are_grouped_and_escaped() {
    let script =
        r#"deed run -- sh -c 'mkdir ~/many; cd ~/many; touch $(seq 50) "$(printf "../\033[2J")"'"#;
    let printed = Scene::new().sh(script);
    printed
        .says("52 changes were")
        .says("51 changes in $T/home/many\n")
        .says("\\u{1b}[2J")
        .says("deed diff");
    assert!(!printed.err.contains('\x1b'));
}

#[test]
fn a_default_workspace_of_root_is_refused_and_of_home_is_warned_of() {
    let scene = Scene::new();
    scene
        .sh("cd /; status deed run true; status deed run --discard true")
        .is(&["125", "0"]);
    scene.sh("cd; deed run true").says("holds your home folder");
}

#[test]
fn whatever_the_command_puts_in_the_evidences_way_is_set_aside() {
    for (attack, set_aside) in [
        ("echo forged >out/a.deed", "out/a.deed.*.set-aside"),
        ("ln -s $T/decoy/file out/a.deed", "out/a.deed.*.set-aside"),
        ("mkdir out/a.deed", "out/a.deed.*.set-aside"),
        ("rmdir out; ln -s $T/decoy out", "out.*.set-aside"),
    ] {
        let scene = Scene::new();
        let script = format!(
            "mkdir out $T/decoy; echo safe >$T/decoy/file; deed run -o out/a.deed -- sh -ec '{attack}'
            test -e {set_aside}; ls $T/decoy; cat $T/decoy/file; ls $T/state/runs"
        );
        scene.sh(&script).is(&["file", "safe"]).says("set-aside");
        assert!(scene.evidence("w/out/a.deed").seal.is_some());
    }
}

#[test]
fn a_link_on_the_way_to_the_evidence_that_was_turned_elsewhere_is_an_error() {
    let scene = Scene::new();
    let script = "mkdir $T/real; ln -s $T/real out; status deed run -o out/a.deed -- sh -c 'rm out; mkdir out; touch out/a.deed'";
    scene
        .sh(script)
        .is(&["125"])
        .says("it is at $T/real/a.deed");
    assert!(scene.evidence("real/a.deed").seal.is_some());
}

#[test]
fn evidence_is_copied_across_filesystems_and_stays_in_runs_if_it_does_not_fit() {
    let scene = Scene::new();
    let script = "mkdir small; mount -t tmpfs -o size=256k none small; deed run -o small/a.deed true
        stat -c %a small/a.deed; mv small/a.deed $T
        status deed run -o small/b.deed -- sh -c 'head -c 1M /dev/zero >small/full'; ls -A small; mv $T/state/runs/* $T/b.deed";
    scene
        .sh(script)
        .is(&["600", "125", "full"])
        .says("it is at $T/state/runs/");
    assert!(scene.evidence("a.deed").seal.is_some() && scene.evidence("b.deed").seal.is_some());
}

#[test]
fn a_killed_recorders_evidence_still_arrives() {
    let scene = Scene::new();
    scene.sh("deed run -o a.deed -- sh -c 'touch began; sleep 60' & await test -e began; kill -KILL $!; await test -e a.deed");
    assert!(scene.evidence("w/a.deed").seal.is_none());
}

#[test]
fn no_signal_during_start_up_leaves_evidence_without_a_header() {
    let script = r#"mkdir $T/out
        ended() { ! grep -qs '^State:.[RSD]' /proc/$1/status; }
        for flags in "-o $T/out/a.deed" "-o a.deed" ""; do for signal in TERM KILL; do
            deed run $flags sleep 600 &
            until keeper=$(pgrep -P $! -x deed-keeper); do kill -0 $!; done
            kill -$signal $!; wait $! || true; await ended $keeper
            for file in $(find . $T/out $T/state/runs -type f); do
                status deed verify $file | tail -1 | grep -qx '[04]'; rm $file
            done
        done; done"#;
    Scene::new().sh(script);
}

#[test]
fn a_failure_at_the_last_step_before_the_command_leaves_no_evidence() {
    let script = r#"mkdir $T/out
        for flags in "-o $T/out/a.deed" "-o a.deed" ""; do
            status deed run $flags --receipt /dev/full touch began
        done; find . $T/out $T/state/runs -type f"#;
    Scene::new()
        .sh(script)
        .is(&["125"; 3])
        .says("No space left");
}

#[test]
fn evidence_in_a_folder_that_is_live_under_another_name_is_out_of_the_commands_reach() {
    let script = "mkdir $T/out alias; mount --bind $T/out alias
        deed run -o $T/out/a.deed -- sh -c 'ls -A alias; echo forged > alias/a.deed'";
    let scene = Scene::new();
    scene.sh(script).is(&[]).says("was in the evidence's way");
    assert!(scene.evidence("out/a.deed").seal.is_some());
}
