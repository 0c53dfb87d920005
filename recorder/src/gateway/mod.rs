//! The network gateway: the only way out of a sandbox that has no route.
//!
//! ```text
//! command ──> listening sockets ──> gateway ──> allowed hosts
//!             in the sandbox        │ unprivileged, on the host's network
//!                                   └─> recorder: each request, before it is forwarded
//! ```
//!
//! `spec` decides what is served, `site` makes the sockets, `process` starts the gateway, and `reports`
//! turns what it says into events. `server` is the gateway's own process. The two sides share only
//! `protocol`, `hosts`, `endpoint`, `login` and `addresses`.
//!
//! For the model's servers, which `models` picks, the gateway ends TLS with a certificate from
//! `authority`. It reports the conversation too, and `minutes` keeps what is new of that.

mod addresses;
mod authority;
mod clients;
mod credentials;
mod endpoint;
mod error;
mod gnupg;
mod hosts;
mod login;
mod login_file;
mod minutes;
mod models;
mod name_files;
mod process;
mod protocol;
mod reports;
mod server;
mod site;
mod spec;
mod steering;
mod stored_key;
#[cfg(test)]
mod tests;

pub(crate) use authority::{certify, pem};
pub(crate) use clients::{Connectors, Holders};
pub(crate) use endpoint::Endpoint;
pub(crate) use error::GatewayError;
pub use hosts::{AllowedHost, BadHost};
pub(crate) use process::Gateway;
pub(crate) use reports::RunLog;
pub use server::direct::{Answer, post, post_bytes};
pub(crate) use server::start::serve_if_asked;
pub(crate) use site::Site;
pub(crate) use spec::{GatewaySpec, given};
