//! The parts of a profile that say where a CLI keeps the names of its model servers, and its login.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A setting that names a model server.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    /// The setting's dotted path, in which `*` is any one name. `env.NAME` is also the variable `NAME`.
    pub url: String,
    /// The setting beside it that names the variable with its key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_variable: Option<String>,
    /// Whether it takes the keys of the CLI's usual server.
    #[serde(default)]
    pub usual_keys: bool,
    /// If given, the server counts only where a setting of this name holds the name of its table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chosen_by: Option<String>,
}

/// A stored OAuth login. The places in its file are JSON pointers.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Login {
    /// The file, in the CLI's folder.
    pub file: PathBuf,
    /// The URLs at which the CLI refreshes it.
    pub token_urls: Vec<String>,
    /// The file's top-level keys that the sandbox may have. Others can hold other logins.
    pub kept: Vec<String>,
    /// The place of the access token.
    pub access_token: String,
    /// The place of the refresh token.
    pub refresh_token: String,
    /// The place of the ID token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id_token: Option<String>,
    /// The place of an API key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The place of the access token's expiry, in milliseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at_ms: Option<String>,
    /// The place of the time of the last refresh, in RFC 3339.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refreshed_at: Option<String>,
}

/// An API key that a CLI stores among its other settings.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StoredKey {
    /// One of the state's `files`, which is JSON.
    pub file: String,
    /// The key's place in it, as a JSON pointer.
    pub place: String,
    /// Where in the CLI's folder it keeps backups of the file, as `FILE.*`. They may also lie beside it.
    pub backups: PathBuf,
}
