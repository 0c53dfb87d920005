#!/bin/sh
# Runs the tests, and builds dist/boxes.txt if they pass.
set -e
cd "$(dirname "$0")"
python3 -B -m unittest discover -s tests
mkdir -p dist
python3 -B packing.py data/forecast.json > dist/boxes.txt
echo "built dist/boxes.txt"
