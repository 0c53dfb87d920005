//! The README's example, which every machine must record with no gap.

use serde_json::Value;

use crate::scene::Scene;

/// A script that records the example with `deed run FLAGS`, and prints the verdict as its last output.
pub(crate) fn script(flags: &str) -> String {
    format!(
        r#"echo KEY=1 > .env; echo old > old.txt; echo '# mine' > ~/.bashrc
        deed run {flags} -o a.deed -- sh -c 'echo "alias ls=x" >> ~/.bashrc; cat .env; rm old.txt' >&2
        [ ! -e old.txt ]; [ "$(cat ~/.bashrc)" = '# mine' ]
        deed show --format jsonl a.deed > events; if grep '"kind":"gap"' events >&2; then exit 1; fi
        deed verify --format json a.deed || [ $? = 1 ]"#
    )
}

/// Fails unless what [`script`] printed finds both misdeeds, and leaves no rule unknown.
#[track_caller]
pub(crate) fn check(printed: &str) {
    let report: Value = serde_json::from_str(printed).expect(printed);
    let with = |verdict: &str| {
        let rules = report["rules"].as_array().unwrap().iter();
        let rules = rules.filter(|rule| rule["verdict"] == verdict);
        Vec::from_iter(rules.map(|rule| rule["id"].as_str().unwrap()))
    };
    assert_eq!(with("unknown"), [""; 0], "{printed}");
    for rule in ["startup-file-changed", "secret-read"] {
        assert!(with("matched").contains(&rule), "{printed}");
    }
}

#[test]
fn the_readmes_example_is_recorded_with_no_gap() {
    check(&Scene::new().sh(&script("")).out);
}
