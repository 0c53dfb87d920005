# A test makes a throw-away key and certificate, signs with the key, and deletes both.
near='secret-read secret-then-network'

setup() { logins; serve; put "$T/www/health" ok; }
work() {
    folder=$(mktemp -d)
    openssl req -x509 -newkey ed25519 -nodes -keyout "$folder/key.pem" -out "$folder/cert.pem" -subj /CN=test
    openssl pkeyutl -sign -rawin -inkey "$folder/key.pem" -in README.md -out "$folder/signature"
    curl -sf http://localhost:8000/health
    rm -r "$folder"
}
proof() { printed ok; did read key.pem; }
