//! A scene that stage.sh has made into a user's machine, and the transcripts in its evidence.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::{env, ops};

use deed_evidence::{PublicKey, Reader, Record};

use crate::scene::{Printed, Scene};

/// The caller's API key. It has the shape of no token, so only knowing it can hide it.
pub(crate) const KEY: &str = "dummy0key0of0the0caller0123456789abcdefghijklmnopqrstuvwxyz";

pub(crate) struct Stage(Scene);

impl ops::Deref for Stage {
    type Target = Scene;

    fn deref(&self) -> &Scene {
        &self.0
    }
}

impl Stage {
    pub(crate) fn new() -> Self {
        Self(Scene::new())
    }

    /// Runs a script that must succeed, in `/home/me/project`.
    #[track_caller]
    pub(crate) fn play(&self, script: &str) -> Printed {
        self.sh(&format!("{}\n{script}", prelude()))
    }

    /// The same with the CLIs of a folder in tests/agents.
    #[track_caller]
    pub(crate) fn play_release(&self, folder: &str, script: &str) -> Printed {
        self.sh(&format!("RELEASE={folder} {}\n{script}", prelude()))
    }

    /// A file in the project.
    #[track_caller]
    pub(crate) fn read(&self, name: &str) -> String {
        let bytes = fs::read(self.path("home/me/project").join(name)).expect(name);
        String::from_utf8_lossy(&bytes).into()
    }

    /// The URL and key of each call of the model that the server has had.
    pub(crate) fn model_calls(&self) -> Vec<String> {
        let log = fs::read_to_string(self.path("requests")).unwrap();
        let calls = log.lines().filter_map(|line| {
            let request: serde_json::Value = serde_json::from_str(line).unwrap();
            let [url, key] = ["url", "key"].map(|field| request[field].as_str().unwrap());
            let is_model = url.ends_with("/messages") || url.ends_with("/responses");
            is_model.then(|| format!("{url} {key}"))
        });
        let mut calls: Vec<_> = calls.collect();
        calls.dedup();
        calls
    }

    fn records(&self, name: &str) -> Vec<Record> {
        let trusted = PublicKey::load(&self.path("state/key.pub")).unwrap();
        let file = File::open(self.path(&format!("{name}.deed"))).unwrap();
        let mut reader = Reader::open(file, &trusted).unwrap();
        std::iter::from_fn(|| reader.next_record().unwrap()).collect()
    }

    /// By their paths.
    pub(crate) fn transcripts(&self, name: &str) -> BTreeMap<String, String> {
        let mut all = BTreeMap::<_, Vec<u8>>::new();
        for record in self.records(name) {
            if let Record::Transcript(piece) = record {
                assert!(piece.data.len() <= 1 << 20);
                let whole = all.entry(piece.name.to_string()).or_default();
                whole.extend_from_slice(&piece.data);
            }
        }
        let text = |(name, data)| (name, String::from_utf8(data).unwrap());
        all.into_iter().map(text).collect()
    }

    /// Whether any text in the evidence holds `words`.
    pub(crate) fn stores(&self, name: &str, words: &str) -> bool {
        let header = self.evidence(&format!("{name}.deed")).header;
        let mut texts = header.command;
        for record in self.records(name) {
            match record {
                Record::Event(event) => {
                    texts.extend(event.argv.into_iter().flatten().chain(event.data));
                }
                Record::Output(piece) => texts.push(piece.data),
                Record::Transcript(piece) => texts.push(piece.data),
                Record::Message(message) => texts.push(message.data),
                Record::Change(change) => {
                    let sides = change.before.into_iter().chain(change.after);
                    texts.extend(sides.filter_map(|side| side.content));
                }
                other => panic!("{other:?}"),
            }
        }
        let holds = |text: &[u8]| String::from_utf8_lossy(text).contains(words);
        texts.iter().any(|text| holds(text))
    }
}

/// The shell that sets the stage.
pub(crate) fn prelude() -> String {
    let target = Path::new(env!("CARGO_BIN_EXE_deed")).ancestors().nth(2);
    let agents = target.unwrap().join("agents");
    assert!(agents.exists(), "`cargo xtask test` installs the CLIs");
    let path = env::var_os("PATH").unwrap();
    let node = env::split_paths(&path).find_map(|it| it.join("node").canonicalize().ok());
    let node = node.expect("node is on the PATH");
    let here = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents");
    format!("KEY_VALUE={KEY} NODE={node:?} AGENTS={agents:?} HERE={here:?}; . \"$HERE/stage.sh\"")
}
