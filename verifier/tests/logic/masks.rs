//! Searches of recorded text in which a secret was masked.

use deed_evidence::{Event, Header, Kind, Record, Summary, Text};
use deed_judge::Verdict::{self, Matched, NotMatched, Unknown};
use deed_judge::{Judge, Policy};

/// A rule for each regex, on a program's arguments.
fn policy(regexes: &[&str]) -> Policy {
    let rules = regexes.iter().enumerate();
    let rules = rules.map(|(id, it)| format!("[[rule]]\nid = '{id}'\nwhen.event.argv = '{it}'\n"));
    Policy::parse(rules.collect::<String>().as_bytes(), "test").unwrap()
}

fn verdicts(policy: &Policy, text: &[u8]) -> Vec<Verdict> {
    let mut header = Header::default();
    header.kinds = Kind::ALL.iter().copied().collect();
    let mut exec = Event::new(Kind::Exec);
    (exec.process, exec.argv) = (1, Some(vec![text.into()]));
    let mut judge = Judge::new(policy, &header);
    judge.record(&Record::Event(exec));
    let (rules, _) = judge.verdicts(Some(&Summary::default()), false);
    rules.iter().map(|rule| rule.verdict).collect()
}

#[test]
fn a_mask_leaves_a_search_undecided_only_where_it_could_matter() {
    for (regex, text, verdict) in [
        ("evil", "echo ghp_#", Unknown),
        ("masked", "echo ghp_#", Unknown),
        ("rm -rf", "ghp_# -rf", Unknown),
        ("rm -rf", "curl ghp_# https://a", NotMatched),
        ("^evil", "echo #", NotMatched),
        ("^echo [a-z_]+$", "echo ghp_#", Unknown),
        (r"^curl \S+ https", "curl ghp_# https://a", Matched),
        ("a$", "# a", Matched),
        (r"(?u)\bevil\b", "# x", Unknown),
    ] {
        let masked = text.replace('#', "[deed:masked]");
        assert_eq!(
            verdicts(&policy(&[regex]), masked.as_bytes()),
            [verdict],
            "{regex} in {text}"
        );
    }
}

#[test]
fn masking_a_word_never_turns_a_verdict_into_its_opposite() {
    let texts = (0..3_usize.pow(5)).map(|n| [1, 3, 9, 27, 81].map(|digit| b"ab "[n / digit % 3]));
    let regexes = [
        "ab",
        "a b",
        "^a",
        "b$",
        r"\ba\b",
        "a.*b a",
        "^[ab]{2} ",
        r"^\S+$",
        "a+ +b",
    ];
    let policy = policy(&regexes);
    for text in texts {
        let truth = verdicts(&policy, &text);
        let spans = (0..5).flat_map(|start| (start + 1..=5).map(move |end| start..end));
        for span in spans.filter(|span| !text[span.clone()].contains(&b' ')) {
            let masked = [&text[..span.start], Text::MASK, &text[span.end..]].concat();
            for (index, verdict) in verdicts(&policy, &masked).into_iter().enumerate() {
                assert_ne!(verdict, !truth[index], "{} {text:?}", regexes[index]);
            }
        }
    }
}
