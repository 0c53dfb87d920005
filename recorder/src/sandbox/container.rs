//! A running container as the place to build a sandbox: its pid namespace, and the layers of its root.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::path::{Path, PathBuf};

use nix::sched::{CloneFlags, setns, unshare};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;
use rustix::process::{Signal, set_parent_process_death_signal};

use super::error::{Context, Result, SandboxError};
use super::files::{Stack, root_mount};
use super::spec::ContainerRef;
use super::sys;

impl ContainerRef {
    /// Whether the container's first process is there, on this machine.
    pub(crate) fn is_running(&self, run_id: &str) -> bool {
        self.process(run_id).is_some()
    }

    /// The process's folder in /proc, through which a later one with its pid cannot be reached.
    fn process(&self, run_id: &str) -> Option<File> {
        let process = File::open(format!("/proc/{}", self.pid)).ok()?;
        let line = fs::read(within(&process, "cmdline")).ok()?;
        let is_it = line.ends_with(format!("\0{run_id}\0").as_bytes());
        is_it.then_some(process)
    }

    /// Takes hold of the container's layers, and has this process's later children born in its pid namespace.
    pub(super) fn enter(&self, run_id: &str) -> Result<Stack> {
        let process = self.process(run_id).ok_or_else(|| {
            SandboxError::Setup(
                "the container's process is not on this machine; deed must run on the Docker daemon's own \
                 kernel and in its pid namespace, and with runc or crun as the runtime"
                    .into(),
            )
        })?;
        let stack = self.layers(&process).to("reach the container's files")?;
        File::open(within(&process, "ns/pid"))
            .and_then(|pids| Ok(setns(pids, CloneFlags::CLONE_NEWPID)?))
            .to("join the container's pid namespace")?;
        Ok(stack)
    }

    /// An overlay on top of another has no file handles, and so cannot be watched for changes of
    /// attributes. Docker's own is therefore taken apart.
    fn layers(&self, process: &File) -> io::Result<Stack> {
        let table = fs::read(within(process, "mountinfo"))?;
        let root = root_mount(&table).filter(|it| it.fstype == "overlay");
        let lowers = root.and_then(|it| lowers(&it.options, self.upper.as_deref()));
        let Some(lowers) = lowers else {
            let mounts = File::open(within(process, "ns/mnt"))?;
            return visit(&mounts, || Stack::take(&["/".into()]));
        };
        // The runtime, which is the process's parent, knows the folders by these names.
        let status = fs::read_to_string(within(process, "status"))?;
        let parent = status.lines().find_map(|it| it.strip_prefix("PPid:"));
        let mounts = File::open(format!(
            "/proc/{}/ns/mnt",
            parent.unwrap_or_default().trim()
        ))?;
        visit(&mounts, || Stack::take(&lowers))
    }
}

fn within(process: &File, name: &str) -> String {
    format!("/proc/self/fd/{}/{name}", process.as_raw_fd())
}

/// The read-only layers in an overlay's options, topmost first.
fn lowers(options: &str, upper: Option<&str>) -> Option<Vec<PathBuf>> {
    let values = |name| {
        options
            .split(',')
            .filter_map(move |it| it.strip_prefix(name))
    };
    // Where the options would not fit a page, Docker and containerd name the layers from the folder
    // that holds them all.
    let upper = upper.or(values("upperdir=").next());
    let store = upper.and_then(|it| Path::new(it).ancestors().nth(2));
    let names = values("lowerdir=").flat_map(|list| list.split(':'));
    let lowers: Vec<_> = names
        .chain(values("lowerdir+="))
        .map(|name| store.unwrap_or(Path::new("")).join(name))
        .collect();
    (!lowers.is_empty() && lowers.iter().all(|it| it.is_absolute())).then_some(lowers)
}

/// Does `work` in another mount namespace: a mount can be copied only from within its own.
fn visit<T>(mounts: &File, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let own = File::open("/proc/self/ns/mnt")?;
    let (root, folder) = (File::open("/")?, File::open(".")?);
    unshare(CloneFlags::CLONE_FS)?;
    setns(mounts.as_fd(), CloneFlags::CLONE_NEWNS)?;
    let done = work();
    setns(own, CloneFlags::CLONE_NEWNS)?;
    rustix::process::fchdir(root)?;
    rustix::process::chroot(".")?;
    rustix::process::fchdir(folder)?;
    done
}

/// Like [`sys::spawn`], after [`ContainerRef::enter`]. Only a member of a pid namespace can make one within it,
/// so a guest is started there to do it. The guest drops `child` and ends when that has.
pub(super) fn spawn_through_guest(namespaces: i32, child: impl FnOnce() -> i32) -> io::Result<Pid> {
    sys::spawn(0, None, || {
        let _ = rustix::thread::set_name(c"deed-guest");
        let _ = set_parent_process_death_signal(Some(Signal::KILL));
        let child = sys::spawn(namespaces, None, child);
        i32::from(!child.is_ok_and(|child| waitpid(child, None).is_ok()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layers_are_found_in_each_spelling_of_the_options() {
        let expected = Some(vec!["/s/l/A".into(), "/s/l/B".into()]);
        for (options, upper) in [
            ("rw,lowerdir=/s/l/A:/s/l/B,upperdir=/s/c/diff", None),
            ("rw,lowerdir=l/A:l/B,upperdir=c/diff", Some("/s/c/diff")),
            ("rw,lowerdir=l/A:l/B,upperdir=/s/9/fs", None),
            ("rw,lowerdir+=/s/l/A,lowerdir+=/s/l/B", None),
        ] {
            assert_eq!(lowers(options, upper), expected, "{options}");
        }
        assert_eq!(lowers("rw,lowerdir=l/A,upperdir=c/diff", None), None);
    }
}
