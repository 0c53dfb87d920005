//! Why a call of a model failed.

use std::io;

use deed_evidence::Text;

/// Why a model gave no answer. None of these is a refusal.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The call was not made.
    #[error("another call of the model could pass its cap on spend ({0}); raise that to go on")]
    Cap(String),
    /// The service could not be reached, broke off or took too long.
    #[error("no answer from {url}: {cause}")]
    Unreachable {
        /// Where the request went.
        url: String,
        /// What went wrong at the last try.
        cause: io::Error,
    },
    /// The service answered with something else than a completion.
    #[error("{url} gave no completion (status {status}): {message}")]
    Service {
        /// Where the request went.
        url: String,
        /// The HTTP status.
        status: u16,
        /// What it said.
        message: Text,
    },
    /// A built-in loop's model used all of `max_tokens` without a word, as one that reasons first may.
    #[error("the model used up `max_tokens` before it answered; raise that")]
    Exhausted,
}
