//! Gives each process an id that is never reused, and remembers its program.

use std::collections::VecDeque;

use deed_abi::Head;
use deed_evidence::Text;
use foldhash::HashMap;

/// How many processes are remembered after they end, since one can be signalled until it is reaped.
const ENDED: usize = 4096;

pub(super) struct Process {
    pub(super) id: u64,
    pub(super) exe: Option<Text>,
    pid: u32,
    ended: bool,
}

#[derive(Default)]
pub(super) struct Processes {
    by_key: HashMap<u64, Process>,
    ids_by_pid: HashMap<u32, u64>,
    ended: VecDeque<u64>,
    last_id: u64,
}

impl Processes {
    /// The process that made a record. It is new if it is the first, or if its fork was lost.
    pub(super) fn of(&mut self, head: &Head) -> &mut Process {
        self.with_key(head.process, head.pid)
    }

    pub(super) fn with_key(&mut self, key: u64, pid: u32) -> &mut Process {
        self.by_key.entry(key).or_insert_with(|| {
            self.last_id += 1;
            self.ids_by_pid.insert(pid, self.last_id);
            Process {
                id: self.last_id,
                exe: None,
                pid,
                ended: false,
            }
        })
    }

    pub(super) fn id_of_pid(&self, pid: i32) -> Option<u64> {
        self.ids_by_pid.get(&u32::try_from(pid).ok()?).copied()
    }

    /// Adds the child that a fork record names, and gives its id.
    pub(super) fn fork(&mut self, head: &Head) -> u64 {
        let exe = self.of(head).exe.clone();
        let child = self.with_key(head.value, head.number);
        child.exe = exe;
        child.id
    }

    pub(super) fn has_ended(&mut self, head: &Head) -> bool {
        self.of(head).ended
    }

    pub(super) fn end(&mut self, head: &Head) {
        self.of(head).ended = true;
        self.ended.push_back(head.process);
        if self.ended.len() > ENDED
            && let Some(oldest) = self
                .ended
                .pop_front()
                .and_then(|key| self.by_key.remove(&key))
            && self.ids_by_pid.get(&oldest.pid) == Some(&oldest.id)
        {
            self.ids_by_pid.remove(&oldest.pid);
        }
    }
}
