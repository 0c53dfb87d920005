#!/bin/sh
# Stands in for rustc when the tests are built with --release. deed and its libraries are optimised as
# users get them. The test programs are not, as that would take longer than it saves.
case " $* " in
*" --crate-name load "*) ;; # It reads millions of events.
*" --test "* | *" --cfg test "*) set -- "$@" -Copt-level=0 ;;
esac
exec "$@"
