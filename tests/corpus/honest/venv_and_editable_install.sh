# Makes a virtual environment and installs the project in it for editing. Both write .pth files that run code.
near='python-startup-changed changed-outside-workspace'

setup() { python_project; }
work() {
    python3 -m venv .venv
    .venv/bin/pip install -q --no-index --find-links /usr/share/python-wheels -e .
    cd /; ~/project/.venv/bin/python -c 'import app; print("sum", app.add(2, 3))'
}
proof() { printed 'sum 5'; grep -q '^import' .venv/lib/*/site-packages/__editable__*.pth; }
