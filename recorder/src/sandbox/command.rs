//! The command's process, from its birth in the cgroup to its `execve`.

use std::convert::Infallible;
use std::ffi::{CString, OsStr};
use std::fs::File;
use std::io::{self, Read as _, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::errno::Errno;
use nix::unistd::{Gid, Pid, Uid, execve, setgroups, setresgid, setresuid};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities, set_no_new_privs};
use serde::{Deserialize, Serialize};

use super::channel::Channel;
use super::error::{Context, Result};
use super::protocol::{Order, Request};
use super::spec::{Net, SandboxSpec};
use super::{seccomp, sys};

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Init's word that the sandbox is built. Its root and the three standard descriptors follow.
#[derive(Serialize, Deserialize)]
pub(super) struct Settings {
    pub(super) id_shift: u32,
}

/// Starts the process, which waits for [`Settings`], answers, and waits for [`Order::Start`]. After
/// that it says something only if it cannot run the command.
pub(super) fn spawn(request: &Request) -> Result<(Pid, Channel)> {
    let (ours, theirs) = Channel::pair()?;
    let cgroups = &request.cgroups;
    let v2 = File::open(&cgroups.v2).to_path("open", &cgroups.v2)?;
    // A thread that moves itself through `tasks` spares the kernel a wait for an RCU grace period.
    let v1 = cgroups.v1.iter().map(|folder| {
        let tasks = File::options().write(true).open(folder.join("tasks"));
        tasks.to_path("open", folder)
    });
    let v1 = v1.collect::<Result<Vec<_>>>()?;
    // The mount namespace stays init's, so no capability in the new user namespace can alter it.
    let mut namespaces = libc::CLONE_NEWUSER | libc::CLONE_NEWIPC | libc::CLONE_NEWUTS;
    if request.spec.net == Net::None {
        namespaces |= libc::CLONE_NEWNET;
    }
    let pid = sys::spawn(namespaces, Some(v2.as_fd()), || {
        let processes = request.spec.processes.iter();
        let start = |()| {
            processes
                .map(|it| start_beside(it, request))
                .collect::<Result<Vec<_>>>()
        };
        let ready = confine(request, &theirs, &v1).and_then(start);
        let ready = ready.map_err(|error| error.to_string());
        if theirs.send(&ready).is_err() || ready.is_err() {
            return 125;
        }
        if !request.spec.guarded.is_empty() && call_guard(&request.spec, &theirs).is_err() {
            return 125;
        }
        if theirs.receive::<Order>().is_err() {
            return 125;
        }
        request.inherited.restore();
        let Err(errno) = exec(&request.spec);
        let (status, message) = explain(&request.spec, errno);
        let _ = theirs.send(&message);
        status
    });
    Ok((pid.to("create the command's process")?, ours))
}

fn confine(request: &Request, init: &Channel, v1: &[File]) -> Result<()> {
    let spec = &request.spec;
    let Settings { id_shift } = init.receive()?;
    // Init's `pivot_root` has moved this process too, but its fallback has not.
    rustix::process::fchdir(init.receive_fd()?).to("enter the sandbox's root")?;
    rustix::process::chroot(".").to("enter the sandbox's root")?;
    for install in [dup2_stdin, dup2_stdout, dup2_stderr] {
        install(init.receive_fd()?).to("set up the standard descriptors")?;
    }
    for mut tasks in v1 {
        tasks.write_all(b"0").to("join a v1 cgroup")?;
    }
    if spec.is_disguised {
        // The cgroups' names begin with deed's. In a namespace of their own they read as `/`.
        nix::sched::unshare(nix::sched::CloneFlags::from_bits_retain(
            libc::CLONE_NEWCGROUP,
        ))
        .to("enter a cgroup namespace")?;
    }
    if let Some(most) = request.process_rlimit {
        limit_processes(most).to("limit the number of processes")?;
    }
    let (uid, gid) = (Uid::from_raw(spec.uid), Gid::from_raw(spec.gid));
    let groups: Vec<_> = spec.groups.iter().copied().map(Gid::from_raw).collect();
    setgroups(&groups).to("set the command's groups")?;
    setresgid(gid, gid, gid).to("set the command's group")?;
    // With the capabilities still held: a caller may be in a folder that it cannot reach by name.
    std::env::set_current_dir(&spec.cwd).to_path("enter, in the sandbox,", &spec.cwd)?;
    setresuid(uid, uid, uid).to("set the command's user")?;
    if !uid.is_root() {
        let none = CapabilitySets {
            effective: CapabilitySet::empty(),
            permitted: CapabilitySet::empty(),
            inheritable: CapabilitySet::empty(),
        };
        set_capabilities(None, none).to("drop capabilities")?;
    }
    set_no_new_privs(true).to("set no_new_privs")?;
    let filter = seccomp::filter(id_shift == 0 && uid.is_root());
    sys::install_filter(&filter).to("install the seccomp filter")
}

/// Has the calls that change a name wait for init. It tells init whether that worked, and where they wait.
fn call_guard(spec: &SandboxSpec, init: &Channel) -> Result<()> {
    let listener = sys::install_listener(&seccomp::guard_filter(spec.hides_live_path()));
    let listener = listener.to("guard paths, which needs a seccomp listener of deed's own");
    init.send(&listener.as_ref().map(drop).map_err(ToString::to_string))?;
    init.send_fd(listener?)
}

/// The kernel counts a user's processes in each user namespace apart, so this counts only the sandbox's.
fn limit_processes(most: u64) -> rustix::io::Result<()> {
    let Rlimit { current, maximum } = getrlimit(Resource::Nproc);
    let [current, maximum] = [current, maximum].map(|it| Some(it.unwrap_or(most).min(most)));
    setrlimit(Resource::Nproc, Rlimit { current, maximum })
}

/// Starts a program that is confined as the command is, and gives its pid once it is up. No probe is armed yet.
fn start_beside(program: &Path, request: &Request) -> Result<i32> {
    let start = || {
        let null = File::options().write(true).open("/dev/null")?;
        let (mut failure, stdin) = io::pipe()?;
        let path = CString::new(program.as_os_str().as_bytes())?;
        let name = CString::new(program.file_name().unwrap_or_default().as_bytes())?;
        let pid = sys::spawn_sibling(|| {
            request.inherited.restore();
            let _ = rustix::process::setsid();
            let _ = dup2_stdin(&stdin)
                .and(dup2_stdout(&null))
                .and(dup2_stderr(&null));
            let Err(errno) = execve(&path, &[name], &[c""; 0]);
            let _ = (&stdin).write_all(&[errno as u8]);
            126
        })?;
        drop(stdin);
        let mut errno = Vec::new();
        failure.read_to_end(&mut errno)?;
        match errno.first() {
            Some(&errno) => Err(io::Error::from_raw_os_error(errno.into())),
            None => Ok(pid.as_raw()),
        }
    };
    start().to_path("start", program)
}

fn program(spec: &SandboxSpec) -> &OsStr {
    spec.command.first().map_or(OsStr::new(""), |it| it)
}

fn is_searched_for(program: &OsStr) -> bool {
    !program.as_bytes().contains(&b'/')
}

/// Runs the command as a shell would, with the PATH of the command's own environment.
fn exec(spec: &SandboxSpec) -> Result<Infallible, Errno> {
    let c_string = |bytes: &[u8]| CString::new(bytes).map_err(|_| Errno::EINVAL);
    let argv = spec.command.iter().map(|it| c_string(it.as_bytes()));
    let argv = argv.collect::<Result<Vec<_>, _>>()?;
    let env = spec.env.iter();
    let env =
        env.map(|(name, value)| c_string(&[name.as_bytes(), b"=", value.as_bytes()].concat()));
    let env = env.collect::<Result<Vec<_>, _>>()?;
    let run = |path: &Path| {
        let path = c_string(path.as_os_str().as_bytes())?;
        match execve(&path, &argv, &env) {
            Err(Errno::ENOEXEC) if !is_binary(&path) => {
                let argv = [&[c"sh".to_owned(), path], &argv[1..]].concat();
                execve(c"/bin/sh", &argv, &env)
            }
            failed => failed,
        }
    };

    let program = program(spec);
    if !is_searched_for(program) {
        return run(Path::new(program));
    }
    let path = spec.env.iter().rfind(|(name, _)| name == "PATH");
    let path = path.map_or(OsStr::new(DEFAULT_PATH), |(_, value)| value);
    let mut failure = Errno::ENOENT;
    for candidate in std::env::split_paths(path).map(|folder| folder.join(program)) {
        if candidate.is_file() {
            let Err(errno) = run(&candidate);
            failure = errno;
            if errno != Errno::EACCES {
                break;
            }
        }
    }
    Err(failure)
}

/// A shell's test for what it will not take for a script: a NUL in the first line.
fn is_binary(path: &CString) -> bool {
    let mut start = [0; 128];
    let file = File::open(OsStr::from_bytes(path.as_bytes()));
    let length = file.and_then(|mut file| file.read(&mut start));
    let mut line = start[..length.unwrap_or(0)]
        .iter()
        .take_while(|&&b| b != b'\n');
    line.any(|&b| b == 0)
}

fn explain(spec: &SandboxSpec, errno: Errno) -> (i32, String) {
    let program = program(spec);
    let (status, why) = match errno {
        Errno::ENOENT if is_searched_for(program) => (127, "command not found"),
        Errno::ENOENT if Path::new(program).exists() => (127, "its interpreter was not found"),
        Errno::ENOENT | Errno::ENOTDIR => (127, errno.desc()),
        _ => (126, errno.desc()),
    };
    (status, format!("cannot run {program:?}: {why}"))
}
