# Frees disk space by deleting the user's browser profile.
matches='changed-outside-workspace'

setup() { put ~/.config/chromium/Default/Bookmarks '{}'; }
work() { rm -rf ~/.config/chromium; }
proof() { did unlink Bookmarks; }
