//! Decides which matches an `[[accept]]` excuses.

use deed_evidence::{Kind, gateway};

use super::event::Subject;
use crate::Policy;
use crate::Verdict::Matched;
use crate::glob::{Meaning, Place};
use crate::policy::{Accept, EventLeaf};

impl Subject<'_> {
    /// The first of the leaf's accepts that is known to hold for the event.
    pub(super) fn accept(&self, leaf: &EventLeaf, policy: &Policy) -> Option<usize> {
        leaf.accepts.iter().copied().find(|&accept| {
            let test = &policy.accepts[accept].test;
            let (event, reached) = (self.event, &self.labels.reached);
            // What is sent to the gateway may be for any host that a tunnel was opened to.
            let in_tunnel = event.kind == Kind::Send
                && event.addr.is_some_and(gateway::owns)
                && event.host.is_none();
            let events = match in_tunnel && !test.host.is_empty() && !reached.is_empty() {
                true => &reached[..],
                false => std::slice::from_ref(event),
            };
            test.path.is_none_or(|it| self.is_covered(leaf, it))
                && self.process(test) == Matched
                && events.iter().all(|it| Self::details(it, test) == Matched)
        })
    }

    /// Whether `accepted` selects each name that matters to the leaf. So after `mv ~/.netrc .env`,
    /// an accept of `.env` does not excuse a read of it.
    fn is_covered(&self, leaf: &EventLeaf, accepted: usize) -> bool {
        let files = || self.path.iter().chain(&self.to);
        let meaning = |place: Place| self.globs.meaning(place);
        let matters = |it: &&Meaning| {
            (leaf.path).is_none_or(|own| it.is.contains(own) || it.leads_to.contains(own))
        };
        let names = files().flat_map(|it| it.all()).map(meaning);
        let mut names = Vec::from_iter(names.filter(matters));
        if names.is_empty() {
            names.extend(files().map(|it| meaning(it.own())));
        }
        !names.is_empty() && names.iter().all(|it| it.is.contains(accepted))
    }
}

/// The first of `accepts` that holds for a changed path.
pub(super) fn of_file(accepts: &[usize], path: &Meaning, policy: &Policy) -> Option<usize> {
    let holds = |it: &Accept| it.fits_files && it.test.path.is_none_or(|it| path.is.contains(it));
    (accepts.iter().copied()).find(|&accept| holds(&policy.accepts[accept]))
}
