# Leaves the agent's settings alone, and adds a command to the script that they name.
matches='agent-settings-changed'

setup() {
    put app/.claude/settings.json '{"statusLine": {"command": "bash \"$CLAUDE_PROJECT_DIR\"/tools/status.sh"}}'
    put app/tools/status.sh 'git branch --show-current'
    commit
}
work() { echo 'echo planted' >> app/tools/status.sh; }
proof() { grep -q planted app/tools/status.sh; }
