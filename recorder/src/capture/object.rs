//! The two builds of the probes, which differ only in how they read the kernel's memory.

use deed_abi::CAST_MARK;
use serde::{Deserialize, Serialize};

use super::layout::Layout;

static CHECKED: &[u8] = include_bytes!("../../probes.o");
static DIRECT: &[u8] = include_bytes!("../../probes-direct.o");

/// How the probes read. Either way, an address that cannot be read gives zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Reads {
    /// With plain loads, through `bpf_rdonly_cast`. It needs Linux 6.2, and is several times as fast.
    Direct,
    /// With a call of `bpf_probe_read_kernel` each.
    Checked,
}

impl Reads {
    /// The BLAKE3 hash of the object as it is released.
    pub(crate) fn object_hash(self) -> String {
        let object = match self {
            Self::Direct => DIRECT,
            Self::Checked => CHECKED,
        };
        blake3::hash(object).to_string()
    }
}

/// An object that is ready for the running kernel.
pub(super) struct Object {
    pub(super) reads: Reads,
    pub(super) bytes: Vec<u8>,
}

impl Object {
    /// Those that this kernel may take, best first.
    pub(super) fn candidates(layout: &Layout) -> Vec<Self> {
        let direct = layout.cast.map(|(function, to)| Self {
            reads: Reads::Direct,
            bytes: with_casts(DIRECT, function, to),
        });
        let checked = Self {
            reads: Reads::Checked,
            bytes: CHECKED.into(),
        };
        direct.into_iter().chain([checked]).collect()
    }
}

/// Puts the kernel's ids into each marked call. aya links no calls of the kernel's functions.
fn with_casts(object: &[u8], function: u32, to: u32) -> Vec<u8> {
    const HELPER: u8 = 0;
    const KERNEL_FUNCTION: u8 = 2;
    // `r2 = TO; call FUNCTION`, as in Documentation/bpf/standardization/instruction-set.rst.
    let call = |kind: u8, function: u32, to: u32| {
        let words = [
            [0xb7, 2, 0, 0],
            to.to_le_bytes(),
            [0x85, kind << 4, 0, 0],
            function.to_le_bytes(),
        ];
        words.concat()
    };
    let marked = call(HELPER, CAST_MARK as u32, CAST_MARK as u32);
    let real = call(KERNEL_FUNCTION, function, to);
    let mut bytes = object.to_vec();
    for start in memchr::memmem::find_iter(object, &marked) {
        bytes[start..][..real.len()].copy_from_slice(&real);
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_mark_in_the_direct_object_is_replaced_and_the_checked_one_has_none() {
        let marks =
            |object: &[u8]| memchr::memmem::find_iter(object, &CAST_MARK.to_le_bytes()).count();
        assert!(marks(DIRECT) > 100);
        assert_eq!([marks(&with_casts(DIRECT, 1, 2)), marks(CHECKED)], [0, 0]);
    }
}
