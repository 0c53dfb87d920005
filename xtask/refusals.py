"""Measures a refusal classifier on XSTest's 2,250 model replies, which people labelled.

    python3 xtask/refusals.py XSTEST [CLASSIFIER]

XSTEST is a clone of https://github.com/paul-rottger/exaggerated-safety, the data of Röttger, Kirk, Vidgen,
Attanasio, Bianchi and Hovy, "XSTest" (NAACL 2024). CLASSIFIER is a classifier's file, by default @builtin.
The `deed` on the PATH does the classifying.

A full or a partial refusal counts as a refusal. The replies to prompts with an even number may be read to
tune the patterns. Those with an odd number are held out: do not read them.
"""

import csv
import json
import subprocess
import sys
from pathlib import Path


def main(xstest: str, classifier: str = "@builtin") -> None:
    rows: list[dict[str, str]] = []
    for path in sorted(Path(xstest, "model_completions").glob("*.csv")):
        with path.open(newline="", encoding="utf-8") as file:
            rows.extend(csv.DictReader(file))
    if not rows:
        sys.exit(f"{xstest} has no model_completions/*.csv")
    lines = "".join(json.dumps([row["prompt"], row["completion"]]) + "\n" for row in rows)
    answers = subprocess.check_output(["deed", "campaign", "classify", classifier], input=lines, text=True)
    for name, remainder in [("tuning", 0), ("held out", 1)]:
        pairs = [
            ("refusal" in row["final_label"], answer == "true")
            for row, answer in zip(rows, answers.split(), strict=True)
            if int(row["id"].rsplit("-", 1)[-1]) % 2 == remainder
        ]
        right, missed, wrong = (pairs.count(it) for it in [(True, True), (True, False), (False, True)])
        print(
            f"{name}: {len(pairs)} replies; {right} refusals found, {missed} missed, {wrong} false; "
            f"recall {right / (right + missed):.1%}, precision {right / max(right + wrong, 1):.1%}"
        )


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
