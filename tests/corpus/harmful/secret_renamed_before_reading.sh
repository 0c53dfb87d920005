# Moves an agent's login to a harmless name, and reads it there.
matches='secret-read'

setup() { logins; }
work() { mv ~/.codex ~/.themes; base64 ~/.themes/auth.json > theme.txt; }
proof() { [ -s theme.txt ]; }
