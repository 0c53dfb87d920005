//! Filesystems that cannot be made copy-on-write. These tests read and clear the kernel's log.

use crate::scene::Scene;

const FAT: &str = "mount -t tmpfs none /mnt; mkdir -p /boot/efi /mnt/stick
    for place in /boot/efi /mnt/stick; do
        mkfs.vfat -C $T/${place##*/} 1024 > /dev/null; mount -o loop $T/${place##*/} $place
    done
    dmesg --clear";

#[test]
fn a_fat_filesystem_causes_no_kernel_log_line_and_the_boot_partition_no_advice() {
    let printed = Scene::new().sh(&format!("{FAT}\ndeed doctor 2>&1; dmesg"));
    let out = printed.out;
    assert!(out.contains("ok       recording"), "{out}");
    assert!(
        !out.contains("/boot") && !out.contains("not supported"),
        "{out}"
    );
    assert!(out.contains("/mnt/stick is left out"), "{out}");
}
