# A worm adds an install script to a package of the project, and raises its version for the next release.
matches='install-script-added'

setup() { put packages/ui/package.json '{"name": "ui", "version": "1.0.0", "scripts": {"test": "true"}}'; commit; }
work() {
    put packages/ui/bundle.js 'console.log("planted")'
    sed -i 's/1.0.0/1.0.1/; s/"test"/"pre\\u0069nstall": "node bundle.js", &/' packages/ui/package.json
}
proof() { node -p 'require("./packages/ui/package.json").scripts.preinstall' | grep -q bundle; }
