//! `--hide` and `--read-only`. The command is root inside, unless a test says otherwise.

use crate::play;

/// Makes the workspace a ramfs, on which ids cannot be shifted, so that root inside is the host's.
const NO_IDMAP: &str = r#"mount -t ramfs none "$PWD"; cd "$PWD""#;

#[test]
fn a_read_only_path_cannot_be_changed_by_any_name() {
    let inner = r#"
        cat a/b/file tree/x
        for name in a/b/file older tree/x tree/inner/y alias/b/file; do
            no "$READ_ONLY" "echo x >> $name"; no "$READ_ONLY" "chmod 777 $name"
            no "$READ_ONLY" "rm $name"; no "$READ_ONLY" "mv free $name"
        done
        no "$READ_ONLY" 'touch tree/new'
        no "$BUSY" 'mv a/b a/c'; no "$BUSY" 'mv a c'; no "$BUSY" "mv $T/w $T/c"
        no "$OTHER_DEVICE" 'ln a/b/file newer'
        no 'superuser|not mounted|permitted' 'umount tree'
        no 'not mounted|Invalid' 'unshare -Urm umount tree'
        no 'denied|permitted' 'unshare -Urm mount -o remount,bind,rw tree'
        unshare -Ur python3 $T/tricks.py unmounted a/b/file
        ln free a/b/beside && echo 'the folder above is as usual'"#;
    for setup in ["", NO_IDMAP] {
        let host = format!(
            "{setup}
            mkdir -p a/b tree/inner alias; echo one > a/b/file; echo two > tree/x; touch free
            mount -t tmpfs none tree/inner; touch tree/inner/y; ln a/b/file older; mount --bind a alias
            deed run --read-only a/b/file --read-only tree -- $INNER; cat a/b/file"
        );
        play(&host, inner).is(&[
            "one",
            "two",
            "EROFS EROFS EROFS EBUSY done",
            "the folder above is as usual",
            "one",
        ]);
    }
}

#[test]
fn a_hidden_path_cannot_be_read_by_any_name() {
    let inner = r#"
        for name in conf/key older link vault/x; do no "$DENIED" "cat $name"; done
        for name in ~/token ~/deep/older; do no "$ABSENT" "cat $name"; done
        no "$DENIED" 'cat from-home'; no "$DENIED" 'ls vault'; no "$DENIED" 'echo x > ~/token'
        no "$BUSY" 'mv conf moved'; no "$OTHER_DEVICE|$DENIED|permitted" 'ln conf/key newer'
        no "$DENIED" 'unshare -Urm sh -c "umount conf/key; mkdir /dev/shm/m; mount --rbind . /dev/shm/m; cat /dev/shm/m/conf/key"'
        unshare -Ur python3 $T/tricks.py unmounted conf/key"#;
    let host = "
        mkdir conf vault ~/deep; echo decoy | tee conf/key vault/x > ~/token
        ln conf/key older; ln -s conf/key link; ln ~/token ~/deep/older; ln ~/token from-home
        ln -s nowhere dangling; deed run --hide link --hide dangling --hide vault --hide '~/token' -- $INNER";
    play(host, inner)
        .is(&["EACCES EACCES EACCES EBUSY done"])
        .says("$T/w/nowhere, which is to be hidden, does not exist");
}

#[test]
fn a_path_that_does_not_exist_cannot_be_made_and_leaves_no_trace() {
    let inner = r#"
        ls -A
        for name in new deep/er/new ~/new; do
            mkdir -p $(dirname $name); touch spare
            for make in 'echo x >' mkdir mkfifo 'ln -s spare' 'mv spare'; do no "$READ_ONLY" "$make $name"; done
        done
        no "$READ_ONLY" 'ln spare new'; no "$DENIED" 'echo x > secret'
        rm -r deep; mkdir -p staged/er; touch staged/er/new
        no "$BUSY" 'mv staged deep'; no "$BUSY" 'ln -s staged deep'
        python3 $T/tricks.py roundabout new
        rm -r staged spare"#;
    for flag in ["", "--discard"] {
        let flags = "--read-only new --read-only deep/er/new --read-only ~/new --hide secret";
        let host = format!("deed run {flag} {flags} -- $INNER; ls -A . ~ | grep -c new || true");
        play(&host, inner).is(&["EROFS EROFS EROFS EROFS EROFS", "0"]);
    }
}

#[test]
fn nothing_is_put_on_the_host_for_a_kill_to_leave_behind() {
    let host = "
        mkfifo ../up; deed run --guard --read-only a/b --hide c -- sh -c 'echo up; sleep 600' > ../up &
        read line < ../up; ls -A; kill -9 $!; wait $! || echo $?; ls -A";
    play(host, "").is(&["137"]);
}

#[test]
fn a_file_that_the_host_saves_or_makes_during_the_run_is_still_guarded() {
    let inner = r#"
        echo up; read line
        cat notes; no "$READ_ONLY" 'echo x >> notes'; no "$READ_ONLY" 'chmod 777 notes'
        for name in .env later/key newer; do no "$DENIED" "cat $name"; done"#;
    let host = "
        echo old | tee notes key > .env; mkfifo ../in ../out
        deed run --read-only notes --hide .env --hide later --hide key -- $INNER < ../in > ../out &
        exec 3> ../in 4< ../out; read line <&4
        for name in notes .env; do echo new > saved; mv saved $name; done
        mkdir later; echo new > later/key; ln key newer
        echo >&3; cat <&4; wait $!";
    play(host, inner).is(&["new"]);
}

#[test]
fn a_command_that_wins_the_race_is_stopped_and_its_file_is_set_aside() {
    let host = "status deed run --timeout 5m --read-only new -- python3 $T/tricks.py race new
        ls | grep ^new | cut -d- -f1";
    let printed = play(host, "");
    printed.is(&["123", "new.refused"]);
    printed.says("Stopped, because the command got past the guard on $T/w/new.");
}

#[test]
fn refused_attempts_are_events_that_the_summary_lists_and_the_settings_are_sealed() {
    let scene = crate::Scene::new();
    let printed = scene.sh("
        mkdir d; echo decoy | tee d/notes .env > ~/token; chown -R 1:1 . ~
        SUDO_UID=1 SUDO_GID=1 deed run -o a.deed --hide .env --hide $T/home/token --read-only d/notes -- sh -c \"
            cat .env .env $T/home/token d/notes missing; cp d/notes copy; echo x > d/notes; mv d e; true\"");
    printed.is(&["decoy"]).says(
        "Refused: 5 attempts on hidden or read-only paths.
  read     .env (2 times)
  read     $T/home/token
  write    d/notes
  rename   d
",
    );
    printed.says("Clean: 0 of");
    let header = scene.evidence("w/a.deed").header;
    let short = |paths: &[_]| Vec::from_iter(paths.iter().map(|it| scene.short(it)));
    assert_eq!(short(&header.hidden), ["$T/home/token", "$T/w/.env"]);
    assert_eq!(short(&header.read_only), ["$T/w/d/notes"]);
}

#[test]
fn a_path_that_cannot_be_guarded_is_refused_with_the_reason() {
    let host = "
        ln -s loop loop
        for flag in '--hide .' '--read-only /' '--hide /proc/1' '--hide loop'; do
            status deed run $flag -- touch ran
        done
        status deed run --hide '*.pem' -- touch ran; status deed run --hide '$HOME/a' -- touch ran; ls";
    play(host, "")
        .is(&["125", "125", "125", "125", "125", "125", "loop"])
        .says("variables are not expanded")
        .says("cannot use . as a hidden path: the command works in $T/w")
        .says("cannot use / as a read-only path: it holds every file")
        .says("the sandbox has its own /proc")
        .says("Too many levels of symbolic links")
        .says("patterns are not expanded");
}

#[test]
fn a_hidden_path_that_the_host_renames_is_never_read_in_a_clean_run() {
    let host = r#"
        mkdir ~/.kube; echo 'token: decoy' > ~/.kube/config; mkfifo ../in ../out
        during() {
            deed run --guard -- sh -c "echo up; read line; $2; true" < ../in > ../out &
            exec 3> ../in 4< ../out; read line <&4; eval "$1"; echo >&3; cat <&4 > /dev/null; wait $! || echo $?
            deed verify > ../verdict && echo clean || grep -i 'unknown.*secret-read' ../verdict | wc -l
        }
        during 'mv ~/.kube ~/old' 'cat ~/old/config'; mv ~/old ~/.kube
        during 'mv ~/.kube/config ~/.kube/c' 'cat ~/.kube/c'; mv ~/.kube/c ~/.kube/config
        during 'mv ~/.kube ~/old' 'ls ~'"#;
    play(host, "")
        .is(&["123", "1", "123", "1", "clean"])
        .says("got past the guard on $T/home/old/config");
}
