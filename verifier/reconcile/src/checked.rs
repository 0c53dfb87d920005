//! A recording that has been checked to its end, and so may be shown.

use std::fs::File;
use std::io::{self, Seek as _};
use std::path::Path;

use deed_evidence::{Gap, Header, Kind, PublicKey, ReadError, Reader, Record, Seal, Witness};

use crate::Status;
use crate::Trust;

/// Evidence from a trusted signer that is intact, or cut short but not altered.
#[derive(Debug)]
pub struct CheckedFile {
    file: File,
    trust: Trust,
    /// The trusted key that signed it.
    pub signer: PublicKey,
    /// Its first record.
    pub header: Header,
    /// Its final seal, unless it was cut short.
    pub seal: Option<Seal>,
    /// Where the snapshots may have missed a change.
    pub file_gaps: Vec<Gap>,
    /// Whether it holds any of a conversation.
    pub(crate) has_messages: bool,
}

/// Why a recording cannot be shown.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ViewError {
    /// The evidence is unreadable or refused.
    #[error("{}", explain_refusal(.0))]
    Read(ReadError),
    /// The output could not be written.
    #[error(transparent)]
    Write(#[from] io::Error),
    /// The recording does not hold what was asked for.
    #[error("{0}")]
    Absent(String),
    /// All that the recording holds of it was written, and that is not the whole.
    #[error("{0}")]
    Partial(String),
}

/// Why evidence could not be read, and what to do about it.
pub fn explain_refusal(error: &ReadError) -> String {
    match error {
        ReadError::Io(_) => format!("cannot read it: {error}"),
        ReadError::Untrusted { .. } => {
            format!("{error}; if you trust its holder, name the public key with --trust")
        }
        _ => error.to_string(),
    }
}

impl ViewError {
    /// The result in one word.
    pub fn status(&self) -> Status {
        match self {
            Self::Read(error) => error.into(),
            Self::Write(_) | Self::Absent(_) => Status::Unreadable,
            Self::Partial(_) => Status::Unknown,
        }
    }
}

impl CheckedFile {
    /// Reads the whole file once to check it, since its last byte can condemn its first.
    pub fn open(path: &Path, trust: &Trust) -> Result<Self, ViewError> {
        let mut this = Self {
            file: File::open(path).map_err(|error| ViewError::Read(error.into()))?,
            trust: trust.clone(),
            signer: PublicKey::from_bytes([0; 32]),
            header: Header::default(),
            seal: None,
            file_gaps: Vec::new(),
            has_messages: false,
        };
        let (mut file_gaps, mut has_messages) = (Vec::new(), false);
        (this.signer, this.header, this.seal) = this.read(|record| {
            has_messages |= matches!(record, Record::Message(_));
            if let Record::Event(event) = record
                && event.kind == Kind::Gap
            {
                let gap = event.gap.as_deref();
                file_gaps.extend(gap.filter(|gap| gap.witness == Witness::Files).cloned());
            }
            Ok(())
        })?;
        (this.file_gaps, this.has_messages) = (file_gaps, has_messages);
        Ok(this)
    }

    /// Reads the records again, checking them again.
    pub fn each(&self, visit: impl FnMut(&Record) -> io::Result<()>) -> Result<(), ViewError> {
        let (_, header, seal) = self.read(visit)?;
        // A recording that is still being written may have grown; nothing else may differ.
        if header != self.header || self.seal.is_some() && seal != self.seal {
            let error = io::Error::other("it was replaced while it was being read");
            return Err(ViewError::Read(error.into()));
        }
        Ok(())
    }

    fn read(
        &self,
        mut visit: impl FnMut(&Record) -> io::Result<()>,
    ) -> Result<(PublicKey, Header, Option<Seal>), ViewError> {
        (&self.file).rewind().map_err(|_| {
            let error = io::Error::other("it must be read twice; save it to a file first");
            ViewError::Read(error.into())
        })?;
        let mut reader = Reader::open(&self.file, &self.trust.keys).map_err(ViewError::Read)?;
        while let Some(record) = reader.next_record().map_err(ViewError::Read)? {
            visit(&record)?;
        }
        Ok((
            reader.signer().clone(),
            self.trust.applied_to(reader.header()),
            reader.seal().cloned(),
        ))
    }
}
