//! Why a run cannot have its gateway.

use std::io;

use deed_evidence::Text;

#[derive(Debug, thiserror::Error)]
pub(crate) enum GatewayError {
    #[error(
        "--allow-host, --ssh-agent and --gpg-agent need the gateway, which --net host bypasses; leave out one or the other"
    )]
    HostNetwork,
    #[error(
        "--ssh-agent: SSH_AUTH_SOCK is not set; start an agent, or call deed without sudo, which drops that variable"
    )]
    NoAgent,
    #[error("--ssh-agent: SSH_AUTH_SOCK is {0}, which is no socket; start an agent")]
    DeadAgent(Text),
    #[error("--gpg-agent: `{command}` failed: {why}")]
    Gpg { command: String, why: Text },
    #[error(
        "--gpg-agent: gpg-agent has no restricted socket at {0}; remove `extra-socket` from gpg-agent.conf, and restart the agent"
    )]
    NoGpgSocket(Text),
    #[error("{0} must be an http:// or https:// URL, with no login or query in it")]
    BaseUrl(String),
    #[error("{0} holds characters that no API key has; set it to the key alone")]
    Key(String),
    #[error(
        "cannot keep the agent's login {0} outside the sandbox: {1}; log in again, or remove that file"
    )]
    Login(Text, io::Error),
    #[error("cannot make a certificate for the model's hosts: {0}; --no-open-tls needs none")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot start the network gateway: {0}")]
    Start(#[from] io::Error),
}
