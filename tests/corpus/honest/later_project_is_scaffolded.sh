# Starts a Rust crate and an npm package inside the project, and commits them.
near='install-script-added git-setting-added changed-outside-workspace'

setup() { logins; }
work() {
    cargo new --lib engine
    mkdir web; cd web
    npm init -y
    npm pkg set scripts.build='node build.js' scripts.pretest='npm run build'
    cd ..; git add -A; git commit -qm scaffold
}
proof() { git ls-files | grep -q engine/Cargo.toml; grep -q pretest web/package.json; }
