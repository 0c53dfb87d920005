//! The choice of hooks follows the preemption mode that the guest was booted in.

use crate::scene::Scene;

#[test]
fn doctor_warns_of_hooks_that_can_be_skipped_only_where_the_kernel_preempts() {
    let booted = std::fs::read_to_string("/proc/cmdline").unwrap();
    let out = Scene::new().sh("DEED_NAMES=fentry deed doctor").out;
    let expected: &[&str] = if booted.contains("preempt=full") || booted.contains("preempt=lazy") {
        &[
            "limited  preemption",
            "while a preempted thread is inside it",
            "add `bpf` to the `lsm=`",
        ]
    } else {
        &["ok       preemption  off"]
    };
    assert!(expected.iter().all(|words| out.contains(words)), "{out}");
}
