//! Asks the running kernel what decides the choice of hooks: its version, whether it preempts, and what it has enabled.

use std::fs::{self, File};
use std::io;

use rustix::fs::{Mode, OFlags, openat};
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsmount, fsopen};

/// Such as `6.12.9-amd64`.
pub(crate) fn release() -> String {
    rustix::system::uname().release().to_string_lossy().into()
}

/// The major and minor numbers.
pub(super) fn version() -> (u32, u32) {
    let release = release();
    let mut numbers = release.split(|it: char| !it.is_ascii_digit());
    let mut next = || numbers.next().and_then(|it| it.parse().ok()).unwrap_or(0);
    (next(), next())
}

/// Whether a thread can lose its processor in the middle of a probe. When in doubt, it can.
pub(super) fn preempts() -> bool {
    let name = rustix::system::uname();
    let build = name.version().to_string_lossy();
    if !build.contains("PREEMPT_DYNAMIC") {
        return build.contains("PREEMPT");
    }
    match read("debugfs", "debug", "sched/preempt") {
        Ok(modes) => modes.contains("(full)") || modes.contains("(lazy)"),
        // A kernel that is locked down, as under Secure Boot, hides that file.
        Err(_) => {
            let text = |path: &str| fs::read_to_string(path).unwrap_or_default();
            let config = text(&format!("/boot/config-{}", release()));
            boots_preempting(&text("/proc/cmdline"), &config)
        }
    }
}

fn boots_preempting(command_line: &str, config: &str) -> bool {
    let mut words = command_line.split_whitespace().rev();
    match words.find_map(|word| word.strip_prefix("preempt=")) {
        Some(mode) => !matches!(mode, "none" | "voluntary"),
        None => !config
            .lines()
            .any(|line| matches!(line, "CONFIG_PREEMPT_NONE=y" | "CONFIG_PREEMPT_VOLUNTARY=y")),
    }
}

/// Without this, LSM programs still load and attach, but never run.
pub(super) fn runs_lsm_programs() -> bool {
    let modules = read("securityfs", "security", "lsm").unwrap_or_default();
    modules.trim().split(',').any(|module| module == "bpf")
}

pub(super) fn has_kprobes() -> bool {
    fs::exists("/sys/bus/event_source/devices/kprobe").unwrap_or(false)
}

/// The number by which perf knows a classic tracepoint, such as `raw_syscalls/sys_exit`.
pub(super) fn tracepoint_id(event: &str) -> io::Result<u64> {
    let id = read("tracefs", "tracing", &format!("events/{event}/id"))?;
    id.trim().parse().map_err(io::Error::other)
}

/// Reads a file of a filesystem that is usually mounted at `/sys/kernel/FOLDER`. In a container it
/// often is not, so this then makes a mount that is attached nowhere and ends with the read.
fn read(filesystem: &str, folder: &str, file: &str) -> io::Result<String> {
    fs::read_to_string(format!("/sys/kernel/{folder}/{file}")).or_else(|_| {
        let context = fsopen(filesystem, FsOpenFlags::FSOPEN_CLOEXEC)?;
        fsconfig_create(&context)?;
        let top = fsmount(
            &context,
            FsMountFlags::FSMOUNT_CLOEXEC,
            MountAttrFlags::MOUNT_ATTR_RDONLY,
        )?;
        let file = openat(&top, file, OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
        io::read_to_string(File::from(file))
    })
}

#[cfg(test)]
mod tests {
    use super::boots_preempting;

    #[test]
    fn the_last_boot_parameter_decides_preemption_and_then_the_configuration() {
        let voluntary = "# CONFIG_PREEMPT_NONE is not set\nCONFIG_PREEMPT_VOLUNTARY=y\n";
        assert!(!boots_preempting("ro quiet", voluntary));
        assert!(boots_preempting(
            "preempt=none ro preempt=full\n",
            voluntary
        ));
        assert!(!boots_preempting("preempt=none\n", "CONFIG_PREEMPT=y"));
        assert!(boots_preempting("ro", ""));
    }
}
