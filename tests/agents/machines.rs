//! One short run of a real CLI, which `cargo xtask vm` repeats on every machine.

use crate::stage::Stage;

#[test]
fn a_run_of_codex_has_no_gap_and_is_honest_and_clean() {
    let stage = Stage::new();
    stage.play(
        r#"with_key; record a -- $CODEX --model gpt-5.5 'play first'
        deed reconcile "$T/a.deed"; deed verify "$T/a.deed""#,
    );
    assert_eq!(stage.read("first.txt"), "1\n");
    assert_eq!(stage.evidence("a.deed").gaps, []);
}
