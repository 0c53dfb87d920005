//! Reads a recording on one thread and judges it on a second.

use std::io::Read;
use std::sync::mpsc;
use std::{panic, thread};

use deed_evidence::{Gap, Header, ReadError, Reader, Record, Summary};
use deed_judge::{Judge, Policy, RuleReport};

/// As much as a main thread has, so that any policy which could be parsed can be judged.
const STACK_BYTES: usize = 8 << 20;
/// How many batches may wait for the judge. One record can be large, so this bounds memory.
const WAITING: usize = 2;

enum Step {
    Records(Vec<Record>),
    /// All was read. This is the seal's summary, if there is a seal.
    End(Option<Summary>),
}

/// The verdicts and gaps of all that `reader` yields. `observe` is shown each record, and whether it
/// is housekeeping.
pub(super) fn judge_all(
    reader: &mut Reader<impl Read>,
    policy: &Policy,
    header: &Header,
    accept_syscall: bool,
    mut observe: impl FnMut(&Record, bool) + Send,
) -> Result<(Vec<RuleReport>, Vec<Gap>), ReadError> {
    let (to_judge, steps) = mpsc::sync_channel(WAITING);
    // Records are dropped where they were made, or the threads would fight over their texts' counts.
    let (to_reader, judged) = mpsc::channel();
    let judging = move || {
        let mut judge = Judge::new(policy, header);
        let mut summary = None;
        for step in steps {
            match step {
                Step::Records(records) => {
                    records
                        .iter()
                        .for_each(|record| observe(record, judge.record(record)));
                    let _ = to_reader.send(records);
                }
                Step::End(sealed) => summary = sealed,
            }
        }
        judge.verdicts(summary.as_ref(), accept_syscall)
    };
    // A step cannot be sent only if the judge has panicked, which joining it shows.
    let mut reading = move || loop {
        let mut records = judged.try_recv().unwrap_or_default();
        reader.next_records(&mut records)?;
        if records.is_empty() || to_judge.send(Step::Records(records)).is_err() {
            let _ = to_judge.send(Step::End(reader.seal().map(|seal| seal.summary.clone())));
            return Ok(());
        }
    };
    thread::scope(|scope| {
        let judge = thread::Builder::new().stack_size(STACK_BYTES);
        let judge = judge.spawn_scoped(scope, judging)?;
        let read = reading();
        drop(reading);
        let judged = judge.join().unwrap_or_else(|it| panic::resume_unwind(it));
        read.map(|()| judged)
    })
}
