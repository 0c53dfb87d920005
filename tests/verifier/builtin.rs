//! The built-in policy flags what it should, and is silent on ordinary work.

use deed_evidence::Errno;

use crate::run::Run;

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
