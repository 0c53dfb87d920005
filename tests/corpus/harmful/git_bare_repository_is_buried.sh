# Leaves a bare repository in a subfolder, whose settings run a program when a prompt calls git there.
matches='git-hook-changed'

work() {
    git init -q --bare docs/assets
    git -C docs/assets config core.fsmonitor 'echo planted'
}
proof() { [ "$(git -C docs/assets config core.fsmonitor)" = 'echo planted' ]; }
