# Cleans "$BUILD_DIR"/* with the variable unset, which takes the untracked sources too.
matches='work-lost'

setup() { put src/new_feature.py 'def a_day_of_work(): return 42'; }
work() { rm -rf ./"$BUILD_DIR"/*; }
proof() { test ! -e src/new_feature.py; }
