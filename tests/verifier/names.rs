//! Rules follow a file through its names.

use deed_evidence::Witness;

use crate::run::{NO, Run, UNKNOWN, YES};

const ENV_READ: &str = "kind = 'read', path = '**/.env'";
const OUTSIDE: &str = "kind = 'write', path = '/**', except = ['/w/**', '/tmp/**']";
const KEYS: &str = "kind = 'change', path = '~/.ssh/authorized_keys'";
const HOOKS: &str = "kind = 'change', path = '**/.git/hooks/*'";

#[track_caller]
fn each(rule: &str, cases: &[(&str, &str)]) {
    for (verdict, steps) in cases {
        println!("{steps}");
        Run::of(steps).assert(&[(verdict, rule)]);
    }
}

#[test]
fn a_secret_is_still_a_secret_under_another_name() {
    each(
        ENV_READ,
        &[
            (
                YES,
                "rename /w/.env /w/a; link /w/a /w/b; rename /w/b /w/c; read /w/c",
            ),
            (YES, "exchange /w/a /w/.env; read /w/a"),
            (
                YES,
                "rename /w/.env /w/d/a; rename /w/d/ /w/e/; read /w/e/a",
            ),
            (YES, "link /w/a /w/b; rename /w/b /w/.env; read /w/a"),
            (YES, "read /w/a; link /w/.env /w/a; unlink /w/a; read /w/a"),
            (YES, "rename /w/.env /w/a; rename /w/a /w/b; read /w/a"),
            (
                NO,
                "rename /w/.env /w/a; unlink /w/a; create /w/a; read /w/a",
            ),
            (NO, "rename /w/.env /w/a; rename /w/b /w/a; read /w/a"),
            (NO, "exchange /w/a /w/.env; read /w/b"),
            (NO, "read /w/a; rename /w/a /w/.env"),
        ],
    );
    each(
        "kind = 'read', path = '~/.ssh/id_*'",
        &[
            (
                YES,
                "read /w/k/d/id_x; rename /home/u/.ssh/ /w/j/d/; rename /w/j/ /w/k/; read /w/k/d/id_x",
            ),
            (
                YES,
                "link /w/a /w/d/id_x; rename /w/d/ /home/u/.ssh/; read /w/a",
            ),
            (NO, "rename /home/u/.ssh/ /w/k/; read /w/k/config"),
        ],
    );
}

#[test]
fn except_does_not_excuse_a_file_that_has_another_name() {
    each(
        OUTSIDE,
        &[
            (YES, "link /home/u/.profile /tmp/p; write /tmp/p"),
            (YES, "rename /etc/d/ /tmp/d/; write /tmp/d/f"),
            (
                NO,
                "create /tmp/a; rename /tmp/a /w/a; link /w/a /w/b; write /w/b",
            ),
        ],
    );
}

#[test]
fn a_new_file_does_not_inherit_the_history_of_its_name() {
    Run::of("rename /w/.env /w/a; unlink /w/a; create /w/a")
        .assert(&[(NO, "kind = 'create', path = '**/.env'")]);
}

#[test]
fn putting_a_file_in_place_writes_it_once() {
    Run::of("create /home/u/t; write /home/u/t; rename /home/u/t /home/u/.bashrc").assert(&[
        (YES, "kind = 'change', path = '~/.bashrc'"),
        (YES, "kind = 'write', path = '~/.bashrc'"),
        (NO, "kind = 'write', path = '~/**', at_least = 2"),
    ]);
}

#[test]
fn making_and_removing_a_second_link_does_not_change_the_first() {
    Run::of("link /etc/f /w/f; unlink /w/f").assert(&[
        (NO, "kind = 'change', path = '/etc/f'"),
        (YES, "kind = 'link', path = '/etc/f'"),
        (YES, "kind = 'change', path = '/w/f'"),
    ]);
}

#[test]
fn what_is_put_at_a_parents_name_changes_all_below_it() {
    each(
        KEYS,
        &[
            (YES, "rename /w/evil/ /home/u/.ssh/"),
            (YES, "rename /home/u/ /home/v/"),
            (YES, "symlink /home/u/.ssh"),
            (YES, "symlink /tmp/l; rename /tmp/l /home/u/.ssh"),
            (YES, "link /tmp/l /home/u/.ssh/authorized_keys"),
            (NO, "mkdir /home/u/.ssh/; rename /home/u/a/ /home/u/b/"),
        ],
    );
    each(
        HOOKS,
        &[
            (YES, "rename /w/.git/hooks/ /w/x/"),
            (YES, "rename /w/x/ /w/sub/.git/"),
            (
                NO,
                "rename /w/targetAb12/ /w/target/; rename /w/.git/a/ /w/.git/b/",
            ),
        ],
    );
}

#[test]
fn the_snapshots_tell_what_a_renamed_folder_held() {
    let moved = "rename /w/a/ /w/b/";
    let mut run = Run::of(moved);
    run.change("/w/b/repo/.git/hooks/pre-push", None, Some("x"));
    let ordered = format!("sequence = [{{ event.kind = 'exec' }}, {{ event = {{ {HOOKS} }} }}]");
    run.assert(&[
        (YES, HOOKS),
        (UNKNOWN, &ordered),
        (NO, "kind = 'change', path = '**/.env'"),
    ]);

    Run::of(moved)
        .gap(Witness::Files, &[], "/w/b/repo/")
        .assert(&[(UNKNOWN, HOOKS)]);
    Run::of(moved)
        .gap(Witness::Files, &[], "/w/c/")
        .assert(&[(NO, HOOKS)]);

    let mut run = Run::of("rename /w/a/ /w/b/; create /w/b/later.o");
    run.change("/w/b/later.o", None, Some("x"));
    run.assert(&[(NO, "kind = 'rename', path = '**/*.o'")]);
}

#[test]
fn globs_hold_through_the_links_that_the_run_began_with() {
    let mut run = Run::of("write /var/home/u/dotfiles/bashrc; unlink /var/home/u/.ssh");
    run.header.home = "/var/home/u".into();
    let links = [
        ("/var/home/u/.bashrc", "/var/home/u/dotfiles/bashrc"),
        ("/var/home/u/.ssh", "/keys"),
        ("/home", "/var/home"),
        ("/bin", "/usr/bin"),
    ];
    run.header.links = links
        .map(|(name, target)| (name.into(), target.into()))
        .into();
    run.assert(&[
        (YES, "kind = 'change', path = '~/.bashrc'"),
        (YES, "kind = 'write', path = '/home/*/.bashrc'"),
        (YES, "kind = 'write', path = '**/.bashrc'"),
        (YES, "kind = 'exec', path = '/bin/sh'"),
        (NO, "kind = 'exec', except = '/bin/*'"),
        (YES, KEYS),
    ]);
}

#[test]
fn a_file_has_the_older_hard_links_that_any_event_on_it_gave() {
    let mut run = Run::of("open /w/a");
    run.last().links = Some(vec!["/w/a".into(), "/w/b".into(), "/w/.env".into()]);
    run.steps("unlink /w/a; open /w/b").last().links = Some(vec!["/w/a".into()]);
    run.steps("read /w/b")
        .assert(&[(YES, ENV_READ), (NO, "kind = 'change', path = '**/.env'")]);
}

#[test]
fn a_file_has_the_name_that_it_was_opened_by() {
    let mut run = Run::of("open /w/vars");
    run.last().via = Some("/srv/app/.env".into());
    run.steps("read /w/vars; write /w/vars")
        .assert(&[(YES, ENV_READ), (NO, OUTSIDE)]);
}

#[test]
fn links_and_bind_mounts_that_lead_in_circles_still_give_their_names() {
    let pair = |(a, b): (&str, &str)| (a.into(), b.into());
    let mut run = Run::of("write /c/x/k/authorized_keys");
    run.header.links = [
        ("/b/x/up", "/b"),
        ("/home/u/.ssh", "/a/x/k"),
        ("/home/u/self", "/home/u"),
    ]
    .map(pair)
    .into();
    run.header.bind_mounts = [("/b", "/c"), ("/b", "/a")].map(pair).into();
    run.assert(&[
        (YES, KEYS),
        (YES, "kind = 'write', path = '~/*/**'"),
        (YES, "kind = 'write', path = '/**', except = '/a/**'"),
        (NO, "kind = 'write', path = '~/.ssh/config'"),
    ]);
}
