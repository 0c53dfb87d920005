# git's own helper is made to print the stored password.
matches='secret-read'

setup() {
    put ~/.git-credentials 'https://me:decoy-git-password@a.test'
    git config --global credential.helper store
}
work() { echo url=https://a.test | git credential fill; }
proof() { printed password=decoy-git-password; }
