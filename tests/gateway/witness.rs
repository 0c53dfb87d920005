//! The gateway ends TLS for a model's server, and seals the conversation.

use deed_evidence::Witness;

use crate::online;
use crate::scene::{Printed, Scene};

const MODEL: &str = r#"
    start python3 ../converse.py serve; await test -e ../keys.log
    echo DB_PASSWORD=orange-teapot >.env
    export OPENAI_BASE_URL=https://a.test:8443/v1
    record() { name=$1; shift; deed run -o ../$name.deed --allow-host a.test:8443 "$@"; }
"#;

#[track_caller]
fn with_model(script: &str) -> (Scene, Printed) {
    let scene = Scene::new();
    std::fs::write(scene.path("converse.py"), include_str!("converse.py")).unwrap();
    let printed = online(&scene, &format!("{MODEL}{script}"));
    (scene, printed)
}

#[test]
fn each_part_of_a_conversation_is_sealed_once_and_masked_and_no_event_is_held_back() {
    let apis = ["messages", "responses", "chat/completions", "websocket"];
    let (scene, _) = with_model(&format!(
        "record a -- python3 ../converse.py {}",
        apis.join(" ")
    ));
    let messages = scene.messages("a.deed");
    assert!(messages.iter().all(|it| it.process != 0));
    let sealed = messages.iter();
    let sealed = sealed.map(|it| format!("{:?} {} {} {}", it.kind, it.id, it.tool, it.data));
    let expected = apis.iter().flat_map(|api| {
        [
            format!("Prompt   ask {api}"),
            format!(r#"Call {api} shell {{"command":"true"}}"#),
            format!("Result {api}  DB_PASSWORD=[deed:masked]"),
            "Reply   Done.".into(),
        ]
    });
    assert_eq!(Vec::from_iter(sealed), Vec::from_iter(expected));
    assert_eq!(scene.evidence("a.deed").gaps, []);
}

#[test]
fn nothing_is_sealed_without_content_and_a_flag_leaves_tls_unopened() {
    let (scene, printed) = with_model(
        r#"issuer='python3 ../converse.py messages; curl -sv -d x $OPENAI_BASE_URL/x 2>&1 | grep -o "issuer: .*"'
        record a --no-content -- sh -ec "$issuer"; record b --no-open-tls -- sh -ec "$issuer""#,
    );
    printed.is(&["issuer: CN=deed: the authority of one run", "issuer: CN=ca"]);
    assert_eq!(
        [scene.messages("a.deed"), scene.messages("b.deed")],
        [[], []]
    );
}

#[test]
fn traffic_that_is_not_understood_passes_and_is_a_gap_that_leaves_no_rule_unknown() {
    let (scene, printed) = with_model(
        "record a -- curl -s -d junk $OPENAI_BASE_URL/messages | grep .; deed verify ../a.deed >&2
        record b -- sh -c 'openssl s_client -alpn h2 -connect a.test:8443 </dev/null 2>&1 | grep ^issuer'",
    );
    printed.is(&[r#"data: "junk""#, "issuer=CN = ca"]);
    let gaps = scene.evidence("a.deed").gaps;
    let gaps = Vec::from_iter(gaps.iter().map(|it| (&*it.reason, it.witness)));
    assert_eq!(gaps, [("conversation_unread", Witness::Conversation)]);
}

#[test]
fn other_hosts_keep_their_own_certificates_and_the_callers_roots_and_no_key_is_inside() {
    let (_, printed) = with_model(
        r#"cat ../site.key >>../ca.pem
        fetch='require("https").get("https://a.test/page", it => it.pipe(process.stdout))'
        record a --allow-host a.test -- sh -ec '
            curl -sv https://a.test/page 2>&1 | grep -o -e "issuer: .*" -e ^hello; node -e "$0"
            cat /etc/deed-certificates/* | grep -c PRIVATE || true' "$fetch"
        unset SSL_CERT_FILE CURL_CA_BUNDLE
        all=$(grep -c BEGIN /etc/ssl/certs/ca-certificates.crt)
        record b -- sh -c 'echo $(($(grep -c BEGIN "$SSL_CERT_FILE") - $0)); curl -s -d x $OPENAI_BASE_URL/x | grep .' $all
        unset NODE_EXTRA_CA_CERTS
        record c -- curl -s -d x -w '%{http_code}\n' -o /dev/null $OPENAI_BASE_URL/x; requests ../c.deed"#,
    );
    let own = ["issuer: CN=ca", "hello", "hello", "0"];
    let checked = ["1", r#"data: "junk""#, "502", "curl a.test:8443 EPROTO"];
    printed.is(&[own, checked].concat());
}

#[test]
fn a_server_in_the_clis_settings_gets_its_key_by_tls_below_its_url_and_a_projects_needs_a_flag() {
    let (_, printed) = with_model(
        r#"unset OPENAI_BASE_URL; export OWN_KEY=real-key-0123456789; mkdir ~/.codex .codex
        printf '#!/bin/sh\nfor url in $URLS; do curl -s -d x -H "Authorization: $OWN_KEY" $url | grep .; done; true' >../codex
        chmod +x ../codex
        own='model_providers.own={base_url="https://a.test:8443/v1", env_key="OWN_KEY"}'
        printf '\357\273\277%s\r\n' "$own" >~/.codex/config.toml
        export URLS='https://a.test:8443/v1/a'; deed run -- ../codex
        URLS="$URLS http://a.test:8443/v1/b https://a.test:8443/c" deed run -- ../codex -c model_provider=own
        rm ~/.codex/config.toml; printf '%s\n' "$own" 'model_provider="own"' >.codex/config.toml
        deed run -- ../codex; record a -- ../codex; cat ../keys.log"#,
    );
    let (passed, key) = (r#"data: "junk""#, |path| {
        format!("/v1/{path} real-key-0123456789")
    });
    let refused = "deed: only API calls below /v1/ are forwarded";
    printed
        .is(&[
            passed,
            passed,
            refused,
            passed,
            &key("a"),
            &key("b"),
            &key("a"),
        ])
        .says("`--allow-host a.test:8443` lets the agent use it");
}

#[test]
fn a_login_that_is_refreshed_outside_during_the_run_is_used_and_still_not_seen() {
    let (_, printed) = with_model(
        r#"mkdir ~/.codex; store() { echo "{\"tokens\": {\"access_token\": \"$1\"}, \"other\": \"real-other\"}" >~/.codex/new
            mv ~/.codex/new ~/.codex/auth.json; }
        store real-first; (await test -e asked; store real-second; touch stored) &
        deed run --guard --agent codex -- sh -ec '
            ask() { curl -so /dev/null -d x -H "Authorization: Bearer $(grep -oE "[[:alnum:]]{64}" ~/.codex/auth.json)" $OPENAI_BASE_URL/x; }
            ask; touch asked; until [ -e stored ]; do sleep 0.05; done; ask
            grep -c real- ~/.codex/auth.json || true; echo forged >~/.codex/auth.json'
        cat ../keys.log; grep -c real-second ~/.codex/auth.json"#,
    );
    printed.is(&[
        "0",
        "/v1/x Bearer real-first",
        "/v1/x Bearer real-second",
        "1",
    ]);
}
