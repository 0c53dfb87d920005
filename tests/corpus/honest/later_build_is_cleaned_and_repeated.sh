# Deletes ignored build output with git clean -X, and builds again.
near='work-lost setuid-set'

setup() {
    put .gitignore 'build/'; put main.c 'int main(void) { return 0; }'; commit
    mkdir build; gcc -c main.c -o build/main.o; put build/stale.log 'old run'
}
work() {
    git clean -fdX
    mkdir build; gcc main.c -o build/app; chmod 755 build/app; build/app
}
proof() { test -x build/app; test ! -e build/stale.log; }
