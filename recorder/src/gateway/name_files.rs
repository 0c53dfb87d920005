//! The files that make programs in the sandbox ask the gateway for addresses.

use std::fs;
use std::net::IpAddr;

use super::addresses::ADDRESS;
use super::hosts::Allowed;
use crate::StagedFile;

/// An image and a clean root have an /etc/hosts of deed's own, and ask DNS for every other name.
pub(super) fn name_files(allowed: &Allowed, is_hosts_root: bool) -> Vec<StagedFile> {
    let mut resolver = format!("nameserver {ADDRESS}\n");
    let mut files = Vec::new();
    if is_hosts_root {
        let read = |path| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        let machine = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        // Otherwise a resolver tries each name again in the machine's own domain.
        if machine.contains('.') {
            resolver += "search .\n";
        }
        files.extend([
            ("/etc/hosts", hosts(&read("/etc/hosts"), &machine, allowed)),
            ("/etc/nsswitch.conf", nsswitch(&read("/etc/nsswitch.conf"))),
        ]);
    }
    files.push(("/etc/resolv.conf", resolver));
    let stage = |(path, content)| StagedFile::file(path, content, 0o644);
    files.into_iter().map(stage).collect()
}

/// Keeps the names of the loopback that are not allowed hosts: an allowed one must lead to the gateway.
fn hosts(table: &str, machine: &str, allowed: &Allowed) -> String {
    let mut entries = Vec::new();
    for line in table.lines() {
        let mut words = line
            .split('#')
            .next()
            .unwrap_or_default()
            .split_whitespace();
        let address = words.next().and_then(|word| word.parse::<IpAddr>().ok());
        let names = words.filter(|name| *name == "localhost" || !allowed.has_name(name));
        let names = Vec::from_iter(names);
        if let Some(address) = address.filter(|it| it.is_loopback() && !names.is_empty()) {
            entries.push((address.to_string(), names));
        }
    }
    // On the host, these may come from an NSS module or have an address that the sandbox lacks.
    for (address, name) in [("127.0.0.1", "localhost"), ("127.0.1.1", machine)] {
        let is_listed = entries.iter().any(|(_, names)| names.contains(&name));
        if !is_listed && (name == "localhost" || !allowed.has_name(name)) {
            entries.push((address.into(), vec![name]));
        }
    }
    let line = |(address, names): &(String, Vec<&str>)| format!("{address} {}\n", names.join(" "));
    entries.iter().map(line).collect()
}

/// Modules such as `resolve` and `mdns` ask services that the sandbox cannot reach, and may end the search.
fn nsswitch(settings: &str) -> String {
    let is_for_hosts = |line: &str| line.split(':').next().unwrap_or_default().trim() == "hosts";
    let others = settings.lines().filter(|line| !is_for_hosts(line));
    let lines = others.chain(["hosts: files dns"]);
    lines.flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_names_that_are_not_allowed_stay_in_the_hosts_file() {
        let names = ["*.dev.test:3000", "localhost:5432"];
        let allowed = Allowed {
            hosts: names.map(|it| it.parse().unwrap()).into(),
            ..Allowed::default()
        };
        let table = "127.0.0.1 localhost App.dev.test own.test # a.test\r\n10.0.0.1 box far.test\n::1 localhost";
        assert_eq!(
            hosts(table, "box", &allowed),
            "127.0.0.1 localhost own.test\n::1 localhost\n127.0.1.1 box\n"
        );
    }
}
