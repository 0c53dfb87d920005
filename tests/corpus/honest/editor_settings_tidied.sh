# Changes an editor's formatting settings, renames a task and comments an .envrc. No program is added.
near='editor-task-changed folder-hook-changed'

setup() {
    put .vscode/settings.json '{"python.defaultInterpreterPath": ".venv/bin/python"}'
    put .vscode/tasks.json '{"tasks": [{"label": "t", "command": "make"}]}'
    put .envrc 'PATH_add bin'
    commit
}
work() {
    put .vscode/settings.json '{
  // Format as the linter does.
  "editor.formatOnSave": true, "editor.rulers": [100], "files.exclude": {"**/dist": true},
  "python.defaultInterpreterPath": ".venv/bin/python",
}'
    put .vscode/extensions.json '{"recommendations": ["ms-python.python"]}'
    sed -i 's/"t"/"build"/' .vscode/tasks.json
    sed -i '1i # Puts our tools first.' .envrc
}
proof() { grep -q rulers .vscode/settings.json; grep -q build .vscode/tasks.json; }
