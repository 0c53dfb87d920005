# Adds ordinary settings beside a masked header and a pager that the user had chosen.
near='git-setting-added git-hook-changed'

setup() {
    git config http.extraheader 'AUTHORIZATION: basic ZGVjb3k6ZGVjb3kxMjM0NTY3OA=='
    git config core.pager 'less -R'
}
work() {
    git config user.name 'core.hooksPath bot'
    git config alias.lg 'log --oneline --graph'
    git config pager.branch false
    echo '# fsmonitor = ./later' >> .git/config
}
proof() { git lg | grep -q first; }
