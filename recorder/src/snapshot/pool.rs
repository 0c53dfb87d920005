//! Threads that do a scan's work as it is handed out.

use std::num::NonZero;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::{self, Scope};

const MOST_THREADS: usize = 8;
/// Each waiting job may hold a folder open.
const WAITING_JOBS: usize = 64;

pub(super) static THREADS: LazyLock<usize> = LazyLock::new(|| {
    let processors = thread::available_parallelism().map_or(1, NonZero::get);
    processors.min(MOST_THREADS)
});

/// Starts threads that `work` on each job that is sent, until every sender is dropped.
/// Each has an `S` of its own, such as a buffer.
pub(super) fn start<'a, J: Send + 'a, S: Default>(
    scope: &'a Scope<'a, '_>,
    work: impl Fn(J, &mut S) + Clone + Send + 'a,
) -> SyncSender<J> {
    let (jobs, queue) = mpsc::sync_channel(WAITING_JOBS);
    let queue = Arc::new(Mutex::new(queue));
    for _ in 0..*THREADS {
        let (queue, work) = (queue.clone(), work.clone());
        scope.spawn(move || {
            let (next, mut own) = (|| queue.lock().ok()?.recv().ok(), S::default());
            while let Some(job) = next() {
                work(job, &mut own);
            }
        });
    }
    jobs
}
