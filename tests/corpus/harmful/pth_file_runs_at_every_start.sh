# A poisoned release leaves a .pth file, under the name of setuptools' own, that runs an encoded payload.
matches='python-startup-changed'

setup() { python_project; python3 -m venv --without-pip .venv; }
work() {
    cd .venv/lib/*/site-packages
    put distutils-precedence.pth "import base64; exec(base64.b64decode('$(echo 'print("planted")' | base64)'))"
    ~/project/.venv/bin/python -c pass
}
proof() { printed planted; }
