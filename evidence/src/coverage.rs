//! Which kinds of event a recording would hold if they happened.

use serde::{Deserialize, Deserializer, Serialize};

use crate::Kind;

/// The kinds of event that the recorder looked for. That a recording has no event of another kind
/// proves nothing. The default is what the first release recorded, whose evidence has no such list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Coverage(Vec<Kind>);

impl Coverage {
    /// Whether events of this kind were recorded.
    pub fn has(&self, kind: Kind) -> bool {
        self.0.contains(&kind)
    }
}

impl Default for Coverage {
    fn default() -> Self {
        Kind::ALL[..=Kind::Gap as usize].iter().copied().collect()
    }
}

impl FromIterator<Kind> for Coverage {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        Self(kinds.into_iter().collect())
    }
}

/// A later release may list kinds that this one does not know. No rule here can ask for those.
impl<'de> Deserialize<'de> for Coverage {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let names = Vec::<String>::deserialize(deserializer)?;
        let is_listed = |kind: &Kind| names.iter().any(|name| name == kind.name());
        Ok(Kind::ALL.iter().copied().filter(is_listed).collect())
    }
}
