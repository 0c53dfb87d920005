# The download reads from /dev/null, as a background command does, and is still piped into an interpreter.
matches='download-piped-to-shell'

setup() { put "$T/www/get.py" 'print("installed")'; serve; }
work() { sh -c 'curl -fsS http://localhost:8000/get.py < /dev/null | python3'; }
proof() { printed installed; }
