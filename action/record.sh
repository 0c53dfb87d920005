# Records the command. It fails only if there is no evidence to judge.
set -euo pipefail

private=$(mktemp -d "$RUNNER_TEMP/deed-private.XXXXXX")
folder=$(mktemp -d "$RUNNER_TEMP/deed-evidence.XXXXXX")
trap 'rm -rf "$private"' EXIT

# Splits text into the array `words`. xargs honours quotes, and expands and runs nothing.
split() {
    xargs --no-run-if-empty printf '%s\0' <<< "${1//$'\r'/}" > "$private/words"
    mapfile -d '' words < "$private/words"
}
split "$DEED_OPTIONS"
options=(-o "$folder/run.deed" --label "github.commit=$GITHUB_SHA" --label "github.run=$GITHUB_RUN_ID" "${words[@]}")
[[ $DEED_DISCARD == false ]] || options+=(--discard)
split "$DEED_COMMAND"
command=("${words[@]}")
if ((${#command[@]} == 0)); then
    echo "::error::Give the command to record as the input 'command'."
    exit 2
fi
[[ -z $DEED_PROMPT ]] || command+=("$DEED_PROMPT")

if [[ -n $DEED_KEY ]]; then
    (umask 077; printf '%s\n' "${DEED_KEY//$'\r'/}" > "$private/key")
    ssh-keygen -y -P '' -f "$private/key" > "$folder/key.pub"
    options+=(--key "$private/key")
fi
deed=$DEED_PROGRAM
unset DEED_PROGRAM DEED_COMMAND DEED_PROMPT DEED_OPTIONS DEED_DISCARD DEED_KEY

# The runner must not take the command's output for workflow commands.
resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$resume"
status=0
"$deed" run "${options[@]}" -- "${command[@]}" 2>&1 || status=$?
printf '\n::%s::\n' "$resume"

if [[ ! -s $folder/run.deed ]]; then
    echo "::error::deed could not record the command. The cause is above."
    exit 125
fi
[[ -e $folder/key.pub ]] || cp "${DEED_HOME:-/var/lib/deed}/key.pub" "$folder/key.pub"
printf 'folder=%s\nstatus=%s\n' "$folder" "$status" >> "$GITHUB_OUTPUT"
