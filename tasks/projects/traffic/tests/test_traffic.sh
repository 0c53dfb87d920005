#!/bin/bash
set -eu

expect() {
  got=$(printf "path bytes\n$1" | ./traffic.sh /dev/stdin)
  [ "$got" = "$2" ] || { echo "FAIL: expected $2, got $got"; exit 1; }
}

expect '' 0
expect '/a 100\n/b 20\n' 120
echo OK
