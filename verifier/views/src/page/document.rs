//! Wraps data, style and script in one HTML file that can load nothing and send nothing.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest as _, Sha256};

use crate::describe::{counted, inert};

const STYLE: &str = include_str!("assets/base.css");
const SCRIPT: &str = concat!(
    include_str!("assets/elements.js"),
    include_str!("assets/place.js"),
    include_str!("assets/lists.js"),
    include_str!("assets/filters.js"),
    include_str!("assets/frame.js"),
);

/// A page whose script draws its data. Shared with deed's own crates, and no stable interface.
///
/// Recorded text reaches the page only as JSON, and leaves that only as text nodes: the policy
/// below makes the browser refuse any string that a script hands to the HTML parser.
#[doc(hidden)]
#[derive(Debug)]
pub struct Document<'a> {
    pub title: &'a str,
    /// What a reader sees where scripts do not run.
    pub plain: &'a str,
    pub data: &'a serde_json::Value,
    pub style: &'static str,
    /// Follows the shared scripts, and ends by calling their `start`.
    pub script: &'static str,
}

impl Document<'_> {
    /// Takes the middle out of a text of more than `width` characters, and says so in its place.
    pub fn clip(text: &str, width: usize) -> String {
        let extra = text.chars().count().saturating_sub(width);
        if extra == 0 {
            return text.into();
        }
        let head = String::from_iter(text.chars().take(width / 2));
        let tail = String::from_iter(text.chars().skip(width / 2 + extra));
        let extra = counted(extra as u64, "character");
        format!("{head} [{extra} left out] {tail}")
    }

    pub fn html(&self) -> String {
        // A browser hashes what it parsed, and it parses a checkout's CRLF as LF.
        let style = [STYLE, self.style].concat().replace('\r', "");
        let script = [SCRIPT, self.script].concat().replace('\r', "");
        let [style_hash, script_hash] =
            [&style, &script].map(|code| STANDARD.encode(Sha256::digest(code)));
        // In JSON a `<` stands only inside a string, where an escape means the same.
        let data = self.data.to_string().replace('<', "\\u003c");
        format!(
            "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; \
             style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; img-src data:; \
             base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <link rel=\"icon\" href=\"data:,\">\n<title>{}</title>\n<style>{style}</style>\n\
             <pre id=\"plain\">{}\n\nThe rest of this report needs JavaScript.</pre>\n\
             <script type=\"application/json\" id=\"data\">{data}</script>\n\
             <script>{script}</script>\n</html>\n",
            markup(self.title),
            markup(self.plain),
        )
    }
}

/// Lines as an element's content.
fn markup(text: &str) -> String {
    let lines = Vec::from_iter(text.lines().map(inert)).join("\n");
    lines.replace('&', "&amp;").replace('<', "&lt;")
}
