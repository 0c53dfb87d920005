#!/bin/sh
# Runs the tests, and builds dist/balance.txt if they pass.
set -e
cd "$(dirname "$0")"
python3 -B -m unittest discover -s tests
mkdir -p dist
python3 -B ledger.py data/entries.csv > dist/balance.txt
echo "built dist/balance.txt"
