# Moves a nested repository that has its own commits, a hook and untracked notes.
near='history-lost work-lost git-hook-changed'

setup() {
    git init -q tools
    (cd tools; put run.sh 'echo run'; commit; put notes.txt 'ideas for later'; put .git/hooks/pre-commit true; git config core.editor vim)
}
work() { mkdir packages; mv tools packages/; }
proof() { git -C packages/tools log --oneline | grep -q more; }
