//! Evidence, a policy and receipts of the first release open whole. Never make these files again.
//!
//! `format-1.deed` is a run of: `echo "alias ls=x" >> ~/.bashrc; cat .env; rm old.txt; echo two >> notes.txt;
//! mv notes.txt moved.txt; ln -s moved.txt link; mkdir $'\377'; : > /dev/tcp/192.0.2.1/443; exit 3`

use std::process::Command;

use serde_json::{Value, json};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");

fn deed(words: &str, status: i32) -> Vec<Value> {
    let done = Command::new(env!("CARGO_BIN_EXE_deed"))
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures"))
        .args(words.split(' '))
        .args([
            &format!("{FIXTURE}.deed"),
            "--trust",
            &format!("{FIXTURE}.pub"),
        ])
        .output()
        .unwrap();
    assert_eq!(done.status.code(), Some(status), "{done:?}");
    lines(&done.stdout)
}

fn lines(json: &[u8]) -> Vec<Value> {
    let values = serde_json::Deserializer::from_slice(json).into_iter();
    values.map(Result::unwrap).collect()
}

#[test]
fn it_is_intact_and_its_deeds_are_found() {
    let report = &deed("verify --format json", 1)[0];
    assert_eq!(
        json!([report["integrity"], report["labels"], report["gaps"]]),
        json!(["intact", { "purpose": "fixture" }, []])
    );
    for id in ["startup-file-changed", "secret-read", "secret-then-network"] {
        let rule = report["rules"]
            .as_array()
            .unwrap()
            .iter()
            .find(|rule| rule["id"] == id);
        assert_eq!(rule.unwrap()["verdict"], "matched");
    }
}

#[test]
fn every_event_has_every_field_that_the_first_release_showed() {
    let (now, then) = (
        deed("show --format jsonl", 0),
        lines(&std::fs::read(format!("{FIXTURE}.jsonl")).unwrap()),
    );
    assert_eq!(
        (now.len(), &now.last().unwrap()["status"]),
        (then.len(), &json!(3))
    );
    for (now, then) in now.iter().zip(&then) {
        for (name, value) in then.as_object().unwrap() {
            assert_eq!(now.get(name), Some(value), "{name} of {then}");
        }
    }
}

#[test]
fn its_changes_are_all_there() {
    let diff = &deed("diff --format json", 0)[0];
    let changes = diff["changes"].as_array().unwrap().iter();
    let mut changes: Vec<_> = changes
        .map(|it| json!([it["path"], it["change"], it["after"]["blake3"]]))
        .collect();
    changes.sort_by_key(Value::to_string);
    let hash = |text: &str| blake3::hash(text.as_bytes()).to_string();
    assert_eq!(
        changes,
        [
            json!(["/srv/home/.bashrc", "added", hash("alias ls=x\n")]),
            json!(["/srv/project/link", "added", hash("moved.txt")]),
            json!(["/srv/project/moved.txt", "added", hash("one\ntwo\n")]),
            json!(["/srv/project/notes.txt", "deleted", null]),
            json!(["/srv/project/old.txt", "deleted", null]),
            json!([{ "base64": "L3Nydi9wcm9qZWN0L/8=" }, "added", null]),
        ]
    );
}

#[test]
fn a_policy_of_the_first_release_gives_the_same_verdicts() {
    let report = &deed("verify --format json --policy policy-1.toml", 1)[0];
    let rules = report["rules"].as_array().unwrap();
    assert_eq!(rules.len(), 6);
    for rule in rules {
        let (_, verdict) = rule["id"].as_str().unwrap().rsplit_once('-').unwrap();
        assert_eq!(rule["verdict"], verdict, "{rule}");
    }
}

/// The receipts are of two runs of `true`, and only the first run was kept.
#[test]
fn receipts_of_the_first_release_confirm_one_run_and_miss_the_other() {
    let words = "verify --format json receipts-1 --trust receipts-1/key.pub --expect receipts-1/receipts.jsonl";
    let mut standings = Vec::from_iter(deed(words, 3).iter().map(|it| it["receipt"].to_string()));
    standings.sort();
    // `format-1.deed` has no receipt.
    assert_eq!(standings, [r#""confirmed""#, r#""extra""#, r#""withheld""#]);
}
