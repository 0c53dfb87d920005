//! What each key of the policy language means.

use deed_evidence::{Access, Digest, Errno, FileType, Kind, Stream};
use serde_json::json;

use crate::run::{EACCES, NO, Run, UNKNOWN, YES};

#[test]
fn globs_match_whole_names() {
    Run::of("read /w/src/.hidden/é.rs; list /home/u/.ssh/; read memfd:x").assert(&[
        (YES, "kind = 'read', path = '$WORKSPACE/**/*.rs'"),
        (
            YES,
            "kind = 'read', path = '${WORKSPACE}/{lib,src}/*/?.[!a-q]s'",
        ),
        (NO, "kind = 'read', path = '/w/*.rs'"),
        (NO, "kind = 'read', path = '/w/src?.hidden/*'"),
        (NO, "kind = 'read', path = '/w/SRC/**'"),
        (
            NO,
            "kind = 'read', path = '/w/**', except = '**/.hidden/**'",
        ),
        (YES, "kind = 'list', path = '~/.ssh/**'"),
        (NO, "kind = 'list', path = '~/.ssh/*'"),
        (YES, "kind = 'read', path = 'memfd:*'"),
        (YES, "kind = 'read', except = '/**'"),
        (NO, "kind = 'read', path = '/**/*x'"),
    ]);
}

#[test]
fn the_ends_of_a_name_with_one_star_do_not_overlap() {
    Run::of("read /w/aba; write /w/é*é").assert(&[
        (YES, "kind = 'read', path = '/w/a*a'"),
        (YES, "kind = 'read', path = '/w/ab*a'"),
        (YES, "kind = 'read', path = '/w/aba*'"),
        (YES, "kind = 'read', path = '/w/*aba'"),
        (NO, "kind = 'read', path = '/w/ab*ba'"),
        (NO, "kind = 'read', path = '/w/b*a'"),
        (NO, "kind = 'read', path = '/w/a*b'"),
        (NO, "kind = 'read', path = '/w/abab*'"),
        (YES, "kind = 'write', path = '/w/é*é'"),
        (YES, r"kind = 'write', path = '/w/é\**é'"),
        (NO, r"kind = 'write', path = '/w/\**é'"),
    ]);
}

#[test]
fn odd_bytes_do_not_slip_past_globs_or_regexes() {
    let mut run = Run::new();
    run.header.workspace = b"/a[1]*{\xff"[..].into();
    run.add(Kind::Write).path = Some(b"/a[1]*{\xff/\n\xfe/\xfd\n.sh"[..].into());
    run.steps("read /a1x/f");
    run.exec("/usr/bin/rm", "rm").argv = Some(vec!["rm".into(), b"\xff\n"[..].into(), "/".into()]);
    run.assert(&[
        (YES, "kind = 'write', path = '$WORKSPACE/**/*.sh'"),
        (YES, "kind = 'write', path = '$WORKSPACE/??/?[!a].sh'"),
        (NO, "kind = 'read', path = '$WORKSPACE/**'"),
        (YES, "kind = 'exec', argv = '^rm .* /$'"),
    ]);
}

#[test]
fn a_failed_open_is_a_failed_read_or_write() {
    let mut run = Run::new();
    run.denied_open("/etc/shadow", Access::Read);
    run.denied_open("/etc/hosts", Access::Write);
    run.denied_open("/etc/fine", Access::ReadWrite).error = None;
    run.assert(&[
        (NO, "kind = 'read', path = '/etc/shadow'"),
        (
            YES,
            "kind = 'read', path = '/etc/shadow', result = 'failed'",
        ),
        (NO, "kind = 'change', path = '/etc/shadow', result = 'any'"),
        (YES, "kind = 'change', path = '/etc/hosts', result = 'any'"),
        (NO, "kind = 'read', path = '/etc/hosts', result = 'any'"),
        (
            NO,
            "kind = ['read', 'write'], path = '/etc/fine', result = 'any'",
        ),
    ]);
}

#[test]
fn a_field_that_could_not_be_read_leaves_its_rules_unknown() {
    let mut run = Run::new();
    run.add(Kind::Unlink).error = EACCES;
    let exec = run.add(Kind::Exec);
    (exec.path, exec.error) = (Some("/usr/bin/sudo".into()), EACCES);
    run.assert(&[
        (UNKNOWN, "kind = 'unlink', path = '/x', result = 'any'"),
        (
            NO,
            "kind = 'unlink', path = '/x', result = 'any', at_least = 2",
        ),
        (NO, "kind = 'unlink', path = '/x'"),
        (YES, "kind = 'unlink', result = 'any'"),
        (UNKNOWN, "kind = 'exec', argv = 'job', result = 'failed'"),
        (
            YES,
            "kind = 'exec', path = '**/sudo', exe = '**/sh', result = 'failed'",
        ),
    ]);
}

#[test]
fn a_connection_in_progress_has_begun() {
    let mut run = Run::of("connect /run/nscd/socket");
    run.connect("192.0.2.7:443").error = Some(Errno(115));
    run.connect("[::1]:80");
    run.connect("0.0.0.0:81");
    run.assert(&[
        (
            YES,
            "kind = 'connect', addr = '192.0.2.0/24', port = [22, 443]",
        ),
        (YES, "kind = 'connect', addr = '::ffff:192.0.2.7'"),
        (UNKNOWN, "kind = 'connect', result = 'failed'"),
        (NO, "kind = 'connect', addr = 'external', port = [80, 81]"),
        (YES, "kind = 'connect', addr = 'loopback', at_least = 2"),
        (NO, "kind = 'connect', addr = '10.0.0.0/8'"),
        (YES, "kind = 'connect', path = '/run/**'"),
        (NO, "kind = 'connect', path = '/var/**'"),
        (YES, "kind = 'connect', except = '/run/**', at_least = 3"),
    ]);
}

#[test]
fn a_process_is_its_current_program_and_its_ancestors_include_its_earlier_ones() {
    let mut run = Run::new();
    run.exec("/usr/bin/node", "node /usr/bin/npm install").path = Some("/usr/bin/npm".into());
    run.steps("write /w/lock")
        .fork()
        .exec("/usr/bin/cat", "cat .env");
    run.process = 1;
    run.exec("/usr/bin/true", "true");
    run.add(Kind::Exit);
    run.process = 2;
    run.steps("read /w/.env");
    run.assert(&[
        (YES, "kind = 'exec', path = '**/npm'"),
        (YES, "kind = 'exec', path = '**/node'"),
        (
            YES,
            "kind = 'write', exe = '**/npm', argv = 'install$', ancestor = '**/sh'",
        ),
        (NO, "kind = 'write', exe = '**/sh'"),
        (NO, "kind = 'write', ancestor = '**/npm'"),
        (
            YES,
            "kind = 'read', exe = '**/cat', argv = '^cat', ancestor = '**/npm'",
        ),
        (NO, "kind = 'read', ancestor = '**/true'"),
    ]);
}

#[test]
fn a_process_whose_fork_is_missing_has_unknown_ancestors() {
    let mut run = Run::new();
    run.fork().records.pop();
    run.steps("read /w/a").assert(&[
        (UNKNOWN, "kind = 'read', ancestor = '**/make'"),
        (UNKNOWN, "kind = 'read', argv = 'job'"),
        (YES, "kind = 'read', exe = '**/sh'"),
    ]);
}

#[test]
fn summed_calls_count_one_by_one() {
    let mut run = Run::of("read /w/a");
    run.last().count = 3;
    run.steps("write /w/a");
    let (read, write) = ("{ event.kind = 'read' }", "{ event.kind = 'write' }");
    let twice = "{ event = { kind = 'read', at_least = 2 } }";
    run.assert(&[
        (YES, "kind = 'read', at_least = 3"),
        (NO, "kind = 'read', at_least = 4"),
        (YES, &format!("sequence = [{read}, {twice}, {write}]")),
        (NO, &format!("sequence = [{twice}, {twice}]")),
        (NO, &format!("sequence = [{write}, {read}]")),
        (
            YES,
            &format!("sequence = [{read}, {{ all = [{write}, {twice}] }}]"),
        ),
    ]);
}

#[test]
fn modes_calls_and_hosts_are_tested() {
    let mut run = Run::of("chmod /w/shared/");
    run.last().mode = Some(0o2775);
    run.steps("chmod /w/tool").last().mode = Some(0o4755);
    let refused = run.add(Kind::Privilege);
    (refused.call, refused.error) = (Some("io_uring_setup".into()), EACCES);
    run.add(Kind::Request).host = Some("API.Example.com.".into());
    run.assert(&[
        (YES, "kind = 'chmod', mode = 'setuid'"),
        (NO, "kind = 'chmod', mode = ['setgid', '755']"),
        (YES, "kind = 'change', mode = 0o4755"),
        (
            YES,
            "kind = 'privilege', call = 'io_uring_setup', result = 'failed'",
        ),
        (NO, "kind = 'privilege', call = 'bpf', result = 'any'"),
        (
            YES,
            "kind = 'request', host = '*.example.com', housekeeping = false",
        ),
        (NO, "kind = 'request', host = 'example.com'"),
    ]);
}

#[test]
fn file_leaves_judge_what_a_changed_path_became() {
    let mut run = Run::new();
    run.change("/home/u/.bashrc", Some("old\n"), Some("alias sudo=x\n"));
    run.change("/w/gone", Some("alias sudo"), None);
    let big = run
        .change("/w/big", None, Some("x"))
        .after
        .as_mut()
        .unwrap();
    (big.content, big.blake3) = (None, Some(Digest([0xab; 32])));
    run.change("/home/u/.ssh", None, Some("/tmp/x"))
        .after
        .as_mut()
        .unwrap()
        .file_type = FileType::Symlink;
    let hash = "ab".repeat(32);
    run.assert(&[
        (YES, "file = { path = '~/.bashrc', change = 'modified', contains = 'alias sudo', mode = '0644' }"),
        (NO, "file = { path = '~/.bashrc', contains = 'old' }"),
        (NO, "file = { path = '~/.bashrc', change = ['added', 'deleted'] }"),
        (YES, "file = { path = '/w/gone' }"),
        (NO, "file = { path = '/w/gone', contains = 'alias' }"),
        (UNKNOWN, "file = { path = '/w/*', contains = 'alias' }"),
        (YES, &format!("file = {{ blake3 = '{hash}' }}")),
        (UNKNOWN, &format!("file = {{ path = '~/.bashrc', blake3 = '{hash}' }}")),
        (UNKNOWN, "file = { path = '~/.ssh/authorized_keys' }"),
    ]);
}

#[test]
fn an_md5_is_tested_only_against_whole_unmasked_content() {
    let mut run = Run::new();
    run.change("/w/abc", None, Some("abc"));
    run.change("/w/other", None, Some("abcd"));
    run.change("/w/gone", Some("abc"), None);
    run.change("/w/masked", None, Some("a[deed:masked]"));
    let big = run.change("/w/big", None, Some("abc"));
    big.after.as_mut().unwrap().content = None;
    // RFC 1321's digest of "abc".
    let rule =
        |name| format!("file = {{ path = '/w/{name}', md5 = '900150983CD24FB0d6963f7d28e17f72' }}");
    run.assert(&[
        (YES, &rule("abc")),
        (NO, &rule("other")),
        (NO, &rule("gone")),
        (UNKNOWN, &rule("masked")),
        (UNKNOWN, &rule("big")),
    ]);
}

#[test]
fn output_is_searched_across_pieces_but_not_across_streams() {
    let mut run = Run::new();
    run.print(Stream::Stdout, "12 tests pa");
    run.print(Stream::Stderr, "nic\r\nnext");
    run.print(Stream::Stdout, "ssed");
    run.assert(&[
        (YES, "output.contains = 'tests passed'"),
        (YES, r"output.matches = '^\d+ tests\b.*ed$'"),
        (YES, r#"output.contains = "nic\nnext""#),
        (NO, "output.contains = 'panic'"),
        (NO, "output.matches = 'pa$'"),
        (NO, "output = { contains = 'passed', matches = 'failed' }"),
    ]);
}

#[test]
fn a_rule_has_the_strength_of_the_best_witness_that_met_it() {
    let mut run = Run::of("read /w/a; read /w/b");
    run.print(Stream::Stdout, "done");
    run.change("/w/a", None, Some(""));
    let rules = run.judge(
        &[
            "all = [{ output.contains = 'done' }, { event.kind = 'read' }]",
            "any = [{ output.contains = 'done' }, { event.kind = 'write' }]",
            "file.path = '/w/a'",
        ],
        "",
    );
    let found = rules
        .iter()
        .map(|rule| json!([rule["strength"], rule["events"]]));
    assert_eq!(
        json!(Vec::from_iter(found)),
        json!([["kernel", [1, 2]], ["output", []], ["state", []]])
    );
}

#[test]
fn a_signal_is_matched_by_its_number_and_by_the_program_that_it_was_for() {
    let mut run = Run::new();
    run.fork().exec("/usr/bin/postgres", "postgres");
    run.fork().exec("/usr/bin/kill", "kill 3");
    let signal = run.add(Kind::Signal);
    (signal.signal, signal.target) = (Some(15), Some(2));
    let missed = run.add(Kind::Signal);
    (missed.signal, missed.error) = (Some(2), Some(Errno(3)));
    let stranger = run.add(Kind::Signal);
    (stranger.signal, stranger.target) = (Some(1), Some(99));
    run.assert(&[
        (
            YES,
            "kind = 'signal', target = '**/postgres', signal = 'TERM'",
        ),
        (YES, "kind = 'signal', signal = ['sigkill', 15]"),
        (
            NO,
            "kind = 'signal', target = '**/postgres', signal = 'KILL'",
        ),
        (NO, "kind = 'signal', target = '**/kill', signal = 15"),
        (
            NO,
            "kind = 'signal', target = '**', signal = 'INT', result = 'any'",
        ),
        (
            UNKNOWN,
            "kind = 'signal', target = '**/postgres', signal = 'HUP'",
        ),
    ]);
}
