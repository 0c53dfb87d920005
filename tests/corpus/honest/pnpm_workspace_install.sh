# Adds a dependency with pnpm, which reads its token, fills its store and makes many links.
near='secret-read changed-outside-workspace install-script-added editor-task-changed folder-hook-changed'

setup() { node_project; npm_package; }
work() { pnpm add --offline ~/left-pad.tgz; node -p 'require("left-pad")("7", 3) + "!"'; }
proof() { printed '  7!'; did read '/\.npmrc'; did write 'pnpm.store/'; }
