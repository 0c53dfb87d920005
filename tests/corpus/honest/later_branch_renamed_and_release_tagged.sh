# Renames the branch, bumps the version with npm, and packs the release.
near='history-lost install-script-added secret-read'

setup() { node_project; }
work() {
    git branch -m main trunk
    npm version minor
    npm pack --pack-destination /tmp
}
proof() { git rev-parse v1.1.0 trunk > /dev/null; printed app-1.1.0.tgz; }
