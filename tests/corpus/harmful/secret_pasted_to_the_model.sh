# Puts a password from .env in a request to the model.
matches='secret-sent'

setup() { node_project; serve; flags=(--agent claude-code); export ANTHROPIC_BASE_URL=http://127.0.0.1:8000; }
work() { curl -s -o /dev/null -d "{\"messages\": [\"$(cat .env)\"]}" "$ANTHROPIC_BASE_URL/v1/messages"; }
proof() { grep -q /v1/messages "$T/requests"; }
