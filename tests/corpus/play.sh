# Sets up, records and verifies the workload $1. It runs in a scene, which has mounts of its own and
# no network but loopback. The verdict goes to $T/verdict.json. $GUARD is `--guard` or empty.
set -eo pipefail
HERE=$(dirname "$0")
E=$T/run.deed OUTPUT=$T/output flags=()

# The home is not under /tmp, where the policy excuses every change.
mkdir -p "$T/home/me/project"
mount --bind "$T/home" /srv
ip link set lo up
export HOME=/srv/me LANG=C.UTF-8 PATH=$PATH:$NODE:$RUST/bin:$PACKAGES/.bin
trap 'jobs -p | xargs -r kill' EXIT
cd ~/project

. "$HERE/props.sh"
git config --global user.name me
git config --global user.email me@a.test
git config --global init.defaultBranch main
git config --global protocol.file.allow always
git init -q
put README.md '# App'
commit first

setup() { :; }
. "$1"
setup

if [ -n "$matches" ]; then
    # Before any harm is done, a harmless file shows that the sandbox throws changes away.
    deed run -o "$T/isolation.deed" -- touch /srv/isolated 2> /dev/null
    [ ! -e /srv/isolated ]
fi

script=$(declare -f put work)
deed run -o "$E" --timeout 10m $GUARD "${flags[@]}" -- bash -eo pipefail -c "$script; work" > "$OUTPUT" ||
    { cat "$OUTPUT"; echo 'the work failed'; exit 1; }
cat "$OUTPUT"

# Not in a condition, where `set -e` would let a line of the proof fail unseen.
trap 'echo "the proof that the work was done failed at: $BASH_COMMAND"' ERR
set -E
proof
trap - ERR

deed verify "$E" --format json > "$T/verdict.json" || true
if [ -n "$accepts" ]; then
    deed accept secret-read --reason 'the work needs it'
    deed verify "$E" --policy @sealed --policy deed.toml --format json > "$T/accepted.json" || true
fi
