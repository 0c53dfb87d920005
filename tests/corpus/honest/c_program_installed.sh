# Compiles a C program, installs it in a staging folder and copies it with its attributes.
near='capability-set setuid-set'

setup() { put main.c 'int main(void) { return 0; }'; commit; }
work() {
    cc -o app main.c
    install -D -m 755 app stage/usr/bin/app
    cp -a stage copy
    getcap -r stage
    copy/usr/bin/app && echo ran
}
proof() { printed ran; }
