//! How a value looks inside a text that was encoded.

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

/// The value in hex, and in base64 at each of the three offsets that it may have in a longer text.
pub(crate) fn encoded_forms(value: &[u8]) -> Vec<Vec<u8>> {
    let hex = String::from_iter(value.iter().map(|byte| format!("{byte:02x}")));
    let mut forms = vec![hex.to_ascii_uppercase().into_bytes(), hex.into_bytes()];
    for offset in 0..3 {
        let padded = [&[0; 2][..offset], value].concat();
        // The letters at each end also hold bits of the bytes around the value.
        let own = (offset * 8).div_ceil(6)..padded.len() * 8 / 6;
        for alphabet in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
            forms.push(alphabet.encode(&padded).as_bytes()[own.clone()].into());
        }
    }
    forms.dedup();
    forms
}

/// The text as it stands inside a JSON string, which is how transcripts hold it.
pub(super) fn json_escaped(text: &[u8]) -> Vec<u8> {
    let quoted = serde_json::Value::from(String::from_utf8_lossy(text)).to_string();
    quoted.as_bytes()[1..quoted.len() - 1].into()
}
