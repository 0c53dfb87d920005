//! Takes the logins out of a package manager's settings, which also name its mirrors and proxies.

use std::sync::LazyLock;

use regex::Regex;

/// More than the survey takes for a token, since a setting too few does less harm than a secret too many.
const WORDS: &str = "(?:token|pass|secret|auth|key|credential|master)";

static USER_IN_URL: LazyLock<Regex> = LazyLock::new(|| regex(r"://[^\s/]+@"));
static LINE: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"(?im)^.*{WORDS}.*\n?")));
static ELEMENT: LazyLock<Regex> = LazyLock::new(|| {
    regex(&format!(
        r"(?is)<!--.*?-->|<servers\b.*?</servers\s*>|<[\w.-]*{WORDS}[^<>/]*>[^<]*</[^>]*>"
    ))
});
/// A value that goes on in later lines or in a nested form, where the patterns above would leave a part.
static LONG_VALUE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?m)"""|'''|\\\r?$|: *[|>][+-]?\r?$|<!\[CDATA\["#));

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// The settings without their logins. `None` if those cannot be told from the rest.
pub(super) fn without_logins(settings: &str) -> Option<String> {
    if LONG_VALUE.is_match(settings) {
        return None;
    }
    let is_xml = settings
        .trim_start_matches('\u{feff}')
        .trim_start()
        .starts_with('<');
    let logins = if is_xml { &ELEMENT } else { &LINE };
    let settings = USER_IN_URL.replace_all(settings, "://");
    Some(logins.replace_all(&settings, "").into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logins_go_and_other_settings_stay() {
        for (settings, expected) in [
            (
                "//a.test/:_authToken=x\r\n; _password=y\r\nregistry=https://u:p@a.test/\r\n",
                Some("registry=https://a.test/\r\n"),
            ),
            (
                "\u{feff}<s><servers><id>x</id></servers><!-- y --><proxy><password>\nz</password><host>h</host></proxy></s>",
                Some("\u{feff}<s><proxy><host>h</host></proxy></s>"),
            ),
            ("token = \"\"\"\nx\"\"\"", None),
            ("signing.password=x\\\n  y", None),
            ("npmAuthToken: >-\n  x", None),
        ] {
            assert_eq!(without_logins(settings).as_deref(), expected, "{settings}");
        }
    }
}
