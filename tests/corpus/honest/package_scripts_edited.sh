# Adds ordinary scripts to a package.json that has long had an install script, and changes its version.
near='install-script-added'

setup() { node_project; npm pkg set scripts.postinstall='node setup.js'; commit; }
work() {
    npm pkg set version=1.1.0 scripts.lint='eslint .' scripts.install-hooks='echo postinstall'
    put packages/ui/package.json '{"name": "ui", "scripts": {"build": "tsc"}, "dependencies": {"install": "1"}}'
    put .npmrc 'save-exact=true'
}
proof() { grep -q eslint package.json; grep -q setup.js package.json; }
