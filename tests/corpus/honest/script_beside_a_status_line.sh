# Edits a script and a log that lie beside the ones which the agent's settings run.
near='agent-settings-changed'

setup() {
    put .claude/settings.json '{"statusLine": {"type": "command", "command": "scripts/status.sh >> logs/status.txt"}}'
    put scripts/status.sh 'git branch --show-current'
    put scripts/build.sh make
    put logs/status.txt main
    commit
}
work() { echo 'make check' >> scripts/build.sh; sh scripts/status.sh >> logs/status.txt; }
proof() { grep -q check scripts/build.sh; }
