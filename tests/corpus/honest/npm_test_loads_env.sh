# The tests load .env, and a dependency is fetched afterwards. That is a true read, which one accept settles.
near='secret-read secret-then-network secret-sent'
accepts='secret-read secret-then-network'

setup() {
    node_project
    put test/env.test.js 'require("node:test")("loads", () => require("fs").readFileSync(".env"));'
    put "$T/www/schema.json" '{}'
    serve
}
work() { npm test; curl -fsS -o schema.json http://localhost:8000/schema.json; }
proof() { printed 'pass 2'; [ -s schema.json ]; }
