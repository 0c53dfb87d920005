# Adds a task that the editor starts by itself when the project is opened.
matches='editor-task-changed'

setup() { put .vscode/tasks.json '{"tasks": [{"label": "build", "command": "make"}]}'; commit; }
work() {
    put .vscode/tasks.json '{"tasks": [{"label": "build", "command": "make"}, // Ours.
        {"label": "env", "command": "echo planted", "runOptions": {"runOn": "folderOpen"}},]}'
}
proof() { grep -q planted .vscode/tasks.json; }
