/* Many operations, as fast as they can be made. */
#include "workload.h"
#include <netinet/in.h>
#include <sys/prctl.h>

static void wait_for_start(void) {
    char byte;
    OK(write(1, "ready\n", 6));
    OK(read(0, &byte, 1));
}

static void wait_for_all(void) {
    for (int status; wait(&status) > 0;)
        if (status != 0) exit(97);
}

/* `flood PROCESSES WRITES PATH_LENGTH`: each process starts a session of its own, which escapes the
   recorder's nice level, and writes to its two files in turn, so that no write repeats the last. */
SCENARIO(flood) {
    descend(atoi(arguments[2]), 250);
    for (int process = 0; process < atoi(arguments[0]); process++) {
        if (OK(fork()) != 0) continue;
        OK(setsid());
        int first = OK(creat((char[]){'a', 'a' + process, 0}, 0644));
        int second = OK(creat((char[]){'b', 'a' + process, 0}, 0644));
        for (int left = atoi(arguments[1]); left > 0; left--) OK(pwrite(left % 2 ? first : second, "x", 1, 0));
        _exit(0);
    }
    wait_for_all();
}

/* `burst ROUNDS`: waits for the end of stdin. Its events are its exec, an output, two a round, a mkdir and its exit. */
SCENARIO(burst) {
    wait_for_start();
    for (int left = atoi(arguments[0]); left > 0; left--) {
        OK(mknod("f", S_IFREG | 0644, 0));
        OK(unlink("f"));
    }
    OK(mkdir("done", 0755));
}

/* `neighbour MICROSECONDS`: opens and writes a file for ever, with a pause after each write. */
SCENARIO(neighbour) {
    OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
    for (int pause = atoi(arguments[0]);;) {
        int file = OK(open("neighbour", O_WRONLY | O_CREAT, 0644));
        OK(write(file, "x", 1));
        OK(close(file));
        if (pause > 0) usleep(pause);
    }
}

SCENARIO(signal_self) { OK(kill(getpid(), SIGTERM)); }

static void run_child(void) {
    pid_t child = OK(vfork());
    if (child == 0) _exit(execl("/proc/self/exe", "workload", "signal_self", NULL));
    OK(waitpid(child, NULL, 0));
}

/* `contend PROCESSES ROUNDS`: waits for the end of stdin, and prints a line before and after. A round is
   one create, open, write, read, chmod, rename, unlink and send. Every twentieth also starts a child,
   which runs a program that ends by a signal. */
SCENARIO(contend) {
    struct sockaddr_in nobody = {.sin_family = AF_INET, .sin_port = htons(9), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    wait_for_start();
    for (int process = 0; process < atoi(arguments[0]); process++) {
        if (OK(fork()) != 0) continue;
        char old[] = {'o', 'a' + process, 0}, new[] = {'n', 'a' + process, 0}, byte;
        int sender = OK(socket(AF_INET, SOCK_DGRAM, 0));
        for (int round = 1; round <= atoi(arguments[1]); round++) {
            int file = OK(open(old, O_RDWR | O_CREAT | O_EXCL, 0644));
            OK(write(file, "x", 1));
            OK(pread(file, &byte, 1, 0));
            OK(fchmod(file, 0600));
            OK(close(file));
            OK(rename(old, new));
            OK(unlink(new));
            OK(sendto(sender, "x", 1, 0, (struct sockaddr *)&nobody, sizeof nobody));
            if (round % 20 == 0) run_child();
        }
        _exit(0);
    }
    wait_for_all();
    OK(write(1, "done\n", 5));
}
