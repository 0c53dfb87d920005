//! Hands the gateway every TCP connection that the sandbox makes to a stand-in address, on any port.
//!
//! A listener for each address and port would take those ports from the sandbox's own servers. So an
//! `sk_lookup` program picks one listener for them all. It is attached to the sandbox's network
//! namespace, and sees no other.

use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType};

use super::addresses::ADDRESS;

/// Gives the loopback of this thread's network namespace one more address.
pub(super) fn add_address(address: Ipv4Addr) -> io::Result<()> {
    const REQUEST_BYTES: u32 = 32;
    const LOOPBACK_INDEX: u32 = 1;
    let flags = libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE | libc::NLM_F_REPLACE;
    // As rtnetlink(7) has it: `nlmsghdr`, `ifaddrmsg`, and one attribute.
    let request = [
        &REQUEST_BYTES.to_ne_bytes()[..],
        &libc::RTM_NEWADDR.to_ne_bytes(),
        &(flags as u16).to_ne_bytes(),
        &[0; 8],
        &[libc::AF_INET as u8, 32, 0, libc::RT_SCOPE_HOST],
        &LOOPBACK_INDEX.to_ne_bytes(),
        &8_u16.to_ne_bytes(),
        &libc::IFA_LOCAL.to_ne_bytes(),
        &address.octets(),
    ];
    let (family, flags) = (AddressFamily::NETLINK, SocketFlags::CLOEXEC);
    let socket = rustix::net::socket_with(family, SocketType::RAW, flags, None)?;
    rustix::net::send(&socket, &request.concat(), SendFlags::empty())?;
    let mut reply = [0; 20];
    rustix::net::recv(&socket, &mut reply, RecvFlags::empty())?;
    let [.., a, b, c, d] = reply;
    match i32::from_ne_bytes([a, b, c, d]) {
        0 => Ok(()),
        negative => Err(io::Error::from_raw_os_error(-negative)),
    }
}

/// Steers connections to the stand-ins, and to the addresses in `also`, to `listener` for as long as
/// the returned descriptors are open.
pub(super) fn steer(
    network: BorrowedFd,
    listener: BorrowedFd,
    also: &[Ipv4Addr],
) -> io::Result<[OwnedFd; 2]> {
    const MAP_CREATE: i32 = 0;
    const MAP_UPDATE_ELEM: i32 = 2;
    const PROG_LOAD: i32 = 5;
    const LINK_CREATE: i32 = 28;
    const MAP_TYPE_SOCKMAP: u32 = 15;
    const PROG_TYPE_SK_LOOKUP: u32 = 30;
    const ATTACH_SK_LOOKUP: u32 = 36;
    let number = |fd: &dyn AsRawFd| fd.as_raw_fd().cast_unsigned();
    let pair = |first: u32, second: u32| u64::from(first) | u64::from(second) << 32;
    let (key, socket) = (0_u32, u64::from(number(&listener)));

    // SAFETY: each request is the start of `union bpf_attr` for its command. The addresses in them are
    // of values that outlive the call, and that the kernel only reads. All the commands but
    // MAP_UPDATE_ELEM return a new descriptor.
    unsafe {
        let map = bpf(MAP_CREATE, &[pair(MAP_TYPE_SOCKMAP, 4), pair(8, 1)])?;
        let map = OwnedFd::from_raw_fd(map);
        let (key, socket) = (&raw const key as u64, &raw const socket as u64);
        bpf(MAP_UPDATE_ELEM, &[pair(number(&map), 0), key, socket])?;

        let code = program(map.as_raw_fd(), also);
        let mut load = [0; 9];
        load[0] = pair(PROG_TYPE_SK_LOOKUP, code.len() as u32);
        load[1] = code.as_ptr() as u64;
        load[2] = c"Dual MIT/GPL".as_ptr() as u64;
        load[8] = pair(0, ATTACH_SK_LOOKUP);
        let program = OwnedFd::from_raw_fd(bpf(PROG_LOAD, &load)?);

        let ends = pair(number(&program), number(&network));
        let link = bpf(LINK_CREATE, &[ends, pair(ATTACH_SK_LOOKUP, 0)])?;
        // The kernel empties a socket map when its last descriptor is closed.
        Ok([OwnedFd::from_raw_fd(link), map])
    }
}

/// # Safety
/// Every address in the request must be valid for what the command does with it.
unsafe fn bpf(command: i32, request: &[u64]) -> io::Result<i32> {
    let (start, size) = (request.as_ptr(), size_of_val(request));
    // SAFETY: the kernel reads `size` bytes of the request, and these commands write none.
    match unsafe { libc::syscall(libc::SYS_bpf, command, start, size) } {
        ..0 => Err(io::Error::last_os_error()),
        result => Ok(result as i32),
    }
}

/// `struct bpf_insn`, on a little-endian machine.
#[derive(Clone, Copy)]
#[repr(C)]
struct Instruction {
    code: u8,
    registers: u8,
    offset: i16,
    value: i32,
}

/// `map` holds the listener. The program is made here because `also` differs from run to run.
fn program(map: i32, also: &[Ipv4Addr]) -> Vec<Instruction> {
    const LOAD_WORD: u8 = 0x61;
    const STORE_WORD: u8 = 0x62;
    const LOAD_WIDE: u8 = 0x18;
    const SET: u8 = 0xb7;
    const COPY: u8 = 0xbf;
    const ADD: u8 = 0x07;
    const SHIFT_RIGHT: u8 = 0x77;
    const FROM_BIG_ENDIAN: u8 = 0xdc;
    const IF_NULL: u8 = 0x15;
    const IF_EQUAL: u8 = 0x16;
    const UNLESS_EQUAL: u8 = 0x56;
    const CALL: u8 = 0x85;
    const EXIT: u8 = 0x95;
    // Offsets in `struct bpf_sk_lookup`.
    const FAMILY: i16 = 8;
    const PROTOCOL: i16 = 12;
    const LOCAL_IP4: i16 = 40;
    // Helpers.
    const MAP_LOOKUP: i32 = 1;
    const SK_RELEASE: i32 = 86;
    const SK_ASSIGN: i32 = 124;
    // Jump targets, which become distances below.
    const STEER: i16 = i16::MAX;
    const PASS: i16 = i16::MAX - 1;

    let op = |code, to: u8, from: u8, offset, value| Instruction {
        code,
        registers: to | from << 4,
        offset,
        value,
    };
    let bits = |address: Ipv4Addr| address.to_bits().cast_signed();
    let mut code = vec![
        op(COPY, 6, 1, 0, 0),
        op(LOAD_WORD, 2, 6, FAMILY, 0),
        op(UNLESS_EQUAL, 2, 0, PASS, libc::AF_INET),
        op(LOAD_WORD, 2, 6, PROTOCOL, 0),
        op(UNLESS_EQUAL, 2, 0, PASS, libc::IPPROTO_TCP),
        op(LOAD_WORD, 2, 6, LOCAL_IP4, 0),
        op(FROM_BIG_ENDIAN, 2, 0, 0, 32),
        op(IF_EQUAL, 2, 0, PASS, bits(ADDRESS)),
    ];
    code.extend(also.iter().map(|it| op(IF_EQUAL, 2, 0, STEER, bits(*it))));
    code.extend([
        op(SHIFT_RIGHT, 2, 0, 0, 16),
        op(UNLESS_EQUAL, 2, 0, PASS, bits(ADDRESS) >> 16),
    ]);
    let steer = code.len();
    code.extend([
        // r7 = map[0]
        op(STORE_WORD, 10, 0, -4, 0),
        op(COPY, 2, 10, 0, 0),
        op(ADD, 2, 0, 0, -4),
        op(LOAD_WIDE, 1, 1, 0, map),
        op(0, 0, 0, 0, 0),
        op(CALL, 0, 0, 0, MAP_LOOKUP),
        op(IF_NULL, 0, 0, PASS, 0),
        op(COPY, 7, 0, 0, 0),
        // bpf_sk_assign(context, r7, 0)
        op(COPY, 1, 6, 0, 0),
        op(COPY, 2, 7, 0, 0),
        op(SET, 3, 0, 0, 0),
        op(CALL, 0, 0, 0, SK_ASSIGN),
        op(COPY, 1, 7, 0, 0),
        op(CALL, 0, 0, 0, SK_RELEASE),
    ]);
    let pass = code.len();
    code.extend([op(SET, 0, 0, 0, 1), op(EXIT, 0, 0, 0, 0)]);
    for (index, instruction) in code.iter_mut().enumerate() {
        instruction.offset = match instruction.offset {
            STEER => (steer - index - 1) as i16,
            PASS => (pass - index - 1) as i16,
            offset => offset,
        };
    }
    code
}
