//! What a trusted key's holder can write: files built byte by byte, which no `Writer` would make.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use deed_evidence::{Key, PublicKey, ReadError, Record, Seal, Summary};
use ed25519_dalek::{Signer as _, SigningKey};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};
use ssh_key::public::Ed25519PublicKey;

use crate::{HEAD, generate, header, read, split, write};

/// An `exit` with no optional field.
const EXIT: [u8; 6] = [0, 2, 0, 0, 0, 0];

struct Forgery {
    key: SigningKey,
    file: Vec<u8>,
    chain: blake3::Hash,
    frames: u64,
}

impl Forgery {
    fn preamble(version: u8) -> Self {
        let key = SigningKey::from_bytes(&[7; 32]);
        let file = [
            b"\x89DEED\r\n\x1a",
            &[version, 0][..],
            key.verifying_key().as_bytes(),
            &[0; 16],
        ]
        .concat();
        Self {
            key,
            chain: blake3::hash(&file),
            file,
            frames: 0,
        }
    }

    fn new() -> Self {
        Self::preamble(1).frame(1, json!(header()).to_string().as_bytes())
    }

    fn frame(self, frame_type: u8, plain: &[u8]) -> Self {
        let body = zstd::bulk::compress(plain, 1).unwrap();
        self.raw_frame(frame_type, [body.len(), plain.len()], &body)
    }

    fn raw_frame(mut self, frame_type: u8, lengths: [usize; 2], body: &[u8]) -> Self {
        let [stored, plain] = lengths.map(|length| (length as u32).to_le_bytes());
        let hash = blake3::hash(body);
        let fields = [
            b"\xdeFR",
            &self.frames.to_le_bytes()[..],
            &[frame_type],
            &stored,
            &plain,
            hash.as_bytes(),
        ]
        .concat();
        self.chain = blake3::hash(&[self.chain.as_bytes(), &fields[..]].concat());
        self.frames += 1;
        let signature = self
            .key
            .sign(&[b"deed evidence frame\0", &self.chain.as_bytes()[..]].concat());
        self.file
            .extend([&fields[..], &signature.to_bytes(), body].concat());
        self
    }

    /// Seals a file of no events, with the value at `pointer` in the statement replaced.
    fn seal(self, signer: &SigningKey, pointer: &str, value: Value) -> Self {
        let mut statement = json!({
            "_type": "https://in-toto.io/Statement/v1",
            "subject": [{"name": "run-1", "digest": {"blake3": self.chain.to_string()}}],
            "predicateType": "https://in-toto.io/attestation/runtime-trace/v0.1",
            "predicate": {"monitorLog": {"deedEvents": 0, "deedSummary": Summary::default()}},
            "later": null,
        });
        *statement.pointer_mut(pointer).unwrap() = value;
        let payload = statement.to_string();
        let message = format!(
            "DSSEv1 28 application/vnd.in-toto+json {} {payload}",
            payload.len()
        );
        let envelope = json!({
            "payloadType": "application/vnd.in-toto+json",
            "payload": STANDARD.encode(payload),
            "signatures": [{"sig": STANDARD.encode(signer.sign(message.as_bytes()).to_bytes())}],
        });
        self.frame(3, envelope.to_string().as_bytes())
    }

    fn read(&self) -> (Vec<Record>, Result<Option<Seal>, ReadError>) {
        let public = ssh_key::PublicKey::from(Ed25519PublicKey::from(self.key.verifying_key()));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, public.to_openssh().unwrap()).unwrap();
        read(&self.file, &PublicKey::load(file.path()).unwrap()[0])
    }

    #[track_caller]
    fn assert_malformed(&self, expected: &str) {
        match self.read().1 {
            Err(ReadError::Malformed { reason }) => assert!(reason.contains(expected), "{reason}"),
            other => panic!("{expected}: {other:?}"),
        }
    }
}

fn chunk(plain: &[u8]) -> Forgery {
    Forgery::new().frame(2, plain)
}

fn header_with(field: &str) -> Forgery {
    let json = json!(header())
        .to_string()
        .replacen('{', &format!("{{{field},"), 1);
    Forgery::preamble(1).frame(1, json.as_bytes())
}

#[test]
fn what_a_later_release_adds_is_refused_by_name() {
    let cases = [
        (
            "format version 2",
            Forgery::preamble(2).frame(1, b"anything"),
        ),
        ("frame type 5", Forgery::new().frame(5, b"")),
        ("record type 5", chunk(&[5])),
        ("message kind 4", chunk(&[4, 4])),
        ("event kind 31", chunk(&[0, 31, 0, 0, 0, 0])),
        (
            "event field 29",
            chunk(&[0, 2, 0x80, 0x80, 0x80, 0x80, 0x02, 0, 0, 0]),
        ),
        ("event source 4", chunk(&[0, 2, 0x20, 0, 0, 0, 4])),
        (
            "gap field 3",
            chunk(&[0, 29, 0x80, 0x80, 0x80, 0x10, 0, 0, 0, 8]),
        ),
        ("output stream 3", chunk(&[1, 0, 3, 0])),
        ("change field 4", chunk(&[2, 0, 16, 0, 0])),
    ];
    for (expected, forgery) in cases {
        match forgery.read() {
            (records, Err(ReadError::Newer { feature })) => {
                assert_eq!((records, &*feature), (vec![], expected))
            }
            other => panic!("{expected}: {other:?}"),
        }
    }
}

#[test]
fn unknown_json_fields_are_ignored() {
    let forgery = header_with(r#""later":[{"a":"[[\"{"}]"#);
    let key = forgery.key.clone();
    assert!(
        forgery
            .seal(&key, "/later", json!([1]))
            .read()
            .1
            .unwrap()
            .is_some()
    );
}

#[test]
fn a_seal_must_name_this_run_chain_and_count_and_be_signed_by_the_same_key() {
    let key = Forgery::new().key;
    for (pointer, value, expected) in [
        ("/subject/0/name", json!("run-2"), "another run"),
        (
            "/subject/0/digest/blake3",
            json!("00".repeat(32)),
            "another chain",
        ),
        (
            "/predicate/monitorLog/deedEvents",
            json!(1),
            "another number of events",
        ),
        (
            "/predicateType",
            json!("urn:other"),
            "not an in-toto runtime trace",
        ),
    ] {
        Forgery::new()
            .seal(&key, pointer, value)
            .assert_malformed(expected);
    }
    let stranger = SigningKey::from_bytes(&[8; 32]);
    Forgery::new()
        .seal(&stranger, "/later", json!(1))
        .assert_malformed("signature");
}

#[test]
fn a_signed_frame_after_the_seal_is_altered() {
    let forgery = Forgery::new()
        .seal(&Forgery::new().key, "/later", json!(1))
        .frame(2, &EXIT);
    assert!(matches!(forgery.read().1, Err(ReadError::Altered { .. })));
}

#[test]
fn the_header_comes_first_and_once() {
    Forgery::preamble(1)
        .frame(2, &EXIT)
        .assert_malformed("not a header");
    Forgery::new()
        .frame(1, b"{}")
        .assert_malformed("second header");
}

#[test]
fn a_decompression_bomb_is_refused_whatever_length_it_states() {
    let bomb = zstd::bulk::compress(&vec![0; 1 << 20], 1)
        .unwrap()
        .repeat(100_000);
    let forge = |plain| Forgery::new().raw_frame(2, [bomb.len(), plain], &bomb);
    forge(u32::MAX as usize).assert_malformed("limit of 16 MiB");
    forge(1 << 20).assert_malformed("stated length");
    Forgery::new()
        .raw_frame(2, [u32::MAX as usize, 1], b"")
        .assert_malformed("limit of 17 MiB");
}

#[test]
fn a_small_chunk_cannot_decode_to_a_vast_one() {
    chunk(&EXIT.repeat(65_537)).assert_malformed("more than 65536 records");
    let vast_argv = [0, 1, 0x80, 0x80, 1, 0, 0, 0, 0x81, 0x80, 0x40];
    chunk(&[&vast_argv[..], &[0; 2 << 20]].concat()).assert_malformed("items in a list");
    let mebibyte_path = [
        &[0, 4, 2, 0, 0, 0, 0, 0x80, 0x80, 0x40][..],
        &[b'a'; 1 << 20],
    ]
    .concat();
    chunk(&[mebibyte_path, [0, 4, 2, 0, 0, 0, 1].repeat(64)].concat())
        .assert_malformed("shared text");
}

#[test]
fn json_that_is_too_deep_or_too_long_is_refused() {
    let nested = |depth| {
        header_with(&format!(
            r#""a":{}{}"#,
            "[".repeat(depth),
            "]".repeat(depth)
        ))
    };
    nested(31).read().1.unwrap();
    nested(32).assert_malformed("deeper than 32");
    nested(1 << 20).assert_malformed("deeper than 32");
    header_with(&format!(r#""a":[{}0]"#, "0,".repeat(1 << 20)))
        .assert_malformed("more than 1048576 items");
}

#[test]
fn an_error_does_not_carry_the_files_control_characters() {
    let error = header_with(r#""mounts":[{"level":"\u001b[2J"}]"#)
        .read()
        .1
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("[2J") && !error.contains('\x1b'),
        "{error:?}"
    );
}

#[test]
fn a_broken_record_is_refused() {
    chunk(&EXIT[..5]).assert_malformed("unfinished");
    chunk(&[0, 4, 2, 0, 0, 0, 0, 9, b'a']).assert_malformed("unfinished");
    chunk(&[0, 4, 2, 0, 0, 0, 1]).assert_malformed("reference to no text");
    chunk(&[0, 4, 0, 0, 0, 0x80, 0x80, 0x80, 0x80, 0x10]).assert_malformed("does not fit");
    chunk(&[0, 4, 0x80, 1, 0, 0, 0, 0]).assert_malformed("count of 0");
    chunk(&[0xff; 11]).assert_malformed("over 64 bits");
}

proptest! {
    #![proptest_config(generate::seeded(300))]

    #[test]
    fn a_mangled_chunk_is_refused_or_holds_records_that_a_writer_could_have_written(
        records in vec(generate::record(), 1..4),
        edits in vec(any::<(Index, u8)>(), 1..4),
    ) {
        let key = Key::generate();
        let mut plain = zstd::decode_all(&split(&write(&key, &[records]))[2][HEAD..]).unwrap();
        for (at, byte) in edits {
            *at.get_mut(&mut plain) = byte;
        }
        let (records, end) = chunk(&plain).read();
        prop_assert!(matches!(end, Ok(None) | Err(ReadError::Malformed { .. } | ReadError::Newer { .. })), "{end:?}");
        prop_assert_eq!(read(&write(&key, std::slice::from_ref(&records)), &key.public()).0, records);
    }
}
