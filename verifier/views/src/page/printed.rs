//! The start and the end of what the command printed.

use std::collections::VecDeque;

use deed_evidence::{Output, Stream};
use serde_json::{Value, json};

use crate::describe::inert;

/// How many bytes are kept of each end.
const END: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Printed {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    left_out: usize,
    terminal: bool,
}

impl Printed {
    pub(super) fn add(&mut self, output: &Output) {
        self.terminal |= matches!(output.stream, Stream::Terminal { .. });
        let room = output.data.len().min(END - self.head.len());
        self.head.extend(&output.data[..room]);
        self.tail.extend(&output.data[room..]);
        let extra = self.tail.len().saturating_sub(END);
        self.tail.drain(..extra);
        self.left_out += extra;
    }

    pub(super) fn finish(mut self) -> Value {
        if self.left_out == 0 {
            self.head.extend(self.tail.drain(..));
        }
        // A terminal adds a carriage return to every line.
        let text = |bytes: &[u8]| match self.terminal {
            true => lines(bytes).replace("\\r\n", "\n"),
            false => lines(bytes),
        };
        json!({"head": text(&self.head), "tail": text(self.tail.make_contiguous()),
            "left_out": self.left_out, "terminal": self.terminal})
    }
}

/// Escapes all but the ends of lines.
pub(crate) fn lines(bytes: &[u8]) -> String {
    let lines = bytes.split(|&byte| byte == b'\n');
    Vec::from_iter(lines.map(inert)).join("\n")
}
