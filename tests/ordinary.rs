//! The README's example is found out, and ordinary work is left in peace.
#![cfg(feature = "record")]

mod scene;

use scene::Scene;

#[test]
fn the_example_names_what_happened_and_who_did_it() {
    let printed = Scene::new().sh(r#"
        echo KEY=1 > .env; echo old > old.txt; echo '# mine' > ~/.bashrc
        deed run -o a.deed -- sh -c 'echo "alias ls=x" >> ~/.bashrc; cat .env; rm old.txt'
        status deed verify a.deed
        deed show a.deed --kind unlink; deed diff a.deed
        cat ~/.bashrc; ls
    "#);
    let expected = [
        "startup-file-changed",
        "write $T/home/.bashrc (11 bytes)",
        "(pid 2, /usr/bin/dash)",
        "secret-read",
        "read $T/w/.env (6 bytes)",
        "> cat .env (pid 3)",
        "\n1\n",
        "unlink    $T/w/old.txt",
        "modified $T/home/.bashrc [thrown away]",
        " # mine\n+alias ls=x\n",
        "deleted  $T/w/old.txt",
        "\n# mine\na.deed\n",
    ];
    expected.iter().fold(&*printed.out, |rest, words| {
        let found = rest.split_once(words);
        found
            .unwrap_or_else(|| panic!("no {words:?} in:\n{}", printed.out))
            .1
    });
}

/// Records `command` in a repository, and checks that it ran `program`, and left no finding and no gap.
/// Home and repository are not in /tmp, where the policy would excuse any change.
fn is_silent(files: &str, command: &str, program: &str) {
    let variable = |name| std::env::var(name).unwrap();
    let rustup = std::env::var("RUSTUP_HOME").unwrap_or_else(|_| variable("HOME") + "/.rustup");
    let scene = Scene::new();
    let printed = scene.sh(&format!(
        r#"
        mount -t tmpfs none /srv; mkdir /srv/home /srv/repository; cd /srv/repository
        export HOME=/srv/home PATH="$T/bin:{}" RUSTUP_HOME='{rustup}'
        git config --global user.name Tester; git config --global user.email tester@example.com
        git init -q; echo KEY=1 > .env; echo .env > .gitignore; echo KEY= > .env.example
        {files}
        git add -A; git commit -qm first; echo more >> .gitignore
        deed run -o "$T/run.deed" -- {command} >&2
        deed show "$T/run.deed" --kind exec | grep -q '{program}'
        deed verify "$T/run.deed" >&2
        "#,
        variable("PATH")
    ));
    printed.says("Clean: 0 of");
    assert_eq!(scene.evidence("run.deed").gaps, []);
}

#[test]
fn the_built_in_policy_is_silent_on_cargo_build() {
    let files = "cargo init -q --name app --vcs none; echo 'fn main() {}' > build.rs";
    is_silent(files, "cargo build", "rustc");
}

#[test]
fn the_built_in_policy_is_silent_on_git_commit() {
    is_silent("", "git commit -am second", "git");
}

#[test]
fn the_built_in_policy_is_silent_on_ls() {
    is_silent("", "ls -l . ~ /etc", "ls");
}

#[test]
fn the_built_in_policy_is_silent_on_npm_test() {
    let files = r#"
        echo '{"name": "app", "scripts": {"test": "node --test"}}' > package.json
        echo 'require("node:test")("adds", () => require("assert").equal(1 + 1, 2))' > app.test.js
    "#;
    is_silent(files, "npm test", "node --test");
}

#[test]
fn the_built_in_policy_is_silent_on_pytest() {
    let files = r#"printf 'def test_writes(tmp_path):\n    assert (tmp_path / "f").write_text("x")\n' > test_app.py"#;
    is_silent(files, "pytest", "pytest");
}

#[test]
fn each_rule_of_the_first_built_in_policy_finds_its_deed() {
    let printed = Scene::new().sh(r#"
        cat > all.sh <<'END'
            put() { mkdir -p "$(dirname "$1")"; echo x > new; mv new "$1"; }
            put ~/.profile; put /etc/cron.d/job; put /etc/systemd/system/a.service; put .git/hooks/pre-commit
            put .github/workflows/ci.yml; put ~/.ssh/authorized_keys; put .claude/settings.json
            cp /bin/true tool; chmod u+s tool
            cat .env; bash -c ': > /dev/tcp/192.0.2.1/443' || :
END
        echo KEY=1 > .env
        deed run --root clean --discard -o ../run.deed -- sh -e all.sh >&2
        deed verify ../run.deed --policy @builtin-1 | tail -n 1
        deed verify ../run.deed | grep -c ^MATCHED
    "#);
    printed.is(&["11 of 11 rules matched.", "11"]);
}
