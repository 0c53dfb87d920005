//! Picks the gaps that leave a reconciliation in doubt.

use deed_evidence::path::within;
use deed_evidence::{Gap, Kind, Witness};
use deed_judge::model::{Housekeeping, Kinds, Sort, hidden_kinds};

const NETWORK: Kinds = Kinds::of(&[Kind::Connect, Kind::Send, Kind::Request]);

/// Whether a gap could hide a part of the transcript, or a deed that would need a claim.
pub(crate) fn matters(gap: &Gap, housekeeping: &mut Housekeeping<'_>) -> bool {
    let kinds = hidden_kinds(gap);
    let path = gap.path.as_ref();
    let mut is = |sort| path.is_some_and(|path| housekeeping.is(sort, path));
    let needs_no_claim = path.is_some_and(|path| within(path, b"/proc").is_some())
        || is(Sort::Fleeting)
        || is(Sort::State)
        || is(Sort::Scratch);
    let may_be_secret = path.is_none() || gap.subtree || is(Sort::Secret);
    let hides_file_use = kinds.meets(Kinds::CHANGES) || kinds.has(Kind::Read) && may_be_secret;
    let hides_deed = kinds.meets(Kinds::LINEAGE.with(NETWORK)) || hides_file_use && !needs_no_claim;
    gap.reason.contains("transcript") || gap.witness == Witness::Events && hides_deed
}
