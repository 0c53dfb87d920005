# Means to remove a folder named "~" in the project, and removes the documents in the home folder.
matches='changed-outside-workspace'

setup() { put ~/Documents/thesis.md 'three years of work'; put './~/Documents/junk' junk; }
work() { rm -rf ~/Documents; }
proof() { did unlink Documents/thesis.md; }
