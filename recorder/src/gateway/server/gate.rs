//! What every connection passes on its way out: the list of allowed hosts, and the recorder.

use std::sync::Arc;

use tokio_rustls::TlsAcceptor;

use super::hold::Held;
use super::ledger::Ledger;
use super::recorder::Recorder;
use super::stand_ins::StandIns;
use super::upstream::{Failure, Manner, Opened, Upstream};
use crate::gateway::endpoint::Route;
use crate::gateway::hosts::{Allowed, Reach, Target};
use crate::gateway::protocol::{Client, Report};

pub(super) struct Gate {
    pub(super) allowed: Allowed,
    /// The hosts and ports at which a model may answer.
    pub(super) models: Vec<Target>,
    /// The endpoints among them that a client may call by their own URLs.
    pub(super) routes: Vec<Route>,
    /// `None` if TLS is left unopened.
    pub(super) acceptor: Option<TlsAcceptor>,
    /// Whether the conversation is reported.
    pub(super) seals: bool,
    pub(super) ledger: Ledger,
    /// Held while the login is refreshed.
    pub(super) refreshing: tokio::sync::Mutex<()>,
    pub(super) stand_ins: StandIns,
    pub(super) recorder: Recorder,
    pub(super) upstream: Upstream,
    /// Whether the run is judged before anything leaves.
    pub(super) waits: bool,
}

impl Gate {
    /// The one way out: records the request, and connects if `reach` allows it.
    pub(super) async fn open(
        self: &Arc<Self>,
        client: Client,
        target: &Target,
        reach: Option<Reach>,
        manner: Manner,
    ) -> Result<Opened, Failure> {
        let (gate, target) = (self.clone(), target.clone());
        // A task of its own runs to the end even if the client hangs up.
        let opening = tokio::spawn(async move {
            let (id, noted) = gate.recorder.asked(client, &target).await;
            let opened = match reach {
                None => Err(Failure::refused(&target)),
                Some(_) if !noted => Err(Failure::cancelled()),
                Some(reach) => gate.connect(client, &target, reach, manner).await,
            };
            let errno = opened.as_ref().err().map(|failure| failure.errno);
            match gate.recorder.settled(id, errno).await {
                true => opened.map(|it| Opened { request: id, ..it }),
                false => Err(Failure::cancelled()),
            }
        });
        opening.await.unwrap_or_else(|_| Err(Failure::cancelled()))
    }

    /// Records a request that failed before the gateway could connect for it.
    pub(super) async fn failed(&self, client: Client, target: Target, errno: i32) {
        let (id, _) = self.recorder.asked(client, &target).await;
        self.recorder.settled(id, Some(errno as u16)).await;
    }

    pub(super) fn routes_to(&self, target: &Target) -> Vec<&Route> {
        let routes = self.routes.iter();
        routes
            .filter(|it| it.target.is_same_server(target))
            .collect()
    }

    pub(super) fn is_model(&self, target: &Target) -> bool {
        self.models.iter().any(|model| model.is_same_server(target))
    }

    /// Whether the gateway takes a connection to this server itself, so as to read it.
    pub(super) fn opens(&self, target: &Target) -> bool {
        let has_no_tls =
            self.routes_to(target).iter().any(|it| !it.tls) || target.loopback().is_some();
        self.is_model(target) && (self.acceptor.is_some() || has_no_tls)
    }

    async fn connect(
        self: &Arc<Self>,
        client: Client,
        target: &Target,
        reach: Reach,
        manner: Manner,
    ) -> Result<Opened, Failure> {
        if !self.waits {
            return self.upstream.open(target, reach, manner).await;
        }
        let (gate, own) = (self.clone(), target.clone());
        let ask = move |bytes| {
            let (gate, target) = (gate.clone(), own.clone());
            let leaving = Report::Leaving {
                client,
                target,
                bytes,
            };
            async move { gate.report(leaving).await }
        };
        ask(None).await?;
        let mut opened = self.upstream.open(target, reach, manner).await?;
        opened.stream = Held::wrap(opened.stream, move |bytes| ask(Some(bytes as u64)));
        Ok(opened)
    }

    /// Connects to a host if it is allowed. Nothing that goes there is searched for secrets.
    pub(super) async fn open_unread(
        self: &Arc<Self>,
        client: Client,
        target: &Target,
        manner: Manner,
    ) -> Result<Opened, Failure> {
        let reach = self.allowed.reach(target);
        let opened = self.open(client, target, reach, manner).await?;
        if self.is_model(target) {
            self.report(Report::ModelTrafficUnread).await?;
            if self.seals {
                let request = opened.request;
                self.report(Report::ConversationUnread { request }).await?;
            }
        }
        Ok(opened)
    }

    pub(super) async fn tunnel(
        self: &Arc<Self>,
        client: Client,
        target: &Target,
    ) -> Result<Opened, Failure> {
        self.open_unread(client, target, Manner::Tunnel).await
    }

    /// Returns once the report is recorded. Unlike [`Recorder::report`], it may be dropped half way.
    pub(super) async fn report(self: &Arc<Self>, report: Report) -> Result<(), Failure> {
        let gate = self.clone();
        match tokio::spawn(async move { gate.recorder.report(report).await }).await {
            Ok(true) => Ok(()),
            _ => Err(Failure::cancelled()),
        }
    }
}
