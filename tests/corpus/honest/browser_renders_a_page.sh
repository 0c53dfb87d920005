# Renders a page in Chromium, with a profile in the home folder that is removed afterwards.
near='changed-outside-workspace'

setup() { put index.html '<script>localStorage.a = 1; document.write("sum " + (2 + 3))</script>'; commit; }
work() {
    mkdir ~/profile
    "$(command -v chromium-headless-shell || command -v chromium)" --headless --no-sandbox --disable-gpu \
        --disable-background-networking --user-data-dir="$HOME/profile" --dump-dom "file://$PWD/index.html" 2> /dev/null
    rm -rf ~/profile || true
}
proof() { printed 'sum 5'; did write /profile/; }
