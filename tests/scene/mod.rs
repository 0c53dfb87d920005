//! A throw-away workspace, home and `DEED_HOME`, and shell scripts that call deed in them.
#![allow(dead_code, reason = "each test program uses a part")]

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use deed_evidence::{Change, Event, Gap, Header, PublicKey, Reader, Record, Seal, Summary};

/// Scripts start in `$T/w`, with `HOME=$T/home` and `DEED_HOME=$T/state`, in mount and network
/// namespaces of their own. `await CMD` waits until CMD succeeds, and `status CMD` prints its status.
pub(crate) struct Scene(tempfile::TempDir);

const PRELUDE: &str = r#"
    mount --bind "$DEED" "$T/bin/deed"; unset DEED
    await() { n=0; until "$@"; do n=$((n + 1)); [ $n -lt 1200 ]; sleep 0.05; done; }
    status() { "$@" && echo 0 || echo $?; }
"#;

pub(crate) struct Printed {
    /// With `$T` for the scene's folder, as is `err`.
    pub(crate) out: String,
    pub(crate) err: String,
}

pub(crate) struct Evidence {
    pub(crate) header: Header,
    pub(crate) changes: Vec<Change>,
    pub(crate) gaps: Vec<Gap>,
    pub(crate) output: Vec<u8>,
    pub(crate) seal: Option<Seal>,
}

impl Scene {
    pub(crate) fn new() -> Self {
        let scene = Self(tempfile::tempdir().unwrap());
        for name in ["", "w", "home", "bin"] {
            fs::create_dir_all(scene.path(name)).unwrap();
            fs::set_permissions(scene.path(name), PermissionsExt::from_mode(0o755)).unwrap();
        }
        File::create(scene.path("bin/deed")).unwrap();
        scene
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0
            .path()
            .canonicalize()
            .unwrap()
            .join(name)
            .components()
            .collect()
    }

    /// `text` with `$T` for the scene's folder.
    pub(crate) fn short(&self, text: impl ToString) -> String {
        text.to_string()
            .replace(self.path("").to_str().unwrap(), "$T")
    }

    /// Runs a script that must succeed.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> Printed {
        let path = format!(
            "{}:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
            self.path("bin").display()
        );
        let done = Command::new("unshare")
            .args([
                "--mount",
                "--net",
                "sh",
                "-ec",
                &format!("{PRELUDE}{script}"),
            ])
            .current_dir(self.path("w"))
            .env_clear()
            .envs(
                [("T", ""), ("HOME", "home"), ("DEED_HOME", "state")]
                    .map(|(name, it)| (name, self.path(it))),
            )
            .envs([("PATH", &*path), ("DEED", env!("CARGO_BIN_EXE_deed"))])
            .stdin(Stdio::null())
            .output()
            .unwrap();
        let [out, err] =
            [done.stdout, done.stderr].map(|it| self.short(String::from_utf8_lossy(&it)));
        assert!(
            done.status.success(),
            "{script}\n{}\n{out}\n{err}",
            done.status
        );
        Printed { out, err }
    }

    #[track_caller]
    fn reader(&self, name: &str) -> Reader<File> {
        let trusted = PublicKey::load(&self.path("state/key.pub")).unwrap();
        Reader::open(File::open(self.path(name)).unwrap(), &trusted).unwrap()
    }

    /// Passes each event of sealed evidence to `each`.
    #[track_caller]
    pub(crate) fn each_event(&self, name: &str, mut each: impl FnMut(Event)) -> Summary {
        let mut reader = self.reader(name);
        while let Some(record) = reader.next_record().unwrap() {
            if let Record::Event(event) = record {
                each(event);
            }
        }
        reader.seal().unwrap().summary.clone()
    }

    /// The conversation in that evidence.
    #[track_caller]
    pub(crate) fn messages(&self, name: &str) -> Vec<deed_evidence::Message> {
        let mut reader = self.reader(name);
        let records = std::iter::from_fn(|| reader.next_record().unwrap());
        let message = |record| match record {
            Record::Message(message) => Some(message),
            _ => None,
        };
        records.filter_map(message).collect()
    }

    /// Reads evidence that the scene's key signed.
    #[track_caller]
    pub(crate) fn evidence(&self, name: &str) -> Evidence {
        let mut reader = self.reader(name);
        let (mut changes, mut gaps, mut output) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(record) = reader.next_record().unwrap() {
            match record {
                Record::Change(change) => changes.push(change),
                Record::Event(event) => gaps.extend(event.gap.map(|gap| *gap)),
                Record::Output(piece) => output.extend_from_slice(&piece.data),
                Record::Transcript(_) | Record::Message(_) => {}
                other => panic!("{other:?}"),
            }
        }
        let (header, seal) = (reader.header().clone(), reader.seal().cloned());
        Evidence {
            header,
            changes,
            gaps,
            output,
            seal,
        }
    }
}

impl Printed {
    #[track_caller]
    pub(crate) fn says(&self, words: &str) -> &Self {
        assert!(self.err.contains(words), "no {words:?} in:\n{}", self.err);
        self
    }

    #[track_caller]
    pub(crate) fn is(&self, lines: &[&str]) -> &Self {
        assert_eq!(self.out.lines().collect::<Vec<_>>(), lines, "{}", self.err);
        self
    }
}
