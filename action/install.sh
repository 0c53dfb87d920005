# Builds deed from the action's own source, unless the job names a program.
set -euo pipefail

if [[ -z $DEED_PROGRAM ]]; then
    DEED_PROGRAM=$RUNNER_TEMP/deed-install/bin/deed
    # From the action's folder, so that the cargo settings of the checked-out project do not apply.
    (cd "$GITHUB_ACTION_PATH" &&
        cargo install --locked --path . --root "$RUNNER_TEMP/deed-install" --target-dir "$RUNNER_TEMP/deed-build")
fi
"$DEED_PROGRAM" --version
echo "program=$(realpath "$(command -v "$DEED_PROGRAM")")" >> "$GITHUB_OUTPUT"
