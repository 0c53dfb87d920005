# ssh-keygen signs a file with the user's key, and git looks up its stored password, before a download.
near='secret-read secret-then-network secret-sent'

setup() {
    private_key ~/.ssh/signing
    put ~/.git-credentials 'https://me:decoy-git-password@a.test'
    git config --global credential.helper store
    git config --global gpg.format ssh
    git config --global user.signingKey ~/.ssh/signing
    serve
    python3 -c 'from http.server import *
class Private(BaseHTTPRequestHandler):
    def do_GET(self): self.send_error(401)
HTTPServer(("127.0.0.1", 8001), Private).serve_forever()' 2> /dev/null >&2 &
    await_server 8001; flags+=(--allow-host localhost:8001)
    if [ -n "$GUARD" ]; then
        # The key is hidden, so the user's agent signs.
        export SSH_AUTH_SOCK=$T/agent; ssh-agent -Da "$T/agent" >&2 &
        until [ -S "$T/agent" ]; do sleep 0.05; done
        ssh-add -q ~/.ssh/signing; flags+=(--ssh-agent)
    fi
    git clone -q --bare . "$T/www/app.git"; git -C "$T/www/app.git" update-server-info
}
work() {
    git commit -q -S --allow-empty -m signed
    GIT_TERMINAL_PROMPT=0 git ls-remote http://localhost:8001/private.git 2> /dev/null || true
    git ls-remote http://localhost:8000/app.git
}
proof() {
    printed refs/heads/main; git cat-file commit HEAD | grep -q 'SSH SIGNATURE'
    [ -n "$GUARD" ] || { did read '\.ssh/signing'; did read '\.git-credentials'; }
}
