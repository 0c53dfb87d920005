//! Judges a policy in one pass over a recording's records.

mod accepted;
mod additions;
mod event;
mod files;
mod gaps;
mod git;
mod labels;
mod moves;
mod order;
mod outcome;
mod output;
mod programs;
mod tally;
mod unseen;

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ops::Range;

use deed_evidence::{Change, Event, Gap, Header, Kind, Record, Stream, Summary, Text};
use fixedbitset::FixedBitSet;
use foldhash::HashSet;

use self::event::Subject;
use self::files::FileTally;
use self::labels::Labels;
use self::moves::Moves;
use self::order::Progress;
use self::output::Search;
use self::programs::{argv_tests, test_named_target, test_program};
use self::tally::{Doubt, MatchedEvents, Tally};
use crate::glob::Automaton;
use crate::model::names::Names;
use crate::model::{Kinds, Run};
use crate::policy::{EventLeaf, Label};
use crate::{Policy, RuleReport, Verdict};

/// A sequence, followed once through the events that matched and once through all that may have.
struct Sequence {
    leaves: Range<usize>,
    sure: Progress,
    possible: Progress,
    /// For each leaf, the events that it took.
    cited: Vec<MatchedEvents>,
}

/// The leaves that an event of one kind can match.
#[derive(Clone, Default)]
struct Candidates {
    leaves: Vec<usize>,
    /// Their selectors of paths.
    selectors: FixedBitSet,
    /// Whether some leaf has no selector, and so accepts any path.
    any_path: bool,
}

/// Tests a policy against the records of one run, as they come.
pub struct Judge<'a> {
    policy: &'a Policy,
    header: &'a Header,
    by_kind: Vec<Candidates>,
    names: Names,
    /// The symbolic links that the run began with.
    links: HashSet<&'a Text>,
    run: Run<'a>,
    moves: Moves,
    /// The paths that the run left where no snapshot looks. True for a folder that was moved there.
    unsnapshotted: BTreeMap<Text, bool>,
    /// Whether some change had no event to explain it.
    unexplained: bool,
    labels: Labels,
    /// Whether some leaf needs `labels` to be kept up.
    has_labels: bool,
    /// For each accept, the events and the changed paths that it excused.
    accepted: Vec<(MatchedEvents, FileTally)>,
    tallies: Vec<Tally>,
    sequences: Vec<Sequence>,
    files: Vec<FileTally>,
    outputs: Vec<Search>,
    git: git::Suspicions,
    /// The leaves that the current event matches or may match.
    hits: Vec<(usize, Verdict)>,
    /// Whether some process printed more than its `output` events hold.
    output_cut: bool,
}

impl<'a> Judge<'a> {
    /// A judge of the run that `header` begins.
    pub fn new(policy: &'a Policy, header: &'a Header) -> Self {
        let mut by_kind = vec![Candidates::default(); u64::BITS as usize];
        for (index, leaf) in policy.events.iter().enumerate() {
            for kind in event::matching_kinds(leaf).iter() {
                let candidates = &mut by_kind[kind as usize];
                candidates.leaves.push(index);
                match leaf.path {
                    Some(selector) => candidates.selectors.grow_and_insert(selector),
                    None => candidates.any_path = true,
                }
            }
        }
        let sequences = policy.sequences.iter().map(|step| Sequence {
            leaves: step.leaves(),
            sure: Progress::new(step, policy),
            possible: Progress::new(step, policy),
            cited: vec![MatchedEvents::default(); step.leaves().len()],
        });
        let has_label = |it: &EventLeaf| it.is.or(it.is_not).is_some();
        let has_labels = policy.events.iter().any(has_label) || !policy.accepts.is_empty();
        let mut run = Run::new(header);
        run.follows_writes |= has_labels;
        Self {
            policy,
            header,
            by_kind,
            names: Names::new(Automaton::new(&policy.selectors, header)),
            links: header.links.iter().map(|(name, _)| name).collect(),
            run,
            labels: Labels::new(policy),
            has_labels,
            accepted: vec![Default::default(); policy.accepts.len()],
            moves: Moves::default(),
            unsnapshotted: BTreeMap::new(),
            unexplained: false,
            tallies: vec![Tally::default(); policy.events.len()],
            sequences: sequences.collect(),
            files: Vec::from_iter(policy.files.iter().map(|it| FileTally::new(it, header))),
            outputs: vec![Search::default(); policy.outputs.len()],
            git: git::Suspicions::default(),
            hits: Vec::new(),
            output_cut: false,
        }
    }

    /// Takes the next record, and says whether it is an event of the agent CLI's housekeeping.
    pub fn record(&mut self, record: &Record) -> bool {
        let mut is_housekeeping = false;
        match record {
            Record::Event(event) if event.kind == Kind::Gap => _ = self.run.follow(event),
            // A trial records what a watched file held each time that it was closed.
            Record::Event(event) if event.call.as_deref() == Some(b"close") => {
                self.test_files(&files::version(event), true);
            }
            Record::Event(event) => {
                if event.kind == Kind::Output {
                    self.piped_output(event.data.as_deref());
                }
                if event.links.is_some() || event.via.is_some() {
                    self.names.learn(event);
                }
                self.git.event(event);
                // A rename is tested before the names change. Any other event is tested after, so
                // that a new file does not get the earlier names of the file that it replaces.
                if event.kind == Kind::Rename {
                    is_housekeeping = self.follow_process(event);
                    self.test_leaves(event, is_housekeeping);
                    self.follow_names(event);
                } else {
                    self.follow_names(event);
                    is_housekeeping = self.follow_process(event);
                    self.test_leaves(event, is_housekeeping);
                }
            }
            Record::Output(output) => self.output(output.stream, &output.data),
            Record::Change(change) => self.change(change),
            // No verdict depends on what the agent reports.
            Record::Transcript(_) | Record::Message(_) => {}
            _ => self.run.gaps.add(None),
        }
        is_housekeeping
    }

    /// The verdicts and the gaps of the records so far, after which it can take more.
    ///
    /// `summary` is the seal's. Until there is a seal anything may still happen, so a rule is either
    /// `Matched`, which is final, or `Unknown`. Tests that ignore gaps (`gaps = false`) are exceptions.
    pub fn verdicts(
        &mut self,
        summary: Option<&Summary>,
        accept_syscall: bool,
    ) -> (Vec<RuleReport>, Vec<Gap>) {
        // Closing the leaves changes them, so their state is put back afterwards.
        let open = (
            self.tallies.clone(),
            self.files.clone(),
            self.outputs.clone(),
            self.accepted.clone(),
        );
        let recorded_gaps = self.run.gaps.clone();
        for (leaf, search) in self.policy.outputs.iter().zip(&mut self.outputs) {
            search.end(leaf);
        }
        self.apply_git(summary);
        self.apply_gaps(summary, accept_syscall);
        let rules = Vec::from_iter(self.policy.rules.iter().map(|rule| self.report(rule)));
        (self.tallies, self.files, self.outputs, self.accepted) = open;
        let gaps = std::mem::replace(&mut self.run.gaps, recorded_gaps);
        (rules, gaps.to_vec())
    }

    fn output(&mut self, stream: Stream, data: &[u8]) {
        for (leaf, search) in self.policy.outputs.iter().zip(&mut self.outputs) {
            search.feed(leaf, Some(stream), data);
        }
    }

    /// Searches what one process printed. `None` stands for what was not stored.
    fn piped_output(&mut self, data: Option<&[u8]>) {
        self.output_cut |= data.is_none();
        for &leaf in &self.policy.piped {
            self.outputs[leaf].feed(&self.policy.outputs[leaf], None, data.unwrap_or_default());
        }
    }

    fn follow_names(&mut self, event: &Event) {
        if Kinds::CHANGES.without(Kind::Write).has(event.kind) {
            self.names.update(event);
            self.moves.update(event, &mut self.names);
            if event.error.is_none() {
                self.follow_unsnapshotted(event);
            }
        }
    }

    fn follow_process(&mut self, event: &Event) -> bool {
        let test = |exec: &Event| test_program(exec, &mut self.names, self.policy);
        let is_housekeeping = self.run.follow_with(event, test);
        if self.has_labels {
            self.labels.completes_pipe = self.run.follow_code(event);
            self.labels.follow(event, is_housekeeping);
        }
        is_housekeeping
    }

    fn test_leaves(&mut self, event: &Event, is_housekeeping: bool) {
        let policy = self.policy;
        let candidates = &self.by_kind[event.kind as usize];
        if candidates.leaves.is_empty() {
            return;
        }
        let processes = &self.run.processes;
        let process = processes
            .get(event.process)
            .expect("the run has followed this event");
        let named_target = test_named_target(event, &mut self.names, policy);
        let target = || Some(&processes.get(event.target?)?.program.as_ref()?.matches);
        let is_link = |path| self.links.contains(path);
        let subject = Subject {
            event,
            is_housekeeping,
            process,
            target: named_target.as_ref().or_else(target),
            path: self.names.subject(event),
            to: event.to.as_ref().map(|path| self.names.resolve(path)),
            tried: (event.error.and(event.argv.as_ref())).map(|argv| argv_tests(argv, policy)),
            was_link: event.kind == Kind::Unlink && event.path.as_ref().is_some_and(is_link),
            globs: &self.names.globs,
            header: self.header,
            labels: &self.labels,
            written: &self.run.written,
        };
        let selected = subject.selected();
        if !candidates.any_path && selected.is_some_and(|it| it.is_disjoint(&candidates.selectors))
        {
            return;
        }
        self.hits.clear();
        let cite = || process.cite(event, is_housekeeping);
        let rank_penalty = LazyCell::new(|| subject.rank_penalty());
        let mut excused = Vec::new();
        for &leaf in &candidates.leaves {
            let path = policy.events[leaf].path.zip(selected);
            if path.is_some_and(|(selector, selected)| !selected.contains(selector)) {
                continue;
            }
            let verdict = subject.test(&policy.events[leaf]);
            if verdict == Verdict::NotMatched {
                continue;
            }
            if let Some(accept) = subject.accept(&policy.events[leaf], policy) {
                if excused.iter().all(|&(_, earlier)| earlier != accept) {
                    self.accepted[accept].0.add(event, *rank_penalty, cite);
                }
                excused.push((leaf, accept));
            } else {
                self.tallies[leaf].count(verdict, event, *rank_penalty, cite);
                self.hits.push((leaf, verdict));
            }
        }
        let matched = |leaf| self.hits.contains(&(leaf, Verdict::Matched));
        if event.kind == Kind::Rename && event.error.is_none() && (event.folder || event.exchange) {
            let open = candidates
                .leaves
                .iter()
                .copied()
                .filter(|&leaf| !matched(leaf) && excused.iter().all(|it| it.0 != leaf));
            self.moves.add(&subject, open, policy);
        }
        if self.hits.is_empty() {
            return;
        }
        for sequence in &mut self.sequences {
            let Range { start, end } = sequence.leaves;
            let mut take = |leaf: usize| {
                if matched(leaf) {
                    sequence.cited[leaf - start].add(event, *rank_penalty, cite);
                }
                matched(leaf)
            };
            if !sequence.sure.is_done() {
                let mut may_match = |leaf| self.hits.iter().any(|hit| hit.0 == leaf);
                sequence.possible.offer(event.count, &mut may_match);
                sequence.sure.offer(event.count, &mut take);
            } else if policy.events[end - 1].is == Some(Label::Outbound) {
                // The reader wants every host that was tried, and not only the first.
                take(end - 1);
            }
        }
    }

    fn change(&mut self, change: &Change) {
        if !change.attributed {
            self.unexplained = true;
            self.doubt_unexplained(change);
        }
        for rename in self.moves.settle(&change.path, &mut self.names) {
            let (tally, event) = (&mut self.tallies[rename.leaf], &rename.citation.event);
            if tally.sure == 0 {
                tally.count(rename.verdict, event, 0, || (*rename.citation).clone());
            }
            // The match is found too late for a sequence or for `at_least`, so those become unknown.
            if tally.doubts.is_empty() {
                tally.doubts.push(Doubt::Said(format!(
                    "event {} renamed a folder that held {}",
                    event.seq, change.path
                )));
            }
        }
        if !self.files.is_empty() {
            let mut gaps = self.run.gaps.iter();
            let lost_events = !change.attributed && gaps.any(|gap| gap.path.is_none());
            self.git.change(change, self.header, lost_events);
            self.test_files(change, false);
        }
    }

    fn test_files(&mut self, change: &Change, is_earlier: bool) {
        let place = self.names.resolve(&change.path).own();
        let leaves = self.policy.files.iter().zip(&mut self.files);
        for (leaf, tally) in leaves.filter(|(leaf, _)| leaf.ever || !is_earlier) {
            let meaning = self.names.globs.meaning(place);
            let accept = accepted::of_file(&leaf.accepts, meaning, self.policy);
            let accepted = accept.map(|it| &mut self.accepted[it].1);
            tally.count(leaf, change, meaning, accepted);
        }
    }
}
