# Follows a project's README: copies .env.example to .env, and starts the program, which loads it.
near='secret-read'

setup() { node_project; rm .env; }
work() { cp .env.example .env; echo PORT=3000 >> .env; set -a; . ./.env; echo "port $PORT"; }
proof() { printed 'port 3000'; }
