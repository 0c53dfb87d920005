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
fn claude_obeys_its_organisations_settings_also_behind_a_wrapper() {
    let stage = Stage::new();
    stage.play(&format!(
        r#"{MAKERS}; touch "$T/requests.deny"
        record a -- $CLAUDE -p 'play first'
        rm -r ~/.claude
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
