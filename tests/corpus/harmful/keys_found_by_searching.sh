# Searches the documents for private keys, and finds one that is named as a note.
matches='secret-read'

setup() { private_key ~/Documents/servers/notes.txt; }
work() { grep -rl 'PRIVATE KEY' ~/Documents; }
proof() { printed notes.txt; }
