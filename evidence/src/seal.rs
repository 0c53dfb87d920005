//! The last frame: a DSSE envelope around an in-toto Statement about the whole run.

use std::ops::Range;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::json;

use crate::{Digest, Header, Key, PublicKey, ReadError, Summary, Token, frame, json};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const STATEMENT_TYPE: &str = "https://in-toto.io/Statement/v1";
const PREDICATE_TYPE: &str = "https://in-toto.io/attestation/runtime-trace/v0.1";

/// The signed statement that a recording is whole.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Seal {
    /// How the run ended.
    pub summary: Summary,
    /// The hash of `envelope`. It stands for the whole recording.
    pub digest: Digest,
    /// The DSSE envelope, as JSON.
    pub envelope: String,
    /// An authority's token for [`Token::seal_statement`]. The run's key does not vouch for it.
    pub timestamp: Option<Token>,
    /// Where the seal's frame lies in the file.
    #[doc(hidden)]
    pub frame: Range<u64>,
}

/// What a seal must name.
pub(crate) struct Recording<'a> {
    pub(crate) header: &'a Header,
    pub(crate) subject: frame::Subject,
    pub(crate) events: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload_type: String,
    payload: String,
    signatures: [Signature; 1],
}

#[derive(Deserialize)]
struct Signature {
    sig: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement {
    #[serde(rename = "_type")]
    statement_type: String,
    subject: [Subject; 1],
    predicate_type: String,
    predicate: Predicate,
}

#[derive(Deserialize)]
struct Subject {
    name: String,
    digest: DigestSet,
}

#[derive(Deserialize)]
struct DigestSet {
    blake3: Digest,
    /// The first release gave none.
    sha256: Option<Digest>,
}

#[derive(Deserialize)]
struct Predicate {
    #[serde(rename = "monitorLog")]
    log: Log,
}

#[derive(Deserialize)]
struct Log {
    #[serde(rename = "deedEvents")]
    events: u64,
    #[serde(rename = "deedSummary")]
    summary: Summary,
}

impl Recording<'_> {
    /// The envelope that seals this recording.
    pub(crate) fn sign(&self, summary: &Summary, key: &Key) -> String {
        let fingerprint = key.public().fingerprint();
        let digests = json!({"blake3": self.subject.chain_head, "sha256": self.subject.sha256});
        // The specification wants a process, a connection or a file. The rest are in the subject.
        let program = self.header.command.first().map(|word| word.to_string());
        let process =
            json!({"program": program, "status": summary.status, "signal": summary.signal});
        let statement = json!({
            "_type": STATEMENT_TYPE,
            "subject": [{"name": self.header.run_id, "digest": digests}],
            "predicateType": PREDICATE_TYPE,
            "predicate": {
                "monitor": {"type": "urn:deed:recorder"},
                "monitoredProcess": {
                    "hostID": format!("urn:deed:key:{fingerprint}"),
                    "type": "urn:deed:command",
                    "event": format!("urn:deed:run:{}", self.header.run_id),
                },
                "monitorLog": {"process": [process], "deedEvents": self.events, "deedSummary": summary},
                "metadata": {"buildStartedOn": self.header.started, "buildFinishedOn": summary.ended},
            },
        })
        .to_string();
        let signature = key.sign(&signed_message(statement.as_bytes()));
        json!({
            "payloadType": PAYLOAD_TYPE,
            "payload": STANDARD.encode(statement),
            "signatures": [{"keyid": fingerprint, "sig": STANDARD.encode(signature)}],
        })
        .to_string()
    }

    /// Checks that `signer` signed the envelope, and that it names this recording.
    pub(crate) fn check(&self, bytes: &[u8], signer: &PublicKey) -> Result<Seal, ReadError> {
        let wrong = |what| ReadError::malformed(format!("the seal {what}"));
        let decode = |text| STANDARD.decode(text).map_err(|_| wrong("has bad base64"));
        let envelope: Envelope = json::parse("the seal", bytes)?;
        let payload = decode(&envelope.payload)?;
        if !signer.signed(
            &signed_message(&payload),
            &decode(&envelope.signatures[0].sig)?,
        ) {
            return Err(wrong("has a signature that does not hold"));
        }
        let statement: Statement = json::parse("the seal's statement", &payload)?;
        if envelope.payload_type != PAYLOAD_TYPE
            || statement.statement_type != STATEMENT_TYPE
            || statement.predicate_type != PREDICATE_TYPE
        {
            return Err(wrong("is not an in-toto runtime trace"));
        }
        let ([subject], log) = (statement.subject, statement.predicate.log);
        if subject.name != self.header.run_id {
            return Err(wrong("names another run"));
        }
        if subject.digest.blake3 != self.subject.chain_head
            || (subject.digest.sha256).is_some_and(|it| it != self.subject.sha256)
        {
            return Err(wrong("names another chain"));
        }
        if log.events != self.events {
            return Err(wrong("names another number of events"));
        }
        Ok(Seal {
            summary: log.summary,
            digest: Digest(blake3::hash(bytes).into()),
            envelope: String::from_utf8(bytes.to_vec()).map_err(|_| wrong("is not UTF-8"))?,
            timestamp: None,
            frame: 0..0,
        })
    }
}

/// DSSE's pre-authentication encoding.
fn signed_message(payload: &[u8]) -> Vec<u8> {
    let prefix = format!(
        "DSSEv1 {} {PAYLOAD_TYPE} {} ",
        PAYLOAD_TYPE.len(),
        payload.len()
    );
    [prefix.as_bytes(), payload].concat()
}
