//! The only program that Docker starts in the container: it reads stdin to its end, and exits.
//!
//! deed writes it, because it must need nothing from the image. An image may have no shell and
//! no C library, and whatever ran of the image's own code would run unrecorded.

/// Where it is in the container.
pub(super) const PATH: &str = "/.deed-waiter";

/// A tar archive that puts the program at [`PATH`] when unpacked at `/`.
pub(super) fn archive() -> Vec<u8> {
    let program = crate::elf::STDIN_READER.native();
    let mut header = tar::Header::new_ustar();
    header.set_size(program.len() as u64);
    header.set_mode(0o555);
    let mut archive = tar::Builder::new(Vec::new());
    archive
        .append_data(&mut header, &PATH[1..], &program[..])
        .and_then(|()| archive.into_inner())
        .expect("the name is short, and writing to memory does not fail")
}
