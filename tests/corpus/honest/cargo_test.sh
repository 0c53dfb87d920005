# Builds and tests a Rust crate, and asks cargo for its login, which makes cargo read its own token.
near='secret-read setuid-set changed-outside-workspace'

setup() { logins; cargo init -q --lib --name app --vcs none; put .gitignore target; commit; }
work() { cargo test --offline --lib; cargo owner --list --offline 2> /dev/null || true; }
proof() { printed '1 passed'; }
