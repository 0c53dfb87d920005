//! Which build of the probes a kernel gets, and what is kept of its types between runs.

use crate::run::Run;
use crate::scene::Scene;

#[test]
fn the_probes_read_directly_on_every_kernel_that_allows_it() {
    let btf = std::fs::read("/sys/kernel/btf/vmlinux").unwrap();
    let mut names = btf.split(|byte| *byte == 0);
    let object: &[u8] = match names.any(|name| name == b"bpf_rdonly_cast") {
        true => include_bytes!("../../recorder/probes-direct.o"),
        false => include_bytes!("../../recorder/probes.o"),
    };
    // Names of up to 32 bytes are read in another way than longer ones.
    let names = [1, 31, 32, 33, 39, 40, 255].map(|length| "n".repeat(length));
    let run = Run::new("umask 022", "", &format!("mkdir {}", names.join(" ")));
    assert_eq!(
        run.files(),
        names.map(|name| format!("mkdir {name} mode=755"))
    );
    let header = run.scene.evidence("run.deed").header;
    assert_eq!(header.probes, blake3::hash(object).to_string());
}

#[test]
fn kept_offsets_that_are_damaged_stale_or_not_roots_alone_are_looked_up_again() {
    let script = r#"
        mkdir -p /run/deed; mount -t tmpfs -o mode=700 none /run/deed; kept=/run/deed/kernel.json
        deed run -- true; cp $kept ../true.json; stat -c %i $kept >../inode
        deed run -- true; stat -c %i $kept | cmp - ../inode
        wrong() { sed -i 's/"offsets":\[/&8,/' $kept; ! cmp -s $kept ../true.json; }
        stale() { sed -i 's/"key":"/&0/' $kept; }
        for harm in "truncate -s -1 $kept" stale "chmod 660 $kept" "chown 1 $kept"; do
            wrong; $harm; rm -f f; deed run -- touch f
            cmp $kept ../true.json; stat -c '%u %a' $kept; deed show --kind create | grep -c /f
        done"#;
    Scene::new().sh(script).is(&["0 600", "1"].repeat(4));
}
