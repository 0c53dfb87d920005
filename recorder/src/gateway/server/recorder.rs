//! The gateway's side of the link: reports, and waits until each report is recorded.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{self, oneshot};

use super::search::SoughtValues;
use crate::gateway::hosts::Target;
use crate::gateway::login::{Login, Tokens};
use crate::gateway::protocol::{Client, News, Report};

/// When the sandbox is empty, all that it sent is in the sockets' buffers. So many turns of the event
/// loop without a new connection or report show that it has been read.
const QUIET_TURNS: u32 = 4;

pub(super) struct Recorder {
    answers: sync::Mutex<OwnedReadHalf>,
    reports: sync::Mutex<OwnedWriteHalf>,
    /// Those who wait for an answer, oldest first; `None` once no more will come.
    waiting: Mutex<Option<VecDeque<oneshot::Sender<()>>>>,
    sought: Mutex<SoughtValues>,
    login: Mutex<Option<Login>>,
    next_id: AtomicU64,
    active: AtomicBool,
}

impl Recorder {
    pub(super) fn new(
        link: std::os::unix::net::UnixStream,
        login: Option<Login>,
    ) -> io::Result<Self> {
        link.set_nonblocking(true)?;
        let (answers, reports) = UnixStream::from_std(link)?.into_split();
        Ok(Self {
            answers: answers.into(),
            reports: reports.into(),
            waiting: Some(VecDeque::new()).into(),
            sought: Mutex::default(),
            login: login.into(),
            next_id: AtomicU64::new(0),
            active: AtomicBool::new(false),
        })
    }

    /// The request's id, and whether the recorder knows of it.
    pub(super) async fn asked(&self, client: Client, target: &Target) -> (u64, bool) {
        let (id, target) = (self.next_id.fetch_add(1, Relaxed), target.clone());
        (id, self.report(Report::Asked { id, client, target }).await)
    }

    pub(super) async fn settled(&self, id: u64, errno: Option<u16>) -> bool {
        self.report(Report::Settled { id, errno }).await
    }

    /// Whether it was recorded. The future must not be dropped, or half a line may have been sent.
    pub(super) async fn report(&self, report: Report) -> bool {
        let (answer, answered) = oneshot::channel();
        let mut reports = self.reports.lock().await;
        // With no one to answer, the sender is dropped here and the wait below fails.
        let _ = self.waiting().as_mut().map(|all| all.push_back(answer));
        let sent = reports.write_all(&line(&report)).await;
        drop(reports);
        self.note_activity();
        sent.is_ok() && answered.await.is_ok()
    }

    pub(super) fn note_activity(&self) {
        self.active.store(true, Relaxed);
    }

    /// Passes answers on until the recorder shuts its side, and then lets the last reports go out.
    pub(super) async fn attend(&self) -> io::Result<()> {
        let mut answers = self.answers.lock().await;
        let mut answers = BufReader::new(&mut *answers).lines();
        while let Ok(Some(answer)) = answers.next_line().await {
            // The recorder shuts its side when the sandbox is empty, perhaps in the middle of a line.
            let Ok(News { sought, tokens }) = serde_json::from_str(&answer) else {
                break;
            };
            self.sought().extend(sought);
            if let Some(tokens) = tokens {
                self.set_tokens(tokens);
            }
            let oldest = self.waiting().as_mut().and_then(VecDeque::pop_front);
            let _ = oldest.map(|answer| answer.send(()));
        }
        *self.waiting() = None;
        let mut quiet = 0;
        loop {
            tokio::time::sleep(Duration::from_millis(1)).await;
            let mut reports = self.reports.lock().await;
            // Even an empty write fails if the recorder has stopped listening.
            let _ = reports.try_write(&[]).or_else(|error| match error.kind() {
                io::ErrorKind::WouldBlock => Ok(0),
                _ => Err(error),
            })?;
            quiet = if self.active.swap(false, Relaxed) {
                0
            } else {
                quiet + 1
            };
            if quiet == QUIET_TURNS {
                return reports.write_all(&line(&Report::Finished)).await;
            }
        }
    }

    /// The secrets that the recorder knew of when it last answered.
    pub(super) fn sought(&self) -> MutexGuard<'_, SoughtValues> {
        self.sought.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The login that stays outside, with its latest tokens.
    pub(super) fn login(&self) -> MutexGuard<'_, Option<Login>> {
        self.login.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn set_tokens(&self, tokens: Tokens) {
        if let Some(login) = &mut *self.login() {
            login.tokens = tokens;
        }
    }

    fn waiting(&self) -> MutexGuard<'_, Option<VecDeque<oneshot::Sender<()>>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn line(report: &Report) -> Vec<u8> {
    let mut line = serde_json::to_vec(report).expect("a report holds no map");
    line.push(b'\n');
    line
}
