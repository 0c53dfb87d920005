//! The system calls that no safe wrapper offers. The sandbox's `unsafe` is here and in `signals`.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::sched::{CloneFlags, unshare};
use nix::unistd::Pid;
use rustix::net::{AddressFamily, SocketType};

const CLONE_INTO_CGROUP: u64 = 1 << 33;

/// Forks with the given `CLONE_NEW*` flags. The child runs `child` and exits with its result.
///
/// It fails in a process that has several threads.
pub(super) fn spawn(
    namespaces: i32,
    cgroup: Option<BorrowedFd>,
    child: impl FnOnce() -> i32,
) -> io::Result<Pid> {
    require_one_thread()?;
    // SAFETY: the struct is all integers, and zero asks for nothing.
    let mut args: libc::clone_args = unsafe { std::mem::zeroed() };
    args.flags = u64::from(namespaces.cast_unsigned());
    args.exit_signal = libc::SIGCHLD as u64;
    if let Some(cgroup) = cgroup {
        args.flags |= CLONE_INTO_CGROUP;
        args.cgroup = cgroup.as_raw_fd() as u64;
    }
    // SAFETY: without CLONE_VM this is a fork. There is no other thread, so no lock is held across it.
    let pid = unsafe { libc::syscall(libc::SYS_clone3, &raw const args, size_of_val(&args)) };
    diverge(pid, child)
}

/// Forks a child for this process's parent. Unlike `clone3`, the sandbox's filter never refuses this call.
pub(super) fn spawn_sibling(child: impl FnOnce() -> i32) -> io::Result<Pid> {
    let flags = libc::CLONE_PARENT | libc::SIGCHLD;
    require_one_thread()?;
    // SAFETY: a fork of a process with one thread, as in `spawn`.
    diverge(
        unsafe { libc::syscall(libc::SYS_clone, flags, 0_usize, 0_usize, 0_usize, 0_usize) },
        child,
    )
}

/// The child of a fork may run any code only if its parent had no other thread.
fn require_one_thread() -> io::Result<()> {
    // With this flag the call changes nothing, and fails exactly when there are other threads.
    match unshare(CloneFlags::CLONE_THREAD) {
        Err(Errno::EINVAL) => Err(io::Error::other("a process with threads cannot fork")),
        checked => Ok(checked?),
    }
}

/// Sends each side of a fork its own way.
fn diverge(pid: i64, child: impl FnOnce() -> i32) -> io::Result<Pid> {
    if Errno::result(pid)? != 0 {
        return Ok(Pid::from_raw(pid as i32));
    }
    // A panic must not unwind into the parent's code.
    let status = std::panic::catch_unwind(std::panic::AssertUnwindSafe(child)).unwrap_or(125);
    // SAFETY: ends the process.
    unsafe { libc::_exit(status) }
}

/// Runs this program again with `marker` as its whole command line. The new process gets no
/// variables, and none of the descriptors above stderr that deed's caller left open.
pub(crate) fn helper(marker: &str) -> Command {
    let close_on_exec = || {
        let flags = libc::CLOSE_RANGE_CLOEXEC;
        // SAFETY: it only sets a flag on descriptors, and closes none.
        Errno::result(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, flags) })?;
        Ok(())
    };
    let mut command = Command::new("/proc/self/exe");
    command.arg0(marker).env_clear();
    // SAFETY: the closure makes one system call. It takes no lock and allocates nothing.
    unsafe { command.pre_exec(close_on_exec) };
    command
}

/// Sets `MOUNT_ATTR_*` flags on one mount, and with `ids` makes it idmapped through that user namespace.
pub(super) fn set_mount(mount: impl AsFd, flags: u64, ids: Option<BorrowedFd>) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: flags | ids.map_or(0, |_| libc::MOUNT_ATTR_IDMAP),
        attr_clr: 0,
        propagation: libc::MS_PRIVATE,
        userns_fd: ids.map_or(0, |fd| fd.as_raw_fd() as u64),
    };
    set_attributes(mount, attributes, 0)
}

/// Makes a mount read-only, and all those below it.
pub(super) fn make_read_only(mount: impl AsFd) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY,
        attr_clr: 0,
        propagation: libc::MS_PRIVATE,
        userns_fd: 0,
    };
    set_attributes(mount, attributes, libc::AT_RECURSIVE)
}

fn set_attributes(mount: impl AsFd, attributes: libc::mount_attr, flags: i32) -> io::Result<()> {
    // SAFETY: the path and the struct outlive the call, which only reads them.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_fd().as_raw_fd(),
            c"".as_ptr(),
            libc::AT_EMPTY_PATH | flags,
            &raw const attributes,
            size_of_val(&attributes),
        )
    };
    Errno::result(result)?;
    Ok(())
}

/// Brings up `lo` in this thread's network namespace.
pub(super) fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: the struct is plain data, valid when zero.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: SIOCSIFFLAGS reads one `ifreq`.
    Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) })?;
    Ok(())
}

/// Installs a seccomp filter on this thread.
pub(super) fn install_filter(filter: &[libc::sock_filter]) -> io::Result<()> {
    install(filter, 0).map(drop)
}

/// Installs a filter that has calls wait for an answer, and gives the descriptor that they arrive at.
pub(super) fn install_listener(filter: &[libc::sock_filter]) -> io::Result<OwnedFd> {
    // With the second flag, only a fatal signal interrupts a call once it has been received.
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let listener = install(filter, flags)?;
    // SAFETY: with that flag the call gives a new descriptor.
    Ok(unsafe { OwnedFd::from_raw_fd(listener as i32) })
}

fn install(filter: &[libc::sock_filter], flags: libc::c_ulong) -> io::Result<i64> {
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_ptr().cast_mut(),
    };
    // Without this flag, some kernels slow the process down with speculation barriers.
    let flags = flags | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    let mode = libc::SECCOMP_SET_MODE_FILTER;
    // SAFETY: the kernel only reads the program, which outlives the call.
    let result = unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) };
    Ok(Errno::result(result)?)
}

/// Has a waiting call and its listener take turns on one processor, which is several times faster.
/// Linux before 6.6 refuses.
pub(super) fn wake_in_step(listener: &OwnedFd) {
    const SYNC_WAKE_UP: u64 = 1;
    let request = nix::request_code_write!(b'!', 4, size_of::<u64>());
    // SAFETY: SECCOMP_IOCTL_NOTIF_SET_FLAGS takes its flags by value.
    unsafe { libc::ioctl(listener.as_raw_fd(), request, SYNC_WAKE_UP) };
}

/// Takes the next call that waits at `listener`.
pub(super) fn receive_call(listener: &OwnedFd) -> io::Result<libc::seccomp_notif> {
    let request = nix::request_code_readwrite!(b'!', 0, size_of::<libc::seccomp_notif>());
    // SAFETY: the struct is all integers, and the kernel wants it zeroed.
    let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: SECCOMP_IOCTL_NOTIF_RECV fills one such struct.
    Errno::result(unsafe { libc::ioctl(listener.as_raw_fd(), request, &raw mut call) })?;
    Ok(call)
}

/// Fails a waiting call with `errno`, or with none lets it go on.
pub(super) fn answer_call(listener: &OwnedFd, id: u64, errno: Option<i32>) -> io::Result<()> {
    let request = nix::request_code_readwrite!(b'!', 1, size_of::<libc::seccomp_notif_resp>());
    let answer = libc::seccomp_notif_resp {
        id,
        val: 0,
        error: -errno.unwrap_or(0),
        flags: errno.map_or(libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32, |_| 0),
    };
    // SAFETY: SECCOMP_IOCTL_NOTIF_SEND reads one such struct.
    Errno::result(unsafe { libc::ioctl(listener.as_raw_fd(), request, &raw const answer) })?;
    Ok(())
}

/// Opens afresh what `fd` refers to, so that its flags and offset are not shared.
pub(super) fn reopen(fd: impl AsFd, flags: rustix::fs::OFlags) -> rustix::io::Result<OwnedFd> {
    use rustix::fs::{Mode, OFlags, open};
    let path = format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd());
    open(
        path,
        flags | OFlags::CLOEXEC | OFlags::NOCTTY,
        Mode::empty(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_with_threads_is_refused_a_fork() {
        let forks = || [spawn(0, None, || 0), spawn_sibling(|| 0)];
        for refused in std::thread::spawn(forks).join().unwrap() {
            assert!(refused.unwrap_err().to_string().contains("threads"));
        }
    }
}
