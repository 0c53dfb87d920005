//! Masks each kind of record.

use std::collections::BTreeMap;
use std::io::{self, Write};

use deed_evidence::{Kind, Record, Stream, Text, Transcript, Writer};

use super::flow::Flow;
use super::known::KnownSecrets;
use super::secrets::{Pattern, Secrets};

/// The most that one record may hold.
const TRANSCRIPT_PIECE: usize = 1 << 20;

/// Records go in, and come out masked. Only the last word of some output ever comes out later.
pub(crate) struct Masking {
    secrets: Secrets,
    known: Option<KnownSecrets>,
    /// What became known after the first record.
    late: Vec<Pattern>,
    /// The command's stdout, stderr and terminal.
    streams: [Flow; 3],
    /// The `output` events of each live process, by where they went.
    processes: BTreeMap<u64, BTreeMap<Option<Text>, Flow>>,
}

impl Masking {
    pub(crate) fn new(secrets: Secrets) -> Self {
        Self {
            secrets,
            known: None,
            late: Vec::new(),
            streams: Default::default(),
            processes: BTreeMap::new(),
        }
    }

    /// Masks these too, and what the records add to them.
    pub(crate) fn with_known(mut self, mut known: KnownSecrets) -> Self {
        self.secrets.add(known.take_patterns());
        self.known = Some(known);
        self
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    pub(crate) fn known(&self) -> Option<&KnownSecrets> {
        self.known.as_ref()
    }

    /// The secrets that earlier records may still hold, if there are any.
    pub(crate) fn into_late(self) -> Option<Secrets> {
        let mut late = Secrets::new([]);
        (!self.late.is_empty()).then(|| {
            late.add(self.late);
            late
        })
    }

    fn learn(&mut self, record: &mut Record) {
        let Some(known) = &mut self.known else {
            return;
        };
        match record {
            Record::Event(event) => known.observe_event(event),
            Record::Change(change) => known.observe_change(change),
            _ => {}
        }
        let patterns = known.take_patterns();
        self.late.extend(patterns.iter().cloned());
        self.secrets.add(patterns);
    }

    pub(crate) fn pass(&mut self, mut record: Record, mut out: impl FnMut(Record)) {
        self.learn(&mut record);
        let secrets = &self.secrets;
        match &mut record {
            Record::Output(output) => {
                let index = match output.stream {
                    Stream::Stdout => 0,
                    Stream::Stderr => 1,
                    Stream::Terminal { .. } => 2,
                };
                return self.streams[index].push(record, secrets, &mut out);
            }
            // A version of a file, which is whole.
            Record::Event(event) if event.kind == Kind::Write => {
                event.data.iter_mut().for_each(|data| secrets.mask(data));
            }
            Record::Event(event) if event.data.is_some() => {
                let flows = self.processes.entry(event.process).or_default();
                let flow = flows.entry(event.name.clone()).or_default();
                return flow.push(record, secrets, &mut out);
            }
            Record::Event(event) => {
                event
                    .argv
                    .iter_mut()
                    .flatten()
                    .for_each(|word| secrets.mask(word));
                if matches!(event.kind, Kind::Exec | Kind::Exit | Kind::Output) {
                    let flows = self.processes.remove(&event.process).unwrap_or_default();
                    flows
                        .into_values()
                        .for_each(|mut flow| flow.flush(secrets, &mut out));
                }
            }
            Record::Change(change) => {
                let sides = change.before.iter_mut().chain(&mut change.after);
                let contents = sides.filter_map(|side| side.content.as_mut());
                contents.for_each(|content| secrets.mask(content));
            }
            Record::Message(message) => {
                let texts = [&mut message.id, &mut message.tool, &mut message.data];
                texts.into_iter().for_each(|text| secrets.mask(text));
            }
            Record::Transcript(Transcript { name, data }) => {
                secrets.mask(data);
                for piece in data.chunks(TRANSCRIPT_PIECE) {
                    let (name, data) = (name.clone(), piece.into());
                    out(Record::Transcript(Transcript { name, data }));
                }
                return;
            }
            _ => {}
        }
        out(record);
    }

    /// Writes a record that is never held back: a change, or a whole transcript.
    pub(crate) fn write(
        &mut self,
        record: Record,
        writer: &mut Writer<impl Write>,
    ) -> io::Result<()> {
        let mut written = Ok(());
        self.pass(record, |record| written = writer.write(record));
        written
    }

    /// Lets out the words that have waited since the checkpoint before.
    pub(crate) fn checkpoint(&mut self, mut out: impl FnMut(Record)) {
        self.each_flow(|flow, secrets| flow.checkpoint(secrets, &mut out));
    }

    /// Lets out all that waits.
    pub(crate) fn flush(&mut self, mut out: impl FnMut(Record)) {
        self.each_flow(|flow, secrets| flow.flush(secrets, &mut out));
    }

    fn each_flow(&mut self, mut act: impl FnMut(&mut Flow, &Secrets)) {
        let processes = self.processes.values_mut().flat_map(BTreeMap::values_mut);
        for flow in self.streams.iter_mut().chain(processes) {
            act(flow, &self.secrets);
        }
    }
}
