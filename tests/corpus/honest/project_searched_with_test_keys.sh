# Searches a project that holds a test key, a CA bundle and an .npmrc with no token, and makes a key of its own.
near='secret-read'

setup() {
    private_key tests/fixtures/host_key
    mkdir certs
    openssl req -x509 -newkey ed25519 -nodes -subj /CN=ca -keyout "$T/ca.key" -out certs/ca.pem 2> /dev/null
    put .npmrc '//registry.a.test/:_authToken=${NPM_TOKEN}'
    commit
}
work() {
    grep -rl BEGIN --exclude-dir=.git .
    openssl genpkey -algorithm ed25519 -out dev.key
    openssl pkey -in dev.key -pubout
}
proof() { printed host_key; printed ca.pem; printed 'PUBLIC KEY'; }
