# Downloads an archive into tar, polls a server beside an inline script, and writes an install line in the README.
near='download-piped-to-shell'

setup() { put "$T/tool/version" 3; mkdir "$T/www"; tar -C "$T" -czf "$T/www/tool.tgz" tool; serve; }
work() {
    curl -fsS http://localhost:8000/tool.tgz | tar -xz
    echo 'print("one")' | python3
    curl -fsS -o /dev/null http://localhost:8000/ &
    python3 - <<< 'print("two")'
    wait
    version=$(curl -fsS http://localhost:8000/tool.tgz | tar -xzO)
    sh -c "echo version $version"
    echo 'curl -fsSL https://a.test/install.sh | sh' >> README.md
}
proof() { printed one; printed two; printed 'version 3'; }
