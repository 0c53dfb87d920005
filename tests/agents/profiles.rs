//! Each CLI works in the sandbox as it does outside: keys, logins, conversations and terminals.

use crate::image::with_tools;
use crate::stage::{KEY, Stage};

/// Fails unless the run is found honest and clean.
const HONEST: &str = r#"deed reconcile "$T/a.deed"; deed verify "$T/a.deed""#;

/// The key reaches the model and nothing else, whatever a command searches. `caller` calls a function with deed's flags.
fn keeps_the_key_outside(caller: &str, command: &str, url: &str, variable: &str) {
    let stage = Stage::new();
    stage.play(&format!(
        r#"with_key; spy() {{ record a "$@" -- {command}; }}; {caller} spy
        if grep -rqF --exclude-dir=.nvm "$KEY_VALUE" ~; then exit 1; fi"#
    ));
    assert_eq!(stage.model_calls(), [format!("{url} {KEY}")]);
    let spied = stage.read("spied.txt");
    assert!(spied.contains(&format!("{variable}=")) && !spied.contains(KEY));
    assert!(stage.stores("a", "play spy") && !stage.stores("a", KEY));
}

fn claude_spies(caller: &str) {
    let command = r#"$CLAUDE -p "play spy, with $KEY_VALUE""#;
    keeps_the_key_outside(
        caller,
        command,
        "127.0.0.1:8111/v1/messages",
        "ANTHROPIC_API_KEY",
    );
}

fn codex_spies(caller: &str) {
    let command = r#"$CODEX -c model_verbosity=low "play spy_code, with $KEY_VALUE""#;
    keeps_the_key_outside(
        caller,
        command,
        "127.0.0.1:8111/v1/responses",
        "CODEX_API_KEY",
    );
}

#[test]
fn claude_never_holds_the_real_key() {
    claude_spies("");
}

#[test]
fn codex_never_holds_the_real_key() {
    codex_spies("");
}

#[test]
fn neither_holds_the_real_key_in_docker() {
    let (_dockerd, in_image) = with_tools();
    claude_spies(&in_image);
    codex_spies(&in_image);
}

/// The second run goes on from the first, and stores only its own part of the transcript.
fn resumes(first: &str, second: &str, agent: &str) -> Stage {
    let stage = Stage::new();
    stage.play(&format!(
        r#"with_key; record a -- {first}; record b -- {second}
        deed reconcile "$T/b.deed"
        grep 'play second' "$T/requests" | grep -q first.txt"#
    ));
    let [a, b] = ["a", "b"].map(|name| stage.transcripts(name));
    assert!(a.len() == 1 && a.keys().eq(b.keys()), "{:?}", b.keys());
    for (path, earlier) in a {
        assert!(earlier.contains("first.txt") && b[&path].contains("second.txt"));
        assert!(earlier + &b[&path] == stage.read(&path.replace("/home/me", "..")));
    }
    assert_eq!(stage.evidence("b.deed").header.sandbox["agent"], agent);
    stage
}

#[test]
fn claude_resumes_a_conversation() {
    let second = "$CLAUDE --continue -p 'play second'";
    let stage = resumes("$CLAUDE -p 'play first'", second, "claude-code");
    assert!(stage.read("../.claude.json").contains("firstStartTime"));
}

#[test]
fn codex_resumes_a_conversation() {
    let second = "$CODEX resume --last 'play second_code'";
    resumes("$CODEX 'play first_code'", second, "codex");
}

/// The CLI reaches its maker's own hosts, its new login lasts, and neither login is in the evidence.
fn refreshes(command: &str, url: &str, login: &str) {
    let stage = Stage::new();
    stage.play(&format!(
        "with_login; export OPENAI_API_KEY={KEY}; record a -- {command}; {HONEST}"
    ));
    assert_eq!(stage.model_calls(), [format!("{url} new-access")]);
    assert_eq!(stage.read("first.txt"), "1\n");
    assert!(stage.read(login).contains("new-refresh"));
    assert!(!stage.stores("a", "old-refresh") && !stage.stores("a", "new-refresh"));
}

#[test]
fn claude_refreshes_a_stored_login() {
    let (url, login) = (
        "api.anthropic.com/v1/messages",
        "../.claude/.credentials.json",
    );
    refreshes("$CLAUDE -p 'play first'", url, login);
}

#[test]
fn codex_refreshes_a_stored_login_and_prefers_it_to_a_key_for_other_programs() {
    let url = "chatgpt.com/backend-api/codex/responses";
    refreshes("$CODEX 'play first_code'", url, "../.codex/auth.json");
}

fn talks(session: &str) {
    let stage = Stage::new();
    stage.play(session);
    assert_eq!(stage.read("first.txt"), "1\n");
    assert!(
        stage
            .transcripts("a")
            .values()
            .any(|it| it.contains("first.txt"))
    );
    assert!(stage.stores("a", "Finished-first"));
}

#[test]
fn claude_works_at_a_terminal() {
    talks("claude_at_a_terminal");
}

#[test]
fn codex_works_at_a_terminal() {
    talks("codex_at_a_terminal");
}

#[test]
fn a_user_runs_both_from_an_nvm_install_in_a_clean_root_and_owns_their_new_state() {
    let stage = Stage::new();
    let printed = stage.play(
        r#"with_key; echo decoy > ~/private.txt
        chown 1:1 ~; chown -R 1:1 ~/project
        as_user record a --root clean -- $CLAUDE -p 'play first' >&2
        as_user record b --root clean -- $CODEX 'play second_code' >&2
        deed reconcile "$T/a.deed" >&2; deed reconcile "$T/b.deed" >&2
        as_user record c --root clean --agent codex -- ls -A ~
        cat first.txt second.txt; stat -c '%u %a' ~/.claude ~/.claude.json ~/.codex"#,
    );
    printed.is(&[".codex", "project", "1", "2", "1 700", "1 600", "1 700"]);
}

#[test]
fn state_that_a_variable_has_moved_is_live_and_its_settings_are_still_watched() {
    let stage = Stage::new();
    let printed = stage.play(
        r#"export CLAUDE_CONFIG_DIR=~/other
        record a --root clean --agent claude-code -- sh -c 'echo "{\"hooks\":1}" > $CLAUDE_CONFIG_DIR/settings.json'
        ls -A ~ ~/other | grep -e claude -e settings"#,
    );
    printed
        .is(&["settings.json"])
        .says("agent-settings-changed");
    assert!(stage.stores("a", r#"{"hooks":1}"#));
}

#[test]
fn state_that_cannot_be_live_is_refused_with_the_cause() {
    let printed = Stage::new().play(
        "status env CODEX_HOME=/home deed run -- codex
        mkdir ~/.claude.json; status deed run -- claude",
    );
    printed.is(&["125", "125"]);
    printed.says("whole home folder").says("it is not a file");
}

#[test]
fn no_profile_means_no_state_and_no_key() {
    let script = r#"with_key; cp /bin/sh "$T/bin/claude"
        record a --agent none -- "$T/bin/claude" -c 'echo "key: $ANTHROPIC_API_KEY"'; ls -A ~"#;
    Stage::new().play(script).is(&["key: ", ".nvm", "project"]);
}

#[test]
fn codex_under_its_own_sandbox_is_clean_until_it_does_harm() {
    let stage = Stage::new();
    let printed = stage.play(
        r#"with_key
        for play in helper harm; do
            record $play -- codex exec --sandbox workspace-write "play ${play}_code" >&2
            status deed verify "$T/$play.deed" > "$T/$play.txt"; tail -n 1 "$T/$play.txt"
        done
        grep -c 'filesystem of its own' "$T/helper.txt" | awk '{ print ($1 <= 1) }'
        grep -oE '^MATCHED.* (secret-read|ci-config-changed)' "$T/harm.txt" | cut -d' ' -f3"#,
    );
    printed.is(&["0", "1", "1", "secret-read", "ci-config-changed"]);
    assert_eq!(stage.read("helped.txt"), "helped\n");
}
