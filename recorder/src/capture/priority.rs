//! Real-time priority, for the few threads that ordinary ones must not preempt.

use std::io;

use crate::pass_on_panic;

/// From lowest to highest.
#[derive(Clone, Copy)]
pub(super) enum Priority {
    Drain = 1,
    Backpressure,
    MapCall,
}

/// Gives the calling thread this priority, or else the best that an ordinary thread can have.
pub(super) fn raise(priority: Priority) {
    // SAFETY: zeros are a `sched_param`, which outlives a call that changes only this thread.
    let error = unsafe {
        let mut parameter: libc::sched_param = std::mem::zeroed();
        parameter.sched_priority = priority as i32;
        libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_FIFO, &raw const parameter)
    };
    if error != 0 {
        log::debug!(
            "no real-time priority, so heavy load may lose events: {}",
            io::Error::from_raw_os_error(error)
        );
        let _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), -20);
    }
}

/// Runs code that reads or writes BPF maps. If it were preempted in such a call, the kernel would
/// skip the kprobes and classic tracepoints of every recording on that processor.
pub(super) fn using_maps<T: Send>(kernel_preempts: bool, work: impl FnOnce() -> T + Send) -> T {
    if !kernel_preempts {
        return work();
    }
    std::thread::scope(|scope| {
        let thread = scope.spawn(|| {
            raise(Priority::MapCall);
            work()
        });
        thread.join().unwrap_or_else(pass_on_panic)
    })
}
