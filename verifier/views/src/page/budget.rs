//! Keeps a page small enough to open at once, and counts what that leaves out.

use super::Document;

/// How many characters of one line of recorded text a page holds.
const WIDTH: usize = 2000;

/// Room for so many items, of so many bytes in all.
pub(crate) struct Budget {
    items: usize,
    bytes: usize,
    pub(crate) left_out: u64,
}

impl Budget {
    pub(crate) fn new(items: usize, bytes: usize) -> Self {
        Self {
            items,
            bytes,
            left_out: 0,
        }
    }

    /// Whether the next item is listed. One that a finding cites always is.
    pub(crate) fn admits(&mut self, cited: bool) -> bool {
        let fits = cited || self.items > 0 && self.bytes > 0;
        self.items = self.items.saturating_sub(1);
        self.left_out += u64::from(!fits);
        fits
    }

    pub(crate) fn spend(&mut self, text: &str) {
        self.bytes = self.bytes.saturating_sub(text.len());
    }
}

pub(crate) fn clip(text: String) -> String {
    match text.len() {
        ..=WIDTH => text,
        _ => Document::clip(&text, WIDTH),
    }
}
