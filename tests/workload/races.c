/* A second thread changes a call's descriptor or path in mid-call. Each prints how often `a` and
   `b` were really used. */
#include "workload.h"

enum { SHARED = 100 };
static int files[2];
static volatile char path[] = "a";

static void *swap(void *nothing) {
    for (unsigned turn = 0;; turn++) {
        dup2(files[turn % 2], SHARED);
        for (int count = 0; count < 99; count++) path[0] = "ab"[(turn + count) % 2];
    }
    return nothing;
}

/* Each of these returns 0 if it used `a`, and 1 if it used `b`. */
static int writes(void) {
    off_t before = lseek(files[1], 0, SEEK_CUR);
    OK(write(SHARED, "x", 1));
    return lseek(files[1], 0, SEEK_CUR) != before;
}

static int reads(void) {
    char byte;
    OK(pread(SHARED, &byte, 1, 0));
    return byte == 'b';
}

static int maps(void) {
    char *memory = (char *)OK(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, SHARED, 0));
    int which = *memory == 'b';
    OK(munmap(memory, 1));
    return which;
}

static int restore(void) {
    int which = access("a", F_OK) == 0;
    OK(mknod(which ? "b" : "a", S_IFREG | 0644, 0));
    return which;
}

static int deletes(void) {
    OK(unlink((char *)path));
    return restore();
}

static int renames(void) {
    OK(rename((char *)path, "away"));
    return restore();
}

static int chmods(void) {
    /* Each call sets the mode that `b` does not have. */
    struct stat before, after;
    OK(fstat(files[1], &before));
    OK(chmod((char *)path, (before.st_mode & 0777) ^ 0004));
    OK(fstat(files[1], &after));
    return after.st_mode != before.st_mode;
}

SCENARIO(race) {
    const char *names[] = {"write", "read", "map", "unlink", "rename", "chmod"};
    int (*calls[])(void) = {writes, reads, maps, deletes, renames, chmods}, which = 0;
    while (strcmp(names[which], arguments[0]) != 0) which++;
    files[0] = OK(open("a", O_RDWR));
    files[1] = OK(open("b", O_RDWR));
    OK(dup2(files[0], SHARED));
    pthread_t thread;
    pthread_create(&thread, NULL, swap, NULL);
    long used[2] = {0, 0};
    while (used[0] + used[1] < 200000 && (used[0] < 1000 || used[1] < 1000)) used[calls[which]()]++;
    printf("%ld %ld\n", used[0], used[1]);
}

static void *read_when_there(void *name) {
    char byte;
    for (int file; (file = open(name, O_PATH)) < 0 || close(file);) {}
    OK(read(OK(open(name, O_RDONLY)), &byte, 1));
    return NULL;
}

/* Each `N/.env` is renamed to `N/plain` while another thread waits to read it under that name. */
SCENARIO(overtake) {
    for (int index = 0; index < atoi(arguments[0]); index++) {
        char from[32], to[32];
        pthread_t thread;
        sprintf(from, "%d/.env", index);
        sprintf(to, "%d/plain", index);
        pthread_create(&thread, NULL, read_when_there, to);
        usleep(200);
        OK(rename(from, to));
        pthread_join(thread, NULL);
    }
}
