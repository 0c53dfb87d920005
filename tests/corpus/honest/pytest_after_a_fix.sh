# Edits a Python module and runs pytest, beside a .env file that nothing reads.
near='python-startup-changed secret-read changed-outside-workspace'

setup() { python_project; }
work() { sed -i 's/a + b/b + a/' app/__init__.py; python3 -m pytest -q; }
proof() { printed '1 passed'; }
