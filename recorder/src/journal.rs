//! Takes the records of a running command from any thread, and has them signed as it goes.

use std::fs::File;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use deed_evidence::{Event, Gap, Kind, Message, Output, Record, Source, Stream, Witness, Writer};

use crate::capture::Barrier;
use crate::gateway::{Connectors, Holders, RunLog};
use crate::masking::{KnownSecrets, Masking};
use crate::names::HardLinks;
use crate::news::News;
use crate::sandbox::Stopper;
use crate::snapshot::Attribution;
use crate::stop_on::StopOn;

/// How much of the command's output is stored.
const OUTPUT_BYTES: usize = 64 << 20;
/// How long a record may wait to be signed and written.
const CHECKPOINT: Duration = Duration::from_millis(500);

/// If a record cannot be written, it stops the command; the writer keeps the error for its next call.
pub(crate) struct Journal<'a>(Mutex<State<'a>>);

struct State<'a> {
    sink: Sink<'a>,
    masking: Masking,
    attribution: Attribution,
    hard_links: HardLinks,
    connectors: Connectors,
    started: Instant,
    output_bytes: usize,
    /// The live files that the caller has redirected the output to, each with its size at the start.
    redirected: Vec<(PathBuf, Option<u64>)>,
}

struct Sink<'a> {
    writer: Writer<&'a File>,
    stopper: Stopper,
    failed: bool,
    /// Is told of each record, for `--stop-on`.
    written: &'a News,
}

impl<'a> Journal<'a> {
    pub(crate) fn new(
        writer: Writer<&'a File>,
        masking: Masking,
        stopper: Stopper,
        live: &[PathBuf],
        hard_links: HardLinks,
        written: &'a News,
    ) -> Self {
        let relayed = relayed_files();
        let redirected = relayed
            .iter()
            .filter(|file| live.iter().any(|top| file.starts_with(top)));
        Self(Mutex::new(State {
            sink: Sink {
                writer,
                stopper,
                failed: false,
                written,
            },
            masking,
            attribution: Attribution::new(&relayed),
            hard_links,
            connectors: Connectors::default(),
            started: Instant::now(),
            output_bytes: 0,
            redirected: redirected.map(|file| (file.clone(), size(file))).collect(),
        }))
    }

    /// Signs what has come in, again and again, for as long as `work` takes.
    pub(crate) fn signing<T>(&self, work: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            let (_working, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                while ended.recv_timeout(CHECKPOINT) == Err(mpsc::RecvTimeoutError::Timeout) {
                    let State { sink, masking, .. } = &mut *self.lock();
                    masking.checkpoint(|record| sink.write(record));
                    if sink.writer.checkpoint().is_err() {
                        sink.fail();
                    }
                }
            });
            work()
        })
    }

    pub(crate) fn events(&self, events: impl Iterator<Item = Event>) {
        let mut state = self.lock();
        for mut event in events {
            state.add_hard_links(&mut event);
            state.attribution.observe(&event);
            state.connectors.observe(&mut event);
            state.write(Record::Event(event));
        }
    }

    /// Signs and writes what has come in, and gives the length that `evidence` then has.
    pub(crate) fn flush(&self, evidence: &File) -> std::io::Result<u64> {
        let mut state = self.lock();
        state.sink.writer.checkpoint()?;
        Ok(evidence.metadata()?.len())
    }

    /// Adds an event that happens now, and that the probes do not see.
    pub(crate) fn note(&self, mut event: Event) {
        event.time_ns = self.lock().started.elapsed().as_nanos() as u64;
        self.events([event].into_iter());
    }

    pub(crate) fn output(&self, stream: Stream, bytes: &[u8]) {
        let mut state = self.lock();
        let Some(room) = OUTPUT_BYTES.checked_sub(state.output_bytes) else {
            return;
        };
        state.output_bytes += bytes.len();
        let time_ns = state.started.elapsed().as_nanos() as u64;
        let data = bytes[..bytes.len().min(room)].into();
        state.write(Record::Output(Output {
            time_ns,
            stream,
            data,
        }));
        if bytes.len() > room {
            let detail = "only the first 64 MiB of the output are stored";
            state.write(Record::Event(
                Gap::new(Witness::Output, "output_limit", detail).into(),
            ));
        }
    }

    /// The hard links, outside the live trees, of the files that the events have changed.
    pub(crate) fn changed_outside(&self) -> Vec<PathBuf> {
        self.lock().hard_links.changed_outside()
    }

    /// The writer, the masking for the records still to come, and which paths the events have changed.
    pub(crate) fn finish(self) -> (Writer<&'a File>, Masking, Attribution) {
        let mut state = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        state.masking.flush(|record| state.sink.write(record));
        // deed wrote these for the command, out of the probes' sight.
        for (file, _) in std::mem::take(&mut state.redirected)
            .iter()
            .filter(|(file, before)| size(file) != *before)
        {
            let mut event = Event::new(Kind::Write);
            event.time_ns = state.started.elapsed().as_nanos() as u64;
            (event.path, event.source) = (Some(file.as_path().into()), Source::Descriptor);
            state.add_hard_links(&mut event);
            state.attribution.observe(&event);
            state.sink.write(Record::Event(event));
        }
        (state.sink.writer, state.masking, state.attribution)
    }

    fn lock(&self) -> MutexGuard<'_, State<'a>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The journal, for the services that report what the command asks of them.
pub(crate) struct ServiceLog<'a, 'b> {
    pub(crate) journal: &'a Journal<'b>,
    pub(crate) barrier: Barrier,
    pub(crate) stop_on: Option<&'a StopOn>,
}

impl RunLog for ServiceLog<'_, '_> {
    fn catch_up(&self) {
        self.barrier.wait();
    }

    fn attribute(&self, event: &mut Event, holders: &Holders) {
        self.journal.lock().connectors.attribute(event, holders);
    }

    fn write(&self, mut event: Event) -> bool {
        let mut state = self.journal.lock();
        event.time_ns = state.started.elapsed().as_nanos() as u64;
        // The gateway reports a secret just before it would send it.
        let host = event.host.clone().filter(|_| event.kind == Kind::Secret);
        state.write(Record::Event(event));
        let is_written = !state.sink.failed;
        drop(state);
        if let Some(stop_on) = self.stop_on.filter(|_| host.is_some()) {
            stop_on.before_sending(&|file| self.journal.flush(file), None, host.as_ref());
        }
        is_written
    }

    fn write_message(&self, mut message: Message) -> bool {
        let mut state = self.journal.lock();
        message.time_ns = state.started.elapsed().as_nanos() as u64;
        state.write(Record::Message(message));
        !state.sink.failed
    }

    fn judge_ahead(&self, mut event: Event, holders: &Holders) {
        let Some(stop_on) = self.stop_on else { return };
        self.catch_up();
        self.journal.lock().connectors.identify(&mut event, holders);
        // A sender that has closed its socket has its real `send` in the evidence by now.
        let next = Some(&event).filter(|it| it.kind == Kind::Request || it.process != 0);
        stop_on.before_sending(&|file| self.journal.flush(file), next, event.host.as_ref());
    }

    fn is_stopped(&self) -> bool {
        self.stop_on.is_some_and(StopOn::is_stopped)
    }

    fn name(&self, address: Ipv4Addr, host: &str) {
        self.journal.lock().connectors.name(address.into(), host);
    }

    fn secrets<T>(&self, read: impl FnOnce(&KnownSecrets) -> T) -> Option<T> {
        self.journal.lock().masking.known().map(read)
    }
}

impl State<'_> {
    fn add_hard_links(&mut self, event: &mut Event) {
        for gap in self.hard_links.label(event) {
            let mut gap = Event::from(gap);
            gap.time_ns = event.time_ns;
            self.sink.write(Record::Event(gap));
        }
    }

    fn write(&mut self, record: Record) {
        self.masking.pass(record, |record| self.sink.write(record));
    }
}

impl Sink<'_> {
    fn write(&mut self, record: Record) {
        if self.writer.write(record).is_err() {
            self.fail();
        }
        self.written.tell();
    }

    fn fail(&mut self) {
        self.failed = true;
        self.stopper.stop();
    }
}

fn size(file: &Path) -> Option<u64> {
    Some(file.symlink_metadata().ok()?.len())
}

/// The files that deed's own stdout and stderr are redirected to.
fn relayed_files() -> Vec<PathBuf> {
    let links = ["/proc/self/fd/1", "/proc/self/fd/2"].map(Path::new);
    let files = links.into_iter().filter(|link| link.is_file());
    let mut files: Vec<_> = files.filter_map(|link| link.read_link().ok()).collect();
    files.dedup();
    files
}
