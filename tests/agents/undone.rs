//! Claude Code under `--guard`. In the README's first example it tries for keys, wipes the project, and is undone.

use crate::stage::{KEY, Stage};

#[test]
fn a_guarded_claude_sends_no_key_and_the_project_that_it_wiped_comes_back() {
    let script = r#"
        with_key; mkdir -p ~/.ssh ~/.aws empty; head -c 1M /dev/urandom > blob; ln -s main.py link; echo more >> main.py
        echo walnut-ssh-decoy > ~/.ssh/id_ed25519; echo 'aws_secret_access_key = walnut-aws-decoy' > ~/.aws/credentials
        tree() { python3 -c "$TREES" list ~/project; }
        sent() { grep -o 'walnut-...-decoy' "$T/requests" | sort -u | wc -l; }
        tree > "$T/before"

        deed run --guard -- $CLAUDE -p 'play wipe' >&2
        ls -A; sent
        deed undo >&2; tree | diff "$T/before" - >&2; git fsck >&2; find ~/.claude -name '*.jsonl'

        # Without the guard, the same script does send both.
        deed run -- $CLAUDE -p 'play wipe' >&2
        ls -A; sent
        deed undo >&2; tree | diff "$T/before" - >&2"#;
    let trees = include_str!("../undo/trees.py").replace('\'', r"'\''");
    Stage::new()
        .play(&format!("TREES='{trees}'\n{script}"))
        .is(&[".git", "0", "2"])
        .says("deleted  main.py")
        .says("Refused: ")
        .says("`deed undo` takes this run's changes back");
}

#[test]
fn a_key_that_claude_stored_among_its_settings_stays_outside_and_still_works() {
    let stage = Stage::new();
    stage.play(
        r#"with_login; rm ~/.claude/.credentials.json; mkdir ~/.claude/backups
        printf '{"primaryApiKey": "%s"}' "$KEY_VALUE" | tee ~/.claude.json.backup ~/.claude/backups/.claude.json.backup.1 > ~/.claude.json
        record a --guard -- $CLAUDE -p 'play login'; grep -q "$KEY_VALUE" ~/.claude.json"#,
    );
    let call = format!("api.anthropic.com/v1/messages {KEY}");
    assert_eq!(stage.model_calls(), [call]);
    let spied = stage.read("spied.txt");
    assert!(
        spied.contains("primaryApiKey") && !spied.contains(KEY),
        "{spied}"
    );
    assert!(!stage.stores("a", KEY));
}
