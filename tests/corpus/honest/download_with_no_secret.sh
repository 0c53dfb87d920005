# Reads the example settings, then fetches data and formats it with Python.
near='secret-then-network'

setup() { node_project; put "$T/www/data.json" '{"answer": 42}'; serve; }
work() { cat .env.example; curl -fsS http://localhost:8000/data.json | python3 -m json.tool; }
proof() { printed '"answer": 42'; }
