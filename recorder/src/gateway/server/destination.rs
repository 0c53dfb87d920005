//! Where a request to a model's server goes, and which keys it may take there.

use hyper::Request;
use hyper::body::Incoming;

use crate::gateway::endpoint::Route;
use crate::gateway::hosts::{Reach, Target};

pub(super) struct Destination<'a> {
    pub(super) target: &'a Target,
    pub(super) tls: bool,
    /// The endpoints on that server.
    pub(super) routes: Vec<&'a Route>,
    /// How far the server is allowed, apart from those endpoints.
    pub(super) reach: Option<Reach>,
}

impl Destination<'_> {
    /// Keeps the routes whose keys the request may have. The first of them says where it goes, so a
    /// client cannot have a key sent without TLS.
    pub(super) fn narrow(&mut self, request: &Request<Incoming>) {
        let path = request.uri().path();
        self.routes.retain(|it| !echoes(request) && it.covers(path));
        if let Some(first) = self.routes.first().copied() {
            (self.target, self.tls, self.reach) = (&first.target, first.tls, Some(Reach::Any));
            (self.routes).retain(|it| it.target == first.target && it.tls == first.tls);
        }
    }
}

/// Whether the answer would hold the request's headers, and so the real key.
pub(super) fn echoes(request: &Request<Incoming>) -> bool {
    ["TRACE", "TRACK", "CONNECT"].contains(&&*request.method().as_str().to_uppercase())
}
