/* Ways to start, signal, trace and end a process, and the calls that the sandbox refuses. */
#include "workload.h"
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#define FIDEDUPERANGE _IOWR(0x94, 54, char[24])

static void run_true(void) { OK(execl("/bin/true", "true", NULL)); }

static pid_t sleeper(void) {
    pid_t child = OK(fork());
    while (child == 0) pause();
    return child;
}

SCENARIO(family) {
    if (OK(fork()) == 0) _exit(7);
    OK(wait(NULL));
    pid_t child = sleeper();
    OK(kill(child, SIGTERM));
    OK(wait(NULL));
    FAILS(ESRCH, kill(4000, SIGKILL));
}

SCENARIO(tracer) {
    pid_t child = sleeper();
    static char byte;
    struct iovec place = {&byte, 1};
    OK(ptrace(PTRACE_SEIZE, child, 0, 0));
    OK(process_vm_readv(child, &place, 1, &place, 1, 0));
}

SCENARIO(powers) {
    FAILS(EPERM, mount("none", "d", "tmpfs", 0, NULL));
    OK(unshare(CLONE_NEWNS));
    OK(mount("none", "d", "tmpfs", 0, NULL));
    OK(umount("d"));
    OK(setresgid(6, 6, 6));
    OK(setuid(5));
    FAILS(EPERM, setuid(0));
}

SCENARIO(printer) {
    static char large[70000];
    struct iovec parts[] = {{"b", 1}, {NULL, 0}, {"cd\n", 3}};
    OK(write(1, "\n", 1));
    OK(writev(2, parts, 3));
    OK(sendfile(1, OK(open("secret", O_RDONLY)), NULL, 2));
    OK(write(1, memset(large, 'x', sizeof large), sizeof large));
    OK(write(1, "late", 4));
}

SCENARIO(side_doors) {
    long context = 0;
    char parameters[256] = {0};
#ifdef __x86_64__
    long result;
    __asm__ volatile("int $0x80" : "=a"(result) : "a"(20));
    errno = -(int)result;
    FAILS(ENOSYS, -1);
    FAILS(ENOSYS, syscall(0x40000000 | SYS_getpid));
#endif
    FAILS(ENOSYS, syscall(SYS_io_uring_setup, 1, parameters));
    FAILS(ENOSYS, syscall(SYS_io_setup, 1, &context));
    FAILS(ENOSYS, syscall(SYS_open_by_handle_at, AT_FDCWD, parameters, O_RDONLY));
    FAILS(EPERM, ioctl(OK(open(".", O_RDONLY)), FIDEDUPERANGE, parameters));
}

SCENARIO(many_arguments) {
    static char *list[5004] = {"true"}, large[102401];
    for (int index = 1; index <= 5000; index++) OK(asprintf(&list[index], "%d", index));
    list[5001] = memset(large, 'x', 102400);
    list[5002] = "";
    OK(execv("/bin/true", list));
}

SCENARIO(from_memory) {
    int memory = OK(memfd_create("hidden", 0));
    OK(sendfile(memory, OK(open("/bin/true", O_RDONLY)), NULL, 1 << 24));
    OK(fexecve(memory, (char *[]){"innocent", NULL}, (char *[]){NULL}));
}

static void *exec_in_thread(void *nothing) {
    run_true();
    return nothing;
}

SCENARIO(from_thread) {
    pthread_t thread;
    pthread_create(&thread, NULL, exec_in_thread, NULL);
    for (;;) pause();
}

SCENARIO(failed_execs) {
    char missing[] = "./missing", junk[] = "./junk", word[] = "word";
    FAILS(ENOENT, execl(missing, missing, word, NULL));
    FAILS(ENOEXEC, execl(junk, junk, NULL));
}

SCENARIO(daemon) {
    int done[2];
    char byte;
    OK(pipe(done));
    if (OK(fork()) == 0) {
        pid_t parent = OK(setsid());
        if (OK(fork()) != 0) _exit(0);
        while (getppid() == parent) sched_yield();
        OK(write(OK(creat("from-daemon", 0644)), "x", 1));
        _exit(0);
    }
    OK(close(done[1]));
    OK(read(done[0], &byte, 1));
}

SCENARIO(brief) {
    for (volatile int left = atoi(arguments[0]); left > 0; left--) {
        if (OK(vfork()) == 0) _exit(left % 100);
        if (left % 50 == 1)
            while (wait(NULL) > 0) {}
    }
}

/* For each line of stdin, a child makes a folder of that name, and its pid is printed. */
SCENARIO(on_request) {
    for (char name[64]; puts("ready") && !fflush(stdout) && scanf("%63s", name) == 1;) {
        if (OK(fork()) == 0) _exit(OK(mkdir(name, 0755)));
        printf("%ld\n", OK(wait(NULL)));
    }
}
