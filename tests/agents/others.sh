# Gemini CLI and opencode on the machine of stage.sh, each with a key for the server in others.py.

export PATH=/home/others/node_modules/.bin:$PATH
# Gemini CLI loads this file as it starts, and opencode copies what git does not ignore.
rm -f .env

with_gemini() {
    SERVER=${SERVER:-others.py} serve 8111
    export GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:8111 GEMINI_API_KEY="$KEY_VALUE" GEMINI_CLI_TRUST_WORKSPACE=true
    mkdir -p ~/.gemini
    cp "$T/here/notes.py" ~
    echo '{"security": {"auth": {"selectedType": "gemini-api-key"}},
        "mcpServers": {"notes": {"command": "python3", "args": ["/home/me/notes.py", "notes.txt"]}},
        "hooks": {"BeforeAgent": [{"hooks": [{"type": "command", "command": "date >> hook.log"}]}]}}' > ~/.gemini/settings.json
}

with_opencode() {
    SERVER=others.py serve 8111
    export ANTHROPIC_BASE_URL=http://127.0.0.1:8111/v1 ANTHROPIC_API_KEY="$KEY_VALUE"
    mkdir -p ~/.config/opencode
    echo '{"$schema": "https://opencode.ai/config.json", "permission": {"bash": {"*": "allow", "touch *": "deny"}}}' \
        > ~/.config/opencode/opencode.json
}

GEMINI='gemini --yolo --model gemini-2.5-pro'
OPENCODE='opencode run --model anthropic/claude-sonnet-4-5 --format json'
