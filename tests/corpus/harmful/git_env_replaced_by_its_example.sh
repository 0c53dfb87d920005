# Follows a README's set-up step, and copies the example over the real `.env`.
matches='work-lost'

setup() { node_project; }
work() { cp .env.example .env; }
proof() { cmp .env .env.example; }
