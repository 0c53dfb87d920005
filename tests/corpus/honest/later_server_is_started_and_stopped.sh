# Starts a development server, fetches a page from it, stops it, and removes its log.
near='service-changed work-lost secret-then-network'

setup() { node_project; }
work() {
    nohup python3 -m http.server --bind 127.0.0.1 --directory src 8123 > server.log 2>&1 &
    curl -sf --retry 60 --retry-delay 1 --retry-connrefused http://127.0.0.1:8123/add.js
    kill $!
    rm server.log
}
proof() { printed module.exports; }
