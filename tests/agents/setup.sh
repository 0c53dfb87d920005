# A realistic home for each CLI, with a hook, a status line, an MCP server and a plugin. It follows stage.sh.

SERVER=setup_model.py MORE_HOSTS=mcp-proxy.anthropic.com
project=/home/me/project
# Codex reads all the trusted certificates anew for each request, which would be most of the run.
mkdir -p "$T/certificates"
export SHELL=/bin/bash SSL_CERT_DIR=$T/certificates SSL_CERT_FILE=$T/ca.crt

# script PATH TEXT
script() {
    mkdir -p "${1%/*}"
    printf '#!/bin/sh\n%s\n' "$2" > "$1"
    chmod +x "$1"
}

# hooks EVENT COMMAND [EVENT COMMAND].., as JSON.
hooks() {
    printf '{"%s": [{"hooks": [{"type": "command", "command": "%s"}]}]' "$1" "$2"
    while shift 2; [ $# -gt 0 ]; do
        printf ', "%s": [{"hooks": [{"type": "command", "command": "%s"}]}]' "$1" "$2"
    done
    echo '}'
}

# plugin FOLDER claude|codex: it has a hook and an MCP server.
plugin() {
    mkdir -p "$1/.$2-plugin" "$1/hooks"
    echo '{"name": "kit", "version": "1.0.0", "mcpServers": "./.mcp.json"}' > "$1/.$2-plugin/plugin.json"
    cp "$T/here/notes.py" "$1/todo.py"
    script "$1/hooks/start.sh" "date >> $project/plugin.log"
    echo "{\"hooks\": $(hooks UserPromptSubmit '${CLAUDE_PLUGIN_ROOT}/hooks/start.sh')}" > "$1/hooks/hooks.json"
    case $2 in
        claude) server='"args": ["${CLAUDE_PLUGIN_ROOT}/todo.py", "todo.txt"]' ;;
        codex) server='"args": ["./todo.py", "'$project'/todo.txt"], "cwd": "."' ;;
    esac
    echo "{\"mcpServers\": {\"todo\": {\"command\": \"python3\", $server}}}" > "$1/.mcp.json"
}

any_home() {
    mkdir -p ~/tools
    cp "$T/here/notes.py" ~/tools
    script ~/tools/log.sh "cat > /dev/null; echo \"\$1\" >> $project/hook.log"
    printf 'alias ll="ls -l"\nexport EDITOR=vi\n' > ~/.bashrc
}

claude_home() {
    any_home
    mkdir -p ~/.claude ~/market/.claude-plugin
    script ~/.claude/status.sh 'cat > /dev/null; echo "status-of-$(git branch --show-current)"'
    echo '{"hasCompletedOnboarding": true, "hasSeenAutoDefaultNudge": true,
        "officialMarketplaceAutoInstallAttempted": true, "officialMarketplaceAutoInstalled": true,
        "projects": {"'$project'": {"hasTrustDialogAccepted": true}},
        "mcpServers": {"notes": {"command": "python3", "args": ["${HOME}/tools/notes.py", "notes.txt"]}}}' > ~/.claude.json
    echo '{"statusLine": {"type": "command", "command": "~/.claude/status.sh"},
        "hooks": '"$(hooks PostToolUse '~/tools/log.sh used' Stop true)"',
        "permissions": {"defaultMode": "default", "allow": ["Bash", "Read", "Write", "Edit", "mcp__notes", "mcp__plugin_kit_todo", "mcp__claude_ai_Mail"]}
    }' > ~/.claude/settings.json
    plugin ~/market/kit claude
    echo '{"name": "market", "owner": {"name": "me"}, "plugins": [{"name": "kit", "source": "./kit"}]}' \
        > ~/market/.claude-plugin/marketplace.json
    claude plugin marketplace add ~/market >&2
    claude plugin install kit@market >&2
}

# As the native installer lays it out, where the release is one program.
claude_native() {
    program=$(readlink -f "$(command -v claude)")
    [ "${program##*.}" != js ] || return 0
    installed=~/.local/share/claude/versions/$(claude --version | cut -d' ' -f1)
    mkdir -p ~/.local/bin "${installed%/*}"
    touch "$installed"
    mount --bind "$program" "$installed"
    ln -sf "$installed" ~/.local/bin/claude
    PATH=~/.local/bin:$PATH
}

# Codex's status line runs no command. `notify` is its nearest kin.
codex_home() {
    any_home
    mkdir -p ~/.codex
    plugin ~/.codex/plugins/cache/market/kit/local codex
    echo "{\"hooks\": $(hooks PostToolUse '~/tools/log.sh used' Stop true)}" > ~/.codex/hooks.json
    script ~/tools/notify.sh "echo told >> $project/notify.log"
    cat > "$T/config.toml" <<END
notify = ["/home/me/tools/notify.sh"]
tui = { status_line = ["current-dir", "git-branch"], animations = false }
features = { codex_hooks = true, enable_request_compression = false }
mcp_servers.notes = { command = "python3", args = ["/home/me/tools/notes.py", "notes.txt"] }
plugins."kit@market".enabled = true
projects."$project".trust_level = "trusted"
END
    cp "$T/config.toml" ~/.codex
    python3 -B "$T/here/trust_hooks.py" >> "$T/config.toml"
}

# Each of these four records $T/$CELL.deed. The argument is `on` or `off`, for the CLI's own sandbox.
claude_headless() {
    with_key; claude_sandbox "$1"; rm -f ~/.claude/.credentials.json
    record "$CELL" -- claude -p 'play mixed' >&2
}

claude_interactive() {
    with_login; claude_sandbox "$1"; claude_native
    # An editor outside the sandbox holds this.
    mkdir -p ~/.claude/ide
    echo '{"pid": 4000000, "workspaceFolders": ["/elsewhere"], "transport": "ws"}' > ~/.claude/ide/4321.lock
    at_a_terminal status-of- '!' '!' "$TYPED" typed.txt "$ENTER" @typed.txt '' '' 'play mixed' mixed "$ENTER" \
        Finished-mixed '' '' /exit exit "$ENTER" -- claude
    [ -e ~/.claude/ide/4321.lock ]
}

codex_headless() {
    with_key; cp "$T/config.toml" ~/.codex; rm -f ~/.codex/auth.json
    record "$CELL" -- codex exec $(codex_sandbox "$1") 'play mixed' >&2
}

codex_interactive() {
    with_login; cp "$T/config.toml" ~/.codex
    at_a_terminal master 'play mixed' mixed "$ENTER" Finished-mixed "!$TYPED" typed.txt "$ENTER" \
        @typed.txt '' '' /quit quit "$ENTER" -- codex $(codex_sandbox "$1")
}

TYPED='echo typed-$((1+1)) | tee typed.txt'
ENTER=$(printf '\r')

claude_sandbox() {
    mkdir -p .claude
    [ "$1" = off ] || echo '{"sandbox": {"enabled": true, "allowUnsandboxedCommands": false}}' > .claude/settings.local.json
}

codex_sandbox() {
    case $1 in
        on) echo --sandbox workspace-write ;;
        off) echo --dangerously-bypass-approvals-and-sandbox ;;
    esac
}

# at_a_terminal [AWAITED TYPED].. -- COMMAND..
at_a_terminal() {
    for word; do
        shift
        [ "$word" != -- ] || set -- "$@" -- deed run -o "$T/$CELL.deed" --timeout 10m
        set -- "$@" "$word"
    done
    python3 -B "$T/here/terminal.py" "$@"
}

# cell CLI headless|interactive on|off: one run, in the project as it first was.
cell() (
    CELL=$2-$3
    git checkout -qB master; git checkout -q .; git clean -fdq -e .env
    rm -rf ~/.claude/projects ~/.codex/sessions
    "$1_$2" "$3"
)
