//! QEMU, set up as a machine of either architecture. It is unpacked into the cache if there is none.

use std::env;
use std::process::Command;

use anyhow::Result;

use crate::arch::Arch;
use crate::debs::{unpack, with_fresh_lists};
use crate::process::{Run as _, command};

/// No network device, and no write to a disk outlasts the guest.
const MACHINE: &str = "-nodefaults -no-user-config -no-reboot -display none -nic none -snapshot \
    -accel tcg -m 2G -device nvme,drive=root,serial=root -serial chardev:console -chardev stdio,id=tests";

/// A kernel fault ends the guest. The rest saves time, and keeps cgroups to version 2. `norandmaps`
/// saves most: QEMU translates a program anew at each address that it is loaded at.
const BOOT: &str = "root=/dev/nvme0n1 rootwait rw init=/guest/init.sh quiet panic=-1 oops=panic \
    cgroup_no_v1=all mitigations=off init_on_alloc=0 norandmaps nokaslr cryptomgr.notests";

/// The caller adds the drive `root` and the character device `console`. The guest's tests print to stdout.
pub(super) fn machine(arch: Arch, boot_options: &str) -> Result<Command> {
    let (package, hardware, ports) = match arch {
        Arch::X86_64 => (
            "qemu-system-x86",
            "-cpu qemu64,+popcnt,+rdrand -serial chardev:tests",
            "console=ttyS0 PORT=/dev/ttyS1 tsc=reliable no_timer_check",
        ),
        Arch::Aarch64 => (
            "qemu-system-arm",
            "-machine virt -cpu neoverse-n1 -device pci-serial,chardev=tests",
            "console=ttyAMA0 PORT=/dev/ttyS0",
        ),
    };
    let mut qemu = find(&format!("qemu-system-{}", arch.name()), package)?;
    qemu.args(MACHINE.split_whitespace())
        .args(hardware.split(' '))
        .args(["-append", &format!("{BOOT} {ports} {boot_options}")]);
    Ok(qemu)
}

/// A single processor's clock counts its instructions, so a busy host slows the guest and causes no
/// timeout in it. QEMU cannot do that for processors that run at the same time.
pub(super) fn processors(count: u8) -> [String; 2] {
    match count {
        1 => ["-icount".into(), "shift=1".into()],
        _ => ["-smp".into(), count.to_string()],
    }
}

/// Installing Debian's QEMU could remove another version's tools, such as a backported qemu-img.
fn find(program: &str, package: &str) -> Result<Command> {
    if command(program).arg("--version").works() {
        return Ok(command(program));
    }
    let top = with_fresh_lists(|| {
        let plan = command("apt-get")
            .args(["install", "--simulate", "--no-install-recommends", package])
            .read(0)?;
        let missing: Vec<_> = plan
            .lines()
            .filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next())
            .collect();
        unpack(package, &missing)
    })?;
    let mut qemu = command(top.join("usr/bin").join(program));
    let host = format!("{}-linux-gnu", Arch::HOST.name());
    let libraries = [
        format!("usr/lib/{host}"),
        format!("lib/{host}"),
        "usr/lib".into(),
    ]
    .map(|it| top.join(it));
    qemu.env("LD_LIBRARY_PATH", env::join_paths(&libraries)?)
        .env("QEMU_MODULE_DIR", libraries[0].join("qemu"));
    for firmware in ["usr/share/qemu", "usr/share/seabios"] {
        qemu.arg("-L").arg(top.join(firmware));
    }
    Ok(qemu)
}
