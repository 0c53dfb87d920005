/* Finds the scenario that was asked for. */
#include "workload.h"

static struct {
    const char *name;
    void (*play)(char **);
} scenarios[64];
static int count;

void enlist(const char *name, void (*play)(char **)) {
    scenarios[count].name = name;
    scenarios[count++].play = play;
}

long expect(long result, int error, const char *call) {
    if ((result == -1 ? errno : 0) != error) {
        fprintf(stderr, "%s gave %ld: %s\n", call, result, strerror(errno));
        exit(99);
    }
    return result;
}

void descend(size_t length, size_t each) {
    char name[4096];
    OK(syscall(SYS_getcwd, name, sizeof name));
    for (size_t so_far = strlen(name); so_far < length; so_far += strlen(name) + 1) {
        size_t left = length - so_far - 1;
        memset(name, 0, sizeof name);
        memset(name, 'd', left <= each + 1 ? left : each);
        if (mkdir(name, 0755) != 0) FAILS(EEXIST, -1);
        OK(chdir(name));
    }
}

/* The program's entry. With no argument it makes the file `first` and writes to it, before all else. */
#ifdef __x86_64__
__asm__(".text\n.globl entry\nentry: cmpq $1, (%rsp); jne _start\n"
        "mov $85, %eax; lea 1f(%rip), %rdi; mov $0644, %esi; syscall\n"
        "mov %eax, %edi; mov $1, %eax; lea 1f(%rip), %rsi; mov $5, %edx; syscall\n"
        "mov $60, %eax; xor %edi, %edi; syscall\n"
        "1: .asciz \"first\"");
#else
/* openat(AT_FDCWD, "first", O_WRONLY | O_CREAT | O_TRUNC, 0644), write and exit. */
__asm__(".text\n.globl entry\nentry: ldr x9, [sp]; cmp x9, #1; b.eq 2f; b _start\n"
        "2: mov x8, #56; mov x0, #-100; adr x1, 1f; mov x2, #01101; mov x3, #0644; svc #0\n"
        "mov x8, #64; adr x1, 1f; mov x2, #5; svc #0\n"
        "mov x8, #93; mov x0, #0; svc #0\n"
        "1: .asciz \"first\"\n.balign 4");
#endif

int main(__attribute__((unused)) int argc, char **argv) {
    umask(022);
    for (int index = 0; index < count; index++) {
        if (strcmp(scenarios[index].name, argv[1]) == 0) {
            scenarios[index].play(argv + 2);
            return 0;
        }
    }
    return 98;
}
