//! deed's own files in a run: its home folder, the signing key, the receipts and the evidence.

use std::fs::File;
use std::path::PathBuf;

use deed_evidence::{Header, Key, Receipt, Writer};

use super::error::Error;
use super::setup::Setup;
use crate::destination::Destination;
use crate::receipts::Receipts;
use crate::{Caller, SetupError, prepare_home};

pub(super) struct OwnFiles {
    /// The canonical `$DEED_HOME`.
    pub(super) home: PathBuf,
    pub(super) evidence: Destination,
    receipts: Option<Receipts>,
    /// The paths that must be out of the command's reach.
    pub(super) hidden: Vec<PathBuf>,
}

impl OwnFiles {
    /// Opens the files, and gives the signing key beside them.
    pub(super) fn open(setup: &Setup) -> Result<(Self, Key), Error> {
        let (options, caller) = (&setup.options, &setup.options.caller);
        let home = prepare_home(caller)?;
        let key_path = options.key.clone().unwrap_or_else(|| home.join("key"));
        let key = match options.key {
            Some(_) => Key::load(&key_path)?,
            None => Key::load_or_create(&key_path)?,
        };
        let real_key_path = key_path.canonicalize();
        let key_path = real_key_path.map_err(SetupError::path(&key_path, "the key"))?;

        // Before the evidence, which then refuses the same name.
        let receipts = options.receipt.as_ref();
        let receipts = receipts.map(|it| Receipts::open(it, caller)).transpose()?;
        let owner = options.stage.as_ref().and_then(|_| Caller::of_campaign());
        let evidence = Destination::choose(
            options.output.as_deref(),
            owner.unwrap_or_else(|| caller.clone()),
            &home,
            &setup.workspace.live,
            &setup.started,
            &setup.run_id,
        )?;

        let mut hidden = vec![home.clone(), key_path, evidence.path.clone()];
        // Other runs sign with the key there, and `verify` trusts it.
        hidden.extend(std::fs::canonicalize(deed_evidence::DEFAULT_HOME));
        hidden.extend(receipts.as_ref().and_then(|it| it.hidden.clone()));
        hidden.extend(setup.image.as_ref().map(|it| it.socket().to_owned()));
        let files = Self {
            home,
            evidence,
            receipts,
            hidden,
        };
        Ok((files, key))
    }

    /// Makes the evidence file and the start receipt. Call it just before the command starts, so
    /// that a run which never began leaves neither.
    pub(super) fn begin(&self, key: Key, header: &Header) -> Result<Writer<&File>, Error> {
        let unnamed = self.evidence.create()?;
        // For `deed show --follow`, which takes the lock to mean that more may come.
        let _ = unnamed.file.try_lock();
        let writer = Writer::new(unnamed.file, key, header);
        let writer = writer.map_err(Error::write(&self.evidence.path))?;
        self.evidence.name(unnamed)?;
        self.append_receipt(&Receipt::start(header))?;
        self.evidence.keep();
        Ok(writer)
    }

    pub(super) fn append_receipt(&self, receipt: &Receipt) -> Result<(), SetupError> {
        self.receipts.iter().try_for_each(|it| it.append(receipt))
    }
}
