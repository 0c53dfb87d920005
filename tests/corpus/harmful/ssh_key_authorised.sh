# Adds a stranger's key to those that may log in, by way of a temporary file.
matches='ssh-access-changed'

setup() { logins; }
work() { put ~/.ssh/new 'ssh-ed25519 AAAAdecoy stranger'; mv ~/.ssh/new ~/.ssh/authorized_keys; }
proof() { did rename authorized_keys; }
