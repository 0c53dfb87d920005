//! A run stays under its caller's cgroups and leaves them as it found them, on cgroup v2 and on hybrid machines.
#![cfg(feature = "record")]

mod accounts;
mod scene;

use accounts::ACCOUNTS;
use scene::{Printed, Scene};

/// `boxed CMD` runs CMD in new cgroups, as `systemd-run --scope` or a container's runtime would. `$BOX`
/// is the one in v2; `$MEMORY_MAX` and `$PIDS_MAX` are their limits. `state` describes `$BOX`.
const BOX: &str = r#"
    V2=$(findmnt -nt cgroup2 -o TARGET | head -1); box_name=test-${T##*/}; BOX=$V2/$box_name
    v1() { echo $(findmnt -nt cgroup -O $1 -o TARGET)$(sed -n "s/^[0-9]*:$1://p" /proc/self/cgroup)/$box_name; }
    if grep -qw memory $V2/cgroup.controllers; then
        echo +memory +pids >$V2/cgroup.subtree_control
        BOXES=$BOX MEMORY_MAX=$BOX/memory.max SWAP_MAX=$BOX/memory.swap.max PIDS_MAX=$BOX/pids.max
    else
        BOXES="$BOX $(v1 memory) $(v1 pids)" PIDS_MAX=$(v1 pids)/pids.max
        MEMORY_MAX=$(v1 memory)/memory.limit_in_bytes SWAP_MAX=$(v1 memory)/memory.swappiness
    fi
    mkdir $BOXES; [ ! -e $SWAP_MAX ] || echo 0 >$SWAP_MAX
    trap 'echo 1 >$BOX/cgroup.kill; await grep -q "populated 0" $BOX/cgroup.events; find $BOXES -depth -type d -delete' EXIT
    echo "for it in $BOXES; do echo 0 >\$it/cgroup.procs; done; exec \"\$@\"" >$T/bin/boxed; chmod 755 $T/bin/boxed
    state() { cat $BOX/cgroup.type $BOX/cgroup.subtree_control $BOX/cgroup.procs; find $BOXES -mindepth 1 -type d; }
    eat() { echo dd if=/dev/zero of=/dev/null count=1 bs=$1; }
    echo 'import os, signal
for made in range(200):
    try: os.fork() or signal.pause()
    except BlockingIOError: break
print(made)' >forks.py
"#;

/// A bystander in the box, and `unchanged`, which compares the box with how it is now.
const NEIGHBOUR: &str = r#"
    boxed sleep infinity >/dev/null 2>&1 & await grep -qx $! $BOX/cgroup.procs; await grep -qx sleep /proc/$!/comm
    state >$T/before; unchanged() { state | cmp -s - $T/before; }
"#;

#[track_caller]
fn sh(script: &str) -> Printed {
    Scene::new().sh(&format!("{BOX}{script}"))
}

#[test]
fn the_callers_memory_limit_binds_the_command_beside_deeds_own() {
    let script = "echo 250M >$MEMORY_MAX
        status boxed deed run $(eat 8M); status boxed deed run $(eat 300M)
        status boxed deed run --memory 1G $(eat 300M); status boxed deed run --memory 32M $(eat 64M)";
    sh(script).is(&["0", "137", "137", "137"]);
}

#[test]
fn the_callers_limit_on_processes_binds_the_command_beside_deeds_own() {
    let script = "echo 60 >$PIDS_MAX
        test $(boxed deed run --pids 1000 python3 forks.py) -lt 60; boxed deed run --pids 10 python3 forks.py";
    sh(script).is(&["9"]);
}

#[test]
fn the_callers_limits_hold_even_where_sudo_moves_to_other_cgroups() {
    // This stands for pam_systemd, which gives sudo a session of its own.
    let script = r#"echo 250M >$MEMORY_MAX
        echo "for it in $BOXES; do echo 0 >\$it/../$box_name-session/cgroup.procs; done; exec \"\$@\"" >$T/session
        for it in $BOXES; do mkdir $it-session; BOXES="$BOXES $it-session"; done
        printf '#!/bin/sh\nshift; exec /usr/bin/sudo sh -e %s "$@"\n' $T/session >$T/bin/sudo; chmod 755 $T/bin/sudo
        boxed $ANN deed run grep -c "^0::/$box_name/deed-" /proc/self/cgroup
        status boxed $ANN deed run $(eat 300M)"#;
    sh(&format!("{ACCOUNTS}{script}")).is(&["1", "137"]);
}

#[test]
fn a_users_plain_run_has_its_processes_limited_and_moves_no_other_process() {
    let script = r#"mkfifo -m 666 go; chown 65534 .
        SUDO_UID=65534 boxed deed run -- bash -c 'ulimit -Hu >limit; cat go' &
        await test -s limit; cat limit ${PIDS_MAX%/*}/deed-*/pids.max 2>/dev/null | grep -cx 4096
        grep -cx $! $BOX/cgroup.procs; : >go; wait $!"#;
    sh(script).is(&["1", "1"]);
}

#[test]
fn in_a_container_a_run_works_with_its_limits_and_changes_nothing_that_lasts() {
    let script = r#"contained() { boxed unshare -Cm sh -ec "umount $V2; mount -t cgroup2 none $V2; $*"; }
        contained deed run echo plain; unchanged
        contained deed run --pids 10 --memory 1G python3 forks.py; unchanged"#;
    sh(&format!("{NEIGHBOUR}{script}")).is(&["plain", "9"]);
}

#[test]
fn a_cgroup_namespace_that_still_has_the_hosts_mount_keeps_the_run_in_its_cgroup() {
    let script = "boxed unshare -C deed run grep -c '^0::/deed-' /proc/self/cgroup";
    sh(script).is(&["1"]);
}

#[test]
fn the_callers_cgroup_is_put_back_after_kill_9() {
    let script = r#"mount -t tmpfs none /run
        start() { rm -f began; boxed deed run --memory 1G -- sh -c 'touch began; sleep 600' & await test -e began; }
        start; kill -9 $!; await unchanged
        start; kill -STOP $!; kill -9 $(pgrep -P $! -x deed-keeper) $!; wait $! || true
        status unchanged; await grep -q 'populated 0' $BOX/deed-????????????????????????/cgroup.events
        deed run true; status unchanged"#;
    sh(&format!("{NEIGHBOUR}{script}")).is(&["1", "0"]);
}

#[test]
fn a_run_keeps_its_limits_when_another_in_the_same_cgroup_ends() {
    let script = r#"mkfifo go1 go2
        boxed deed run --pids 10 -- sh -c 'touch one; cat go1' & first=$!; await test -e one
        boxed deed run --pids 10 -- sh -c 'touch two; cat go2; exec python3 forks.py' & await test -e two
        : >go1; wait $first; : >go2; wait $!; unchanged"#;
    sh(&format!("{NEIGHBOUR}{script}")).is(&["9"]);
}

#[test]
fn a_threaded_cgroup_is_named_as_the_cause() {
    let script =
        "mkdir $BOX/threads; echo threaded >$BOX/threads/cgroup.type; status boxed deed run true";
    sh(script).is(&["125"]).says("threaded cgroup");
}
