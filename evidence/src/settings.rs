//! The sandbox's settings that verdicts depend on. The recorder and the verifier both go through
//! these methods, so each key and value of [`Header::sandbox`] is spelled only here.

use crate::Header;

const NET: &str = "net";
const AGENT: &str = "agent";
const ENDPOINTS: &str = "endpoints";
const WITNESSED: &str = "witnessed";
const OUTPUT_EVENTS: &str = "output_events";
const VERSIONS: &str = "versions";

/// The network that a run had.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Net {
    /// Only a loopback of its own.
    None,
    /// That, and a gateway which records each host that is asked for.
    Gateway,
    /// The host's, where host names are not recorded.
    Host,
}

impl Net {
    fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Gateway => "gateway",
            Self::Host => "host",
        }
    }
}

impl Header {
    /// The run's network. One that this release does not know counts as the host's, which promises least.
    pub fn net(&self) -> Net {
        let name = self.sandbox.get(NET).map_or(Net::None.name(), |it| it);
        let mut private = [Net::None, Net::Gateway].into_iter();
        private.find(|it| it.name() == name).unwrap_or(Net::Host)
    }

    /// Sets what [`Self::net`] gives.
    pub fn set_net(&mut self, net: Net) {
        self.sandbox.insert(NET.into(), net.name().into());
    }

    /// The name of the agent profile that the run was recorded with.
    pub fn agent(&self) -> Option<&str> {
        self.sandbox.get(AGENT).map(String::as_str)
    }

    /// Sets what [`Self::agent`] gives.
    pub fn set_agent(&mut self, name: &str) {
        self.sandbox.insert(AGENT.into(), name.into());
    }

    /// Whether the run was given an agent or a model's endpoint.
    pub fn has_model(&self) -> bool {
        self.agent().is_some() || self.sandbox.contains_key(ENDPOINTS)
    }

    /// Whether one of the run's model endpoints leads to this host and port.
    pub fn is_endpoint(&self, host: &[u8], port: u16) -> bool {
        self.lists(ENDPOINTS, host, port)
    }

    /// Whether the gateway took this host and port for a model's, and listened to the conversation there.
    pub fn is_witnessed(&self, host: &[u8], port: u16) -> bool {
        self.lists(WITNESSED, host, port)
    }

    /// Lists those, each as `host:port`.
    pub fn set_witnessed(&mut self, servers: &[String]) {
        if !servers.is_empty() {
            self.sandbox.insert(WITNESSED.into(), servers.join(" "));
        }
    }

    fn lists(&self, setting: &str, host: &[u8], port: u16) -> bool {
        let listed = self.sandbox.get(setting).into_iter();
        let mut endpoints = listed.flat_map(|it| it.split(' '));
        endpoints.any(|endpoint| {
            endpoint.rsplit_once(':').is_some_and(|(name, number)| {
                name.trim_matches(['[', ']']).as_bytes() == host && number.parse() == Ok(port)
            })
        })
    }

    /// Lists where the model endpoints lead, each as `host:port`.
    pub fn set_endpoints(&mut self, endpoints: &[String]) {
        if !endpoints.is_empty() {
            self.sandbox.insert(ENDPOINTS.into(), endpoints.join(" "));
        }
    }

    /// Whether a change at `path` is real, and is not thrown away with the sandbox.
    pub fn is_lasting(&self, path: &[u8]) -> bool {
        let mounts = self.mounts.iter();
        let above = mounts.filter(|it| crate::path::within(path, &it.path).is_some());
        above
            .max_by_key(|it| it.path.len())
            .is_some_and(|it| it.live)
    }

    /// Whether the earlier contents of some paths were recorded, as in a goal's trial.
    #[doc(hidden)]
    pub fn has_versions(&self) -> bool {
        self.sandbox.contains_key(VERSIONS)
    }

    /// Lists those paths, one a line.
    #[doc(hidden)]
    pub fn set_versions(&mut self, paths: String) {
        self.sandbox.insert(VERSIONS.into(), paths);
    }

    /// Whether what each process printed was recorded as `output` events.
    pub fn has_output_events(&self) -> bool {
        self.sandbox.contains_key(OUTPUT_EVENTS)
    }

    /// Says that it was, up to this many bytes for each thread.
    pub fn set_output_events(&mut self, bytes: u64) {
        self.sandbox.insert(OUTPUT_EVENTS.into(), bytes.to_string());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_read_as_the_first_release_wrote_them() {
        let mut header = Header::default();
        for (name, net) in [
            ("none", Net::None),
            ("gateway", Net::Gateway),
            ("host", Net::Host),
            ("something newer", Net::Host),
        ] {
            header.sandbox.insert("net".into(), name.into());
            assert_eq!(header.net(), net, "{name}");
        }
        header
            .sandbox
            .insert("endpoints".into(), "a.example:443 [::1]:80".into());
        assert!(header.is_endpoint(b"a.example", 443) && header.is_endpoint(b"::1", 80));
        assert!(!header.is_endpoint(b"a.example", 80));
    }
}
