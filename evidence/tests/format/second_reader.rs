//! Holds the Python reader, which follows the manual, against what deed writes.

use std::fs;
use std::process::Command;

use deed_evidence::{
    Digest, FileState, Key, Kind, Reader, Record, Sequence, SnapshotRoot, Stream, Summary, Token,
    Writer,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{generate, header, numbered, write};

fn key_in_folder() -> (Key, TempDir) {
    let folder = TempDir::new().unwrap();
    (Key::create(&folder.path().join("key")).unwrap(), folder)
}

fn python(folder: &TempDir, file: &[u8]) -> Vec<Value> {
    fs::write(folder.path().join("a.deed"), file).unwrap();
    let output = Command::new("python3")
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/second_reader.py"
        ))
        .args(["a.deed", "key.pub"].map(|name| folder.path().join(name)))
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(
        !stderr.contains("Traceback"),
        "{stderr}\n`cargo xtask test` installs the Python packages"
    );
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter()
        .map(Result::unwrap)
        .collect()
}

fn as_json(record: &Record) -> Value {
    let state = |state: &FileState| {
        json!({"type": state.file_type, "size": state.size, "mode": state.mode, "uid": state.uid,
            "gid": state.gid, "blake3": state.blake3, "content": state.content})
    };
    match record {
        Record::Event(event) => json!({"event": event}),
        Record::Output(output) => {
            let mut fields = match output.stream {
                Stream::Stdout => json!({"stream": "stdout"}),
                Stream::Stderr => json!({"stream": "stderr"}),
                Stream::Terminal { columns, rows } => {
                    json!({"stream": "terminal", "columns": columns, "rows": rows})
                }
            };
            (fields["time_ns"], fields["data"]) = (json!(output.time_ns), json!(output.data));
            json!({"output": fields})
        }
        Record::Change(change) => json!({"change": {
            "path": change.path, "change": change.change, "attributed": change.attributed, "kept": change.kept,
            "before": change.before.as_ref().map(state), "after": change.after.as_ref().map(state),
        }}),
        Record::Transcript(piece) => {
            json!({"transcript": {"name": piece.name, "data": piece.data}})
        }
        Record::Message(message) => json!({"message": message}),
        other => panic!("the second reader must learn {other:?}"),
    }
}

#[test]
fn the_second_reader_checks_the_chain_and_seal_and_decodes_every_record() {
    let ((key, folder), batches) = (key_in_folder(), generate::sample(4, 200));
    let mut summary = Summary::default();
    (summary.status, summary.lost) = (Some(3), 5);
    summary.snapshots = vec![SnapshotRoot {
        path: "/w".into(),
        before: Digest([1; 32]),
        after: Digest([2; 32]),
    }];
    let mut file = Vec::new();
    let mut writer = Writer::new(&mut file, key.clone(), &header()).unwrap();
    for batch in &batches {
        writer.checkpoint().unwrap();
        batch
            .iter()
            .for_each(|record| writer.write(record.clone()).unwrap());
    }
    let digest = writer.seal(&summary).unwrap();

    let (signer, start) = (
        key.public().fingerprint(),
        header().start_digest(&key.public()),
    );
    let mut expected = vec![json!({"header": header(), "signer": signer, "start": start})];
    expected.extend(numbered(&batches).iter().map(as_json));
    expected.push(json!({"outcome": "intact", "digest": digest, "summary": summary}));
    let lines = python(&folder, &file);
    lines
        .iter()
        .zip(&expected)
        .for_each(|(line, expected)| assert_eq!(line, expected));
    assert_eq!(lines.len(), expected.len());
    assert_eq!(
        crate::read(&file, &key.public())
            .1
            .unwrap()
            .unwrap()
            .summary,
        summary
    );
}

#[test]
fn the_second_reader_tells_the_outcomes_apart() {
    let ((key, folder), batches) = (key_in_folder(), generate::sample(2, 2));
    let file = write(&key, &batches);
    let mut changed = file.clone();
    changed[8] = 2;
    for (file, outcome) in [
        (&file[..file.len() - 1], "incomplete"),
        (&file[..100], "no header"),
        (&changed, "altered"),
        (&write(&Key::generate(), &batches), "untrusted"),
    ] {
        assert_eq!(python(&folder, file).last().unwrap()["outcome"], outcome);
    }
}

#[test]
fn the_manual_names_every_field_of_the_header_and_the_summary() {
    let manual = include_str!("../../../docs/evidence-format.md");
    for (object, quote) in [(json!(header()), '`'), (json!(Summary::default()), '"')] {
        for field in object.as_object().unwrap().keys() {
            assert!(
                manual.contains(&format!("{quote}{field}{quote}")),
                "{field}"
            );
        }
    }
}

#[test]
fn both_readers_get_all_the_links_of_a_header_that_takes_several_frames() {
    let ((key, folder), mut header) = (key_in_folder(), header());
    let path = |number| format!("/{}/{number}", "a".repeat(1000)).as_str().into();
    header.links = (0..3000).map(|it| (path(it), path(it + 1))).collect();
    let mut file = Vec::new();
    let writer = Writer::new(&mut file, key.clone(), &header).unwrap();
    drop(writer);

    let reader = Reader::open(&file[..], &[key.public()]).unwrap();
    assert!(reader.header() == &header);
    assert!(python(&folder, &file)[0]["header"] == json!(header));

    let cut = &file[..file.len() - 1];
    assert!(Reader::open(cut, &[key.public()]).is_err());
    assert_eq!(python(&folder, cut)[0]["outcome"], "no header");
}

#[test]
fn a_header_covers_the_kinds_that_it_lists_or_else_those_of_the_first_release() {
    let covered = |json: &Value| {
        let header: deed_evidence::Header = serde_json::from_value(json.clone()).unwrap();
        [Kind::Fork, Kind::Output, Kind::Secret].map(|kind| header.kinds.has(kind))
    };
    let mut json = json!(header());
    json["kinds"] = json!(["fork", "secret", "of a later release"]);
    assert_eq!(covered(&json), [true, false, true]);
    json.as_object_mut().unwrap().remove("kinds");
    assert_eq!(covered(&json), [true, true, false]);
}

#[test]
fn both_readers_agree_on_the_start_and_on_what_follows_a_seal() {
    let ((key, folder), mut header) = (key_in_folder(), header());
    let mut sequence = Sequence::default();
    (sequence.number, sequence.previous) = (3, Some(Digest([1; 32])));
    sequence.sealed = vec![(2, Digest([2; 32])), (1, Digest([3; 32]))];
    (header.sequence, header.timestamp) = (Some(sequence), Token::new(b"start".into()));
    let mut sealed = Vec::new();
    let writer = Writer::new(&mut sealed, key.clone(), &header).unwrap();
    let digest = writer.seal(&Summary::default()).unwrap();
    let token = Token::new(b"seal".into()).unwrap();
    let file = [sealed.clone(), token.trailer(digest)].concat();

    let lines = python(&folder, &file);
    assert_eq!(lines[0]["header"], json!(header));
    assert_eq!(lines[0]["start"], json!(header.start_digest(&key.public())));
    assert_eq!(lines[1]["timestamp"], json!(token));
    let ours = |file: &[u8]| {
        crate::read(file, &key.public())
            .1
            .map(|it| it.unwrap().timestamp)
    };
    assert_eq!(ours(&file).unwrap(), Some(token.clone()));
    for at in sealed.len()..file.len() {
        assert_eq!(ours(&file[..at]).unwrap(), None);
        for bit in 0..8 {
            let mut changed = file.clone();
            changed[at] ^= 1 << bit;
            assert!(ours(&changed).is_err(), "{at}");
        }
    }
    for (file, outcome) in [
        (file[..file.len() - 1].to_vec(), "intact"),
        ([&file[..], b"x"].concat(), "altered"),
        ([&sealed[..], b"x"].concat(), "altered"),
        ([sealed, token.trailer(Digest([0; 32]))].concat(), "altered"),
        (
            [write(&key, &[]), token.trailer(digest)].concat(),
            "altered",
        ),
    ] {
        assert_eq!(ours(&file).is_ok(), outcome == "intact");
        assert_eq!(python(&folder, &file).last().unwrap()["outcome"], outcome);
    }
}
