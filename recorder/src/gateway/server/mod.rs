//! The gateway's own process. `start` drops its privileges, `doors` accepts connections, one module
//! speaks each protocol, and all that leaves passes `gate`.

mod conversation;
mod decode;
mod destination;
pub(super) mod direct;
mod dns;
mod doors;
mod gate;
mod gpg_agent;
mod hold;
mod http;
mod inspect;
mod ledger;
mod model;
mod opening;
mod recorder;
mod refresh;
mod search;
mod ssh;
mod ssh_agent;
mod stand_ins;
pub(super) mod start;
mod upstream;
