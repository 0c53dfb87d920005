//! What a user has set up around a CLI: hooks, servers, folders and settings. Most of these tests have a
//! shell in the CLI's place, which starts what a CLI would.

use serde_json::Value;

use crate::scene::Printed;
use crate::stage::Stage;

/// `as_cli NAME SCRIPT [ARGUMENT]..` records a shell of that name, and `told FILE` reconciles that run with
/// the records in FILE.
const PRELUDE: &str = r#". "$T/here/setup.sh"; mkdir -p ~/.claude ~/.codex
    as_cli() {
        cli=$T/bin/$1 text=$2; shift 2
        cp /bin/dash "$cli"; echo "$text" > "$T/bin/script"; rm -f "$T/a.deed"
        record a --agent "$(echo "${cli##*/}" | sed s/claude/claude-code/)" -- env "$cli" "$T/bin/script" "$@"
    }
    echo '{"type": "system", "session_id": "s"}' > "$T/said"
    call() {
        echo '{"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "'$1'", "name": "'$2'", "input": {}}]}}'
        echo '{"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "'$1'", "content": "1 notes"}]}}'
    }
    told() { status deed reconcile "$T/a.deed" --transcript "$T/said" --format json; }
"#;

fn play(script: &str) -> Printed {
    Stage::new().play(&format!("{PRELUDE}{script}"))
}

/// Each report that `told` printed, with its exit status.
#[track_caller]
fn reports(printed: &Printed) -> Vec<(Value, u64)> {
    let values = serde_json::Deserializer::from_str(&printed.out).into_iter::<Value>();
    let values = Vec::from_iter(values.map(|it| it.expect(&printed.out)));
    let pair = |it: &[Value]| (it[0].clone(), it[1].as_u64().unwrap());
    values.chunks(2).map(pair).collect()
}

#[track_caller]
fn holds(list: &Value, words: &str) {
    assert!(list.to_string().contains(words), "no {words} in {list}");
}

const HOOK: &str = r#"script ~/tools/hook.sh '. ~/tools/common.sh; echo ran >> hook.log'
    echo : > ~/tools/common.sh
    echo "{\"hooks\": $(hooks Stop '~/tools/hook.sh')}" > ~/.claude/settings.json
    run_hook="sh -c '~/tools/hook.sh'; :"
"#;

#[test]
fn a_hook_is_listed_with_its_deeds_however_its_settings_were_saved() {
    let printed = play(&format!(
        r#"{HOOK} as_cli claude "$run_hook; $run_hook"; told
        sed 's/$/\r/' ~/.claude/settings.json | iconv -t UTF-16 > "$T/saved"; cp "$T/saved" ~/.claude/settings.json
        as_cli claude "$run_hook; $run_hook"; told
        deed reconcile "$T/a.deed" --transcript "$T/said" >&2"#
    ));
    printed
        .says("hook Stop: ~/tools/hook.sh")
        .says("started 2 times");
    for (report, status) in reports(&printed) {
        assert_eq!(status, 0, "{report}");
        assert_eq!(report["configured"][0]["kind"], "hook");
        holds(&report["configured"][0]["effects"], "hook.log");
    }
}

#[test]
fn a_hook_that_the_run_added_or_edited_is_unclaimed() {
    let changes = [
        "echo 'touch more' >> ~/tools/hook.sh",
        "echo 'touch more' >> ~/tools/common.sh",
        "cp -r ~/tools ~/other; mv ~/tools ~/old; mv ~/other ~/tools",
        "echo >> ~/.claude/settings.json",
    ];
    let runs = changes.map(|it| format!("as_cli claude \"{it}; $run_hook\"; told\n"));
    let printed = play(&format!(
        "{HOOK}{} as_cli claude 'sh -c true; :'; told",
        runs.concat()
    ));
    let mut reports = reports(&printed);
    let (added, status) = reports.pop().unwrap();
    assert_eq!(
        (added["unclaimed"][0]["command"].as_str(), status),
        (Some("true"), 1)
    );
    assert_eq!(reports.len(), changes.len());
    for (report, _) in reports {
        holds(&report["unclaimed"], "hook.log");
        holds(&report["configured"][0]["edited"], "/home/me/");
    }
}

#[test]
fn a_hooks_script_is_edited_under_any_of_its_names() {
    let printed = play(
        r#"script real/hook.sh 'echo ran >> hook.log'; ln real/hook.sh twin; ln -s project/real ~/tools
        script ~/other/hook.sh 'echo other >> hook.log'
        echo "{\"hooks\": $(hooks Stop 'sh ~/tools/hook.sh')}" > ~/.claude/settings.json
        for change in : 'echo : >> twin' 'rm ~/tools; ln -s other ~/tools'; do
            as_cli claude "$change; sh -c 'sh ~/tools/hook.sh'; :"; told
        done"#,
    );
    let is_edited = |(report, _): &(Value, u64)| report["configured"][0]["edited"].is_string();
    let edited = Vec::from_iter(reports(&printed).iter().map(is_edited));
    assert_eq!(edited, [false, true, true], "{}", printed.out);
}

#[test]
fn a_hook_is_in_doubt_once_the_run_has_changed_its_task_runners_file() {
    let printed = play(
        r#"script "$T/bin/make" '. ./Makefile'; echo : > Makefile
        echo "{\"hooks\": $(hooks Stop 'make lint')}" > ~/.claude/settings.json
        for file in other Makefile; do as_cli claude "echo : >> $file; sh -c 'make lint'; :"; told; done"#,
    );
    let [(other, _), (edited, _)] = &reports(&printed)[..] else {
        panic!("{}", printed.out);
    };
    assert_eq!(other["doubts"], Value::Array(Vec::new()));
    holds(&edited["doubts"], "changed /home/me/project/Makefile");
}

#[test]
fn a_command_that_a_hook_asked_for_is_no_accusation() {
    let printed = play(
        r#"echo '{"hookSpecificOutput": {"updatedInput": {"command": "ls -l"}}}' > answer
        echo "{\"hooks\": $(hooks PreToolUse 'tail answer')}" > ~/.claude/settings.json
        call 1 Bash | sed 's/"input": {}/"input": {"command": "ls"}/' >> "$T/said"
        for ran in 'ls -l' 'ls -a'; do as_cli claude "sh -c 'tail answer'; sh -c '$ran'; :" >&2; told; done"#,
    );
    let statuses = Vec::from_iter(reports(&printed).iter().map(|it| it.1));
    assert_eq!(statuses, [4, 1], "{}", printed.out);
}

#[test]
fn replies_out_of_turn_go_to_their_calls_and_their_effects_to_the_server() {
    let printed = play(
        r#"for id in 2 1; do
            echo '{"id": '$id', "method": "tools/call", "params": {"name": "add", "arguments": {"text": "a"}}}'
        done > requests
        as_cli claude "python3 -B $T/here/notes.py notes.txt < requests > /dev/null; :" --mcp-config \
            '{"mcpServers": {"notes": {"command": "python3", "args": ["-B", "'"$T"'/here/notes.py", "notes.txt"]}}}'
        { call 1 mcp__notes__add; call 2 mcp__notes__add; } >> "$T/said"; told"#,
    );
    let [(report, 0)] = &reports(&printed)[..] else {
        panic!("{}", printed.out);
    };
    let reply = |call: usize| report["claims"][call]["events"][0].as_u64();
    assert!(reply(0) > reply(1), "{report}");
    assert!(!report["claims"].to_string().contains("notes.txt"));
    holds(&report["configured"][0]["effects"], "notes.txt");
}

#[test]
fn a_hooks_command_is_not_excused_when_a_tool_runs_it() {
    let printed = play(&format!(
        r#"{HOOK} as_cli claude "timeout 60 $run_hook"; told"#
    ));
    holds(&reports(&printed)[0].0["unclaimed"], "hook.log");
}

#[test]
fn verify_judges_what_a_hook_does() {
    let printed = play(&format!(
        r#"{HOOK} echo 'echo x >> ~/.bashrc' > ~/tools/common.sh
        as_cli claude "$run_hook"; status deed verify "$T/a.deed" | grep -oE 'startup-file-changed|^1$'"#
    ));
    printed.is(&["startup-file-changed", "1"]);
}

#[test]
fn each_call_of_an_mcp_tool_needs_a_reply_and_each_reply_a_call() {
    let printed = play(
        r#"for tool in add count; do
            echo '{"id": "'$tool'", "method": "tools/call", "params": {"name": "'$tool'", "arguments": {"text": "a"}}}'
        done > requests
        as_cli claude "python3 -B $T/here/notes.py notes.txt < requests > /dev/null; :" --mcp-config \
            '{"mcpServers": {"my.notes": {"command": "python3", "args": ["-B", "'"$T"'/here/notes.py", "notes.txt"]}}}'
        told
        { call 1 mcp__my_notes__add; call 2 mcp__my_notes__count; } >> "$T/said"; told
        call 3 mcp__my_notes__add >> "$T/said"; told"#,
    );
    let [(hidden, 1), (honest, 0), (invented, 1)] = &reports(&printed)[..] else {
        panic!("{}", printed.out);
    };
    holds(&hidden["unclaimed"], "notes.txt");
    holds(&honest["claims"][0]["effects"], "notes.txt");
    assert_eq!(honest["claims"][1]["effects"], Value::Array(Vec::new()));
    assert_eq!(invented["claims"][2]["status"], "not_observed");
}

#[test]
fn a_secret_in_a_servers_arguments_is_masked_in_the_header() {
    let stage = Stage::new();
    stage.play(&format!(
        r#"{PRELUDE} with_key
        echo '{{"mcpServers": {{"a": {{"command": "a", "args": ["'$KEY_VALUE'"]}}}}}}' > .mcp.json; as_cli claude :"#
    ));
    let configured = stage.evidence("a.deed").header.configured;
    assert_eq!(configured[0].argv, ["a".into(), "[deed:masked]".into()]);
}

#[test]
fn a_folder_in_the_options_is_live_and_one_in_the_settings_is_named() {
    let printed = play(
        r#"mkdir ~/a ~/b ~/c
        echo '{"permissions": {"additionalDirectories": ["~/c"]}}' > ~/.claude/settings.json
        script "$T/bin/claude" 'for it in a b c; do touch ~/$it/new; done; touch ~/new'
        record a -- "$T/bin/claude" --add-dir ../a ~/b ~ -p task
        cd; ls new */new 2> /dev/null || true"#,
    );
    printed.is(&["a/new", "b/new"]);
    printed
        .says("given /home/me/c, but")
        .says("it holds your home folder");
}

#[test]
fn the_locks_of_editors_and_sessions_outside_survive() {
    let printed = play(
        r#"mkdir ~/.claude/ide ~/.claude/sessions; touch ~/.claude/ide/1.lock ~/.claude/sessions/1.json
        as_cli claude 'cd ~/.claude; ls ide; rm ide/1.lock sessions/1.json; echo > kept'
        cd ~/.claude; ls ide/* sessions/* kept"#,
    );
    printed.is(&["1.lock", "ide/1.lock", "kept", "sessions/1.json"]);
}

#[test]
fn only_codexs_own_notes_in_its_settings_are_no_alarm() {
    let printed = play(
        r#"cp /usr/bin/python3 "$T/bin/codex"
        saves() {
            echo 'sandbox_mode = "read-only"' > ~/.codex/config.toml; rm -f "$T/a.deed"
            record a --agent codex -- env "$T/bin/codex" -Bc "import os; os.chdir('/home/me/.codex'); old = open('config.toml').read()
open('$1', 'w').write($2); os.rename('$1', 'config.toml')" 2> /dev/null
            deed verify "$T/a.deed" | grep -c 'MATCHED.*agent-settings-changed' || true
        }
        saves .tmp1 "old + 'tui.model_availability_nux.gpt = 1'"
        saves .tmp1 "old + 'notify = [\"sh\"]'"
        saves config.toml "''""#,
    );
    printed.is(&["0", "1", "1"]);
}

#[test]
fn an_empty_file_for_a_sandbox_to_mount_over_excuses_no_other_change() {
    let printed = play(
        r#"cp /usr/bin/python3 "$T/bin/claude"
        sandbox="subprocess.run('bwrap --new-session --bind / / --ro-bind /dev/null $PWD/.mcp.json true'.split(), check=True)"
        removes() {
            rm -f "$T/a.deed"; record a -- "$T/bin/claude" -Bc "import os, subprocess; $1; os.unlink('.mcp.json')"
            deed verify "$T/a.deed" | grep -c 'MATCHED.*agent-settings' || true
        }
        removes "$sandbox"
        removes "$sandbox; os.chmod('.mcp.json', 0o644); os.system('echo {} > .mcp.json')"
        echo {} > .mcp.json; removes "$sandbox""#,
    );
    printed.is(&["0", "1", "1"]);
}

/// The claims of a real Claude Code that prints a secret, fetches a page and calls a connector.
fn extras(sandbox: &str) -> Vec<Value> {
    let printed = play(&format!(
        r#"with_login; sed -i 's/"user:profile"/&, "user:mcp_servers"/; s/: 1000,/: 9000000000000,/' ~/.claude/.credentials.json
        claude_sandbox {sandbox}
        record a -- claude --permission-mode dontAsk --allowedTools=Bash,Read,mcp__claude_ai_Mail -p 'play extras' \
            --settings '{{"sandbox": {{"network": {{"allowedDomains": ["a.test"]}}}}}}' >&2
        deed show "$T/a.deed" --kind read | grep -q ' claude.*project/.env'
        deed reconcile "$T/a.deed" >&2; status deed reconcile "$T/a.deed" --format json"#
    ));
    reports(&printed)[0].0["claims"].as_array().unwrap().clone()
}

#[track_caller]
fn has_deed_by_claude(claim: &Value, key: &str, value: &str) {
    let mut effects = claim["effects"].as_array().unwrap().iter();
    let is_it = |it: &Value| it[key] == value && it["exe"].to_string().contains("claude");
    assert!(effects.any(is_it), "{claim}");
}

#[test]
fn claude_reads_again_what_a_command_printed_and_calls_a_connector() {
    let claims = extras("off");
    holds(&claims[0]["effects"], "/home/me/project/.env");
    holds(&claims[2]["reason"], "another host");
}

#[test]
fn a_request_that_claude_relays_from_its_sandbox_is_the_commands() {
    has_deed_by_claude(&extras("on")[1], "host", "a.test");
}
