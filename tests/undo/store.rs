//! What the store holds, and who can reach it.

use crate::{as_ann, sh};

const HOLDS: &str = r#"holds() { grep -rqa "$1" $T/state/users && echo yes || echo no; }
"#;

#[test]
fn an_unchanged_file_is_not_copied_again_and_some_runs_keep_no_copies() {
    sh(&format!(
        r#"{HOLDS} echo walnut > a; head -c 1M /dev/urandom > b
        deed run --no-undo -- true; deed run --no-content -- true; holds walnut
        files() {{ find $T/state/users/0/undo/trees -type f -printf '%p %i %T@\n' | sort; }}
        deed run -- true; holds walnut; files > $T/first; deed run -- true; files | diff $T/first -
        rm $T/state/users/0/undo/trees/*/*.pack; deed run -- rm a; undo
        deed run -- rm b; deed run --no-undo -- rm a; code deed undo; ls"#
    ))
    .is(&["no", "yes", "2"])
    .says("this run has no copies");
}

#[test]
fn a_large_file_is_reflinked_where_the_filesystem_can() {
    sh(r#"
        truncate -s 300M $T/disk; mkfs.xfs -q $T/disk; mount -o loop $T/disk $T/w; mkdir $T/w/project; cd $T/w/project
        export DEED_HOME=$T/w/state; head -c 20M /dev/urandom > big; sum=$(cksum big)
        used() { sync -f .; df -m --output=used . | tail -n 1; }; before=$(used)
        deed run -- true; test $(used) -lt $((before + 10))
        deed run -- sh -c 'echo spoilt 1<> big'; undo; test "$sum" = "$(cksum big)"
    "#);
}

#[test]
fn what_does_not_fit_is_named_before_the_command_starts_and_a_rename_still_comes_back() {
    let printed = sh(r#"
        export DEED_UNDO_SIZE=4M; mkdir target; echo 1 > a
        head -c 300K /dev/urandom > target/out; head -c 3M /dev/urandom > video; sum=$(cksum video)
        deed run -- sh -c 'echo started >&2; rm a target/out; mv video moved'
        code deed undo; cat a; test "$sum" = "$(cksum video)"; ls
        code env DEED_UNDO_SIZE=much deed run -- true
    "#);
    printed
        .is(&["4", "1", "a", "target", "video", "125"])
        .says("DEED_UNDO_SIZE: give a size");
    let (before, _) = printed.err.split_once("started").unwrap();
    for name in [
        "$T/w/target (300 KiB): a build folder",
        "$T/w/video (3 MiB): a run may use half",
    ] {
        assert!(before.contains(name), "{before}");
    }
}

#[test]
fn the_oldest_copies_go_when_the_store_is_too_large_or_they_are_too_old() {
    sh(&format!(
        r#"{HOLDS} export DEED_UNDO_SIZE=4M; echo lasting > kept
        for n in 1 2 3; do
            echo walnut$n > a; head -c 1500K /dev/urandom > b; deed run -o ../$n.deed -- rm a b
        done
        test $(du -sk $T/state/users/0/undo/trees | cut -f 1) -le 4096; code deed undo ../1.deed; holds walnut2
        sed -i 's/"started":[0-9]*/"started":1/' $T/state/users/0/undo/runs/*/about.json
        touch -d 2001-01-01 $T/state/users/0/undo/trees/*/*
        deed run -- rm kept; holds walnut; code deed undo ../3.deed; undo; cat kept"#
    ))
    .is(&["2", "yes", "no", "2", "lasting"])
    .says("1 of your oldest runs can no longer be undone");
}

#[test]
fn pruning_spares_a_run_that_is_going_on() {
    sh(r#"
        echo 1 > a; note before
        deed run -- sh -c 'rm a; touch began; until [ -e go ]; do sleep 0.05; done; rm go' & await test -e began
        deed run --workspace ~ -- true; deed runs --all --prune 0 | tail -n 1; touch go; wait $!; undo; same before
    "#)
    .is(&["1 run removed."]);
}

#[test]
fn the_store_is_the_callers_alone_and_out_of_reach_in_a_workspace_that_holds_it() {
    as_ann(&format!(
        r#"{HOLDS} echo rootsecret > roots; chmod 600 roots; $ANN deed run -- true; holds rootsecret
        $BOB ls $T/state/users/4242 2>&1 | grep -c denied; find $T/state/users/4242 ! -uid 4242
        cd; export DEED_HOME=~/.local/deed; $ANN sh -c 'echo walnut > a'
        $ANN deed run -- sh -c 'rm a; grep -r walnut .; mv .local b; rm -rf .local; true'
        $ANN deed undo >&2; cat a"#
    ))
    .is(&["no", "1", "walnut"])
    .says("will not be able to restore $T/w/roots");
}
