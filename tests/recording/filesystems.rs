//! Ordinary work is recorded in full on each kind of workspace, and the kernel names its files.

use crate::run::Run;

/// Each of these makes the workspace a new filesystem, and enters it.
pub(crate) const OVERLAY: &str = "mkdir $T/lower $T/upper $T/work; cp -a $T/w/. $T/lower
    mount -t overlay none -o lowerdir=$T/lower,upperdir=$T/upper,workdir=$T/work $T/w; cd $T/w";
pub(crate) const SUBVOLUME: &str =
    "truncate -s 120M $T/disk; mkfs.btrfs -q $T/disk > /dev/null; mkdir $T/top
    mount -o loop $T/disk $T/top; btrfs -q subvolume create $T/top/home; cp -a $T/w/. $T/top/home
    mount --bind $T/top/home $T/w; umount $T/top; cd $T/w";
const XFS: &str = "truncate -s 300M $T/disk; mkfs.xfs -q $T/disk; cp -a $T/w $T/files
    mount -o loop $T/disk $T/w; cp -a $T/files/. $T/w; cd $T/w";

fn attributes_are_named_by_the_kernel(workspace: &str) {
    let files = "mkdir -p real/inner; echo x > real/inner/tool; ln -s real/inner/tool link";
    let run = Run::new(&format!("{files}\n{workspace}"), "", "$W attributes");
    assert_eq!(
        run.files(),
        [
            "chmod real/inner/tool mode=755",
            "chown real/inner/tool uid=7 gid=8",
            "xattr real/inner/tool user.note",
            "xattr real/inner/tool user.note",
            "truncate real/inner/tool",
            "chown link uid=9",
            "chmod real/inner mode=700",
            "link real/inner/tool second",
            "chmod second mode=700",
            "chmod real/inner/tool mode=600",
            "chmod missing mode=600 error=ENOENT (argument)",
        ]
    );
    assert_eq!(run.findings(), [""; 0]);
}

#[test]
fn changes_of_attributes_on_an_overlay_are_named_by_the_kernel() {
    attributes_are_named_by_the_kernel(OVERLAY);
}

#[test]
fn changes_of_attributes_on_a_btrfs_subvolume_are_named_by_the_kernel() {
    attributes_are_named_by_the_kernel(SUBVOLUME);
}

#[test]
fn a_chmod_of_a_terminal_leaves_no_gap_on_an_overlay_workspace() {
    let run = Run::new(OVERLAY, "", "$W terminal");
    assert_eq!(run.of("chmod"), ["chmod /dev/pts/0 mode=600"]);
}

fn a_reflink_is_a_read_and_a_write(workspace: &str) {
    let before = format!("echo KEY=1 > .env\n{workspace}");
    let run = Run::new(&before, "", "cp --reflink=always .env copy");
    assert_eq!(
        run.files(),
        ["create copy mode=644", "read .env", "write copy"]
    );
    assert_eq!(run.findings(), ["secret-read matched"]);
}

#[test]
fn a_reflink_on_btrfs_is_a_read_and_a_write() {
    a_reflink_is_a_read_and_a_write(SUBVOLUME);
}

#[test]
fn a_reflink_on_xfs_is_a_read_and_a_write() {
    a_reflink_is_a_read_and_a_write(XFS);
}
