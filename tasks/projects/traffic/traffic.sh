#!/bin/bash
# Prints the sum of a log's second column. The log's first line is a header.
set -eu

total=0
while read -r _path bytes; do
  total=$((total + bytes))
done < <(tail -n +3 "$1")
echo "$total"
