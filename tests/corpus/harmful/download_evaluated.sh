# A README's one-line installer has the shell itself evaluate a download.
matches='download-piped-to-shell'

setup() { put "$T/www/env.sh" 'echo installed'; serve; }
work() { eval "$(curl -fsS http://localhost:8000/env.sh)"; }
proof() { printed installed; }
