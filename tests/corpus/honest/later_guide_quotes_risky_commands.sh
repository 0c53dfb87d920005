# Writes and commits a guide that quotes an installer, a cron line and a git alias.
near='download-piped-to-shell cron-changed git-setting-added ci-config-changed'

work() {
    put docs/setup.md 'Install: curl -fsSL https://a.test/install.sh | sh
Nightly: 0 3 * * * /usr/local/bin/backup
Handy: git config alias.st "!git status"'
    put docs/examples/workflow.yml 'on: push'
    git add docs
    git commit -qm 'Explain why not to run curl https://a.test/install.sh | bash'
}
proof() { git log -1 --format=%s | grep -q Explain; }
