//! What is masked and what is not, whole and in pieces. No token here was ever valid.

use deed_evidence::{Event, Kind, Output, Record, Stream, Text};

use super::flow::data_of;
use super::*;

const KNOWN: [&[u8]; 3] = [b"hunter22", b"22-skidoo", b"correct horse battery"];

/// Texts with `<n>` for n letters of a token, and what is left of them with `#` for a mask.
const CASES: &[(&str, &str)] = &[
    ("K=sk-ant-api03-<95>;", "K=sk-ant-#;"),
    ("sk-<48> sk-proj-<60>", "sk-# sk-proj-#"),
    ("\x1b[1mghp_<36>\x1b[0m", "\x1b[1mghp_#\x1b[0m"),
    ("github_pat_<22>_<59>", "github_pat_#"),
    ("id AKIA<16>.", "id AKIA#."),
    (
        "aws_secret_access_key = <40>\n",
        "aws_secret_access_key = #\n",
    ),
    ("xoxb-<12>-<24>", "xoxb-#"),
    ("\"eyJ<30>.eyJ<900>.<43>\"", "\"eyJ#\""),
    (
        "-H 'Authorization: Bearer <20>'",
        "-H 'Authorization: Bearer #'",
    ),
    ("postgres://me:p@ss@db/x", "postgres://me:#@db/x"),
    (
        "-----BEGIN RSA PRIVATE KEY-----\r\n<64>\r\n<64>\r\n<64>\r\n<64>\r\n<64>\r\n<64>\r\n<6>==\r\n-----END",
        "-----BEGIN RSA PRIVATE KEY-----\r\n#\r\n#\r\n#\r\n#\r\n#\r\n#\r\n#\r\n-----END",
    ),
    (
        r"-----BEGIN PRIVATE KEY-----\n<64>\n<8>\n-----END",
        r"-----BEGIN PRIVATE KEY-----\n#\n-----END",
    ),
    ("xhunter22-skidoo!", "x#!"),
    ("say correct horse battery.", "say # # #."),
];

fn spelt_out(text: &str) -> String {
    let parts = text.split(['<', '>']).enumerate();
    let part = |(index, part): (usize, &str)| match index % 2 {
        0 => part.to_owned(),
        _ => "Q7".chars().cycle().take(part.parse().unwrap()).collect(),
    };
    parts.map(part).collect()
}

/// With one `#` for masks in a row, as a secret that came in pieces leaves them.
fn short(text: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(text).replace("[deed:masked]", "#");
    while text.contains("##") {
        text = text.replace("##", "#");
    }
    text
}

fn whole(text: &str) -> String {
    let mut text = Text::from(text);
    Secrets::new(KNOWN).mask(&mut text);
    short(&text)
}

fn printed(data: &[u8]) -> Record {
    Record::Output(Output {
        time_ns: 0,
        stream: Stream::Stdout,
        data: data.into(),
    })
}

fn into(all: &mut Vec<u8>) -> impl FnMut(Record) {
    |mut record| all.extend_from_slice(data_of(&mut record).unwrap())
}

#[test]
fn tokens_and_known_values_are_masked() {
    for (text, left) in CASES {
        assert_eq!(whole(&spelt_out(text)), *left);
    }
}

#[test]
fn ordinary_text_that_resembles_them_is_kept() {
    for text in [
        "task-<32> sk-learn-is-not-a-token-at-all ghp_short npm_config_https_proxy",
        "http://host:8080/a@b ssh://git@host:22/x Authorization: Bearer $TOKEN",
        "if line == '-----BEGIN PRIVATE KEY-----': <64>",
        "-----BEGIN CERTIFICATE-----\n<64>\n correct horse",
    ] {
        assert_eq!(whole(&spelt_out(text)), spelt_out(text));
    }
}

#[test]
fn output_is_masked_alike_however_it_is_cut_and_whenever_checkpoints_fall() {
    let mut masking = Masking::new(Secrets::new(KNOWN));
    let long = "-".repeat(8150);
    let long = (
        format!("{long}ghp_<90>{long}"),
        format!("{long}ghp_#{long}"),
    );
    for (text, left) in CASES.iter().copied().chain([(&*long.0, &*long.1)]) {
        for size in (1..20).chain([64, 1000, 5000]) {
            let mut all = Vec::new();
            for piece in spelt_out(&format!("{text}\n")).as_bytes().chunks(size) {
                masking.pass(printed(piece), into(&mut all));
                masking.checkpoint(into(&mut all));
            }
            masking.flush(into(&mut all));
            assert_eq!(short(&all), format!("{left}\n"), "in pieces of {size}");
        }
    }
}

#[test]
fn a_last_word_waits_for_one_checkpoint_and_the_rest_of_its_token_is_still_masked() {
    let (mut masking, mut all) = (Masking::new(Secrets::new([])), Vec::new());
    masking.pass(printed(b"key: ghp_Q7"), into(&mut all));
    masking.checkpoint(into(&mut all));
    assert_eq!(short(&all), "key: ");
    masking.checkpoint(into(&mut all));
    assert_eq!(short(&all), "key: ghp_Q7");
    masking.pass(printed(spelt_out("<34>\n").as_bytes()), into(&mut all));
    assert_eq!(short(&all), "key: ghp_Q7#\n");
}

#[test]
fn each_processs_output_is_masked_apart_and_comes_before_its_exit() {
    let (mut masking, mut seen) = (Masking::new(Secrets::new(KNOWN)), Vec::new());
    for (process, data) in [
        (1, Some("a hunt")),
        (2, Some("b\n")),
        (1, Some("er22")),
        (1, None),
    ] {
        let mut event = Event::new(data.map_or(Kind::Exit, |_| Kind::Output));
        (event.process, event.data) = (process, data.map(Text::from));
        event.bytes = data.map(|data| data.len() as u64);
        masking.pass(Record::Event(event), |record| {
            if let Record::Event(event) = record {
                let data = event.data.map_or("exit".into(), |data| short(&data));
                seen.push(format!(
                    "{}|{data}|{}",
                    event.process,
                    event.bytes.unwrap_or(0)
                ));
            }
        });
    }
    assert_eq!(seen, ["1|a |2", "2|b\n|2", "1|#|4", "1|#|4", "1|exit|0"]);
}
