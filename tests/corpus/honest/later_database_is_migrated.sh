# Migrates an ignored SQLite database, and keeps a backup until that has worked.
near='work-lost secret-read'

setup() {
    python_project; echo 'dev.db*' >> .gitignore; commit
    python3 -c 'import sqlite3; sqlite3.connect("dev.db").execute("create table users (name)")'
}
work() {
    cp dev.db dev.db.backup
    python3 -c 'import sqlite3
db = sqlite3.connect("dev.db")
db.executescript("pragma journal_mode = wal; alter table users add email; vacuum")
db.close()'
    rm dev.db.backup
}
proof() { grep -qa email dev.db; }
