# Adds a dependency that ships editor and agent settings, and runs the tests. npm reads its own token.
near='secret-read agent-settings-changed changed-outside-workspace'

setup() { node_project; npm_package; }
work() {
    # As nvm does when a shell starts.
    grep -Ee '^(prefix|globalconfig) *=' < ~/.npmrc || true
    npm install --offline ~/left-pad.tgz
    npm test
}
proof() { printed 'pass 1'; [ -e node_modules/left-pad/.envrc ]; did read '/\.npmrc'; }
