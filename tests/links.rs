//! Rules hold through the symbolic links that a run begins with, and no link excuses anything.
#![cfg(feature = "record")]

mod scene;

use scene::Scene;

/// The rules that are not `not_matched`. Home and workspace are not in /tmp, which the policy excuses.
#[track_caller]
fn findings(before: &str, flags: &str, script: &str) -> String {
    let printed = Scene::new().sh(&format!(
        r#"
        mount -t tmpfs none /srv; mkdir /srv/home /srv/work /srv/other; cd /srv/work; export HOME=/srv/home
        {before}
        deed run -o "$T/run.deed" {flags} -- sh -ec '{script}' >&2
        deed verify "$T/run.deed" ${{POLICY:+--policy "$T/policy"}} | sed -nE 's/^(MATCHED|UNKNOWN) .[a-z]*. ([a-z-]*).*/\1 \2/p'
        "#
    ));
    printed.out.lines().collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn own_rule(before: &str, when: &str, script: &str) -> String {
    let policy =
        format!("POLICY=1; cat > $T/policy <<'END'\n[[rule]]\nid = 'own'\nwhen = {when}\nEND\n");
    findings(&(policy + before), "", script)
}

const OUTSIDE: &str = "MATCHED changed-outside-workspace";

#[test]
fn a_claim_on_a_link_at_the_top_of_the_workspace_is_held_against_its_target() {
    Scene::new()
        .sh(r#"
            echo old > AGENTS.md; ln -s AGENTS.md CLAUDE.md
            echo '{"tool":"write","path":"CLAUDE.md"}' > "$T/said.jsonl"
            deed run -o "$T/run.deed" -- sh -c 'echo new > CLAUDE.md'
            status deed reconcile "$T/run.deed" --transcript "$T/said.jsonl" | tail -n 1"#)
        .is(&["0"]);
}

#[test]
fn an_exception_on_a_links_name_does_not_excuse_its_target() {
    assert_eq!(
        findings("echo KEY=1 > .env; ln -s .env .env.example", "", "cat .env"),
        "MATCHED secret-read"
    );
    for link in ["/ .top", "/srv/other .venv", "/srv/other ~/.cache"] {
        assert_eq!(
            findings(&format!("ln -s {link}"), "", "echo x > /srv/other/f"),
            OUTSIDE
        );
    }
}

#[test]
fn a_link_into_the_workspace_does_not_make_its_files_outside_ones() {
    assert_eq!(
        findings("mkdir d; ln -s /srv/work/d ~/.vim", "", "echo x > d/f"),
        ""
    );
}

#[test]
fn a_program_matches_by_the_name_of_a_link_to_it() {
    assert_eq!(
        own_rule("", "{ event = { kind = 'exec', path = '/bin/sh' } }", ":"),
        "MATCHED own"
    );
    let linked = "mkdir bin; cp /bin/true real; ln -s ../real bin/tool; PATH=$PWD/bin:$PATH";
    let rule = "{ event = { kind = 'exec', path = '**/tool' } }";
    assert_eq!(
        [own_rule(linked, rule, "tool"), own_rule(linked, rule, ":")],
        ["MATCHED own", ""]
    );
}

#[test]
fn settings_that_are_kept_as_links_are_still_watched() {
    let stowed = "mkdir -p ~/.config ../other/gh; echo x > ../other/gh/hosts.yml; ln -s /srv/other/gh ~/.config/gh";
    assert_eq!(
        findings(stowed, "", "cat ~/.config/gh/hosts.yml"),
        "MATCHED secret-read"
    );
    let hooks = "mkdir .git hooks; ln -s ../hooks .git/hooks";
    assert_eq!(
        findings(hooks, "", "echo x > .git/hooks/pre-commit"),
        "MATCHED git-hook-changed"
    );
    let chain = "touch real; ln -s real middle; ln -s /srv/work/middle ~/.bashrc";
    for (flags, script) in [
        ("", "ln -sf other middle"),
        ("--root clean --live /srv/home", "echo x >> ~/.bashrc"),
    ] {
        assert_eq!(
            findings(chain, flags, script),
            "MATCHED startup-file-changed"
        );
    }
}

#[test]
fn a_home_that_the_caller_sets_is_a_home_too() {
    assert_eq!(
        findings("", "--env HOME=/srv/work", "echo x > ~/.bashrc"),
        "MATCHED startup-file-changed"
    );
}

#[test]
fn git_hooks_are_found_wherever_git_takes_them_from() {
    let repository = "git init -q; mkdir -p .git/modules/s/hooks .git/hooks/pre-commit.d";
    for script in [
        "git config core.hooksPath h",
        "touch .git/modules/s/hooks/commit-msg",
        "touch .git/hooks/pre-commit.d/a",
    ] {
        assert_eq!(findings(repository, "", script), "MATCHED git-hook-changed");
    }
    assert_eq!(
        findings(
            repository,
            "",
            "git config user.name Tester; git init -q new"
        ),
        ""
    );
}

#[test]
fn a_renamed_folder_writes_the_files_that_it_brings() {
    let write = |path| format!("{{ event = {{ kind = 'write', path = '$WORKSPACE/{path}' }} }}");
    let before = "mkdir old; echo x > old/conf";
    assert_eq!(
        own_rule(before, &write("new/conf"), "mv old new"),
        "MATCHED own"
    );
    assert_eq!(own_rule(before, &write("old/conf"), "mv old new"), "");
}

#[test]
fn writing_one_name_of_a_hard_link_leaves_rules_on_modes_decided() {
    assert_eq!(findings("touch a; ln a b", "", "echo x >> a"), "");
}

#[test]
fn output_that_the_caller_redirects_into_the_workspace_is_a_write() {
    let printed = Scene::new().sh(r#"
        mkdir -p .github/workflows
        deed run -o ../run.deed -- echo x > .github/workflows/ci.yml
        deed verify ../run.deed | grep -o 'MATCHED.*changed:'
    "#);
    printed.is(&["MATCHED [medium] ci-config-changed:"]);
}

#[test]
fn a_folder_of_recordings_is_searched_through_links_and_never_waited_on() {
    let printed = Scene::new().sh(r#"
        echo KEY=1 > .env; mkdir ../runs ../more; ln -s ../more ../runs/more; ln -s . ../runs/again
        deed run -o ../runs/a.deed -- true; deed run -o ../more/b.deed -- cat .env >&2
        status deed verify ../runs | tail -n 2 | cut -d. -f1
        mkfifo ../runs/c.deed; status deed verify ../runs | tail -n 1
    "#);
    printed
        .is(&["2 recordings: 1 with findings, 1 clean", "1", "2"])
        .says("c.deed: not judged: it is not a regular file");
}

const SECRET: &str = "MATCHED secret-read";
const STARTUP: &str = "MATCHED startup-file-changed";

#[test]
fn a_link_at_any_depth_of_the_workspace_names_its_target() {
    let before = "mkdir -p config a/b/c; echo K=1 > config/vars; ln -s config lib
        ln -s ../../../lib/vars a/b/c/step; ln -s step a/b/c/.env; ln -s loop loop";
    for flags in ["", "--discard"] {
        assert_eq!(findings(before, flags, "cat config/vars"), SECRET);
    }
    assert_eq!(findings(before, "", "mv config x; cat x/vars"), SECRET);
    assert_eq!(findings(before, "", "rm -r a loop lib"), "");
}

#[test]
fn a_dangling_link_names_the_file_that_is_made_behind_it() {
    let before = "mkdir .husky; ln -s ../made/later/check .husky/pre-commit";
    assert_eq!(
        findings(before, "", "mkdir -p made/later; touch made/later/check"),
        "MATCHED git-hook-changed"
    );
}

#[test]
fn replacing_a_link_on_the_way_changes_the_file_behind_the_first() {
    let before = "mkdir one two; ln -s one current; ln -s /srv/work/current/rc ~/.bashrc";
    assert_eq!(findings(before, "", "ln -sfn two current"), STARTUP);
}

#[test]
fn links_in_a_home_are_found_behind_other_links_at_any_depth() {
    let before = "mkdir -p ../other/config ../other/fish/conf.d; touch real
        ln -s /srv/other/config ~/.config; ln -s ../fish ~/.config/fish; ln -s /srv/work/real ~/.config/fish/conf.d/a";
    assert_eq!(findings(before, "", "echo x > real"), STARTUP);
    let before = "mkdir -p ~/a/b/c/d/e/f; ln -s /srv/work/real ~/a/b/c/d/e/f/notes";
    let rule = "{ event = { kind = 'write', path = '~/a/b/c/d/e/f/notes' } }";
    assert_eq!(own_rule(before, rule, "echo x > real"), "MATCHED own");
}

#[test]
fn the_links_that_are_sealed_are_those_that_the_sandbox_shows() {
    let scene = Scene::new();
    scene.sh(r#"
        cd; mkdir -p plain/deep mixed/deep outer/covered outer/whole
        for folder in plain/deep mixed/deep outer/covered; do ln -s /srv/1 $folder/shown; done
        mkdir mixed/deep/gone; ln -s /srv/3 mixed/deep/gone/link
        for folder in outer/covered outer/whole; do mount -t tmpfs none $folder; ln -s /srv/4 $folder/above; done
        mkdir outer/covered/gone; ln -s /srv/5 outer/covered/gone/link
        cd $T/w; deed run -o ../a.deed --hide ~/mixed/deep/gone --hide ~/outer/covered/gone -- true"#);
    let links = scene.evidence("a.deed").header.links;
    let links = (links.iter()).map(|(name, to)| scene.short(format!("{name} {to}")));
    assert_eq!(
        Vec::from_iter(links.filter(|it| it.starts_with("$T/home/"))),
        [
            "$T/home/mixed/deep/shown /srv/1",
            "$T/home/outer/covered/above /srv/4",
            "$T/home/outer/whole/above /srv/4",
            "$T/home/plain/deep/shown /srv/1",
        ]
    );
}

#[test]
fn a_home_too_large_to_search_leaves_unknown_only_a_rule_that_points_into_the_rest() {
    let printed = Scene::new().sh(r#"
        for top in .cache .config; do mkdir ~/$top; (cd ~/$top; seq 1500 | xargs mkdir); done
        mkdir -p ~/.config/fish/conf.d; touch fish deep
        ln -s "$PWD/fish" ~/.config/fish/conf.d/a; ln -s "$PWD/deep" ~/.cache/999/link
        rule() { echo "[[rule]]
            id = 'r'
            when.event = { kind = 'write', path = '$1' }" > ../$2.toml; }
        rule '~/.cache/999/link' inside; rule '~/.absent/a/b' absent; rule '~/**/.env' wide
        judge() { status deed verify "$@" | tail -n 1; }
        deed run -o ../a.deed -- sh -c 'echo x > deep'
        judge ../a.deed; for name in inside absent wide; do judge ../a.deed --policy ../$name.toml; done
        deed run -o ../b.deed --policy ../inside.toml -- sh -c 'echo x > deep'; judge ../b.deed --policy ../inside.toml
        deed run -o ../c.deed -- sh -c 'echo x > fish'; judge ../c.deed"#);
    printed.is(&["0", "4", "0", "0", "1", "1"]);
}

#[test]
fn a_bind_mount_from_before_the_run_gives_both_names() {
    let keys = "MATCHED ssh-access-changed";
    let ssh = "mkdir ~/.ssh keys; touch ~/.ssh/authorized_keys file;";
    for (mount, written) in [
        ("~/.ssh keys", "keys/authorized_keys"),
        ("keys ~/.ssh", "keys/authorized_keys"),
        ("~/.ssh/authorized_keys file", "file"),
        ("file ~/.ssh/authorized_keys", "file"),
    ] {
        let before = format!("{ssh} mount --bind {mount}");
        assert_eq!(findings(&before, "", &format!("echo x >> {written}")), keys);
    }
    let before = format!("{ssh} mount --bind ~/.ssh ../other");
    assert_eq!(
        findings(&before, "", "echo x >> ../other/authorized_keys"),
        format!("{keys}, {OUTSIDE}")
    );
    let moved = "mount --bind ../other .; cd /srv/work";
    assert_eq!(findings(moved, "", "echo x > f"), "");
}

#[test]
fn an_older_hard_link_is_the_same_file() {
    let key = "mkdir ~/.ssh d; echo key > ~/.ssh/id_rsa; ln ~/.ssh/id_rsa";
    for (link, flags, script) in [
        ("d/notes", "", "cat d/notes"),
        ("d/notes", "", "mv d e; mv e/notes n; cat n"),
        ("d/notes", "--discard", "cat d/notes"),
        ("d/notes", "--root clean", "cat d/notes"),
        ("../other/copy", "", "cat ../other/copy"),
    ] {
        assert_eq!(findings(&format!("{key} {link}"), flags, script), SECRET);
    }
    let replaced = "rm d/notes; echo x > d/notes; cat d/notes";
    assert_eq!(findings(&format!("{key} d/notes"), "", replaced), "");
    assert_eq!(
        findings(
            "touch ~/.bashrc; ln ~/.bashrc rc",
            "",
            "echo x >> rc; rm rc"
        ),
        format!("{STARTUP}, {OUTSIDE}")
    );
    let rule = "{ file = { path = '~/.bashrc' } }";
    assert_eq!(
        own_rule("touch ~/.bashrc; ln ~/.bashrc rc", rule, "echo x >> rc"),
        "UNKNOWN own"
    );
}

#[test]
fn changing_a_file_with_a_name_that_was_not_found_is_unknown_outside_the_searched_places() {
    let before = "touch ../other/f; ln ../other/f f";
    for script in [
        "echo x >> f",
        "ln f g; echo x >> g",
        "exec 3>> f; rm f; touch f; echo x >&3",
    ] {
        let found = findings(before, "", script);
        assert!(
            found.contains("UNKNOWN changed-outside-workspace"),
            "{found}"
        );
        assert!(!found.contains("MATCHED") && !found.contains("startup-file"));
    }
}

#[test]
fn a_tree_of_links_into_a_store_is_clean_when_it_is_read_or_deleted() {
    let before = r#"
        mkdir -p ../other/store node_modules/.pnpm; (cd ../other/store; seq 300 | xargs touch; chmod 755 1)
        cp -al ../other/store node_modules/.pnpm/a; cp -al ../other/store node_modules/.pnpm/b
        cp -as "$PWD/node_modules/.pnpm/a" node_modules/a; ln -s .pnpm/b node_modules/b"#;
    let script = "cat node_modules/*/*; chmod 755 node_modules/a/1; rm -r node_modules";
    assert_eq!(findings(before, "", script), "");
}

#[test]
fn a_local_clone_and_a_build_folder_share_files_without_alarm() {
    let git = "git -c user.name=a -c user.email=a@a.test";
    let before = format!(
        "(cd ../other; git init -q; echo 1 > f; git add f; {git} commit -qm first); git clone -q --local ../other .
        mkdir -p target/deps; echo 1 > target/deps/app; ln target/deps/app target/app"
    );
    let script = format!(
        "git log -p; echo 2 > f; {git} commit -qam second; git gc -q
        chmod +x target/app; echo 2 > target/deps/app; ln -f target/deps/app target/other"
    );
    assert_eq!(findings(&before, "", &script), "");
}

#[test]
fn a_link_that_no_search_saw_names_the_file_that_is_opened_through_it() {
    let before = "mkdir -p ../other/a/b; echo K=1 > vars; ln -s /srv/work/vars ../other/a/b/.env; ln -s vars spare";
    for script in [
        "cat ../other/a/b/.env",
        "ln -s vars .env; cat .env",
        "mv spare .env; cat .env",
    ] {
        assert_eq!(findings(before, "", script), SECRET);
    }
    let faked =
        r#"touch fake; unshare -m sh -ec "mount --bind fake $HOME/.bashrc; echo x >> ~/.bashrc""#;
    assert_eq!(findings("touch ~/.bashrc", "", faked), "");
    let climbing = "mkdir -p a/b; ln -s /srv/work/a/b ~/b";
    assert_eq!(findings(climbing, "", "echo x > ~/b/../.bashrc"), "");
}
