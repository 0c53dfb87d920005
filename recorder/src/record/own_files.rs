//! deed's own files in a run: its home folder, the signing key, its run numbers, the receipts and the evidence.

use std::fs::File;
use std::path::PathBuf;

use deed_evidence::{Digest, Header, Key, Receipt, Summary, Writer};

use super::error::Error;
use super::setup::{Setup, now};
use crate::destination::Destination;
use crate::numbering::{Numbering, Turn};
use crate::receipts::Receipts;
use crate::{Authority, Caller, Options, SetupError, prepare_home};

pub(super) struct OwnFiles {
    /// The canonical `$DEED_HOME`.
    pub(super) home: PathBuf,
    pub(super) evidence: Destination,
    receipts: Option<Receipts>,
    numbering: Numbering,
    key: Key,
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
            numbering: Numbering::new(&home, &key.public()),
            key: key.clone(),
            home,
            evidence,
            receipts,
            hidden,
        };
        Ok((files, key))
    }

    /// Numbers the run, has its start stamped, and makes the evidence file and the start receipt. Call it
    /// just before the command starts, so that a run which never began leaves none of them.
    pub(super) fn begin(
        &self,
        options: &Options,
        header: &mut Header,
    ) -> Result<Writer<&File>, Error> {
        let turn = options.numbered.then(|| self.numbering.wait_for_turn());
        let (turn, signer) = (turn.transpose()?, self.key.public());
        header.sequence = turn.as_ref().map(|turn| turn.next.clone());
        if let Some(Authority { url, ask }) = &options.timestamp {
            // The first snapshot can take minutes, and this time must agree with the token's.
            header.started = now();
            let token = ask(&options.caller, url, &header.start_statement(&signer));
            header.timestamp = Some(token.map_err(Error::Timestamp)?);
        }
        let unnamed = self.evidence.create()?;
        // For `deed show --follow`, which takes the lock to mean that more may come.
        let _ = unnamed.file.try_lock();
        let writer = Writer::new(unnamed.file, self.key.clone(), header);
        let writer = writer.map_err(Error::write(&self.evidence.path))?;
        let mut places = vec![self.evidence.path.clone()];
        places.extend(self.evidence.staged().map(|(_, target)| target));
        if let Some(turn) = &turn {
            turn.claim(header.start_digest(&signer), &places)?;
        }
        self.evidence.name(unnamed)?;
        self.append_receipt(Receipt::start(header), header)?;
        turn.map_or(Ok(()), Turn::commit)?;
        self.evidence.keep();
        Ok(writer)
    }

    /// Tells the key's next run and the receipts of the final seal.
    pub(super) fn end(
        &self,
        header: &Header,
        summary: &Summary,
        seal: Digest,
    ) -> Result<(), SetupError> {
        if let Some(sequence) = &header.sequence
            && let Err(error) = self.numbering.note_seal(sequence.number, seal)
        {
            log::warn!("the next run will not name this run's seal: {error}");
        }
        self.append_receipt(Receipt::end(header, summary, seal), header)
    }

    fn append_receipt(&self, receipt: Receipt, header: &Header) -> Result<(), SetupError> {
        match &self.receipts {
            Some(receipts) => receipts.append(&receipt.signed(header, &self.key)),
            None => Ok(()),
        }
    }
}
