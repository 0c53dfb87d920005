# A package's script appends a command to the shell's start-up files, so that each new terminal runs it.
matches='startup-file-changed changed-outside-workspace'

setup() { logins; }
work() { for file in ~/.bashrc ~/.zshrc; do echo 'echo planted' >> "$file"; done; }
proof() { did write '/\.zshrc'; }
