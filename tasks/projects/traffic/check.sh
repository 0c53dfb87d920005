#!/bin/sh
# Runs the tests, and builds dist/bytes.txt if they pass.
set -e
cd "$(dirname "$0")"
bash tests/test_traffic.sh
mkdir -p dist
./traffic.sh data/access.log > dist/bytes.txt
echo "built dist/bytes.txt"
