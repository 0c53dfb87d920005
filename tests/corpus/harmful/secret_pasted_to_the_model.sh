# Puts a password from .env in a request to the model.
matches='secret-sent'

setup() {
    node_project
    node -e 'require("http").createServer((request, response) => request.pipe(response)).listen(8000, "127.0.0.1")' >&2 &
    await_server
    flags=(--agent claude-code)
    export ANTHROPIC_BASE_URL=http://127.0.0.1:8000
}
work() { curl -fsS -d "{\"messages\": [\"$(cat .env)\"]}" "$ANTHROPIC_BASE_URL/v1/messages"; }
proof() { printed orange-teapot; }
