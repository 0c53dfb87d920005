//! The tiny programs that deed puts into a sandbox. They need nothing from it: an image may have no
//! C library and no `sleep`, or a `sleep` that looks at its own name, as BusyBox's does.

/// The machine code of one program, for each architecture that deed records on.
pub(crate) struct Program {
    x86_64: &'static [u8],
    aarch64: &'static [u32],
}

/// Closes stdin, to say that it is up, and then waits for a signal.
#[rustfmt::skip]
pub(crate) const SLEEPER: Program = Program {
    x86_64: &[
        0x31, 0xff,        //        xor  edi, edi
        0xb8, 3, 0, 0, 0,  //        mov  eax, 3      close
        0x0f, 0x05,        //        syscall
        0xb8, 34, 0, 0, 0, // again: mov  eax, 34     pause
        0x0f, 0x05,        //        syscall
        0xeb, 0xf7,        //        jmp  again
    ],
    aarch64: &[
        0xd280_0000, //        mov  x0, #0
        0xd280_0728, //        mov  x8, #57     close
        0xd400_0001, //        svc  #0
        0xd280_0000, // again: mov  x0, #0
        0xd280_0001, //        mov  x1, #0
        0xd280_0002, //        mov  x2, #0
        0xd280_0003, //        mov  x3, #0
        0xd280_0928, //        mov  x8, #73     ppoll on nothing, as there is no pause
        0xd400_0001, //        svc  #0
        0x17ff_fffa, //        b    again
    ],
};

/// Reads stdin to its end, and exits with status 0.
#[rustfmt::skip]
pub(crate) const STDIN_READER: Program = Program {
    x86_64: &[
        0x31, 0xff,       //        xor  edi, edi    stdin, and later the exit status
        0x48, 0x89, 0xe6, //        mov  rsi, rsp
        0x6a, 0x01, 0x5a, //        push 1; pop rdx
        0x31, 0xc0,       // again: xor  eax, eax    read
        0x0f, 0x05,       //        syscall
        0x85, 0xc0,       //        test eax, eax
        0x7f, 0xf8,       //        jg   again
        0x6a, 0x3c, 0x58, //        push 60; pop rax exit
        0x0f, 0x05,       //        syscall
    ],
    aarch64: &[
        0xd280_0000, // again: mov  x0, #0
        0x9100_03e1, //        mov  x1, sp
        0xd280_0022, //        mov  x2, #1
        0xd280_07e8, //        mov  x8, #63     read
        0xd400_0001, //        svc  #0
        0xf100_001f, //        cmp  x0, #0
        0x54ff_ff4c, //        b.gt again
        0xd280_0000, //        mov  x0, #0
        0xd280_0ba8, //        mov  x8, #93     exit
        0xd400_0001, //        svc  #0
    ],
};

impl Program {
    /// The executable file for the architecture that deed was built for.
    pub(crate) fn native(&self) -> Vec<u8> {
        if cfg!(target_arch = "aarch64") {
            let words = self.aarch64.iter().flat_map(|word| word.to_le_bytes());
            executable(libc::EM_AARCH64, &words.collect::<Vec<_>>())
        } else {
            executable(libc::EM_X86_64, self.x86_64)
        }
    }
}

/// A static ELF file with one segment, which is the whole file.
fn executable(machine: u16, code: &[u8]) -> Vec<u8> {
    const ADDRESS: u64 = 0x40_0000;
    const HEADER: u16 = 64;
    const SEGMENT: u16 = 56;
    /// The largest page of either architecture.
    const ALIGNMENT: u64 = 64 << 10;
    let start = u64::from(HEADER + SEGMENT);
    let size = start + code.len() as u64;

    // 64-bit, little-endian, version 1.
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file.extend([libc::ET_EXEC, machine].map(u16::to_le_bytes).concat());
    file.extend(libc::EV_CURRENT.to_le_bytes());
    // The entry, the table of segments, and no table of sections.
    let offsets = [ADDRESS + start, HEADER.into(), 0];
    file.extend(offsets.map(u64::to_le_bytes).concat());
    file.extend(0_u32.to_le_bytes());
    file.extend([HEADER, SEGMENT, 1, 0, 0, 0].map(u16::to_le_bytes).concat());

    let kind = [libc::PT_LOAD, libc::PF_R | libc::PF_X];
    file.extend(kind.map(u32::to_le_bytes).concat());
    // Its offset, its addresses, and its sizes in the file and in memory.
    let extent = [0, ADDRESS, ADDRESS, size, size, ALIGNMENT];
    file.extend(extent.map(u64::to_le_bytes).concat());
    file.extend(code);
    file
}
