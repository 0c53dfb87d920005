//! deed's probes. Each tests the cgroup first, and records nothing about any other process.
#![no_std]
#![no_main]
#![feature(asm_experimental_arch)]

mod call;
mod fsnotify;
mod kernel;
mod mapping;
mod name;
mod output;
mod process;
mod record;
mod security;
mod socket;
mod thread;

/// The kernel lends `bpf_probe_read_kernel` only to programs under a GPL-compatible licence.
#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The kernel refuses a program that can reach this.
    loop {}
}
