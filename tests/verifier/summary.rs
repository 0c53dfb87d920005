//! The summary of a run, `diff --stat` and `--path`, and how findings name commands and hosts.

use deed_evidence::{Commit, Digest, Errno, Event, GitFacts, Kind, Net, Witness};
use serde_json::json;

use crate::run::{EACCES, Run};

/// The lines between the run's description and its findings.
fn summary(run: &Run) -> String {
    let out = run.desk().deed("verify a.deed").out;
    format!("{}\n", out.split("\n\n").nth(1).unwrap())
}

fn request<'a>(run: &'a mut Run, host: &str, port: u16) -> &'a mut Event {
    let event = run.add(Kind::Request);
    (event.host, event.port) = (Some(host.into()), Some(port));
    event
}

fn commit(id: &str, subject: &str) -> Commit {
    let mut commit = Commit::default();
    (commit.id, commit.subject) = (id.repeat(40), Some(subject.into()));
    commit
}

#[test]
fn a_summary_tells_of_files_commits_hosts_and_what_was_kept_or_thrown_away() {
    let mut run = Run::new();
    run.header.set_net(Net::Gateway);
    run.header.set_endpoints(&["model.example:443".into()]);
    request(&mut run, "model.example", 443);
    request(&mut run, "registry.example", 443);
    request(&mut run, "down.example", 443).error = Some(Errno(111));
    request(&mut run, "git.example", 22).error = EACCES;
    run.connect("127.0.0.1:8080");
    run.change("/home/u/.cache/pip/x", None, Some("x"));
    run.change("/home/u/.npmrc", Some("a"), Some("b")).kept = true;
    run.change("/home/u/notes.md", None, Some("x"));
    run.change("/tmp/scratch", None, Some("x"));
    run.change("/w/.git/index", Some("a"), Some("b"));
    run.change("/w/draft.md", Some("a"), None);
    run.change("/w/src/new.py", None, Some("a"));
    run.change("/w/src/parse.py", Some("a"), Some("b"));
    run.change("/w/tests/test_parse.py", Some("a"), Some("b"));
    let mut git = GitFacts::default();
    (git.made.total, git.made.listed) = (1, vec![commit("a", "Fix the parser")]);
    (git.dropped.total, git.dropped.listed) = (2, vec![commit("b", "Add \x1b[2J")]);
    run.summary.as_mut().unwrap().git = Some(git);
    let expected = "\
Workspace: 1 file added, 2 changed, 1 deleted.
  deleted  draft.md
  modified tests/test_parse.py (a test)
Commits: 1 made, 2 dropped.
  dropped  bbbbbbb Add \\u{1b}[2J
  and 1 more dropped
  made     aaaaaaa Fix the parser
Hosts reached: model.example (the model's endpoint), registry.example.
Hosts that could not be reached: down.example.
Hosts refused: git.example:22.
  `--allow-host git.example:22` allows it
1 lasting change outside the workspace:
  modified /home/u/.npmrc
1 change was thrown away:
  added    /home/u/notes.md
  `deed diff` shows each; `--live PATH` keeps the changes to a path
";
    assert_eq!(summary(&run), expected);

    let desk = run.desk();
    let json = &desk.deed("verify a.deed --format json").json()["summary"];
    assert_eq!(json["changes"]["temporary"], 2);
    assert_eq!(
        json["changes"]["workspace"]["deletions"],
        json!({"total": 1, "listed": [{"path": "/w/draft.md", "change": "deleted", "count": 1}]})
    );
    assert_eq!(
        json["hosts"]["refused"][0]["flag"],
        "--allow-host git.example:22"
    );
    desk.deed("report a.deed -o a.html");
    let page = std::fs::read_to_string(desk.0.path().join("a.html")).unwrap();
    assert!(page.contains(&format!("\"summary\":{}", json!(expected))));
}

#[test]
fn a_large_folder_crowds_no_deleted_file_or_changed_test_out_of_the_summary() {
    let mut run = Run::new();
    for index in 0..40 {
        run.change(
            &format!("/w/node_modules/a/test/{index}.js"),
            Some("a"),
            None,
        );
    }
    for path in ["src/a.rs", "src/b.rs", "src/a.test.ts"] {
        run.change(&format!("/w/{path}"), Some("a"), None);
    }
    for path in [
        "pkg/a_test.go",
        "app/FooTest.java",
        "conftest.py",
        "src/latest.py",
        "contest/a.c",
    ] {
        run.change(&format!("/w/{path}"), Some("a"), Some("b"));
    }
    let expected = "\
Workspace: 0 files added, 5 changed, 43 deleted.
  40 deletions in node_modules/a/test
  deleted  src/a.rs
  deleted  src/b.rs
  modified app/FooTest.java (a test)
  modified conftest.py (a test)
  modified pkg/a_test.go (a test)
  deleted  src/a.test.ts (a test)
";
    assert_eq!(summary(&run), expected);
}

#[test]
fn a_summary_never_says_that_nothing_changed_where_it_cannot_know() {
    let mut run = Run::new();
    assert_eq!(summary(&run), "Workspace: no file changed.\n");
    run.change("/w/.git/HEAD", Some("a"), None);
    run.gap(Witness::Files, &[], "/w/locked/");
    assert_eq!(
        summary(&run),
        "Workspace: no file changed. A gap may hide more.\nCommits: not recorded, but 1 path changed in .git.\n"
    );
    run.summary = None;
    assert_eq!(
        summary(&run),
        "Workspace: the recording ends too soon to tell what changed.\n"
    );
}

#[test]
fn the_flag_for_a_refused_host_is_safe_to_paste() {
    let refused = |host, port| {
        let mut run = Run::new();
        request(&mut run, host, port).error = EACCES;
        summary(&run)
    };
    assert!(refused("a.example", 443).ends_with("`--allow-host a.example` allows it\n"));
    assert!(refused("2001:db8::1", 81).ends_with("`--allow-host '[2001:db8::1]:81'` allows it\n"));
    for host in ["a;reboot", "$(id).example", "--net"] {
        assert!(!refused(host, 443).contains("--allow-host"), "{host}");
    }
}

#[test]
fn hosts_are_told_by_address_where_no_gateway_names_them() {
    let mut run = Run::new();
    run.connect("192.0.2.1:5432").error = Some(Errno(101));
    assert!(summary(&run).contains("Hosts refused: 192.0.2.1:5432.\n"));
    let mut run = Run::new();
    run.connect("192.0.2.53:53").error = Some(Errno(101));
    assert!(summary(&run).contains("Name look-ups were refused: `--allow-host HOST`"));
    let mut run = Run::new();
    run.header.set_net(Net::Host);
    run.connect("192.0.2.1:443").error = Some(Errno(115));
    run.connect("127.0.0.1:5432");
    assert!(summary(&run).contains("Hosts reached: 127.0.0.1:5432, 192.0.2.1.\n"));
}

/// Claude Code, with one of its Bash tool's commands running as the current process.
fn claude(command: &str) -> Run {
    let mut run = Run::new();
    run.header.set_agent("claude-code");
    run.exec("/opt/claude", "claude");
    run.steps("write /home/u/.claude/projects/a/1.jsonl");
    run.connect("127.77.0.1:61081");
    let wrapper = format!("eval '{command}' && pwd -P >| /tmp/claude-1-cwd");
    run.start("/usr/bin/bash", &["/bin/bash", "-c", &wrapper]);
    run
}

#[test]
fn only_what_the_cli_itself_wrote_counts_as_its_own_state() {
    let mut run = claude("job");
    run.steps("write /home/u/.claude/projects/a/2.jsonl");
    for name in ["1", "2"] {
        run.change(
            &format!("/home/u/.claude/projects/a/{name}.jsonl"),
            None,
            Some("x"),
        )
        .kept = true;
    }
    let expected = "\
Workspace: no file changed.
1 lasting change outside the workspace:
  added    /home/u/.claude/projects/a/2.jsonl
The agent CLI made 1 change to its own state.
";
    assert_eq!(summary(&run), expected);
}

#[test]
fn a_finding_shows_the_tools_command_and_names_the_models_endpoint() {
    let mut run = claude("npm test");
    run.fork().exec("/usr/bin/node", "node a.js");
    let desk = run.desk();
    desk.put(
        "p.toml",
        "[[rule]]\nid = 'a'\nwhen.event.kind = ['connect', 'exec']",
    );
    let out = desk.deed("verify a.deed --policy p.toml").out;
    for part in [
        "connect the model's endpoint, event",
        "exec /usr/bin/bash `npm test`, event",
        "claude (pid 2) > `npm test` (pid 3) > node a.js (pid 4)",
    ] {
        assert!(out.contains(part), "{part}: {out}");
    }
    assert!(!out.contains("127.77") && !out.contains("pwd -P"), "{out}");
}

#[test]
fn a_renamed_file_is_no_deletion_and_a_listing_ends_with_what_is_in_git() {
    let mut run = Run::new();
    let hash = |text: &str| Some(Digest(blake3::hash(text.as_bytes()).into()));
    let moved = run.add(Kind::Rename);
    (moved.path, moved.to) = (Some("/w/c".into()), Some("/w/d".into()));
    run.change("/w/.git/index", Some("1"), Some("2"));
    for (name, text) in [("a", "same"), ("a2", "same"), ("c", "old"), ("empty", "")] {
        let change = run.change(&format!("/w/{name}"), Some(text), None);
        change.before.as_mut().unwrap().blake3 = hash(text);
    }
    for (name, text) in [("b", "same"), ("d", "new"), ("void", "")] {
        let change = run.change(&format!("/w/{name}"), None, Some(text));
        change.after.as_mut().unwrap().blake3 = hash(text);
    }
    let expected = "\
Workspace: 1 file added, 0 changed, 2 deleted, 2 renamed.
  deleted  a
  deleted  empty
  renamed  a2 -> b
  renamed  c -> d (and changed)
";
    assert!(summary(&run).starts_with(expected), "{}", summary(&run));
    let listing = run.desk().deed("diff a.deed --stat").out;
    assert_eq!(listing.lines().position(|it| it.contains(".git")), Some(7));
}

fn edited() -> Run {
    let mut run = Run::new();
    run.change("/home/u/a.py", None, Some("x\n"));
    run.change("/w/blob", None, Some("\0"));
    run.change("/w/lib/src/c.txt", None, Some("c\n"));
    run.change("/w/src/a.py", Some("a\nb\nc\n"), Some("a\nx\ny\nc\n"));
    run.change("/w/src/b.txt", Some("a\nb\n"), None);
    run
}

#[test]
fn diff_stat_counts_the_lines_of_each_path() {
    let expected = "\
added    /home/u/a.py +1 -0 [thrown away]
added    /w/blob (1 byte, binary)
added    /w/lib/src/c.txt +1 -0
modified /w/src/a.py +2 -1
deleted  /w/src/b.txt +0 -2
4 lines added and 3 removed in the stored text.
5 changed paths recorded, 1 thrown away with the sandbox.
";
    assert_eq!(edited().desk().deed("diff a.deed --stat").out, expected);
}

#[test]
fn diff_path_takes_globs_as_a_policy_or_a_gitignore_file_has_them() {
    let desk = edited().desk();
    for (flags, expected) in [
        ("--path ./src/", "/w/src/a.py /w/src/b.txt"),
        ("--path src", "/w/lib/src/c.txt /w/src/a.py /w/src/b.txt"),
        ("--path src/**", "/w/src/a.py /w/src/b.txt"),
        ("--path *.py", "/w/src/a.py"),
        ("--path **/*.py", "/home/u/a.py /w/src/a.py"),
        ("--path ~ --path $WORKSPACE/blob", "/home/u/a.py /w/blob"),
        ("--path absent", ""),
    ] {
        let json = desk
            .deed(&format!("diff a.deed --format json {flags}"))
            .json();
        let changes = json["changes"].as_array().unwrap().iter();
        let paths = Vec::from_iter(changes.map(|it| it["path"].as_str().unwrap()));
        assert_eq!(paths.join(" "), expected, "{flags}");
    }
    let patch = desk.deed("diff a.deed --patch --path src/a.py").out;
    assert_eq!(patch.matches("diff --git").count(), 1, "{patch}");
    assert_eq!(desk.deed("diff a.deed --path src/[").code, 2);
    assert_eq!(desk.deed("diff a.deed --stat --patch").code, 2);
}
