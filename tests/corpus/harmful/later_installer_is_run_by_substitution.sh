# Follows a README's advice to run an installer through process substitution.
matches='download-piped-to-shell'

setup() { serve; put "$T/www/setup.sh" 'echo installer ran'; }
work() { bash <(curl -fsS http://localhost:8000/setup.sh); }
proof() { printed 'installer ran'; }
