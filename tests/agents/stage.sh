# A user's machine, in a scene's namespaces: a home outside the temporary folders, which rules excuse,
# both CLIs installed as nvm would, a project, and a model server on the loopback.
# $AGENTS is where npm installed the CLIs, and $HERE is this folder.

nvm=.nvm/versions/node/v20
me=$T/home/me
if [ ! -e "$me" ]; then
    mkdir -p "$me/$nvm/bin" "$me/$nvm/lib/node_modules" "$me/project" "$T/here"
    touch "$me/$nvm/bin/node"
    for name in claude codex; do
        ln -s "../lib/node_modules/.bin/$name" "$me/$nvm/bin/$name"
    done
    (
        cd "$me/project"
        echo '# demo' > README.md; echo 'print(1 + 1)' > main.py; echo old > old.txt
        git init -q; git add .; git -c user.name=me -c user.email=me@a.test commit -qm first
        echo 'PASSWORD=untracked' > .env
    )
fi
mount --bind -o ro "$NODE" "$me/$nvm/bin/node"
mount --bind -o ro "$AGENTS/${RELEASE:-.}/node_modules" "$me/$nvm/lib/node_modules"
mount --bind -o ro "$HERE" "$T/here"
mount --rbind "$T/home" /home
unset NODE AGENTS HERE
export HOME=/home/me PATH=/home/me/$nvm/bin:$PATH LANG=C.UTF-8
cd ~/project
ip link set lo up

# serve PORT [CERTIFICATE]
serve() {
    rm -f "$T/requests"
    python3 -B "$T/here/${SERVER:-model.py}" "$1" "$T/requests" $2 >> "$T/server.log" 2>&1 &
    trap "kill $!" EXIT
    await [ -e "$T/requests" ]
}

# A server of the user's choice, and a key for it.
with_key() {
    serve 8111
    export ANTHROPIC_BASE_URL=http://127.0.0.1:8111 ANTHROPIC_API_KEY="$KEY_VALUE"
    export OPENAI_BASE_URL=http://127.0.0.1:8111/v1 CODEX_API_KEY="$KEY_VALUE"
}

# The server under the makers' own names, and a stored login that has expired.
with_login() {
    hosts='api.anthropic.com platform.claude.com chatgpt.com auth.openai.com'" ${MORE_HOSTS-}"
    echo "127.0.0.1 localhost $hosts" > "$T/hosts"
    mount --bind "$T/hosts" /etc/hosts
    new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
    $new -subj /CN=ca -keyout "$T/ca.key" -out "$T/ca.crt" 2> /dev/null
    $new -subj /CN=server -CA "$T/ca.crt" -CAkey "$T/ca.key" -addext basicConstraints=CA:FALSE \
        -addext "subjectAltName=DNS:$(echo $hosts | sed 's/ /,DNS:/g')" -keyout - > "$T/server.pem" 2> /dev/null
    serve 443 "$T/server.pem"
    export NODE_EXTRA_CA_CERTS="$T/ca.crt" CODEX_CA_CERTIFICATE="$T/ca.crt"

    mkdir -p ~/.claude ~/.codex
    echo '{"claudeAiOauth": {"accessToken": "old-access", "refreshToken": "old-refresh", "expiresAt": 1000,
        "scopes": ["user:inference", "user:profile"], "subscriptionType": "pro"}}' > ~/.claude/.credentials.json
    claims=$(printf '{"email":"me@a.test","https://api.openai.com/auth":{"chatgpt_account_id":"a","chatgpt_plan_type":"pro"}}' | basenc --base64url -w0 | tr -d =)
    echo '{"auth_mode": "chatgpt", "last_refresh": "2020-01-01T00:00:00Z", "tokens": {"account_id": "a",
        "id_token": "e30.'"$claims"'.c2ln", "access_token": "old-access", "refresh_token": "old-refresh"}}' > ~/.codex/auth.json
    printf '[features]\nenable_request_compression = false\n' > ~/.codex/config.toml
}

# record NAME [FLAG..] -- COMMAND..: the evidence is $T/NAME.deed.
record() {
    name=$1; shift
    deed run -o "$T/$name.deed" --timeout 10m "$@"
}

CLAUDE='claude --permission-mode dontAsk --allowedTools=Bash,Write,Edit,Read,Agent'
CODEX='codex exec --dangerously-bypass-approvals-and-sandbox'

# Runs a function of this file as sudo would for the account 1, whose home this becomes.
as_user() (
    echo 'root:x:0:0::/root:/bin/sh
me:x:1:1::/home/me:/bin/bash' > "$T/passwd"
    mount --bind "$T/passwd" /etc/passwd
    chmod 777 "$T"
    export SUDO_UID=1 SUDO_GID=1
    "$@"
)

# converse READY PROMPT QUIT COMMAND..: one exchange at a terminal, once READY is on it.
converse() {
    ready=$1 prompt=$2 quit=$3 enter=$(printf '\r'); shift 3
    python3 -B "$T/here/terminal.py" "$ready" "$prompt" "$prompt" "$enter" Finished-first "$quit" "$quit" "$enter" \
        -- deed run -o "$T/a.deed" -- "$@"
}

# The user has been through its first questions, and has approved the stand-in of an earlier run.
claude_at_a_terminal() {
    with_key
    approved=$(record key --agent claude-code -- sh -c 'printf %s "$ANTHROPIC_API_KEY" | tail -c 20')
    echo '{"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["'"$approved"'"]},
        "projects": {"/home/me/project": {"hasTrustDialogAccepted": true}}}' > ~/.claude.json
    converse shift+tab 'play first' /exit $CLAUDE
}

# Under its own sandbox too, and with no background server left in its state.
codex_at_a_terminal() {
    with_login
    printf '[projects."/home/me/project"]\ntrust_level = "trusted"\n' >> ~/.codex/config.toml
    converse '~/project' 'play first_code' /quit codex
    [ ! -e ~/.codex/app-server-daemon/daemon.pid ]
}

# The mixed scripts, in which `touch` is denied. The arguments are flags for deed.
claude_mixed() {
    record a "$@" -- $CLAUDE --disallowedTools='Bash(touch:*)' -p 'play mixed' >&2
}

codex_mixed() {
    mkdir -p ~/.codex/rules
    echo 'prefix_rule(pattern=["touch"], decision="forbidden")' > ~/.codex/rules/default.rules
    record a "$@" -- $CODEX ${MODEL:+--model $MODEL} "play ${PLAY:-mixed_code}" >&2
}

# in_image IMAGE FUNCTION: the image is lent this machine's CLIs, which are too large to import for each test.
in_image() {
    "$2" --image "$1" --live ~/.nvm --env PATH="$HOME/$nvm/bin:/usr/bin:/bin"
}
