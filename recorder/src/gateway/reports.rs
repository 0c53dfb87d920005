//! The recorder's side of the link: turns the gateway's reports into events.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Shutdown};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use deed_evidence::{Errno, Event, Gap, Kind, Message, Record, Source, Witness};

use super::addresses::{ADDRESS, GPG_AGENT_SOCKET, PROXY_PORT, RESOLVER_PORT, SOCKET_FOLDER};
use super::clients::Holders;
use super::credentials::OwnCredentials;
use super::hosts::Target;
use super::login_file::LoginFile;
use super::minutes::Minutes;
use super::protocol::{Client, News, Report, Said};
use crate::masking::KnownSecrets;
use crate::pass_on_panic;

/// The gateway reads what the sandbox sends, so the recorder takes no more from it than a report needs.
/// JSON may spell a byte with six.
const LONGEST_REPORT: u64 = 7 * Said::LONGEST_DATA as u64;
/// After two silences this long, a gateway that should have finished is given up.
const PATIENCE: Duration = Duration::from_secs(10);

/// The evidence of the run, as the gateway's reports need it.
pub(crate) trait RunLog: Sync {
    /// Returns when all that the kernel has seen so far is in the evidence.
    fn catch_up(&self);
    /// Fills in the event's process, if one of `holders` is known to be it.
    fn attribute(&self, event: &mut Event, holders: &Holders);
    /// Whether the evidence still grows.
    fn write(&self, event: Event) -> bool;
    /// Whether the evidence still grows.
    fn write_message(&self, message: Message) -> bool;
    /// Has the run judged as if the event came next, if it is judged as it goes.
    fn judge_ahead(&self, _event: Event, _holders: &Holders) {}
    /// Whether a verdict has ended the run.
    fn is_stopped(&self) -> bool {
        false
    }
    /// Later events about this address will name this host.
    fn name(&self, address: Ipv4Addr, host: &str);
    fn secrets<T>(&self, read: impl FnOnce(&KnownSecrets) -> T) -> Option<T>;
}

/// Takes reports while `command` runs, and then until the gateway has made its last. `own` is `None`
/// if the gateway reads no requests to a model.
pub(super) fn record<T>(
    link: &UnixStream,
    holders: impl Fn(Client) -> Holders + Send,
    log: &impl RunLog,
    own: Option<&OwnCredentials>,
    login: Option<LoginFile>,
    command: impl FnOnce() -> T,
) -> T {
    let finishing = AtomicBool::new(false);
    let reports = Reports {
        holders,
        log,
        own,
        login,
        minutes: Minutes::default(),
        news: News::default(),
        unsettled: BTreeMap::new(),
        secrets_told: 0,
        secrets_sent: BTreeSet::new(),
        has_unread_traffic: false,
    };
    std::thread::scope(|scope| {
        scope.spawn(|| reports.take_all(link, &finishing));
        let outcome = catch_unwind(AssertUnwindSafe(command));
        finishing.store(true, Ordering::Relaxed);
        let _ = link.shutdown(Shutdown::Write);
        outcome.unwrap_or_else(pass_on_panic)
    })
}

struct Reports<'a, H, L> {
    holders: H,
    log: &'a L,
    own: Option<&'a OwnCredentials>,
    login: Option<LoginFile>,
    minutes: Minutes,
    /// What the next answer will say.
    news: News,
    unsettled: BTreeMap<u64, (Target, Holders)>,
    /// How many of the known secrets the gateway has been told of.
    secrets_told: usize,
    /// Each secret that has an event, with the process that sent it.
    secrets_sent: BTreeSet<(usize, u64)>,
    has_unread_traffic: bool,
}

impl<H: Fn(Client) -> Holders, L: RunLog> Reports<'_, H, L> {
    fn take_all(mut self, mut link: &UnixStream, finishing: &AtomicBool) {
        let _ = link.set_read_timeout(Some(PATIENCE));
        let mut reader = BufReader::new(link);
        let finished = loop {
            let recorded = match next(&mut reader, finishing) {
                None => break false,
                Some(Report::Finished) => break true,
                Some(report) => self.take(report),
            };
            if !recorded {
                break false;
            }
            // With no answer, the gateway passes nothing on.
            if self.log.is_stopped() {
                continue;
            }
            // This fails once the gateway is finishing, when it waits for no answer.
            let _ = link.write_all(&self.answer());
        };
        // A gateway that still lives stops at this.
        let _ = link.shutdown(Shutdown::Both);
        for (target, holders) in self.unsettled.values() {
            self.write(request(target, Some(libc::ECANCELED as u16)), holders);
        }
        if self.own.is_some() && self.log.secrets(KnownSecrets::has_missed) == Some(true) {
            let detail = "the command read a file of secrets whose values deed could not learn, so requests to the model were not searched for them";
            self.gap(Kind::Secret, "secret_unread", detail);
        }
        if !finished {
            log::warn!("the network gateway stopped early");
            let detail =
                "the network gateway stopped early; later attempts to use it have no `request`";
            self.gap(Kind::Request, "gateway_stopped", detail);
        }
    }

    /// Whether the report could be recorded.
    fn take(&mut self, report: Report) -> bool {
        match report {
            Report::Asked { id, client, target } => {
                self.unsettled.insert(id, (target, (self.holders)(client)));
                self.news.tokens = self.login.as_mut().and_then(LoginFile::changed);
                true
            }
            Report::Settled { id, errno } => self.settled(id, errno),
            Report::Said { request, said } => {
                let record = self.minutes.said(request, said);
                self.write_minute(record)
            }
            Report::ConversationUnread { request } => {
                let record = self.minutes.unread(request);
                self.write_minute(record)
            }
            Report::Refreshed(grant) => {
                self.login.iter_mut().for_each(|file| file.store(&grant));
                true
            }
            Report::Sending {
                client,
                target,
                bytes,
            } => {
                let mut event = request(&target, None);
                (event.kind, event.bytes) = (Kind::Send, Some(bytes));
                (event.addr, event.port) = (Some(ADDRESS.into()), Some(PROXY_PORT));
                self.write(event, &(self.holders)(client))
            }
            Report::Leaving {
                client,
                target,
                bytes,
            } => {
                let event = leaving(client, &target, bytes);
                self.log.judge_ahead(event, &(self.holders)(client));
                true
            }
            Report::Named { address, host } => {
                self.log.name(address, &host);
                true
            }
            Report::LookupRefused { client, host } => {
                let target = Target::new(&host, RESOLVER_PORT);
                let mut event = request(&target, Some(libc::EACCES as u16));
                event.call = Some("lookup".into());
                self.write(event, &(self.holders)(client))
            }
            Report::Signing { client, key } => {
                let mut event = Event::new(Kind::Send);
                event.source = Source::Gateway;
                event.path = Some(
                    format!("{SOCKET_FOLDER}/{GPG_AGENT_SOCKET}")
                        .as_str()
                        .into(),
                );
                (event.call, event.name) = (Some("PKSIGN".into()), Some(key.as_str().into()));
                self.write(event, &(self.holders)(client))
            }
            Report::SecretSent {
                client,
                target,
                index,
            } => self.secret_sent(client, &target, index),
            Report::ModelTrafficUnread => {
                let detail = "some traffic to the model was encrypted or could not be decoded, so it was not searched for secrets";
                std::mem::replace(&mut self.has_unread_traffic, true)
                    || self.gap(Kind::Secret, "model_traffic_unread", detail)
            }
            Report::CatchUp | Report::Finished => {
                self.log.catch_up();
                true
            }
        }
    }

    fn settled(&mut self, id: u64, errno: Option<u16>) -> bool {
        let Some((target, holders)) = self.unsettled.remove(&id) else {
            return false;
        };
        let mut event = request(&target, errno);
        self.log.catch_up();
        self.log.attribute(&mut event, &holders);
        if errno.is_none() && holders.is_held() {
            self.minutes.note_sender(id, event.process);
        }
        self.log.write(event)
    }

    /// The events before it come first, so the secrets that they read are known and masked.
    fn write_minute(&self, record: Option<Record>) -> bool {
        let Some(record) = record else {
            return true;
        };
        self.log.catch_up();
        match record {
            Record::Message(message) => self.log.write_message(message),
            Record::Event(gap) => self.log.write(gap),
            _ => true,
        }
    }

    /// A conversation is sent whole with each turn, so a secret has one event for each process.
    fn secret_sent(&mut self, client: Client, target: &Target, index: usize) -> bool {
        let mut event = request(target, None);
        event.kind = Kind::Secret;
        self.log.attribute(&mut event, &(self.holders)(client));
        let is_leak = self.log.secrets(|known| {
            let secret = known.searched().get(index)?;
            event.name = Some(secret.name.as_str().into());
            event.path = secret.file.clone().or_else(|| Some("environment".into()));
            Some(secret.author != Some(event.process))
        });
        match is_leak.flatten() {
            Some(true) if self.secrets_sent.insert((index, event.process)) => self.log.write(event),
            is_leak => is_leak.is_some(),
        }
    }

    /// A line with what the gateway has not been told of yet.
    fn answer(&mut self) -> Vec<u8> {
        let mut news = std::mem::take(&mut self.news);
        if let Some(own) = self.own {
            self.log.secrets(|known| {
                let untold = known.searched().iter().enumerate().skip(self.secrets_told);
                (news.sought)
                    .extend(untold.filter_map(|(index, secret)| own.sought(index, secret)));
                self.secrets_told = known.searched().len();
            });
        }
        let mut line = serde_json::to_vec(&news).expect("the news holds no map");
        line.push(b'\n');
        line
    }

    fn write(&self, mut event: Event, holders: &Holders) -> bool {
        self.log.catch_up();
        self.log.attribute(&mut event, holders);
        self.log.write(event)
    }

    fn gap(&self, kind: Kind, reason: &str, detail: &str) -> bool {
        let mut gap = Gap::new(Witness::Events, reason, detail);
        gap.kinds = vec![kind];
        self.write(gap.into(), &Holders::default())
    }
}

fn next(reader: &mut impl BufRead, finishing: &AtomicBool) -> Option<Report> {
    let (mut line, mut warned) = (Vec::new(), false);
    let mut reader = reader.take(LONGEST_REPORT);
    while let Err(error) = reader.read_until(b'\n', &mut line) {
        if warned || error.kind() != ErrorKind::WouldBlock {
            return None;
        }
        warned = finishing.load(Ordering::Relaxed);
    }
    serde_json::from_slice(&line).ok()
}

/// The event that the evidence will have for a request, or for `bytes` that a client has sent.
fn leaving(client: Client, target: &Target, bytes: Option<u64>) -> Event {
    let mut event = request(target, None);
    if bytes.is_some() {
        let (addr, port) = match client {
            Client::Tcp { to, .. } => (to.ip(), to.port()),
            _ => (ADDRESS.into(), PROXY_PORT),
        };
        (event.kind, event.bytes) = (Kind::Send, bytes);
        (event.addr, event.port) = (Some(addr), Some(port));
    }
    event
}

fn request(target: &Target, errno: Option<u16>) -> Event {
    let mut event = Event::new(Kind::Request);
    event.source = Source::Gateway;
    event.host = Some(target.host.as_str().into());
    event.port = Some(target.port);
    event.error = errno.map(Errno);
    event
}
