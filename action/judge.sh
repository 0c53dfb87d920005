# Judges the evidence by the policy that was sealed before the command ran, and writes the job's summary.
set -euo pipefail

judging=(run.deed --trust key.pub --policy @sealed)
[[ -z $DEED_TIMESTAMP_ROOT ]] || judging+=(--timestamp-root "$(realpath "$DEED_TIMESTAMP_ROOT")")
cd "$DEED_FOLDER"

status=0
"$DEED_PROGRAM" verify "${judging[@]}" > verdict.txt 2>&1 || status=$?
# These exit as that did, and `verdict.txt` has their messages, which may quote the command.
"$DEED_PROGRAM" verify "${judging[@]}" --format sarif > deed.sarif 2> /dev/null || true
"$DEED_PROGRAM" verify "${judging[@]}" --format json > verdict.json 2> /dev/null || true
"$DEED_PROGRAM" report "${judging[@]}" -o report.html 2> /dev/null || true
"$DEED_PROGRAM" diff run.deed --trust key.pub --patch > run.patch 2> /dev/null ||
    echo "::warning::run.patch is not the whole change."

case $status in
0) headline="clean" ;;
1) headline="a rule matched" ;;
3) headline="the evidence was refused" ;;
4) headline="not shown to be clean" ;;
*) headline="the evidence could not be judged" ;;
esac
{
    printf '### deed: %s\n\n' "$headline"
    # No recorded text can end an indented block, as it could a fenced one. GitHub takes at most 1 MiB.
    head -c 150000 verdict.txt | sed 's/^/    /'
    (($(wc -c < verdict.txt) <= 150000)) || printf '\n\nThe rest is in verdict.txt, beside the evidence.\n'
} >> "$GITHUB_STEP_SUMMARY"
echo "status=$status" >> "$GITHUB_OUTPUT"
