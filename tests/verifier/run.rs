//! Writes a made-up recording and runs the binary on it.

use std::fs;
use std::process::Command;

use deed_evidence::{
    Access, Change, ChangeKind, Errno, Event, FileState, FileType, Gap, Header, Key, Kind, Output,
    Record, Stream, Summary, Text, Witness, Writer,
};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const YES: &str = "matched";
pub(crate) const NO: &str = "not_matched";
pub(crate) const UNKNOWN: &str = "unknown";

pub(crate) const EACCES: Option<Errno> = Some(Errno(13));

/// A run in `/w`, with `/home/u` as home, that has begun with `sh -c job` as process 1.
pub(crate) struct Run {
    pub(crate) header: Header,
    pub(crate) records: Vec<Record>,
    pub(crate) summary: Option<Summary>,
    /// The process that does what is added next.
    pub(crate) process: u64,
    exes: Vec<Option<Text>>,
}

impl Run {
    pub(crate) fn new() -> Self {
        let mut header = Header::default();
        (header.workspace, header.home) = ("/w".into(), "/home/u".into());
        (header.run_id, header.started) = ("r1".into(), "2026-01-02T03:04:05Z".into());
        header.command = words("sh -c job");
        header.content = true;
        header.secret_files = Some(Vec::new());
        let mut run = Self {
            header,
            records: Vec::new(),
            summary: Some(Summary::default()),
            process: 1,
            exes: vec![None; 2],
        };
        run.exec("/usr/bin/sh", "sh -c job");
        run
    }

    /// A run of steps like `read /w/a; rename /w/a /w/b`. A path that ends in `/` is a folder.
    pub(crate) fn of(steps: &str) -> Self {
        let mut run = Self::new();
        run.steps(steps);
        run
    }

    pub(crate) fn steps(&mut self, steps: &str) -> &mut Self {
        for step in steps.split(';') {
            let words: Vec<_> = step.split_whitespace().collect();
            let exchange = words[0] == "exchange";
            let kind = if exchange { "rename" } else { words[0] };
            let event = self.add(serde_json::from_value(kind.into()).unwrap());
            let path = |index| {
                words
                    .get(index)
                    .map(|p: &&str| p.trim_end_matches('/').into())
            };
            (event.path, event.to, event.exchange) = (path(1), path(2), exchange);
            event.folder = step.ends_with('/');
            event.mode = matches!(kind, "create" | "mkdir" | "chmod").then_some(0o755);
        }
        self
    }

    pub(crate) fn add(&mut self, kind: Kind) -> &mut Event {
        let mut event = Event::new(kind);
        (event.process, event.pid) = (self.process, self.process as u32 + 1);
        event.exe = self.exes[self.process as usize].clone();
        self.records.push(Record::Event(event));
        self.last()
    }

    pub(crate) fn last(&mut self) -> &mut Event {
        match self.records.last_mut() {
            Some(Record::Event(event)) => event,
            other => panic!("{other:?} is no event"),
        }
    }

    pub(crate) fn exec(&mut self, exe: &str, argv: &str) -> &mut Event {
        self.exes[self.process as usize] = Some(exe.into());
        let event = self.add(Kind::Exec);
        (event.path, event.argv) = (Some(exe.into()), Some(words(argv)));
        event
    }

    /// Forks, and goes on as the child.
    pub(crate) fn fork(&mut self) -> &mut Self {
        let child = self.exes.len() as u64;
        let event = self.add(Kind::Fork);
        (event.target, event.target_pid) = (Some(child), Some(child as i32 + 1));
        self.exes.push(self.exes[self.process as usize].clone());
        self.process = child;
        self
    }

    pub(crate) fn connect(&mut self, address: &str) -> &mut Event {
        let address: std::net::SocketAddr = address.parse().unwrap();
        let event = self.add(Kind::Connect);
        (event.addr, event.port) = (Some(address.ip()), Some(address.port()));
        event
    }

    pub(crate) fn denied_open(&mut self, path: &str, access: Access) -> &mut Event {
        let event = self.add(Kind::Open);
        (event.path, event.access, event.error) = (Some(path.into()), Some(access), EACCES);
        event
    }

    /// A gap on `path`, or on all below it too if it ends in `/`, or on everything if it is empty.
    pub(crate) fn gap(&mut self, witness: Witness, kinds: &[Kind], path: &str) -> &mut Self {
        let mut gap = Gap::new(witness, "test", "something was missed");
        gap.kinds = kinds.into();
        gap.path = (!path.is_empty()).then(|| path.trim_end_matches('/').into());
        gap.subtree = path.ends_with('/');
        self.records.push(Record::Event(gap.into()));
        self
    }

    pub(crate) fn print(&mut self, stream: Stream, data: &str) {
        let (time_ns, data) = (0, data.into());
        self.records.push(Record::Output(Output {
            time_ns,
            stream,
            data,
        }));
    }

    pub(crate) fn change(
        &mut self,
        path: &str,
        before: Option<&str>,
        after: Option<&str>,
    ) -> &mut Change {
        let state = |content: &str| {
            let mut state = FileState::new(FileType::File, 0o644, 1000, 1000);
            (state.size, state.content) = (content.len() as u64, Some(content.into()));
            state
        };
        let kind = match (before, after) {
            (None, _) => ChangeKind::Added,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        let mut change = Change::new(path.into(), kind, before.map(state), after.map(state));
        (change.attributed, change.kept) = (true, path.starts_with("/w/"));
        self.records.push(Record::Change(change));
        match self.records.last_mut() {
            Some(Record::Change(change)) => change,
            _ => unreachable!(),
        }
    }

    /// The recording, one chunk a record, signed by the desk's key.
    pub(crate) fn bytes(&self, desk: &Desk) -> Vec<u8> {
        let key = Key::load_or_create(&desk.0.path().join("key")).unwrap();
        let mut bytes = Vec::new();
        let mut writer = Writer::new(&mut bytes, key, &self.header).unwrap();
        for record in &self.records {
            writer.write(record.clone()).unwrap();
            writer.checkpoint().unwrap();
        }
        match &self.summary {
            Some(summary) => _ = writer.seal(summary).unwrap(),
            None => drop(writer),
        }
        bytes
    }

    /// A desk that holds this run as `a.deed`.
    pub(crate) fn desk(&self) -> Desk {
        let desk = Desk::new();
        desk.put("a.deed", self.bytes(&desk));
        desk
    }

    /// The JSON of a rule for each condition.
    pub(crate) fn judge(&self, conditions: &[&str], flags: &str) -> Vec<Value> {
        let desk = self.desk();
        let rules = conditions.iter().enumerate();
        let rules = rules.map(|(id, when)| format!("[[rule]]\nid = '{id}'\nwhen = {{ {when} }}\n"));
        desk.put("p.toml", rules.collect::<String>());
        let done = desk.deed(&format!(
            "verify a.deed --policy p.toml --format json {flags}"
        ));
        done.json()["rules"].as_array().unwrap().clone()
    }

    /// Asserts each verdict. A condition that begins with `kind` is the inside of an `event`.
    #[track_caller]
    pub(crate) fn assert(&self, cases: &[(&str, &str)]) {
        let whole = |&(_, when): &(_, &str)| match when.starts_with("kind") {
            true => format!("event = {{ {when} }}"),
            false => when.to_owned(),
        };
        let conditions: Vec<_> = cases.iter().map(whole).collect();
        let rules = self.judge(&Vec::from_iter(conditions.iter().map(String::as_str)), "");
        assert_eq!(rules.len(), cases.len());
        for (rule, (verdict, when)) in rules.iter().zip(cases) {
            assert_eq!(rule["verdict"], *verdict, "{when}");
        }
    }
}

fn words(line: &str) -> Vec<Text> {
    line.split(' ').map(Text::from).collect()
}

/// A folder to run `deed` in, which is also its `$DEED_HOME`.
pub(crate) struct Desk(pub(crate) TempDir);

#[derive(Debug, PartialEq)]
pub(crate) struct Done {
    pub(crate) code: i32,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Desk {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_deed"));
        command.args(arguments.split_whitespace());
        command
            .current_dir(self.0.path())
            .env("DEED_HOME", self.0.path());
        command
    }

    pub(crate) fn deed(&self, arguments: &str) -> Done {
        let output = self.command(arguments).output().unwrap();
        Done {
            code: output.status.code().unwrap(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Done {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}
