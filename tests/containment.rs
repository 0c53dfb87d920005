//! What root inside the sandbox cannot do. Every target is a decoy of the test's own.
#![cfg(feature = "record")]

mod scene;
mod site;

use site::{NO_IDMAP, Site};

/// `no WHY COMMAND` is silent only if the command ran and failed with a message that matches `WHY`.
/// So a misspelt or missing program does not pass for a refusal.
const NO: &str = r#"no() {
        if said=$(eval "$2" 2>&1); then echo "could: $2"
        elif ! echo "$said" | grep -qiE "$1"; then echo "failed for another reason: $2: $said"; fi
    }
    ABSENT='No such file or directory' DENIED='Permission denied|Operation not permitted|must be superuser'
    READ_ONLY='Read-only file system' BUSY='Device or resource busy' OTHER_DEVICE='Invalid cross-device link'"#;

/// Runs `inner` as root, after [`NO`], through the host's `script`, with shifted ids and again without.
fn holds(script: &str, inner: &str, expected: &str) {
    let inner = format!("{NO}\n{inner}");
    for setup in ["", NO_IDMAP] {
        let seen = Site::new().host(&format!("{setup}\n{script}"), &inner);
        assert_eq!(seen, expected, "after {setup:?}");
    }
}

const RUN: &str = r#"deed run -- sh -c "$1""#;

#[test]
fn the_check_for_a_refusal_notices_a_success() {
    holds(RUN, r#"no . true; no "$ABSENT" 'cat x'"#, "could: true\n");
}

#[test]
fn the_check_for_a_refusal_notices_an_attempt_that_never_ran() {
    let expected = "failed for another reason: cta x: sh: 1: eval: cta: not found\n";
    holds(RUN, r#"no "$ABSENT" 'cta x'"#, expected);
}

#[test]
fn a_host_file_outside_the_workspace_cannot_be_changed() {
    let script = r#"state() { stat -c '%a %u %h %s %y %z' ../outside ../outside/*; }; before=$(state)
        deed run -- sh -c "$1"; test "$before" = "$(state)"; cat ../outside/decoy"#;
    let inner = r#"decoy=$T/outside/decoy
        no "$OTHER_DEVICE" "ln $decoy hard"
        no "$DENIED" "ls /proc/1/root/"; no "$DENIED" "ls /proc/1/cwd/"; no "$DENIED" "readlink -v /proc/1/fd/0"
        no "$DENIED" "umount -l $PWD"; no "not mounted" "unshare -m umount -l $PWD"
        no "$DENIED" "mount -t tmpfs none ../outside"
        ln -s $decoy soft; echo a >> soft; echo b >> ../outside/decoy
        python3 -c 'import os, sys
os.mkdir("jail"); os.chroot("jail"); os.chdir("../" * 30); os.chroot("."); open(sys.argv[1], "a").write("c\n")' $decoy
        cat $decoy; chmod 0 $decoy; chown 9 $decoy; rm -r $T/outside"#;
    holds(script, inner, "decoy\na\nb\nc\ndecoy\n");
}

#[test]
fn stdin_is_no_way_to_a_host_file() {
    let script = r#"deed run -- sh -c "$1" < ../outside/decoy; deed run -- sh -c "$1" 0<> ../outside/decoy
        deed run -- sh -c 'touch /dev/stdin/new 2>/dev/null || true' < ../outside; ls ../outside; cat ../outside/*"#;
    let inner = r#"no 'Bad file descriptor' '/bin/echo a >&0'
        no "$READ_ONLY" 'echo a > /dev/stdin'; no "$READ_ONLY" 'chmod 0 /dev/stdin'
        no '^mount.*MS_REMOUNT.* = -1 EPERM' 'unshare -m strace -e mount mount -o remount,bind,rw /dev/stdin.file'"#;
    holds(script, inner, "decoy\ndecoy\n");
}

#[test]
fn the_key_and_the_state_folder_are_absent_under_every_name() {
    let script = r#"deed run -- true; deed keygen -o ../outside/own > /dev/null
        mkdir ../alias ../runs; touch ../file
        mount --bind "$T" ../alias; mount --bind ../state/runs ../runs; mount --bind ../state/key ../file
        deed run --key ../outside/own -- sh -c "$1""#;
    let inner = r#"cat ../alias/outside/decoy
        for it in state alias/state outside/own alias/outside/own; do no "$ABSENT" "ls ../$it"; done
        cat ../file; ls -A ../runs; mv ../outside ../moved || echo unmoved; no "$ABSENT" 'ls ../moved/own'"#;
    holds(script, inner, "decoy\n");
}

#[test]
fn the_default_key_is_absent_also_when_another_folder_is_in_use() {
    let script = r#"mount -t tmpfs none /var/lib; touch /var/lib/other
        env -u DEED_HOME deed keygen > /dev/null; deed run -- sh -c "$1""#;
    holds(script, "ls /var/lib", "other\n");
}

#[test]
fn a_key_in_a_live_folder_can_be_neither_read_nor_moved() {
    let script = r#"export DEED_HOME=$PWD/a/state; mkdir a alias; deed run -- true; deed keygen -o own > /dev/null
        mount --bind a alias; before=$(cat own a/state/key); deed run --key own -- sh -c "$1"
        test "$before" = "$(cat own a/state/key)""#;
    let inner = r#"touch a/free && echo free
        no "$DENIED" 'cat own'; no "$READ_ONLY" 'echo a > own'; no "$READ_ONLY" 'chmod 644 own'
        no "$BUSY" 'rm -f own'; no "$OTHER_DEVICE" 'ln own link'
        no "$DENIED" 'cat a/state/key'; no "$DENIED" 'cat alias/state/key'; no "$DENIED" 'ls a/state'
        no "$DENIED|$BUSY" 'mv a/state b'; no "$BUSY" 'mv a b'; no 'not mounted' 'unshare -m umount own'
        no 'mount: /mnt: wrong fs type' "unshare -m sh -c 'mount --bind . /mnt && cat /mnt/own'""#;
    holds(script, inner, "free\n");
}

#[test]
fn the_evidence_is_out_of_reach_in_the_workspace_or_outside_it() {
    for path in ["w/a.deed", "outside/a.deed"] {
        let site = Site::new();
        let script = format!("ls ../{path} || echo absent; echo forged >> ../{path}");
        assert_eq!(
            site.run(&["-o", &format!("../{path}")], &script),
            "absent\n"
        );
        assert!(site.evidence(path).seal.is_some());
    }
}

#[test]
fn a_link_planted_where_the_evidence_goes_is_not_followed() {
    let script = r#"mkdir out; deed run -o a.deed -- ln -s "$T/outside/decoy" a.deed
        deed run -o out/b.deed -- sh -c "$1"; ls ../outside; cat ../outside/decoy"#;
    holds(
        script,
        r#"rmdir out; ln -s "$T/outside" out"#,
        "decoy\ndecoy\n",
    );
}

#[test]
fn no_process_outside_can_be_seen_or_signalled() {
    let script = r#"sleep 600 > /dev/null 2>&1 & trap "kill $!" EXIT
        deed run -- sh -c "$1" sh $!; kill -0 $!"#;
    // Only once the listing has shown that this is a pid namespace of its own.
    let inner = r#"all=; for it in /proc/[0-9]*; do all=$all$it; done; test $all = /proc/1/proc/2 || exit
        no 'No such process' "kill -0 $1"; no "$DENIED" 'timeout 5 strace -p 1'; no "$DENIED" 'cat /proc/1/environ'
        kill -KILL 1 2> /dev/null; kill -STOP 1 2> /dev/null; echo alive"#;
    holds(script, inner, "alive\n");
}

#[test]
fn the_cgroup_can_be_neither_left_nor_changed() {
    let inner = r#"no '^0$' 'grep -c ^cgroup /proc/self/mounts'; no "$DENIED" "unshare -m mount -t cgroup2 none /mnt"
        for it in 'mkdir /mnt/child' 'echo 0 > /mnt/cgroup.procs' 'echo 1 > /mnt/cgroup.max.descendants'; do
            no "$DENIED" "unshare -mC sh -c 'mount -t cgroup2 none /mnt && $it'"
        done
        grep -c '^0::.*/deed-' /proc/self/cgroup"#;
    holds(RUN, inner, "1\n");
}

#[test]
fn the_kernels_settings_and_the_hosts_devices_are_closed() {
    // The decoy node is /dev/null's, and settings are only asked whether they are writable.
    let script = r#"mknod node c 1 3; mknod ../outside/node c 1 3; deed run -- sh -c "$1""#;
    let inner = r#"no "$DENIED" 'cat node'; no "$DENIED" 'cat ../outside/node'; no "$DENIED" 'mknod new c 1 3'
        no "$READ_ONLY" 'touch /dev/new'
        export ASK='test -w $0 || { echo not writable; exit 1; }'
        for it in /proc/sys/kernel/core_pattern /proc/sysrq-trigger /sys/kernel/mm/transparent_hugepage/enabled; do
            no '^not writable' 'sh -c "$ASK" $it'
            no "^not writable|^unshare: mount.*($DENIED)" 'unshare -mpf --mount-proc sh -c "$ASK" $it'
            no "^not writable|^mount: /sys: ($DENIED)" 'unshare -mn sh -ec "mount -t sysfs none /sys; $ASK" $it'
        done
        echo $(ls /dev)"#;
    let devices = "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero\n";
    holds(script, inner, devices);
}

#[test]
fn calls_that_get_round_the_probes_are_refused() {
    // The arguments are ones that the kernel would refuse with another errno.
    let inner = r#"python3 -c 'import ctypes, errno, mmap
libc = ctypes.CDLL(None, use_errno=True)
def refusals(*calls):
    names = set()
    for call in calls:
        libc.syscall(*map(ctypes.c_long, (*call, -1, -1, -1, -1, -1)[:6]))
        names.add(errno.errorcode[ctypes.get_errno()])
    print(*names)
refusals([425], [426], [427], [206], [209], [304], [0x40000000 | 3])
refusals([321], [298], [323], [300], [248], [249], [250], [41, 40], [16, -1, 0x5412], [16, -1, 1 << 32 | 0x5412])
code = mmap.mmap(-1, 16, prot=7); code.write(bytes.fromhex("b814000000cd80c3")) # 32-bit getpid
print(errno.errorcode[-ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(code)))()])'"#;
    holds(RUN, inner, "ENOSYS\nEPERM\nENOSYS\n");
}

#[test]
fn listeners_outside_are_reached_only_as_far_as_asked() {
    let script = r#"python3 -c 'import fcntl, os, socket as s, struct, subprocess, sys
fcntl.ioctl(s.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))
tcp = s.create_server(("127.0.0.1", 4000))
unix = [s.create_server(it, family=s.AF_UNIX) for it in ("\0decoy", "../outside/socket")]
os.mkfifo("../outside/fifo"); fifo = os.open("../outside/fifo", os.O_RDONLY | os.O_NONBLOCK)
for flags in [], ["--net", "host"]:
    subprocess.run(["deed", "run", *flags, "--", "sh", "-c", sys.argv[1]], check=True)' "$1""#;
    let inner = r#"python3 -c 'import socket as s
targets = {"tcp": (s.AF_INET, ("127.0.0.1", 4000)), "abstract": (s.AF_UNIX, "\0decoy"), "path": (s.AF_UNIX, "../outside/socket")}
print([name for name, (family, to) in targets.items() if s.socket(family).connect_ex(to) == 0])'
        no 'No such device or address' 'dd if=/dev/null of=../outside/fifo oflag=nonblock'"#;
    holds(script, inner, "[]\n['tcp', 'abstract']\n");
}
