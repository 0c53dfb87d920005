//! Takes the records of a running command from any thread, and has them signed as it goes.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant};

use deed_evidence::{Event, Gap, Kind, Output, Record, Source, Stream, Witness, Writer};

use crate::gateway::Connectors;
use crate::masking::Masking;
use crate::names::HardLinks;
use crate::sandbox::Stopper;
use crate::snapshot::Attribution;

/// How much of the command's output is stored.
const OUTPUT_BYTES: usize = 64 << 20;
/// How long a record may wait to be signed and written.
const CHECKPOINT: Duration = Duration::from_millis(500);

/// If a record cannot be written, it stops the command; the writer keeps the error for its next call.
pub(crate) struct Journal<'a>(Mutex<Pages<'a>>);

struct Pages<'a> {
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
}

impl<'a> Journal<'a> {
    pub(crate) fn new(
        writer: Writer<&'a File>,
        masking: Masking,
        stopper: Stopper,
        live: &[PathBuf],
        hard_links: HardLinks,
    ) -> Self {
        let relayed = relayed_files();
        let redirected = relayed
            .iter()
            .filter(|file| live.iter().any(|top| file.starts_with(top)));
        Self(Mutex::new(Pages {
            sink: Sink {
                writer,
                stopper,
                failed: false,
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
                    let Pages { sink, masking, .. } = &mut *self.lock();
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
        let mut pages = self.lock();
        for mut event in events {
            pages.add_hard_links(&mut event);
            pages.attribution.observe(&event);
            pages.connectors.observe(&event);
            pages.write(Record::Event(event));
        }
    }

    /// Takes an event about a connection that these pids hold, and says whether the evidence still grows.
    pub(crate) fn gateway_event(&self, mut event: Event, holders: &[u32]) -> bool {
        let mut pages = self.lock();
        event.time_ns = pages.started.elapsed().as_nanos() as u64;
        pages.connectors.attribute(&mut event, holders);
        pages.write(Record::Event(event));
        !pages.sink.failed
    }

    pub(crate) fn output(&self, stream: Stream, bytes: &[u8]) {
        let mut pages = self.lock();
        let Some(room) = OUTPUT_BYTES.checked_sub(pages.output_bytes) else {
            return;
        };
        pages.output_bytes += bytes.len();
        let time_ns = pages.started.elapsed().as_nanos() as u64;
        let data = bytes[..bytes.len().min(room)].into();
        pages.write(Record::Output(Output {
            time_ns,
            stream,
            data,
        }));
        if bytes.len() > room {
            let detail = "only the first 64 MiB of the output are stored";
            pages.write(Record::Event(
                Gap::new(Witness::Output, "output_limit", detail).into(),
            ));
        }
    }

    /// The writer, the masking for the records still to come, and which paths the events have changed.
    pub(crate) fn finish(self) -> (Writer<&'a File>, Masking, Attribution) {
        let mut pages = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        pages.masking.flush(|record| pages.sink.write(record));
        // deed wrote these for the command, out of the probes' sight.
        for (file, _) in std::mem::take(&mut pages.redirected)
            .iter()
            .filter(|(file, before)| size(file) != *before)
        {
            let mut event = Event::new(Kind::Write);
            event.time_ns = pages.started.elapsed().as_nanos() as u64;
            (event.path, event.source) = (Some(file.as_path().into()), Source::Descriptor);
            pages.add_hard_links(&mut event);
            pages.attribution.observe(&event);
            pages.sink.write(Record::Event(event));
        }
        (pages.sink.writer, pages.masking, pages.attribution)
    }

    fn lock(&self) -> MutexGuard<'_, Pages<'a>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pages<'_> {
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
