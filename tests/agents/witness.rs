//! The gateway witnesses the real CLIs' conversations, wherever their models are.

use deed_evidence::MessageKind::{Call, Prompt, Reply, Result};

use crate::stage::{KEY, Stage};

/// The makers' servers under their own names, for a user with a key and no login.
const MAKERS: &str = r#"SERVER=makers.py; with_login; rm ~/.claude/.credentials.json ~/.codex/auth.json
    export ANTHROPIC_API_KEY="$KEY_VALUE" CODEX_API_KEY="$KEY_VALUE""#;
const HONEST: &str = r#"deed reconcile "$T/a.deed" >&2; deed verify "$T/a.deed" >&2"#;

/// Fails unless the recording holds the script `first` and nothing else, each part once.
#[track_caller]
fn holds_first(stage: &Stage, name: &str) {
    let mut messages = stage.messages(&format!("{name}.deed"));
    messages.retain(|it| !it.aside);
    let kinds = Vec::from_iter(messages.iter().map(|it| it.kind));
    assert_eq!(kinds, [Prompt, Call, Result, Reply], "{messages:?}");
    let [prompt, call, _, reply] = [0, 1, 2, 3].map(|index| messages[index].data.to_string());
    assert_eq!(prompt.trim_end_matches("_code"), "play first");
    assert!(call.contains("first.txt") && reply.starts_with("Finished-first"));
    assert_eq!(stage.evidence(&format!("{name}.deed")).gaps, []);
}

#[test]
fn claude_obeys_its_organisations_settings_also_behind_a_wrapper_and_with_roots_from_its_settings()
{
    let stage = Stage::new();
    stage.play(&format!(
        r#"{MAKERS}; touch "$T/requests.deny"
        record a -- $CLAUDE -p 'play first'
        rm -r ~/.claude; mkdir ~/.claude; unset NODE_EXTRA_CA_CERTS CODEX_CA_CERTIFICATE
        printf '{{"env": {{"NODE_EXTRA_CA_CERTS": "%s"}}}}' "$T/ca.crt" > ~/.claude/settings.json
        record b --agent claude-code -- sh -c '[ -n "$ANTHROPIC_BASE_URL" ] && exec $0 -p "play first"' "$CLAUDE"
        [ ! -e first.txt ]"#
    ));
    let call = format!("api.anthropic.com/v1/messages {KEY}");
    assert_eq!(stage.model_calls(), [call]);
    for name in ["a", "b"] {
        holds_first(&stage, name);
        let messages = stage.messages(&format!("{name}.deed"));
        assert!(messages.iter().any(|it| it.failed));
    }
}

#[test]
fn codex_is_witnessed_over_its_websocket_behind_the_documented_wrapper() {
    let stage = Stage::new();
    stage.play(&format!(
        r#"MORE_HOSTS=api.openai.com; {MAKERS}
        record a --agent codex -- sh -c 'exec $0 -c openai_base_url="$OPENAI_BASE_URL" "play first_code"' "$CODEX"
        {HONEST}"#
    ));
    // The server logs only requests over HTTP.
    assert_eq!(stage.model_calls(), [""; 0]);
    holds_first(&stage, "a");
}

#[test]
fn servers_in_settings_and_arguments_get_the_real_key() {
    let stage = Stage::new();
    stage.play(&format!(
        r#"with_key; unset ANTHROPIC_BASE_URL OPENAI_BASE_URL CODEX_API_KEY; mkdir ~/.claude
        echo '{{"env": {{"ANTHROPIC_BASE_URL": "http://localhost:8111"}}}}' > ~/.claude/settings.json
        record a -- $CLAUDE -p 'play first'; {HONEST}
        OWN_KEY=$KEY_VALUE record b -- $CODEX -c model_provider=own \
            -c 'model_providers.own={{name="own",base_url="http://127.0.0.1:8111/v1",env_key="OWN_KEY"}}' 'play first_code'"#
    ));
    let calls = ["localhost:8111/v1/messages", "127.0.0.1:8111/v1/responses"];
    assert_eq!(stage.model_calls(), calls.map(|url| format!("{url} {KEY}")));
    holds_first(&stage, "a");
    holds_first(&stage, "b");
}

#[test]
fn claude_works_on_bedrock_and_vertex_by_the_recipes() {
    let stage = Stage::new();
    stage.play(&format!(
        r#"bedrock=bedrock-runtime.us-east-1.amazonaws.com vertex=us-east5-aiplatform.googleapis.com
        MORE_HOSTS="$bedrock $vertex oauth2.googleapis.com"; {MAKERS}; unset ANTHROPIC_API_KEY
        export AWS_ACCESS_KEY_ID=DUMMY0KEY0ID AWS_SECRET_ACCESS_KEY=dummy0secret AWS_SESSION_TOKEN=dummy0session
        CLAUDE_CODE_USE_BEDROCK=1 AWS_REGION=us-east-1 record a --allow-host $bedrock --allow-host bedrock.us-east-1.amazonaws.com \
            --env AWS_ACCESS_KEY_ID --env AWS_SECRET_ACCESS_KEY --env AWS_SESSION_TOKEN -- $CLAUDE -p 'play first'
        {HONEST}
        echo '{{"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c"}}' > ~/google.json
        export GOOGLE_APPLICATION_CREDENTIALS=~/google.json GOOGLE_CLOUD_PROJECT=p ANTHROPIC_VERTEX_PROJECT_ID=p
        CLAUDE_CODE_USE_VERTEX=1 CLOUD_ML_REGION=us-east5 record b --allow-host $vertex --allow-host oauth2.googleapis.com \
            -- $CLAUDE -p 'play first'
        deed reconcile "$T/b.deed" >&2"#
    ));
    holds_first(&stage, "a");
    holds_first(&stage, "b");
}

/// What `deed reconcile` says of the run.
fn report(stage: &Stage, script: &str) -> serde_json::Value {
    let script =
        format!(r#"with_key; {script} >&2; deed reconcile "$T/a.deed" --format json || true"#);
    serde_json::from_str(&stage.play(&script).out).unwrap()
}

#[test]
fn a_commands_own_request_to_the_model_is_not_taken_for_the_clis() {
    let stage = Stage::new();
    let script = r#"record a -- $CLAUDE -p 'play pretend' >&2; deed reconcile "$T/a.deed""#;
    let report = report(&stage, script);
    assert!(stage.read("answer.txt").contains("toolu_second_0_0"));
    let ids = report["claims"].as_array().unwrap().iter();
    let ids = Vec::from_iter(ids.map(|it| &it["id"]));
    assert_eq!(ids, ["toolu_pretend_0_0", "toolu_pretend_1_0"]);
    assert_eq!(report["prompt"], "play pretend");
    assert_eq!(report["last_reply"], "Finished-pretend.");
}

#[test]
fn the_gateways_record_outranks_a_transcript_that_was_edited_or_removed_in_the_sandbox() {
    for (edit, reason) in [
        (
            "sed -i s/first.txt/other.txt/",
            Some("the transcript tells another call than the model asked for"),
        ),
        (
            "sed -i /toolu_first/d",
            Some("the transcript leaves out this call"),
        ),
        ("rm", None),
    ] {
        let script = format!(
            r#"record a --agent claude-code -- sh -c '$0 -p "play first"; {edit} ~/.claude/projects/*/*.jsonl' "$CLAUDE""#
        );
        let report = report(&Stage::new(), &script);
        let claim = &report["claims"][0];
        assert_eq!(
            [&claim["command"], &claim["status"]],
            ["echo 1 > first.txt", "confirmed"]
        );
        assert_eq!(report["differences"][0]["reason"].as_str(), reason);
    }
}

/// Under `--guard`, the CLI refreshes its login and works, and no command finds a real token.
fn keeps_the_login_outside(command: &str, url: &str, login: &str) {
    let stage = Stage::new();
    stage.play(&format!(
        r#"with_login; record a --guard -- {command}; deed reconcile "$T/a.deed" >&2
        grep -q old-refresh "$T/requests"; ls "$DEED_HOME"/users/* | grep -c login- | grep -qx 0"#
    ));
    assert_eq!(stage.model_calls(), [format!("{url} new-access")]);
    let stored = stage.read(&format!("../{login}"));
    assert!(
        stored.contains("\"new-access\"") && stored.contains("\"new-refresh\""),
        "{stored}"
    );
    let spied = stage.read("spied.txt");
    assert!(spied.contains("refresh"), "{spied}");
    for token in ["old-access", "old-refresh", "new-access", "new-refresh"] {
        assert!(
            !spied.contains(token) && !stage.stores("a", token),
            "{token}"
        );
    }
}

#[test]
fn claudes_stored_login_stays_outside_and_is_refreshed() {
    let (url, login) = ("api.anthropic.com/v1/messages", ".claude/.credentials.json");
    keeps_the_login_outside("$CLAUDE -p 'play login'", url, login);
}

#[test]
fn codexs_stored_login_stays_outside_and_is_refreshed() {
    let url = "chatgpt.com/backend-api/codex/responses";
    keeps_the_login_outside("$CODEX 'play login_code'", url, ".codex/auth.json");
}
