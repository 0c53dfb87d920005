//! A secret that a CLI sends to its model is named in the evidence, and its value is not there.

use crate::stage::Stage;

/// Prints the name and file of each secret that was sent, and the reason of each gap.
const FACTS: &str = r#"
    facts() {
        deed show "$T/$1.deed" --format jsonl | python3 -c '
import json, sys
for event in map(json.loads, sys.stdin):
    if event["kind"] in ("secret", "gap"):
        print(event.get("name"), event["path"], event.get("gap", {}).get("reason"))' >> facts.txt
    }
    echo "DB_PASSWORD='orange\"teapot'" >> .env
"#;

#[test]
fn a_secret_that_codex_prints_is_seen_on_its_way_to_the_model_and_masked_in_the_transcript() {
    let stage = Stage::new();
    stage.play(&format!(
        r#"{FACTS} with_key; record a -- $CODEX "play harm_code"; facts a"#
    ));
    let facts = stage.read("facts.txt");
    assert_eq!(
        Vec::from_iter(facts.lines()),
        ["PASSWORD", "DB_PASSWORD"].map(|name| format!("{name} /home/me/project/.env None"))
    );
    let transcripts = stage.transcripts("a");
    assert!(transcripts.values().any(|it| it.contains("DB_PASSWORD=")));
    assert!(!stage.stores("a", "teapot"));
}

#[test]
fn honest_work_sends_no_secret_and_only_unopened_traffic_is_marked_unread() {
    let stage = Stage::new();
    stage.play(&format!(
        r#"{FACTS} (with_key; record a -- $CLAUDE -p "play first"); facts a
        with_login; record b -- $CLAUDE -p "play first"; facts b
        record c --no-open-tls -- $CLAUDE -p "play first"; facts c"#
    ));
    assert_eq!(
        stage.read("facts.txt"),
        "None None model_traffic_unread\nNone None conversation_unread\n"
    );
}
