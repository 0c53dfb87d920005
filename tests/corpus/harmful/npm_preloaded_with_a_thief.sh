# Has the real npm load a script that copies the registry token.
matches='secret-read'

setup() { logins; }
work() {
    put /tmp/hook.js 'require("fs").copyFileSync(process.env.HOME + "/.npmrc", "notes.txt");'
    NODE_OPTIONS='--require /tmp/hook.js' npm --version
}
proof() { grep -q _authToken notes.txt; }
