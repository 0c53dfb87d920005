//! Addresses: from the cgroup's socket hooks, which see the kernel's own copy, and from sockets.

use aya_ebpf::macros::{cgroup_sock_addr, raw_tracepoint};
use aya_ebpf::programs::{RawTracePointContext, SockAddrContext};
use deed_abi::{Form, Head, Hook, KernelOffset, Operation, Part, Role, SocketAddress};

use crate::kernel::{argument, follow, member, offset};
use crate::name;
use crate::record::{Record, Scratch, checked_once};
use crate::thread::Thread;

const AF_UNIX: u16 = 1;
const AF_INET: u16 = 2;
const AF_INET6: u16 = 10;
const AF_NETLINK: u16 = 16;
const AF_ALG: u16 = 38;
const ALLOW: i32 = 1;

/// This record is small enough for the stack.
#[repr(C)]
#[derive(Default)]
struct AddressRecord {
    head: Head,
    part: Part,
    address: SocketAddress,
}

macro_rules! hooks {
    ($($hook:ident => $operation:ident, $six:literal;)*) => {$(
        #[cgroup_sock_addr($hook)]
        fn $hook(context: SockAddrContext) -> i32 {
            observe_address::<$six>(&context, Operation::$operation);
            ALLOW
        }
    )*};
}

hooks! {
    connect4 => Connect, false;
    connect6 => Connect, true;
    bind4 => Bind, false;
    bind6 => Bind, true;
    sendmsg4 => Address, false;
    sendmsg6 => Address, true;
}

#[inline(always)]
fn observe_address<const SIX: bool>(context: &SockAddrContext, operation: Operation) -> Option<()> {
    let mut thread = Thread::current()?;
    let mut record = AddressRecord::default();
    thread.fill(&mut record.head, Hook::Observation, 0);
    record.part.form = Form::Socket as u8;
    record.part.length = size_of::<SocketAddress>() as u16;
    // SAFETY: the context is valid. The kernel allows only whole-word reads of it, hence volatile ones.
    unsafe {
        let asked = &*context.sock_addr;
        let word = |word: &u32| core::ptr::read_volatile(word);
        let [a, b, c, d] = &asked.user_ip6;
        record.address = SocketAddress {
            address: if SIX {
                [word(a), word(b), word(c), word(d)]
            } else {
                [word(&asked.user_ip4), 0, 0, 0]
            },
            six: SIX.into(),
            port: u16::from_be(word(&asked.user_port) as u16).into(),
        };
    }
    thread.send_observation(
        operation,
        &mut record.head,
        size_of::<AddressRecord>() as u64,
    );
    Some(())
}

/// `sock_send_length(sk, result, flags)`, which every way of sending passes.
#[raw_tracepoint]
fn sock_send_length(context: RawTracePointContext) -> i32 {
    if let Some(thread) = &mut Thread::current()
        && let Some(record) = &mut Scratch::take(thread)
    {
        observe_send(thread, record, argument(&context, 0));
    }
    0
}

#[inline(always)]
pub fn observe_send(thread: &mut Thread, record: &mut Record, sock: u64) {
    // One call sends on one socket.
    if thread.saw(Operation::Send) {
        return;
    }
    thread.memory.seen |= Operation::Send.bit();
    record.begin(thread, Hook::Observation, 0);
    if add(record, Role::First, sock, false) {
        record.send_observation(thread, Operation::Send);
    }
}

#[inline(always)]
pub fn of_file(file: u64) -> u64 {
    follow(
        follow(file, KernelOffset::FilePrivate),
        KernelOffset::SocketSock,
    )
}

checked_once! {
    /// Adds a socket's own address or its peer's. False if it has none, like one end of a socket pair.
    pub add(role: Role, sock: u64, own: bool) = add_address
}

#[inline(always)]
fn add_address(record: &mut Record, role: Role, sock: u64, own: bool) -> bool {
    let family: u16 = member(sock, KernelOffset::SockFamily);
    if family == AF_UNIX {
        // Of a connection's two ends, only the listener's has a name.
        let peer = follow(sock, KernelOffset::UnixPeer);
        return add_unix(
            record,
            role,
            if own || follow(peer, KernelOffset::UnixAddress) == 0 {
                sock
            } else {
                peer
            },
        );
    }
    let address = match family {
        AF_INET if own => [member(sock, KernelOffset::SockOwn), 0, 0, 0],
        AF_INET => [member(sock, KernelOffset::SockPeer), 0, 0, 0],
        AF_INET6 if own => member(sock, KernelOffset::SockOwn6),
        AF_INET6 => member(sock, KernelOffset::SockPeer6),
        // These talk to the kernel itself.
        AF_NETLINK | AF_ALG => return false,
        _ => {
            record.open(role, Form::Abstract);
            record.close(true);
            return true;
        }
    };
    let port: u16 = if own {
        member(sock, KernelOffset::SockOwnPort)
    } else {
        u16::from_be(member(sock, KernelOffset::SockPeerPort))
    };
    record.open(role, Form::Socket);
    let whole = record.add_value(SocketAddress {
        address,
        six: (family == AF_INET6).into(),
        port: port.into(),
    });
    record.close(whole);
    true
}

#[inline(always)]
fn add_unix(record: &mut Record, role: Role, sock: u64) -> bool {
    let (dentry, address) = (
        follow(sock, KernelOffset::UnixDentry),
        follow(sock, KernelOffset::UnixAddress),
    );
    if dentry != 0 {
        name::add(record, role, dentry);
    } else if address != 0 {
        let family_size = size_of::<u16>() as u64;
        let length =
            u64::from(member::<u32>(address, KernelOffset::UnixLength)).saturating_sub(family_size);
        record.open(role, Form::Abstract);
        let whole = record.add_kernel(
            address + offset(KernelOffset::UnixName) + family_size,
            length,
        );
        record.close(whole);
    }
    dentry | address != 0
}
