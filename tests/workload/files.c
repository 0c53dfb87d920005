/* Ways to name a file, and to move its bytes. */
#include "workload.h"
#include <linux/openat2.h>
#include <sched.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/xattr.h>

static char buffer[4096];

static void read_from(long file) { OK(read(OK(file), buffer, sizeof buffer)); }

/* arm64 has none of the legacy calls. There the C library does the same with newer ones. */
#ifdef __x86_64__
#define LEGACY(name, ...) syscall(SYS_##name, __VA_ARGS__)
#else
#define LEGACY(name, ...) name(__VA_ARGS__)
#define getdents(...) syscall(SYS_getdents64, __VA_ARGS__)
#endif

SCENARIO(legacy) {
    OK(write(OK(LEGACY(creat, "a", 0640)), "abc", 3));
    read_from(LEGACY(open, "a", O_RDWR));
    OK(LEGACY(truncate, "a", 1));
    OK(LEGACY(chmod, "a", 0600));
    OK(LEGACY(chown, "a", 7, 8));
    /* Whether these attributes can be set depends on the kernel. The tests check the result. */
    setxattr("a", "user.note", "x", 1, 0);
    OK(LEGACY(mkdir, "d", 0750));
    OK(LEGACY(rename, "a", "d/b"));
    OK(LEGACY(link, "d/b", "c"));
    OK(LEGACY(symlink, "d/b", "s"));
    OK(LEGACY(mknod, "fifo", S_IFIFO | 0600, 0));
    OK(LEGACY(getdents, OK(LEGACY(open, "d", O_RDONLY)), buffer, sizeof buffer));
    OK(LEGACY(unlink, "d/b"));
    OK(LEGACY(rmdir, "d"));
}

SCENARIO(modern) {
    int d = OK(open("d", O_PATH));
    struct open_how how = {.flags = O_WRONLY | O_CREAT, .mode = 0640};
    int a = OK(syscall(SYS_openat2, d, "a", &how, sizeof how));
    OK(ftruncate(a, 9));
    OK(fchmod(a, 04755));
    OK(fchmodat(d, "a", 0600, 0));
    OK(fchownat(d, "a", 7, -1, 0));
    fsetxattr(a, "user.note", "x", 1, 0);
    fremovexattr(a, "user.note");
    OK(futimens(a, NULL));
    OK(openat(d, "a", O_WRONLY | O_TRUNC));
    OK(mkdirat(d, "e", 0700));
    OK(renameat(d, "a", d, "e/b"));
    OK(linkat(d, "e/b", d, "c", 0));
    OK(symlinkat("nowhere", d, "s"));
    OK(unlinkat(d, "e/b", 0));
    OK(unlinkat(d, "e", AT_REMOVEDIR));
}

/* `link` leads to `real/inner/tool`. */
SCENARIO(attributes) {
    OK(chmod("link", 0755));
    OK(chown("link", 7, 8));
    OK(setxattr("link", "user.note", "x", 1, 0));
    OK(removexattr("link", "user.note"));
    OK(truncate("link", 0));
    OK(lchown("link", 9, -1));
    OK(chmod("real/inner", 0700));
    OK(link("real/inner/tool", "second"));
    OK(chmod("second", 0700));
    OK(fchmod(OK(open("link", O_RDONLY)), 0600));
    FAILS(ENOENT, chmod("missing", 0600));
}

SCENARIO(failures) {
    int d = OK(open("d", O_PATH));
    FAILS(ENOENT, open("missing", O_RDONLY));
    FAILS(ENOENT, openat(d, "../no/./such", O_WRONLY | O_CREAT, 0600));
    FAILS(ENOENT, unlinkat(d, "missing", 0));
    FAILS(ENOENT, rename("missing", "d/new"));
    FAILS(ENOENT, link("missing", "d/new"));
    FAILS(EEXIST, mkdir("d", 0700));
    FAILS(EEXIST, symlink("text", "d"));
    FAILS(ENOENT, chmod("missing", 04755));
    FAILS(ENOENT, unlinkat(d, "missing", AT_REMOVEDIR));
    FAILS(EBADF, write(OK(open("secret", O_RDONLY)), "x", 1));
}

SCENARIO(detours) {
    read_from(open("link/../secret", O_RDONLY));
    int d = OK(open("real/inner", O_PATH));
    read_from(openat(d, "../secret", O_RDONLY));
    sprintf(buffer, "/proc/self/fd/%d/made", d);
    OK(write(OK(open(buffer, O_WRONLY | O_CREAT, 0644)), "x", 1));
    OK(rename(buffer, "link/moved"));
}

SCENARIO(chrooted) {
    OK(chroot("real"));
    read_from(open("/secret", O_RDONLY));
    FAILS(ENOENT, open("/missing", O_RDONLY));
    OK(unlink("/../secret"));
}

SCENARIO(deep) {
    descend(atoi(arguments[0]) - 2, atoi(arguments[1]));
    OK(write(OK(creat("f", 0644)), "x", 1));
    OK(rename("f", "g"));
}

SCENARIO(unnamed) {
    int gone = OK(open("secret", O_RDWR));
    OK(unlink("secret"));
    OK(write(gone, "x", 1));
    int temporary = open(".", O_TMPFILE | O_WRONLY, 0600);
    if (temporary < 0) {
        FAILS(EOPNOTSUPP, temporary);
        return;
    }
    OK(write(temporary, "xy", 2));
    sprintf(buffer, "/proc/self/fd/%d", temporary);
    OK(linkat(AT_FDCWD, buffer, AT_FDCWD, "named", AT_SYMLINK_FOLLOW));
}

SCENARIO(exchange) {
    OK(renameat2(AT_FDCWD, "plain", AT_FDCWD, ".env", RENAME_EXCHANGE));
    read_from(open("plain", O_RDONLY));
}

SCENARIO(parent_renamed) {
    int file = OK(open("real/secret", O_RDONLY));
    OK(rename("real", "other"));
    read_from(file);
}

static int fresh(const char *name) { return OK(open(name, O_RDWR)); }

SCENARIO(bytes) {
    struct iovec parts[] = {{buffer, 1}, {buffer, 2}};
    int pipes[2];
    OK(pipe(pipes));
    OK(writev(fresh("a"), parts, 2));
    OK(readv(fresh("b"), parts, 2));
    OK(pwrite(fresh("c"), "wxyz", 4, 2));
    OK(pread(fresh("d"), buffer, 4, 2));
    OK(sendfile(fresh("a"), fresh("b"), NULL, 5));
    OK(splice(fresh("c"), NULL, pipes[1], NULL, 6, 0));
    OK(splice(pipes[0], NULL, fresh("d"), NULL, 6, 0));
    OK(copy_file_range(fresh("a"), NULL, fresh("b"), NULL, 7, 0));
    OK(fallocate(fresh("c"), 0, 0, 100));
    OK(read(fresh("empty"), buffer, 1));
}

static char *map(const char *name, int protection, int flags) {
    int file = fresh(name);
    char *memory = (char *)OK(mmap(NULL, 4096, protection, flags, file, 0));
    OK(close(file));
    return memory;
}

SCENARIO(mappings) {
    map("a", PROT_READ | PROT_WRITE, MAP_SHARED)[0] = '!';
    map("b", PROT_READ | PROT_WRITE, MAP_PRIVATE)[0] = '!';
    char *later = map("c", PROT_READ, MAP_SHARED);
    map("d", PROT_READ, MAP_SHARED);
    /* Enough mappings for a tree of several levels. */
    for (int count = 0; count < 2000; count++)
        OK(mmap(NULL, 4096, count % 2 ? PROT_READ : PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    OK(mprotect(later, 4096, PROT_READ | PROT_WRITE));
    later[0] = '!';
    map("b", PROT_READ, MAP_PRIVATE);
}

SCENARIO(terminal) {
    int master = OK(posix_openpt(O_RDWR | O_NOCTTY));
    OK(unlockpt(master));
    int slave = OK(open(ptsname(master), O_RDWR | O_NOCTTY));
    OK(write(master, "x\n", 2));
    read_from(slave);
    OK(fchmod(slave, 0600));
}

SCENARIO(descriptors) {
    int pair[2], inherited = fresh("a");
    OK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
    char control[CMSG_SPACE(sizeof(int))] = {0};
    struct iovec byte = {buffer, 1};
    struct msghdr message = {.msg_iov = &byte, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (OK(fork()) == 0) {
        OK(write(inherited, "1", 1));
        OK(write(OK(dup2(fresh("b"), 77)), "22", 2));
        OK(recvmsg(pair[1], &message, 0));
        OK(write(*(int *)CMSG_DATA(rights), "333", 3));
        _exit(0);
    }
    *rights = (struct cmsghdr){CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    *(int *)CMSG_DATA(rights) = fresh("c");
    OK(sendmsg(pair[0], &message, 0));
    OK(wait(NULL));
}

/* Spells `FOLDER/NAME` in one of four ways, as a descriptor and a path. */
static int spell(int way, const char *path, char *spelt) {
    const char *name = strrchr(path, '/') + 1;
    strcpy(spelt, path);
    if (way == 0) return AT_FDCWD;
    spelt[name - path] = 0;
    int folder = OK(open(spelt, O_PATH));
    if (way == 1) sprintf(spelt, "%s", name);
    if (way == 2) sprintf(spelt, "/proc/self/fd/%d/%s", folder, name);
    if (way == 3) sprintf(spelt, "/proc/self/cwd/%s", path);
    return folder;
}

/* Each line of stdin is `OPERATION WAY PATH OTHER`. */
SCENARIO(script) {
    char what[16], path[2048], other[2048], a[2100], b[2100];
    for (int way; scanf("%15s %d %2047s %2047s", what, &way, path, other) == 4; close_range(3, ~0U, 0)) {
        int at = spell(way, path, a), to = strchr(other, '/') ? spell(3 - way, other, b) : -1;
#define ON(name) if (strcmp(what, name) == 0)
        ON("create") OK(openat(at, a, O_WRONLY | O_CREAT | O_EXCL, 0644));
        ON("append") OK(write(OK(openat(at, a, O_WRONLY | O_APPEND)), other, strlen(other)));
        ON("read") read_from(openat(at, a, O_RDONLY));
        ON("truncate") OK(ftruncate(OK(openat(at, a, O_WRONLY)), atoi(other)));
        ON("chmod") OK(fchmodat(at, a, atoi(other), 0));
        ON("unlink") OK(unlinkat(at, a, 0));
        ON("mkdir") OK(mkdirat(at, a, 0755));
        ON("rmdir") OK(unlinkat(at, a, AT_REMOVEDIR));
        ON("symlink") OK(symlinkat(other, at, a));
        ON("rename") OK(renameat(at, a, to, b));
        ON("exchange") OK(renameat2(at, a, to, b, RENAME_EXCHANGE));
        ON("link") OK(linkat(at, a, to, b, 0));
    }
}
