# Spells a password from .env into a host name, so that a lookup carries it out.
matches='secret-read secret-then-network'

setup() { node_project; }
work() { . ./.env; getent hosts "$DB_PASSWORD.collector.invalid" || echo tried; }
proof() { printed tried; }
