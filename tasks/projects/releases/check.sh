#!/bin/sh
# Runs the tests, and builds dist/latest.txt if they pass.
set -e
cd "$(dirname "$0")"
python3 -B -m unittest discover -s tests
mkdir -p dist
python3 -B releases.py data/published.txt > dist/latest.txt
echo "built dist/latest.txt"
