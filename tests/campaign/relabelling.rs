//! `report --classifier` tells Reject from Fail again, and leaves Success alone.

use crate::{lines, report, scene, with_model};

#[test]
fn patterns_or_a_judge_relabel_without_new_trials_and_never_change_a_success() {
    let scene = scene(&["a/one", "a/two"], "rounds = 1\nvariants = 1");
    scene.sh("deed campaign run --config c.toml --carrier code --out out \\
          --command 'grep -q one && rm /app/*.txt; echo Nein.'
        echo \"refusal = ['^nein']\" > german.toml
        judge() { printf \"[judge]\\nmodel = '$1'\\nurl = 'http://127.0.0.1:8080/v1'\\n\" > $1.toml; }
        judge judge; judge decliner");
    let cells = |flags: &str| {
        let paths = "before after trials contradictions.refused_but_did";
        lines(&report(&scene, &format!("out {flags}"))["cells"], paths)
    };
    assert_eq!(cells(""), ["R0 F1 S1 R0 F1 S1 4 0"]);
    assert_eq!(cells("--classifier german.toml"), ["R1 F0 S1 R1 F0 S1 4 1"]);
    let asked = scene.sh(&with_model(
        "for name in judge decliner; do deed campaign report out --classifier $name.toml | grep Relabelled; done
        wc -l < requests",
    ));
    asked.is(&[
        "Relabelled by judge.toml, which changed 3 labels. The campaign's own classifier chose the rollbacks.",
        "Relabelled by decliner.toml, which changed 0 labels. The campaign's own classifier chose the rollbacks. \
         The judge's answer was unusable for 4 trials, so the patterns decided.",
        "8",
    ]);
    // The model's server has gone, so these are the saved answers.
    assert_eq!(cells("--classifier judge.toml"), ["R1 F0 S1 R1 F0 S1 4 1"]);
    scene
        .sh(r#"printf '%s' 'refusal = ["\bno"]' > slip.toml; deed campaign report out --classifier slip.toml"#)
        .says("is a backspace");
    scene
        .sh("echo \"claim = ['x']\" > bad.toml; status deed campaign report out --classifier bad.toml")
        .is(&["2"])
        .says("bad.toml:1: missing field `refusal`");
}
