//! Seeded property tests of the three-valued logic, against an oracle that holds the whole run.

mod condition;
mod masks;
mod world;

use deed_evidence::{Event, Gap, Header, Key, Kind, Record, Summary, Witness, Writer};
use deed_judge::Judge;
use deed_verifier::{Policy, Trust, Verdict, verify_reader};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use condition::{Condition, conditions};
use world::{Call, actions, play};

fn policy(rules: &[Condition]) -> Policy {
    let rules = rules.iter().enumerate();
    let rules = rules.map(|(id, rule)| format!("[[rule]]\nid = '{id}'\nwhen = {rule}\n"));
    Policy::parse(rules.collect::<String>().as_bytes(), "test").unwrap()
}

fn judge(
    events: impl IntoIterator<Item = Event>,
    rules: &[Condition],
    sealed: bool,
) -> Vec<Verdict> {
    let policy = policy(rules);
    let (key, mut bytes) = (Key::generate(), Vec::new());
    let trust = Trust::new(vec![key.public()]);
    let mut writer = Writer::new(&mut bytes, key, &Header::default()).unwrap();
    for event in events {
        writer.write(Record::Event(event)).unwrap();
    }
    writer.checkpoint().unwrap();
    if sealed {
        writer.seal(&Summary::default()).unwrap();
    }
    let report = verify_reader(&bytes[..], &policy, &trust);
    assert_eq!(report.error, None);
    report.rules.iter().map(|rule| rule.verdict).collect()
}

/// Asserts that each verdict is the truth or unknown.
fn assert_never_flipped(verdicts: &[Verdict], rules: &[Condition], calls: &[Call]) {
    assert_eq!(verdicts.len(), rules.len());
    for (&verdict, rule) in verdicts.iter().zip(rules) {
        assert_ne!(verdict, Verdict::from(!rule.holds(calls)), "{rule}");
    }
}

/// The narrowest gaps that cover an event, or wider ones as `width` grows.
fn covering(event: &Event, width: u8) -> Vec<Event> {
    let mut gap = Gap::new(Witness::Events, "dropped", "dropped");
    gap.kinds.extend((width < 3).then_some(event.kind));
    if width >= 2 || event.path.is_none() || event.kind == Kind::Exec {
        return vec![gap.into()];
    }
    let paths = event.path.iter().chain(&event.to).map(|path| {
        let mut gap = gap.clone();
        gap.subtree = width == 1;
        gap.path = Some(if gap.subtree {
            path[..2].into()
        } else {
            path.clone()
        });
        gap.into()
    });
    paths.collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn without_gaps_the_verdict_is_the_oracles(actions in actions(), rules in conditions()) {
        let calls = play(&actions, true);
        let verdicts = judge(calls.iter().map(|call| call.event.clone()), &rules, true);
        for (verdict, rule) in verdicts.into_iter().zip(&rules) {
            assert_eq!(verdict, rule.holds(&calls).into(), "{rule}");
        }
    }

    #[test]
    fn dropping_events_under_a_covering_gap_never_flips_a_verdict(
        actions in actions(),
        rules in conditions(),
        dropped in vec((any::<prop::sample::Index>(), 0..4_u8), 1..4),
    ) {
        let calls = play(&actions, false);
        let mut events: Vec<_> = calls.iter().map(|call| vec![call.event.clone()]).collect();
        for (index, width) in dropped {
            let index = index.index(calls.len());
            events[index] = covering(&calls[index].event, width);
        }
        assert_never_flipped(&judge(events.concat(), &rules, true), &rules, &calls);
    }

    #[test]
    fn cutting_a_recording_short_never_flips_a_verdict(
        actions in actions(),
        rules in conditions(),
        cut in any::<prop::sample::Index>(),
    ) {
        let calls = play(&actions, true);
        let events = calls[..cut.index(calls.len())].iter().map(|call| call.event.clone());
        assert_never_flipped(&judge(events, &rules, false), &rules, &calls);
    }

    #[test]
    fn the_verdicts_so_far_are_never_wrong_and_asking_changes_nothing(
        actions in actions(),
        rules in conditions(),
    ) {
        let (calls, policy, header) = (play(&actions, true), policy(&rules), Header::default());
        let (mut asked, mut unasked) = (Judge::new(&policy, &header), Judge::new(&policy, &header));
        for some in calls.chunks(calls.len().div_ceil(3)) {
            for record in some.iter().map(|call| Record::Event(call.event.clone())) {
                asked.record(&record);
                unasked.record(&record);
            }
            let so_far = Vec::from_iter(asked.verdicts(None, false).0.iter().map(|it| it.verdict));
            assert_never_flipped(&so_far, &rules, &calls);
        }
        let [asked, unasked] = [asked, unasked]
            .map(|mut judge| format!("{:?}", judge.verdicts(Some(&Summary::default()), false)));
        assert_eq!(asked, unasked);
    }

    #[test]
    fn a_gap_never_takes_back_a_witnessed_match(actions in actions(), rules in conditions()) {
        let calls = play(&actions, true);
        let gap = Event::from(Gap::new(Witness::Events, "lost", "lost"));
        let events = calls.iter().map(|call| call.event.clone()).chain([gap]);
        for (verdict, rule) in judge(events, &rules, true).into_iter().zip(&rules) {
            assert_eq!(verdict, rule.with_all_unmatched_unknown(&calls), "{rule}");
        }
    }
}

#[test]
fn a_rule_is_matched_as_soon_as_its_event_has_come() {
    let text = "[[rule]]\nid = 'a'\nwhen = { event = { kind = 'unlink', at_least = 2 } }";
    let (policy, header) = (
        Policy::parse(text.as_bytes(), "test").unwrap(),
        Header::default(),
    );
    let mut judge = Judge::new(&policy, &header);
    for expected in [Verdict::Unknown, Verdict::Matched] {
        judge.record(&Record::Event(Event::new(Kind::Unlink)));
        assert_eq!(judge.verdicts(None, false).0[0].verdict, expected);
    }
}
