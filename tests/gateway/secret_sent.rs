//! What the evidence says about secrets in requests to a model.

use crate::online;
use crate::scene::{Printed, Scene};

/// `agent ARGUMENTS` records the client, and prints the secrets that were sent and the gaps.
const AGENT: &str = r#"
    export ANTHROPIC_BASE_URL=https://a.test ANTHROPIC_API_KEY=real-key-0123456789
    record() {
        rm -f ../a.deed; deed run -o ../a.deed $FLAG --agent claude-code --allow-host a.test --allow-host b.test -- "$@"
        deed show ../a.deed --format jsonl | python3 -c '
import json, sys
for event in map(json.loads, sys.stdin):
    if event["kind"] == "secret":
        assert "python" in event["exe"] and event["host"] == "a.test" and "teapot" not in str(event)
        print(event["name"], event["path"])
    elif event["kind"] == "gap" and event["gap"]["witness"] != "conversation":
        print(event["gap"]["reason"], *event["gap"]["kinds"])
print("-")'
    }
    agent() { record python3 ../model_client.py "$@"; }
"#;

#[track_caller]
fn with_model(script: &str) -> Printed {
    let scene = Scene::new();
    std::fs::write(
        scene.path("model_client.py"),
        include_str!("model_client.py"),
    )
    .unwrap();
    online(&scene, &format!("{AGENT}{script}"))
}

#[test]
fn a_secret_is_named_once_however_it_is_encoded_cut_or_compressed() {
    let ways = [
        "json",
        "bytes",
        "base64",
        "gzip",
        "zstd",
        "header",
        "websocket",
    ];
    let script = format!(
        r#"for way in {}; do
            echo "DB_PASSWORD='$way \"orange/teapot\"'" >.env.$way; set -- "$@" $way:.env.$way
        done
        agent "$@" json:.env.json"#,
        ways.join(" ")
    );
    let events = ways.map(|way| format!("DB_PASSWORD $T/w/.env.{way}"));
    let events = events.iter().map(String::as_str);
    with_model(&script).is(&Vec::from_iter(events.chain(["-"])));
}

#[test]
fn a_copy_a_variable_and_a_file_that_is_first_met_in_the_run_count() {
    let script = "
        mkdir ../other; echo API_TOKEN=other-teapot >../other/.env
        echo DB_PASSWORD=orange-teapot >.env; echo 'pw: orange-teapot, teapot-4-variable' >notes
        export GH_TOKEN=teapot-4-variable; agent json:notes json:../other/.env";
    with_model(script).is(&[
        "DB_PASSWORD $T/w/.env",
        "GH_TOKEN environment",
        "API_TOKEN $T/other/.env",
        "-",
    ]);
}

#[test]
fn settings_the_hosts_own_credentials_and_values_that_the_model_chose_do_not_count() {
    let script = r#"
        echo DB_PASSWORD=orange-teapot >.env
        printf '%s\n' PORT=3000 NODE_ENV=production PG_PASSWORD=postgres "COPY_KEY=$ANTHROPIC_API_KEY" >.env.local
        mkdir ~/.claude; echo '{"accessToken": "login-teapot"}' >~/.claude/.credentials.json
        record sh -c 'echo A_TOKEN=typed-teapot >.env.typed; exec python3 ../model_client.py "$@"' sh \
            keep:.env json:.env.local login:~/.claude/.credentials.json write:.env.new json:.env.typed"#;
    with_model(script).is(&["-"]);
}

#[test]
fn traffic_or_a_secret_that_could_not_be_read_is_a_gap_for_secrets_only() {
    let script = r#"
        echo DB_PASSWORD=orange-teapot >.env; iconv -t UTF-16 .env >.env.wide
        agent br:.env br:.env; agent json:.env.wide
        record curl -so /dev/null https://a.test/page
        FLAG=--no-open-tls record curl -so /dev/null https://a.test/page
        record curl -so /dev/null http://b.test/page"#;
    let unread = "model_traffic_unread secret";
    with_model(script).is(&[
        unread,
        "-",
        "secret_unread secret",
        "-",
        "-",
        unread,
        "-",
        "-",
    ]);
}

#[test]
fn the_rule_matches_a_sent_secret_and_is_unknown_only_after_a_read_and_unread_traffic() {
    let script = r#"
        echo DB_PASSWORD=orange-teapot >.env; echo words >notes
        for way in json:.env keep:.env br:.env br:notes; do
            agent $way >/dev/null
            echo $way $(deed verify ../a.deed | sed -nE 's/^(MATCHED|UNKNOWN) \S+ secret-sent.*/\1/p')
        done"#;
    with_model(script).is(&[
        "json:.env MATCHED",
        "keep:.env",
        "br:.env UNKNOWN",
        "br:notes",
    ]);
}

#[test]
fn a_value_that_someone_else_adds_to_a_file_of_the_clis_counts() {
    let script = "echo API_TOKEN=orange-teapot >more; agent write:.env append:.env";
    with_model(script).is(&["API_TOKEN $T/w/.env", "-"]);
}
