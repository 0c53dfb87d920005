//! The changes that a real run seals, in the workspace and in the copy-on-write layer.
#![cfg(feature = "record")]

mod scene;

use deed_evidence::{Change, Witness};
use scene::{Evidence, Scene};

/// BLAKE3's published hash of no bytes.
const EMPTY: &str = "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262";

fn listed(scene: &Scene, evidence: &Evidence) -> Vec<String> {
    let doubts: Vec<_> = evidence
        .gaps
        .iter()
        .filter(|gap| gap.witness == Witness::Files)
        .collect();
    assert!(doubts.is_empty(), "{doubts:?}");
    let line = |change: &Change| scene.short(format!("{:?} {}", change.change, change.path));
    evidence.changes.iter().map(line).collect()
}

#[test]
fn a_command_that_changes_nothing_leaves_no_change() {
    for flags in ["", "--discard", "--root clean", "--root clean --discard"] {
        let scene = Scene::new();
        scene.sh(&format!(
            "echo x >f; deed run {flags} -o a.deed -- sh -c 'cat f; touch f /etc/passwd'"
        ));
        let evidence = scene.evidence("w/a.deed");
        assert_eq!(listed(&scene, &evidence), [""; 0], "{flags}");
        let roots = evidence.seal.unwrap().summary.snapshots;
        assert!(roots.len() > 1 && roots.iter().all(|root| root.before == root.after));
    }
}

#[test]
fn the_same_work_gives_the_same_changes_kept_or_discarded() {
    let setup = "mkdir -p far old/sub; echo one >edit; touch old/sub/f gone mode; echo 1 >first; ln first far/second";
    let work = "echo two >edit; rm gone; chmod 600 mode; mv old new; ln -s /etc link; mkfifo pipe; echo 2 >>first; touch own; chown 5:6 own";
    let expected = [
        "Modified $T/w/edit",
        "Modified $T/w/far/second",
        "Modified $T/w/first",
        "Deleted $T/w/gone",
        "Added $T/w/link",
        "Metadata $T/w/mode",
        "Added $T/w/new",
        "Added $T/w/new/sub",
        "Added $T/w/new/sub/f",
        "Deleted $T/w/old",
        "Deleted $T/w/old/sub",
        "Deleted $T/w/old/sub/f",
        "Added $T/w/own",
        "Added $T/w/pipe",
    ];
    for flags in ["", "--discard", "--root clean --discard"] {
        let scene = Scene::new();
        scene.sh(&format!(
            "umask 022; {setup}; deed run {flags} -o a.deed -- sh -ec '{work}'"
        ));
        let evidence = scene.evidence("w/a.deed");
        assert_eq!(listed(&scene, &evidence), expected, "{flags}");
        assert!(
            evidence
                .changes
                .iter()
                .all(|change| change.kept == flags.is_empty())
        );
        let edit = &evidence.changes[0];
        let contents = [&edit.before, &edit.after].map(|side| side.clone().unwrap().content);
        assert_eq!(contents, [Some("one\n".into()), Some("two\n".into())]);
        let own = evidence.changes[12].after.as_ref().unwrap();
        assert_eq!((own.uid, own.gid, own.mode), (5, 6, 0o644));
        assert_eq!(own.blake3.unwrap().to_string(), EMPTY);
    }
}

#[test]
fn a_hard_link_in_the_hosts_files_changes_with_its_twin() {
    let scene = Scene::new();
    scene.sh("mkdir $T/far; echo 1 >~/a; ln ~/a $T/far/b; deed run -o a.deed -- sh -c 'echo 2 >>~/a; cat $T/far/b'").is(&["1", "2"]);
    assert_eq!(
        listed(&scene, &scene.evidence("w/a.deed")),
        ["Modified $T/far/b", "Modified $T/home/a"]
    );
}

#[test]
fn renaming_a_folder_above_the_workspace_does_not_list_the_workspace() {
    let scene = Scene::new();
    scene.sh("mkdir -p $T/a/w; cd $T/a/w; touch f; deed run -o $T/a.deed -- mv $T/a $T/b");
    assert_eq!(
        listed(&scene, &scene.evidence("a.deed")),
        ["Deleted $T/a", "Added $T/b"]
    );
}

#[test]
fn no_content_keeps_hashes_only() {
    let scene = Scene::new();
    scene.sh(
        "echo old >f; deed run --no-content -o a.deed -- sh -c 'echo new | tee f ~/g; ln -s x l'",
    );
    let evidence = scene.evidence("w/a.deed");
    let states: Vec<_> = evidence
        .changes
        .iter()
        .flat_map(|it| it.before.iter().chain(&it.after))
        .collect();
    assert_eq!(states.len(), 4);
    assert!(
        states
            .iter()
            .all(|state| state.blake3.is_some() && state.content.is_none())
    );
    assert!(evidence.output.is_empty() && !evidence.header.content);
}

#[test]
fn deeds_own_files_in_the_workspace_are_not_changes() {
    let scene = Scene::new();
    scene.sh("deed run --workspace $T -o a.deed -- touch f");
    assert_eq!(
        listed(&scene, &scene.evidence("w/a.deed")),
        ["Added $T/w/f"]
    );
}

#[test]
fn a_change_by_the_host_is_unattributed_and_redirected_output_is_not() {
    let scene = Scene::new();
    scene.sh(
        "deed run -o a.deed -- sh -c 'echo began; until [ -e editor ]; do sleep 0.05; done' >log &
        await test -s log; touch editor; wait $!",
    );
    let evidence = scene.evidence("w/a.deed");
    assert_eq!(
        listed(&scene, &evidence),
        ["Added $T/w/editor", "Modified $T/w/log"]
    );
    assert_eq!(
        [0, 1].map(|index| evidence.changes[index].attributed),
        [false, true]
    );
    let gaps = evidence
        .gaps
        .iter()
        .filter(|gap| gap.reason == "unattributed_change");
    assert_eq!(
        gaps.map(|gap| scene.short(gap.path.as_ref().unwrap()))
            .collect::<Vec<_>>(),
        ["$T/w/editor"]
    );
}

#[test]
fn a_file_rule_is_unknown_only_where_it_could_match_without_a_snapshot() {
    let printed = Scene::new().sh(r#"
        for path in /dev/shm/x '**/x' '**/gone' '**/.env'; do
            printf '[[rule]]\nid = "r%s"\nwhen.file.path = "%s"\n' $((n += 1)) "$path"
        done > ../p.toml
        judge() { deed verify "$1" --policy ../p.toml | grep -o '^UNKNOWN.* r[0-9]' | cut -d' ' -f3 | xargs; }
        deed run -o ../a.deed -- sh -c 'cd /dev/shm; touch x gone; rm gone; echo > /dev/null'; judge ../a.deed
        deed run -o ../b.deed -- true; judge ../b.deed"#);
    printed.is(&["r1 r2", "r1"]);
}

/// The rules of the built-in policy that are not decided, if the host does `work` during an idle run.
fn unknown_after(flags: &str, work: &str) -> String {
    let printed = Scene::new().sh(&format!(
        r#"mount -t tmpfs none /srv; mkdir /srv/home /srv/work; cd /srv/work; export HOME=/srv/home
        mkdir -p src .github/workflows ~/.claude/projects; touch src/a src/b .github/workflows/ci.yml
        deed run -o "$T/a.deed" {flags} -- sh -c 'echo began; until [ -e done ]; do sleep 0.05; done' >"$T/log" &
        await test -s "$T/log"; {work}; touch done; wait $!
        deed verify "$T/a.deed" | sed -nE 's/^(MATCHED|UNKNOWN) .[a-z]*. ([a-z-]*).*/\1 \2/p'"#
    ));
    printed.out.trim().into()
}

#[test]
fn an_editor_leaves_unknown_only_the_rules_on_what_it_changed() {
    let edits =
        "echo 1 > src/.a.swp; mv src/.a.swp src/a; rm src/b; chmod +x src/a; echo K=1 > .env.local
        mkdir build; (cd build; seq 1500 | xargs touch)";
    assert_eq!(unknown_after("", edits), "");
    assert_eq!(
        unknown_after("", "echo x > .github/workflows/ci.yml"),
        "UNKNOWN ci-config-changed"
    );
    assert_eq!(unknown_after("", "chmod u+s src/a"), "UNKNOWN setuid-set");
}

#[test]
fn a_second_agent_that_shares_the_state_leaves_the_policy_clean() {
    let second = "mkdir ../two; (cd ../two; deed run -o $T/b.deed --agent claude-code -- sh -c '
        cd ~/.claude; mkdir projects/two; echo {} > projects/two/a.jsonl; echo 1 >> history.jsonl; echo { } > ../.claude.json')";
    assert_eq!(unknown_after("--agent claude-code", second), "");
    let found = unknown_after("--agent claude-code", "echo {} > ~/.claude/settings.json");
    assert!(found.contains("agent-settings-changed"), "{found}");
}
