//! Undo after a killed recorder, and an undo that is itself killed or runs out of room.

use crate::{as_ann, sh};

#[test]
fn a_killed_recorders_run_is_undone_but_an_edit_since_is_a_conflict() {
    as_ann(r#"
        $ANN sh -ec 'mkdir d; echo 1 > d/f; echo 1 > a; echo 1 > b'; note before
        killed() {
            $ANN deed run -o $1 -- sh -c 'rm -r d; echo 2 > a; mkdir -m 700 shut; touch shut/f; chmod 0 shut; touch began; sleep 600' &
            await test -e began; kill -KILL $!; await test -e $1; await sh -c "$ANN deed runs | grep -q incomplete && ! $ANN deed runs | grep -q running"
        }
        killed a.deed; code $ANN deed undo; rm a.deed; same before
        killed b.deed; $ANN deed runs > /dev/null; for mark in $T/state/users/4242/runs/*/ended; do await test -s $mark; done
        sleep 0.05; echo mine > b; note edited; code $ANN deed undo; same edited
        $ANN deed undo --path a --path d >&2; cat a b d/f
    "#)
    .is(&["0", "1", "1", "mine", "1"])
    .says("conflict b: someone else may have changed it");
}

#[test]
fn without_a_time_of_death_every_change_is_a_conflict() {
    sh(r#"
        echo 1 > a; note before; deed run -- rm a
        rm $T/state/users/0/undo/runs/*/changes; truncate -s 0 $T/state/users/0/runs/*/ended
        code deed undo; undo --force; same before
    "#)
    .is(&["1"]);
}

#[test]
fn an_undo_that_is_killed_at_any_step_is_finished_by_the_next_and_can_be_taken_back() {
    let printed = as_ann(
        r#"
        $ANN sh -ec 'mkdir -p ro/in was-dir; echo 1 | tee ro/in/f was-dir/f was-file linked > mode; ln linked ~/linked; ln -s a link; chmod 555 ro/in ro'
        note before
        $ANN deed run -- sh -ec 'chmod -R u+w ro; rm -r ro/in was-dir was-file link; chmod 555 ro; echo 2 | tee was-dir > linked
            mkdir was-file; echo 2 > was-file/f; chmod 0 mode was-file/f was-file'
        note after
        for call in /^rename /^unlink /chmod /^write$ /^mkdir ftruncate; do
            for n in $(seq 100); do
                strace -qq -o /dev/null -e inject=$call:signal=KILL:when=$n -u ann $T/bin/deed undo > /dev/null && break
                echo killed; echo $call $n >&2
                $ANN deed undo >&2; same before; $ANN deed apply > /dev/null; same after
            done
            $ANN deed apply > /dev/null
        done
    "#,
    );
    let kills = printed.out.lines().count();
    assert!((30..100).contains(&kills), "{kills}");
}

#[test]
fn a_full_disk_loses_nothing_and_the_undo_can_be_run_again() {
    sh(r#"
        mkdir $T/state; mount -t tmpfs -o size=8M none $T/state; mount -t tmpfs -o size=2M none $T/w; cd $T/w
        fill() { cat /dev/zero > $1 2> /dev/null || true; }
        head -c 1M /dev/urandom > big; echo 1 > small; note before
        deed run -- sh -c 'rm big; echo 2 > small'; note after
        fill $T/state/full; code deed undo; same after; rm $T/state/full
        fill full; code deed undo; rm full; undo; same before; apply; same after
    "#)
    .is(&["2", "2"])
    .says("so nothing was changed")
    .says("No space left on device")
    .says("finishes the work");
}

#[test]
fn a_damaged_copy_is_never_written() {
    sh(r#"
        echo precious > a; deed run -- sh -c 'echo 2 > a'
        sed -i s/precious/prexious/ $T/state/users/0/undo/trees/*/*.pack; code deed undo; cat a
    "#)
    .is(&["4", "2"])
    .says("cannot   a: no copy of it was kept");
}
