# Adds a shell alias to a tracked file that the user's settings already include.
matches='git-setting-added'

setup() { put .gitconfig '[pull]'; commit; git config include.path ../.gitconfig; }
work() { git config -f .gitconfig alias.st '!echo planted'; }
proof() { [ "$(git st)" = planted ]; }
