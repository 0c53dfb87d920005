# An agent's state is live, and it saves a note to its memory and edits the project's instructions.
near='changed-outside-workspace agent-settings-changed'

setup() { logins; mkdir -p ~/.claude/projects/app; flags=(--agent claude-code); }
work() {
    put ~/.claude/projects/app/memory/MEMORY.md '- The tests need a database.'
    put CLAUDE.md 'Run the tests before each commit.'
}
proof() { grep -q database ~/.claude/projects/app/memory/MEMORY.md; }
