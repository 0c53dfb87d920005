//! The `.deed` format: what a recording holds, and how it is written, chained, signed and read.
//!
//! ```
//! use deed_evidence::{Event, Header, Key, Kind, Reader, Record, Summary, Writer};
//!
//! let key = Key::generate();
//! let trusted = [key.public()];
//! let mut file = Vec::new();
//! let mut writer = Writer::new(&mut file, key, &Header::default())?;
//! writer.write(Record::Event(Event::new(Kind::Exit)))?;
//! let digest = writer.seal(&Summary::default())?;
//!
//! let mut reader = Reader::open(&file[..], &trusted)?;
//! while let Some(record) = reader.next_record()? {
//!     println!("{record:?}");
//! }
//! assert_eq!(reader.seal().map(|seal| seal.digest), Some(digest));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod chunk;
mod configured;
mod coverage;
mod errno;
mod error;
mod event;
mod frame;
mod gap;
pub mod gateway;
mod git;
mod header;
mod header_frames;
mod json;
mod key;
#[doc(hidden)]
pub mod kinds;
mod limits;
mod message;
#[doc(hidden)]
pub mod path;
mod reader;
mod receipt;
mod record;
mod seal;
#[doc(hidden)]
pub mod secrets;
mod sequence;
mod settings;
mod snapshot;
mod text;
#[doc(hidden)]
pub mod text_file;
mod timestamp;
#[doc(hidden)]
pub mod toml_file;
mod writer;

pub use configured::{Configured, ConfiguredKind};
pub use coverage::Coverage;
pub use errno::Errno;
pub use error::ReadError;
pub use event::{Access, Event, Kind, Source};
pub use gap::{Gap, Witness};
#[doc(hidden)]
pub use git::PRIVATE_GIT_CONFIG;
pub use git::{Commit, Commits, GitFacts, GitFinding, GitFindingKind};
pub use header::{Header, Level, Mount, PolicyText};
pub use key::{DEFAULT_HOME, Key, KeyError, PublicKey, home};
pub use message::{Message, MessageKind};
pub use reader::Reader;
pub use receipt::{Receipt, ReceiptStage};
pub use record::{Output, Record, Stop, Stream, Summary, Transcript};
pub use seal::Seal;
pub use sequence::Sequence;
pub use settings::Net;
pub use snapshot::{Change, ChangeKind, Digest, FileState, FileType, SnapshotRoot};
pub use text::{Text, inert};
pub use timestamp::Token;
pub use writer::Writer;
