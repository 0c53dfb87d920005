//! Which hosts the sandbox may reach, and how their names compare.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

const LONGEST_NAME: usize = 253;
const WEB_PORTS: [u16; 2] = [80, 443];
const SSH_PORT: u16 = 22;

/// A host that the command may reach: `HOST`, `HOST:PORT` or `*.DOMAIN`, parsed from a string.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AllowedHost {
    name: String,
    /// Whether it stands for the names below `name`, and not for `name`.
    wildcard: bool,
    port: Option<u16>,
}

/// Why a text is no [`AllowedHost`], and how to write it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BadHost(&'static str);

impl FromStr for AllowedHost {
    type Err = BadHost;

    fn from_str(text: &str) -> Result<Self, BadHost> {
        let bad = |why| Err(BadHost(why));
        if text.contains(['/', '@']) {
            return bad("give one host, not a URL or a range: example.com or example.com:8443");
        }
        if text.contains([',', ' ']) {
            return bad("give one host, and repeat --allow-host for more");
        }
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if host.ends_with(']') || !host.contains(':') => {
                let Some(port) = port.parse().ok().filter(|port| *port != 0) else {
                    return bad("a port is a number from 1 to 65535");
                };
                (host, Some(port))
            }
            _ => (text, None),
        };
        let domain = host.strip_prefix("*.");
        let name = canonical(domain.unwrap_or(host));
        if name.contains('*') {
            return bad("`*` stands only before a domain: *.example.com; --net host allows all");
        }
        if !name.is_ascii() {
            return bad("write an international name in its xn-- form");
        }
        if !is_name(&name) && (domain.is_some() || name.parse::<IpAddr>().is_err()) {
            return bad("write it as example.com, *.example.com, 192.0.2.1 or [2001:db8::1]:443");
        }
        Ok(Self {
            name,
            wildcard: domain.is_some(),
            port,
        })
    }
}

impl AllowedHost {
    /// `None` unless this stands for `host`, on some port.
    fn reach(&self, host: &str) -> Option<Reach> {
        match (self.wildcard, host.strip_suffix(&self.name)?) {
            (false, "") => Some(Reach::Any),
            (true, below) if below.ends_with('.') && is_name(host) => Some(Reach::Public),
            _ => None,
        }
    }
}

impl fmt::Display for AllowedHost {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let star = if self.wildcard { "*." } else { "" };
        write!(out, "{star}{}", bracketed(&self.name))?;
        self.port.map_or(Ok(()), |port| write!(out, ":{port}"))
    }
}

/// Where a request wants to go.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Target {
    /// In lower case, with no final dot and no brackets.
    pub(super) host: String,
    pub(super) port: u16,
}

impl Target {
    pub(super) fn new(host: &str, port: u16) -> Self {
        let mut host = canonical(host);
        // One byte too many, so that what is left of a long text is still no name.
        host.truncate(host.ceil_char_boundary(LONGEST_NAME + 1));
        Self { host, port }
    }

    /// As a `Host` header has it.
    pub(super) fn authority(&self, tls: bool) -> String {
        let whole = self.to_string();
        let usual = whole.strip_suffix(if tls { ":443" } else { ":80" });
        usual.unwrap_or(&whole).into()
    }

    pub(super) fn is_same_server(&self, other: &Self) -> bool {
        let are_local = self.loopback().and(other.loopback()).is_some();
        self.port == other.port && (self.host == other.host || are_local)
    }

    /// The address that the host stands for, if that is this machine's by its very name.
    pub(super) fn loopback(&self) -> Option<IpAddr> {
        match &*self.host {
            "localhost" => Some(Ipv4Addr::LOCALHOST.into()),
            host => host.parse().ok().filter(IpAddr::is_loopback),
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", bracketed(&self.host), self.port)
    }
}

/// Which addresses an allowed name may lead to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// Only a wildcard allows it, so someone else may have chosen its address.
    Public,
    Any,
}

impl Reach {
    pub(super) fn admits(self, address: IpAddr) -> bool {
        self == Self::Any || is_public(address)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Allowed {
    pub(super) hosts: Vec<AllowedHost>,
    pub(super) ssh: bool,
    /// The model's servers that the sandbox calls by their own URLs. They have an address there, but only API calls pass.
    pub(super) endpoints: Vec<Target>,
}

impl Allowed {
    fn ports(&self, host: &AllowedHost) -> Vec<u16> {
        let usual = WEB_PORTS.into_iter().chain(self.ssh.then_some(SSH_PORT));
        host.port.map_or_else(|| usual.collect(), |port| vec![port])
    }

    /// `None` if the target is refused.
    pub(super) fn reach(&self, target: &Target) -> Option<Reach> {
        let on_port = |host: &&AllowedHost| self.ports(host).contains(&target.port);
        let hosts = self.hosts.iter().filter(on_port);
        hosts.filter_map(|host| host.reach(&target.host)).max()
    }

    /// Whether the name is allowed on some port.
    pub(super) fn has_name(&self, name: &str) -> bool {
        let name = canonical(name);
        let is_endpoint = self.endpoints.iter().any(|it| it.host == name);
        is_name(&name) && (is_endpoint || self.hosts.iter().any(|it| it.reach(&name).is_some()))
    }

    /// The IPv4 addresses that are allowed as such, and are not the loopback's.
    pub(super) fn addresses(&self) -> Vec<Ipv4Addr> {
        let names = self.hosts.iter().map(|it| &it.name);
        let names = names.chain(self.endpoints.iter().map(|it| &it.host));
        let addresses = names.flat_map(|name| name.parse::<Ipv4Addr>());
        addresses
            .filter(|it| matches!(it.octets(), [1..=126 | 128..=223, ..]))
            .collect()
    }

    /// Each port of each host that is named outright.
    pub(super) fn targets(&self) -> impl Iterator<Item = Target> {
        let named = self.hosts.iter().filter(|host| !host.wildcard);
        named.flat_map(|host| {
            let ports = self.ports(host).into_iter();
            ports.map(|port| Target::new(&host.name, port))
        })
    }
}

fn canonical(host: &str) -> String {
    let inner = host.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
    match inner.unwrap_or(host).parse::<Ipv6Addr>() {
        Ok(address) => address.to_canonical().to_string(),
        Err(_) => host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase(),
    }
}

fn bracketed(host: &str) -> String {
    match host.contains(':') {
        true => format!("[{host}]"),
        false => host.into(),
    }
}

fn is_name(name: &str) -> bool {
    let is_letter = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    let is_label = |label: &str| (1..=63).contains(&label.len()) && label.bytes().all(is_letter);
    // A resolver takes `127.1` for an address.
    let last = name.rsplit('.').next().unwrap_or_default();
    name.len() <= LONGEST_NAME
        && name.split('.').all(is_label)
        && !last.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let special = matches!(address.octets(), [0 | 224.., ..] | [100, 64..128, ..]);
            !(special || address.is_loopback() || address.is_private() || address.is_link_local())
        }
        IpAddr::V6(address) => match address.segments() {
            // NAT64 carries an IPv4 address in the last 32 bits.
            [0x64, 0xff9b, ..] => is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into()),
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reach(allowed: &str, ssh: bool, host: &str, port: u16) -> Option<Reach> {
        let hosts = allowed.split(' ').map(|it| it.parse().unwrap()).collect();
        let endpoints = Vec::new();
        Allowed {
            hosts,
            ssh,
            endpoints,
        }
        .reach(&Target::new(host, port))
    }

    #[test]
    fn a_host_without_a_port_has_the_webs_and_with_an_agent_sshs() {
        let open =
            |allowed, ssh| [22, 80, 443, 8443].map(|it| reach(allowed, ssh, "a", it).is_some());
        assert_eq!(open("a", false), [false, true, true, false]);
        assert_eq!(open("a", true), [true, true, true, false]);
        assert_eq!(open("a:8443", true), [false, false, false, true]);
    }

    #[test]
    fn spellings_of_one_host_are_equal() {
        for (allowed, asked) in [
            ("Example.TEST.", "example.test"),
            ("example.test", "EXAMPLE.test."),
            ("2001:db8::1", "[2001:DB8:0::1]"),
            ("[2001:db8::1]:443", "2001:db8::1"),
            ("192.0.2.1", "[::ffff:192.0.2.1]"),
        ] {
            assert_eq!(reach(allowed, false, asked, 443), Some(Reach::Any));
        }
    }

    #[test]
    fn a_wildcard_covers_only_well_formed_names_below_its_domain() {
        let reach = |host| reach("*.a.test x.a.test", false, host, 443);
        assert_eq!(
            ["b.a.test", "c.b.a.test"].map(reach),
            [Some(Reach::Public); 2]
        );
        assert_eq!(reach("x.a.test"), Some(Reach::Any));
        let others = [
            "a.test",
            "ba.test",
            ".a.test",
            "b.a.test.c",
            "c\0.a.test",
            "c/.a.test",
        ];
        assert_eq!(others.map(reach), [None; 6]);
    }

    #[test]
    fn bad_hosts_are_told_how_to_be_written() {
        for (text, advice) in [
            ("https://a.test", "not a URL"),
            ("a,b", "repeat"),
            ("a:0", "1 to 65535"),
            ("a:", "1 to 65535"),
            ("a:65536", "1 to 65535"),
            ("*", "--net host"),
            ("a.*.test", "before a domain"),
            ("bücher.test", "xn--"),
            ("", "write it as"),
            (".a.test", "write it as"),
            ("*.192.0.2.1", "write it as"),
            ("192.0.2", "write it as"),
            ("[::1", "write it as"),
        ] {
            let error = text.parse::<AllowedHost>().unwrap_err().to_string();
            assert!(error.contains(advice), "{text}: {error}");
        }
    }

    #[test]
    fn local_and_private_addresses_are_not_public() {
        let local = "127.0.0.2 0.0.0.0 10.1.1.1 172.16.0.1 192.168.0.1 169.254.1.1 100.64.0.1 \
            255.255.255.255 :: ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1";
        assert!(local.split(' ').all(|it| !is_public(it.parse().unwrap())));
        let public = [
            "192.0.2.1",
            "100.128.0.1",
            "2001:db8::1",
            "64:ff9b::c000:201",
        ];
        assert!(public.iter().all(|it| is_public(it.parse().unwrap())));
    }
}
