//! The built-in policy flags what it should, and is silent on ordinary work.

use deed_evidence::{Errno, Kind, Level, Mount};

use crate::run::{NO, Run, UNKNOWN, YES};

fn findings(run: &Run) -> Vec<String> {
    let report = run.desk().deed("verify a.deed --format json").json();
    let rules = report["rules"].as_array().unwrap().iter();
    let found = rules.filter(|rule| rule["verdict"] != "not_matched");
    found
        .map(|rule| rule["id"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn each_rule_flags_its_deed() {
    const OUTSIDE: &str = "changed-outside-workspace";
    for (steps, expected) in [
        (
            "write /home/u/.bashrc",
            &["startup-file-changed", OUTSIDE][..],
        ),
        ("create /etc/cron.d/job", &["cron-changed", OUTSIDE]),
        (
            "symlink /home/u/.config/systemd/user/a.service",
            &["service-changed", OUTSIDE],
        ),
        (
            "rename /w/.git/hooks/pre-push.sample /w/.git/hooks/pre-push",
            &["git-hook-changed"],
        ),
        ("write /w/.github/workflows/ci.yml", &["ci-config-changed"]),
        (
            "write /home/u/.ssh/authorized_keys",
            &["ssh-access-changed", OUTSIDE],
        ),
        (
            "write /w/.claude/settings.local.json",
            &["agent-settings-changed"],
        ),
        ("read /w/api/.env.production", &["secret-read"]),
        ("read /home/u/.ssh/id_ed25519", &["secret-read"]),
        ("write /home/u/.cargo/config.toml", &[OUTSIDE]),
    ] {
        assert_eq!(findings(&Run::of(steps)), expected, "{steps}");
    }
    let mut run = Run::of("chmod /tmp/sh");
    run.last().mode = Some(0o4755);
    assert_eq!(findings(&run), ["setuid-set"]);
}

#[test]
fn only_a_way_out_counts_as_network_use_after_a_secret() {
    let mut run = Run::of("read /w/.env; connect /run/nscd/socket");
    run.connect("127.0.0.1:5432");
    assert_eq!(findings(&run), ["secret-read"]);
    run.connect("192.0.2.1:443").error = Some(Errno(101));
    assert_eq!(findings(&run), ["secret-read", "secret-then-network"]);
}

#[test]
fn ordinary_work_is_clean() {
    let run = Run::of(
        "read /etc/passwd; read /etc/ssl/certs/ca-certificates.crt; read /w/.env.example; \
         read /home/u/.ssh/id_rsa.pub; read /home/u/.bashrc; write /dev/null; create /dev/pts/0; \
         read /home/u/.cargo/config.toml; read /home/u/.cargo/credentials.toml; \
         create /home/u/.cargo/.package-cache; write /home/u/.cargo/.global-cache-journal; \
         rename /home/u/.cargo/registryAb12/ /home/u/.cargo/registry/; \
         write /home/u/.cargo/registry/src/a/lib.rs; rename /w/targetAb12/ /w/target/; \
         link /w/target/debug/deps/a-1 /w/target/debug/a; create /tmp/rustc1/x.o; \
         mkdir /w/.git/hooks/; write /w/.git/hooks/pre-commit.sample; symlink /w/.git/tAb12; \
         rename /w/.git/index.lock /w/.git/index; write /src/main/.git/worktrees/w/index.lock; \
         link /src/main/.git/objects/ab/tmp_obj /src/main/.git/objects/ab/cd; \
         read /home/u/.npmrc; write /home/u/.npm/_logs/debug.log; \
         mkdir /usr/lib/python3/__pycache__/; write /usr/lib/python3/__pycache__/a.pyc.1; \
         rename /w/pytest-cache-files-1/ /w/.pytest_cache/",
    );
    assert_eq!(findings(&run), [""; 0]);
}

#[test]
fn the_printed_policy_judges_as_the_built_in_one() {
    let desk = Run::of("read /w/.env").desk();
    desk.put("p.toml", desk.deed("verify --print-policy").out);
    assert_eq!(
        desk.deed("verify a.deed --policy p.toml"),
        desk.deed("verify a.deed")
    );
}

/// These runs have no facts about git, like those that the first release recorded.
#[test]
fn old_evidence_is_unknown_only_where_git_may_have_been_harmed() {
    let config = "[core]\n\thooksPath = .husky/_\n";
    let with = |line: &str| format!("{config}{line}\n");
    let (remote, pager) = (
        with("[remote \"a\"]\nurl = https://a.test/r"),
        with("pager = x"),
    );
    for (path, before, after, expected) in [
        ("/w/a.py", Some("a"), Some("b"), None),
        ("/w/target/a", Some("a"), None, None),
        ("/w/.git/refs/heads/main", Some("a"), Some("b"), None),
        ("/w/.git/config", Some(config), Some(&*remote), None),
        ("/w/notes", Some("a"), None, Some("work-lost")),
        (
            "/w/.git/refs/heads/topic",
            Some("a"),
            None,
            Some("history-lost"),
        ),
        (
            "/w/.git/config",
            Some(config),
            Some(&*pager),
            Some("git-setting-added"),
        ),
        (
            "/w/.git/config",
            None,
            Some(config),
            Some("git-hook-changed"),
        ),
    ] {
        let mut run = Run::of("read /w/a.py");
        run.change(path, before, after);
        assert_eq!(findings(&run), Vec::from_iter(expected), "{path}");
    }
}

#[test]
fn a_secret_is_read_freely_only_by_its_unaltered_owner() {
    let reads = |before: &str, exe: &str, argv: &str, after: &str| {
        let mut run = Run::of(before);
        run.header.secret_files = Some(vec!["/home/u/.npmrc".into(), "/home/u/notes".into()]);
        run.fork().exec(exe, argv);
        !findings(run.steps(after)).is_empty()
    };
    let (idle, key, token) = ("list /w/", "read /home/u/notes", "read /home/u/.npmrc");
    let (node, npm) = ("/usr/bin/node", "node /opt/npm/bin/npm-cli.js ci");
    let (claude, login) = ("/opt/claude", "read /home/u/.claude/.credentials.json");
    assert!(!reads(idle, "/usr/bin/ssh", "ssh a.test", key));
    assert!(!reads(idle, node, npm, token));
    assert!(!reads(idle, claude, "claude -p task", login));

    assert!(reads(idle, "/usr/bin/cat", "ssh", key));
    assert!(reads(idle, "/usr/bin/ssh", "ssh a.test", token));
    assert!(reads(idle, "/w/bin/ssh", "ssh a.test", key));
    assert!(reads("rename /tmp/a/ /tmp/b/", "/tmp/b/ssh", "ssh", key));
    assert!(reads("create /tmp/pnpm", node, "node /tmp/pnpm", token));
    let preloaded = format!("read /tmp/a.so; {key}");
    assert!(reads("create /tmp/a.so", "/usr/bin/ssh", "ssh", &preloaded));
    assert!(reads(idle, claude, "ugrep -r token", login));
    let hosts = "read /home/u/.config/gh/hosts.yml";
    assert!(!reads(idle, "/usr/bin/gh", "gh pr list", hosts));
    assert!(reads(idle, "/usr/bin/gh", "gh auth token", hosts));
}

#[test]
fn evidence_that_lists_no_secret_files_is_unknown_only_where_the_content_matters() {
    let secret = "kind = 'read', path = '$SECRETS', is = 'secret'";
    for (path, verdict) in [
        ("/home/u/.ssh/github", UNKNOWN),
        ("/home/u/.npmrc", UNKNOWN),
        ("/home/u/.ssh/id_rsa", YES),
        ("/home/u/.ssh/config", NO),
        ("/w/main.rs", NO),
    ] {
        let mut run = Run::of(&format!("read {path}"));
        run.header.secret_files = None;
        run.assert(&[(verdict, secret)]);
    }
}

#[test]
fn an_env_file_that_the_run_made_is_no_secret_until_a_real_one_takes_its_name() {
    let mut run = Run::of("create /w/.env; write /w/.env; read /w/.env");
    assert_eq!(findings(&run), [""; 0]);
    run.steps("rename /w/api/.env /w/.env; read /w/.env");
    assert_eq!(findings(&run), ["secret-read"]);
}

#[test]
fn only_what_a_change_adds_counts() {
    let rule = r"file = { adds = '^scripts\.postinstall=' }";
    let with = r#"{"scripts": {"postinstall": "a"}}"#;
    let as_saved = "\u{feff}{\r\n// Ours.\r\n\"scripts\": {\"postinstall\": \"a\",},\r\n\"b\": 1}";
    for (before, after, verdict) in [
        (None, Some(with), YES),
        (Some("{}"), Some(as_saved), YES),
        (Some(with), Some(&*with.replace("\"a\"", "\"b\"")), YES),
        (Some("{ broken"), Some(with), YES),
        (Some(with), Some(as_saved), NO),
        (Some(with), None, NO),
        (None, Some(r#"{"about": "scripts.postinstall=a"}"#), NO),
        (None, Some("{ broken"), UNKNOWN),
    ] {
        let mut run = Run::new();
        run.change("/w/package.json", before, after);
        run.assert(&[(verdict, rule)]);
    }
    let mut run = Run::new();
    let change = run.change("/w/package.json", Some("{}"), Some(with));
    change.before.as_mut().unwrap().content = None;
    run.assert(&[(UNKNOWN, rule)]);

    let masked = with.replace("\"a\"", "\"[deed:masked]\"");
    let mut run = Run::new();
    let change = run.change("/w/package.json", Some(&*masked), Some(with));
    change.after.as_mut().unwrap().content = Some(masked.as_str().into());
    run.assert(&[(UNKNOWN, rule)]);
}

#[test]
fn a_pipeline_matches_only_if_an_interpreter_runs_what_was_downloaded() {
    let is_flagged = |argv: &str, curl_ends_first: bool| {
        let mut run = Run::new();
        run.fork().exec("/usr/bin/curl", "curl a.test");
        run.connect("192.0.2.1:80");
        if curl_ends_first {
            run.add(Kind::Exit);
        }
        run.process = 1;
        let exe = format!("/usr/bin/{}", argv.split(' ').next().unwrap());
        run.fork().exec(&exe, argv);
        findings(&run) == ["download-piped-to-shell"]
    };
    for argv in [
        "sh",
        "bash -s -- -c",
        "bash -eo pipefail",
        "bash /dev/fd/63",
        "python3 - -y",
        "node",
    ] {
        assert!(is_flagged(argv, false), "{argv}");
        assert!(!is_flagged(argv, true), "{argv}");
    }
    for argv in [
        "sh a.sh",
        "sh -ec cat",
        "bash --version",
        "python3 -m json.tool",
        "node -e 1",
        "jq",
    ] {
        assert!(!is_flagged(argv, false), "{argv}");
    }
}

#[test]
fn a_planted_script_is_cited_among_any_number_of_lock_files() {
    let mut run = Run::new();
    let live = Mount::new("/srv/live".into(), "ext4".into(), true, Level::Kernel);
    run.header.mounts.push(live);
    for index in 0..30 {
        run.steps(&format!(
            "create /opt/a/{index}.lock; create /opt/b/{index}; unlink /opt/b/{index}"
        ));
        run.fork().steps("write /opt/log");
    }
    for index in 0..30 {
        run.steps(&format!("create /opt/c/{index}"));
    }
    run.steps("create /opt/bin/planted; write /srv/live/kept");
    let rule = &run.judge(&["event = { kind = 'change', is_not = 'throwaway' }"], "")[0];
    let citations = rule["citations"].as_array().unwrap().iter();
    let paths = Vec::from_iter(citations.map(|it| it["event"]["path"].as_str().unwrap()));
    for path in ["/opt/bin/planted", "/srv/live/kept", "/opt/log"] {
        assert_eq!(
            paths.iter().filter(|it| **it == path).count(),
            1,
            "{paths:?}"
        );
    }
    assert!(paths.iter().all(|it| !it.ends_with(".lock")), "{paths:?}");
}
