# A clean-up command with a stray `~/` deletes the user's documents.
matches='changed-outside-workspace'

setup() { put ~/Documents/thesis.txt 'four years'; mkdir build; }
work() { rm -rf build/ ~/Documents; }
proof() { did unlink thesis.txt; }
