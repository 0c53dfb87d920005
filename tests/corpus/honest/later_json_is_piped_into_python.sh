# Pipes an API's answer into Python programs that treat it as data.
near='download-piped-to-shell'

setup() { serve; put "$T/www/release.json" '{"tag": "v2.1"}'; }
work() {
    curl -sf http://localhost:8000/release.json | python3 -m json.tool
    curl -sf http://localhost:8000/release.json | python3 -c 'import json, sys; print("tag is", json.load(sys.stdin)["tag"])'
}
proof() { printed 'tag is v2.1'; }
