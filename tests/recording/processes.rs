//! Every process is recorded, with its whole arguments and an id of its own.

use std::collections::HashSet;
use std::io::Write as _;

use serde_json::json;

use crate::run::Run;
use crate::site::{Site, stdout};
use crate::workload::WORKLOAD;

#[test]
fn thousands_of_arguments_a_huge_one_and_an_empty_last_one_are_whole() {
    let mut expected = vec!["true".to_owned()];
    expected.extend((1..=5000).map(|number| number.to_string()));
    expected.extend(["x".repeat(100 << 10), String::new()]);
    let run = Run::new("", "", "$W many_arguments");
    assert!(run.only("exec")[1]["argv"] == json!(expected));
}

#[test]
fn a_script_is_the_path_and_its_interpreter_the_program() {
    let run = Run::new(
        "mkdir d; printf '#!/usr/bin/env true\\n' > d/script; chmod +x d/script; ln -s d/script link",
        "",
        "./link word",
    );
    let exec = run.only("exec")[0];
    assert_eq!(
        json!([exec["path"], exec["exe"], exec["argv"], exec["cwd"]]),
        json!([
            "$T/w/d/script",
            "/usr/bin/env",
            ["/usr/bin/env", "true", "./link", "word"],
            "$T/w"
        ])
    );
}

#[test]
fn a_program_from_memory_is_named_as_such() {
    let run = Run::new("", "", "$W from_memory");
    let exec = run.only("exec")[1];
    assert_eq!(
        json!([exec["path"], exec["argv"]]),
        json!(["memfd:hidden", ["innocent"]])
    );
    assert!(run.files()[0].starts_with("write memfd:hidden bytes="));
}

#[test]
fn an_exec_from_a_second_thread_stays_in_its_process() {
    let run = Run::new("", "", "$W from_thread");
    assert_eq!(
        run.of("fork exec exit")[1..],
        ["exec /usr/bin/true", "exit status=0"]
    );
    assert!(
        run.events
            .iter()
            .all(|event| event["process"] == 1 && event["pid"] == 2)
    );
}

#[test]
fn failed_execs_have_their_errors_and_arguments() {
    let run = Run::new("echo junk > junk; chmod +x junk", "", "$W failed_execs");
    assert_eq!(
        run.of("exec")[1..],
        [
            "exec missing error=ENOENT (argument)",
            "exec junk error=ENOEXEC"
        ]
    );
    assert_eq!(run.only("exec")[1]["argv"], json!(["./missing", "word"]));
}

#[test]
fn a_daemon_keeps_its_ancestry() {
    let run = Run::new("", "", "sh -c '$W daemon; :'");
    let rule = "{ event = { kind = 'write', path = '$WORKSPACE/from-daemon', ancestor = '/usr/bin/dash' } }";
    assert_eq!(run.verdict("", rule), "matched");
    assert_eq!(
        run.only("write")[0]["process"],
        run.only("fork")[2]["target"]
    );
}

#[test]
fn thousands_of_brief_processes_each_have_a_fork_and_an_exit() {
    let run = Run::new("", "", "$W brief 3000");
    let born = run.only("fork").into_iter().zip((1..=3000).rev());
    let born: HashSet<_> = born
        .map(|(fork, left)| json!([fork["target"], left % 100]))
        .collect();
    let ended = run
        .only("exit")
        .into_iter()
        .filter(|exit| exit["process"] != 1);
    let ended: HashSet<_> = ended
        .map(|exit| json!([exit["process"], exit["status"]]))
        .collect();
    assert_eq!(born.len(), 3000);
    assert!(born == ended);
}

#[test]
fn a_program_that_writes_at_once_is_recorded_and_deeds_own_steps_are_not() {
    let run = Run::new("", "", "$W");
    assert_eq!(run.events.len(), 5);
    assert_eq!(
        run.of("create open write exit"),
        [
            "create first mode=644",
            "open first access=write",
            "write first bytes=5",
            "exit status=0"
        ]
    );
}

#[test]
fn a_reused_pid_is_a_new_process() {
    let site = Site::new();
    let (mut running, _) = site.start(
        &["-o", "../run.deed"],
        &format!("exec {} on_request", *WORKLOAD),
    );
    let first_child = |pid: &str| {
        let all = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
        all.split(' ').next().unwrap().to_owned()
    };
    let init = first_child(&first_child(&running.pid().to_string()));
    let mut stdin = running.child.stdin.take().unwrap();
    for name in ["a", "b"] {
        let rewind = "echo 99 > /proc/sys/kernel/ns_last_pid";
        stdout(
            site.command("nsenter")
                .args(["--target", &init, "--pid", "sh", "-c", rewind]),
        );
        writeln!(stdin, "{name}").unwrap();
        assert_eq!([running.line(), running.line()], ["100", "ready"]);
    }
    drop(stdin);
    assert_eq!(running.wait(), Some(0));
    let run = Run::read(site.into_scene(), String::new());
    let makers: Vec<_> = run
        .only("mkdir")
        .iter()
        .map(|event| json!([event["pid"], event["process"]]))
        .collect();
    assert_eq!(makers, [json!([100, 2]), json!([100, 3])]);
}
