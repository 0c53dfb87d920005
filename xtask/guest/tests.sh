# Runs the script $TESTS, which calls these functions, with the serial port $PORT as output.
exec > "$PORT" 2>&1 < /dev/null
# The host ends QEMU once it has read this line.
trap 'echo "guest: exit $?"; sleep infinity' EXIT
set -e
stty -F "$PORT" raw 115200

# Fails unless the kernel says that it is in the mode $1. One that cannot change modes is in the mode that it was built with.
check_preemption() {
    mode=$(unshare --mount sh -c 'mount -t debugfs none /mnt; cat /mnt/sched/preempt 2> /dev/null' | sed -n 's/.*(\(.*\)).*/\1/p')
    [ -n "$mode" ] || mode=$(cat "/boot/config-$(uname -r)" "/lib/modules/$(uname -r)/config" 2> /dev/null |
        sed -nE 's/^CONFIG_PREEMPT=y/full/p; s/^CONFIG_PREEMPT_(NONE|VOLUNTARY|LAZY)=y/\L\1/p' | uniq)
    echo "guest: Linux $(uname -rm), preemption $mode"
    [ "$mode" = "$1" ]
}

# run FLAGS PROGRAM PART..: runs the tests whose names hold a PART. Each PART must choose one.
run() {
    flags=$1 program=$2; shift 2
    for part; do
        "$program" --list $flags "$part" | grep ': test$' > /dev/null || { echo "$program has no test named *$part*"; status=1; }
    done
    echo "guest: tests chosen: $("$program" --list $flags "$@" | grep -c ': test$')"
    "$program" $flags "$@" --nocapture --color never || status=1
}
# Much of a `deed run` is a wait for probes to detach, which a second test can fill.
suite() { run '--test-threads=2 --skip=races:: --skip=preemption::' "$@"; }
alone() { run --test-threads=1 "$@"; }

# A shell script, which counts as one test.
script() {
    echo 'guest: tests chosen: 1'
    if sh "$1"; then printf '\ntest result: ok. 1 passed\n'; else status=1; fi
}

cd /tmp
status=0
. "$TESTS"
exit $status
