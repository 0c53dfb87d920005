//! One line of a receipts file: word to an auditor that a run began, or how it was sealed.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use crate::{Digest, Header, Key, PublicKey, Summary};

/// It binds the key's holder for as long as the auditor keeps it. The first release did not sign it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Receipt {
    /// The version of this format.
    #[serde(rename = "deed_receipt")]
    pub version: u32,
    /// The run's random name.
    pub run_id: String,
    /// When the run started or ended: RFC 3339, UTC.
    pub time: String,
    /// Which of the two it was.
    #[serde(flatten)]
    pub stage: ReceiptStage,
    /// The run's [`Header::start_digest`], if the receipt is signed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    key: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    signature: Option<String>,
}

/// What a receipt says of its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "stage", rename_all = "lowercase")]
pub enum ReceiptStage {
    /// Its command is about to start.
    Start,
    /// It is over.
    End {
        /// The digest of its seal.
        seal: Digest,
    },
}

impl Receipt {
    /// The version that this release writes and reads.
    pub const VERSION: u32 = 1;

    /// That the run is about to start.
    pub fn start(header: &Header) -> Self {
        Self {
            version: Self::VERSION,
            run_id: header.run_id.clone(),
            time: header.started.clone(),
            stage: ReceiptStage::Start,
            start: None,
            key: None,
            signature: None,
        }
    }

    /// That the run is over, and has this seal.
    pub fn end(header: &Header, summary: &Summary, seal: Digest) -> Self {
        Self {
            time: summary.ended.clone(),
            stage: ReceiptStage::End { seal },
            ..Self::start(header)
        }
    }

    /// Signs it with the key that signs the run with this header.
    pub fn signed(mut self, header: &Header, key: &Key) -> Self {
        let start = header.start_digest(&key.public());
        self.signature = Some(STANDARD.encode(key.sign(&self.message(start))));
        (self.start, self.key) = (Some(start), Some(STANDARD.encode(key.public().0)));
        self
    }

    /// Whether it has a signature, or a part of one, that does not hold.
    pub fn is_forged(&self) -> bool {
        let holds = || {
            let signature = STANDARD.decode(self.signature.as_ref()?).ok()?;
            Some(
                self.signer()?
                    .signed(&self.message(self.start?), &signature),
            )
        };
        let is_signed = self.start.is_some() || self.key.is_some() || self.signature.is_some();
        is_signed && holds() != Some(true)
    }

    /// The key that it names as its signer. Ask [`Self::is_forged`] first.
    pub fn signer(&self) -> Option<PublicKey> {
        let key = STANDARD.decode(self.key.as_ref()?).ok()?;
        key.try_into().ok().map(PublicKey)
    }

    fn message(&self, start: Digest) -> Vec<u8> {
        let seal = match self.stage {
            ReceiptStage::Start => String::new(),
            ReceiptStage::End { seal } => seal.to_string(),
        };
        let (length, time, id) = (self.time.len(), &self.time, &self.run_id);
        format!("deed receipt\0{start}\n{seal}\n{length} {time}\n{id}").into()
    }
}
