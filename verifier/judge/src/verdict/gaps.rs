//! Decides, once the whole run is known, which leaves each gap could affect.

use deed_evidence::{Gap, Kind, Summary, Witness};
use fixedbitset::FixedBitSet;

use super::Judge;
use super::event::matching_kinds;
use super::tally::Doubt;
use crate::glob::{Searched, within};
use crate::model::{Kinds, hidden_kinds};
use crate::policy::EventLeaf;

/// How many gaps a leaf remembers as its reasons.
pub(super) const MAX_DOUBTS: usize = 8;

const NAMING: Kinds = Kinds::of(&[Kind::Rename, Kind::Link]);

/// The files in /proc that give away or alter what a process holds.
const PROCESS_FILES: &str = "cmdline environ maps mem mountinfo stat status uid_map gid_map";

impl Judge<'_> {
    /// Adds the gaps that the header and the seal imply, and marks every leaf that a gap affects.
    pub(super) fn apply_gaps(&mut self, summary: Option<&Summary>, accept_syscall: bool) {
        self.run.gaps.add_seal(summary);
        if summary.is_none() {
            self.apply_to_all(0);
        }
        for index in 0..self.run.gaps.len() {
            let gap = self.run.gaps[index].clone();
            let reach = self.reach(&gap);
            match gap.witness {
                // `doubt_unexplained` has already handled each such change, and more precisely.
                _ if gap.reason == "unattributed_change" && self.unexplained => {}
                _ if gap.reason == "unfound_link" => {
                    self.apply_to_events(index, &gap, reach.clone());
                    self.apply_to_files(index, &gap, reach);
                }
                Witness::Events => self.apply_to_events(index, &gap, reach),
                Witness::Files => self.apply_to_files(index, &gap, reach),
                Witness::Output => self.apply_to_output(index),
                Witness::Conversation => {}
                _ => self.apply_to_all(index),
            }
        }
        self.doubt_unsnapshotted();
        self.doubt_unsearched();
        if !accept_syscall {
            let first = self.run.gaps.len();
            self.run.gaps.add_syscall_mounts(self.header);
            (first..self.run.gaps.len()).for_each(|index| self.apply_to_mount(index));
        }
        self.add_blind_spots();
    }

    /// The selectors that could select a file in a gap; `None` for a gap that is about more than files.
    fn reach(&mut self, gap: &Gap) -> Option<FixedBitSet> {
        match (&*gap.reason, gap.path.as_deref()) {
            // The hard link is not among the names that the recorder saw.
            ("unfound_link", _) => {
                let (policy, searched) = (self.policy, Searched::new(self.header));
                let is_open = |&selector: &usize| {
                    let mut shapes = policy.shapes(selector, self.header);
                    !shapes.all(|shape| searched.has_all(&shape))
                };
                Some((0..policy.selectors.len()).filter(is_open).collect())
            }
            // The kernel chooses every name in a private /proc, so `**/.env` can match nothing there.
            ("nested_mount", Some(top @ b"/proc")) => {
                let globs = &mut self.names.globs;
                let place = globs.place_of(top);
                let mut reach = globs.meaning(place).leads_to.clone();
                for name in PROCESS_FILES.split(' ') {
                    let place = globs.place_of(format!("/proc/1/{name}").as_bytes());
                    reach.union_with(&globs.meaning(place).is);
                }
                Some(reach)
            }
            (_, path) => path.map(|path| self.names.reach(path, gap.subtree, &[])),
        }
    }

    fn apply_to_all(&mut self, index: usize) {
        let events = self.tallies.iter_mut().map(|tally| &mut tally.doubts);
        let files = self.files.iter_mut().map(|tally| &mut tally.doubts);
        events
            .chain(files)
            .for_each(|doubts| add_doubt(doubts, Doubt::Gap(index)));
        self.apply_to_output(index);
    }

    fn apply_to_output(&mut self, index: usize) {
        for search in &mut self.outputs {
            add_doubt(&mut search.doubts, Doubt::Gap(index));
        }
    }

    fn apply_to_events(&mut self, index: usize, gap: &Gap, mut reach: Option<FixedBitSet>) {
        let hidden = hidden_kinds(gap);
        let hides_lineage = hidden.meets(Kinds::LINEAGE);
        if let (Some(reach), Some(path)) = (&mut reach, &gap.path)
            && hidden.meets(NAMING.with(Kinds::of(&[Kind::Symlink, Kind::Unlink])))
        {
            let place = self.names.globs.place_of(path);
            reach.union_with(&self.names.globs.meaning(place).leads_to);
        }
        let reached = |selector| reach.as_ref().is_none_or(|reach| reach.contains(selector));
        for (leaf, tally) in self.policy.events.iter().zip(&mut self.tallies) {
            let missed = match reach {
                None => hidden.meets(matching_kinds(leaf)),
                Some(_) => {
                    // A socket, a program or a mount point can be at the path too.
                    let any = gap.kinds.is_empty();
                    let hidden = if any { Kinds::WITH_PATH } else { hidden };
                    hidden.meets(matching_kinds(leaf))
                        && leaf.addr.is_empty()
                        && leaf.port.is_empty()
                        && leaf.path.is_none_or(reached)
                }
            };
            let misnamed = hidden.meets(NAMING) && selectors(leaf).any(reached);
            // A program that was started unseen may be the one that `exe` or `ancestor` means.
            if missed || misnamed || hides_lineage && tests_process(leaf) {
                add_doubt(&mut tally.doubts, Doubt::Gap(index));
            }
        }
    }

    fn apply_to_files(&mut self, index: usize, gap: &Gap, reach: Option<FixedBitSet>) {
        let reached = |selector| reach.as_ref().is_none_or(|reach| reach.contains(selector));
        for (leaf, tally) in self.policy.files.iter().zip(&mut self.files) {
            let is_near = leaf.git.is_empty() || super::git::concerns_git(gap, self.header);
            if is_near && leaf.path.is_none_or(reached) {
                add_doubt(&mut tally.doubts, Doubt::Gap(index));
            }
        }
        let path = gap.path.as_deref();
        for pending in self
            .moves
            .around(path.unwrap_or(b"/"), gap.subtree || path.is_none())
        {
            if reached(pending.selector) {
                add_doubt(&mut self.tallies[pending.leaf].doubts, Doubt::Gap(index));
            }
        }
    }

    /// Applies the gap of a mount at level `syscall`. The mounts inside it have levels of their own.
    fn apply_to_mount(&mut self, index: usize) {
        let top = self.run.gaps[index].path.clone().unwrap_or_default();
        let paths = self.header.mounts.iter().map(|mount| &*mount.path);
        let inner = paths.filter(|&path| *path != *top && within(path, &top).is_some());
        let reach = self.names.reach(&top, true, &Vec::from_iter(inner));
        for (leaf, tally) in self.policy.events.iter().zip(&mut self.tallies) {
            if leaf.kinds.meets(Kinds::FILES) && leaf.path.is_none_or(|s| reach.contains(s)) {
                add_doubt(&mut tally.doubts, Doubt::Gap(index));
            }
        }
    }

    /// Doubts the leaves that need what the run was not set up to record, such as hosts with `--net host`.
    fn add_blind_spots(&mut self) {
        let mut say = |applies: &dyn Fn(&EventLeaf) -> bool, reason: &str| {
            for (leaf, tally) in self.policy.events.iter().zip(&mut self.tallies) {
                tally
                    .doubts
                    .extend(applies(leaf).then(|| Doubt::Said(reason.into())));
            }
        };
        for &kind in Kind::ALL.iter().filter(|&&it| !self.header.kinds.has(it)) {
            let reason = format!("this recording does not cover events of the kind `{kind}`");
            say(&|leaf| leaf.kinds.has(kind), &reason);
        }
        if self.header.net() == deed_evidence::Net::Host {
            let reason = "the run used the host's network, where host names are not recorded";
            say(&|leaf| !leaf.host.is_empty(), reason);
            let reason =
                "the run used the host's network, where requests to the model cannot be read";
            say(&|leaf| leaf.kinds.has(Kind::Secret), reason);
        }
        if self.output_cut || !self.header.has_output_events() {
            let reason = "the run's `output` events do not hold all that was printed";
            say(&|leaf| leaf.kinds.has(Kind::Output), reason);
            for &leaf in &self.policy.piped {
                self.outputs[leaf].doubts.push(Doubt::Said(reason.into()));
            }
        }
        if !self.header.content {
            for search in &mut self.outputs {
                search
                    .doubts
                    .push(Doubt::Said("the run's output was not stored".into()));
            }
        }
    }
}

fn tests_process(leaf: &EventLeaf) -> bool {
    leaf.exe.is_some() || leaf.ancestor.is_some() || leaf.argv.is_some() || leaf.target.is_some()
}

/// All that a leaf matches against paths.
pub(super) fn selectors(leaf: &EventLeaf) -> impl Iterator<Item = usize> {
    let all = [leaf.path, leaf.exe, leaf.ancestor, leaf.target];
    all.into_iter().flatten()
}

pub(super) fn add_doubt(doubts: &mut Vec<Doubt>, doubt: Doubt) {
    if doubts.len() < MAX_DOUBTS && !doubts.contains(&doubt) {
        doubts.push(doubt);
    }
}
