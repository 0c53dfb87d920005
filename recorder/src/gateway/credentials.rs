//! Tells the secrets that the gateway searches for from those that belong to the model's host.

use std::path::PathBuf;

use super::protocol::Sought;
use crate::masking::Searched;

/// The credentials that belong to the model's host. To send it one of them is no leak.
#[derive(Clone, Default)]
pub(super) struct OwnCredentials {
    pub(super) keys: Vec<String>,
    pub(super) variables: Vec<String>,
    /// The folders and files in which the CLI keeps its login.
    pub(super) state: Vec<PathBuf>,
}

impl OwnCredentials {
    pub(super) fn sought(&self, index: usize, secret: &Searched) -> Option<Sought> {
        let is_key = self.keys.iter().any(|it| it.as_bytes() == secret.text);
        let in_state = |file: &[u8]| {
            let mut state = self.state.iter();
            state.any(|it| file.starts_with(it.as_os_str().as_encoded_bytes()))
        };
        (!is_key && !self.variables.contains(&secret.name)).then(|| Sought {
            index,
            text: secret.text.clone(),
            may_be_login: secret.file.as_deref().is_none_or(in_state),
            is_stored_login: secret.file.as_deref().is_some_and(in_state),
        })
    }
}
