//! Looks through the home folder and the workspace before a run, for what a rule cannot tell from a
//! path: which files hold secrets, and which scripts a coding agent's settings name.

pub(crate) mod scripts;

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::ffi::OsStr;
use std::fs::{DirEntry, File};
use std::io::Read as _;
use std::os::unix::ffi::OsStrExt as _;
use std::os::unix::fs::OpenOptionsExt as _;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use deed_evidence::{Header, Text, secrets};
use globset::{GlobBuilder, GlobSet};
use regex::bytes::{Regex, RegexBuilder};
pub(crate) use scripts::SETTINGS as AGENT_SETTINGS;

/// The most names that are looked at in one tree, nearest the top first.
const MOST_NAMES: usize = 30_000;
/// The most names that are looked at in one folder, so that a large one leaves some for the rest.
const MOST_NAMES_IN_FOLDER: usize = 3_000;
/// After this many files of one tree, only those whose extension is in [`KEY_EXTENSIONS`] are opened.
const MOST_FILES: usize = 2_000;
const KEY_EXTENSIONS: &[&str] = &["", "asc", "key", "p8", "pem", "ppk", "priv"];
/// No private key is larger, even with its certificates.
const LARGEST_KEY: u64 = 32 << 10;
/// `~/.claude.json` grows with use.
pub(crate) const LARGEST_SETTINGS: u64 = 4 << 20;

/// Folders of downloaded or built files. The keys in them are other people's examples.
const SKIPPED: &str = ".cache .git .npm .nvm .pyenv .rustup .tox .venv __pycache__ dist-packages node_modules \
    registry site-packages target vendor venv";
/// Folders whose keys were made for tests.
const FIXTURES: &str =
    "__fixtures__ __tests__ fixture fixtures spec test test-data test_data testdata tests";

/// A key's armour at the start of a line or of a JSON string, and then its body. Source code that
/// only mentions the armour has no body after it.
static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r#"(?:^|"private_?[kK]ey": *"|^[A-Z_]+="?)-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"#,
        r"(?:\s|\\[rn]|[\w-]+: [^\n]*\n)+[[:alnum:]+/]{16}",
        r"|^PuTTY-User-Key-File-\d: |^AGE-SECRET-KEY-1[A-Z0-9]{58}",
    ))
});

/// A token or password that is written out, and not taken from a variable.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r#"(?i)^[^#;\n]*(?:token|password|secret|_auth|authident|apikey)"?[ \t]*[=:>][ \t]*["']?[^\s"'$<]"#,
        r#"|(?i:_authToken)" +"[^$]|://[^\s:/@]+:[^\s/@$]+@|<master>"#,
        r"|<pass(?:word|phrase)>\s*(?:<!\[CDATA\[\s*)?[^\s$<]|(?s:<httpHeaders>.*?<value>\s*[^\s$<])",
    ))
});

fn regex(pattern: &str) -> Regex {
    let regex = RegexBuilder::new(pattern)
        .unicode(false)
        .multi_line(true)
        .build();
    regex.expect("the pattern is valid")
}

/// Tells secret files from others, for one run's home folders.
pub(crate) struct SecretNames {
    by_name: GlobSet,
    by_content: GlobSet,
    exceptions: GlobSet,
}

impl SecretNames {
    pub(crate) fn new(header: &Header) -> Self {
        let homes = [&header.home].into_iter().chain(&header.other_homes);
        let homes = Vec::from_iter(homes.map(|it| globset::escape(&String::from_utf8_lossy(it))));
        let set = |globs: &mut dyn Iterator<Item = &&str>| {
            let globs = globs.flat_map(|glob| homes.iter().map(|home| glob.replace('~', home)));
            // A home with a comma or a backslash in its name may spoil a glob. Its keys are still found.
            let globs = globs.filter_map(|glob| {
                let mut builder = GlobBuilder::new(&glob);
                builder
                    .literal_separator(true)
                    .empty_alternates(true)
                    .build()
                    .ok()
            });
            GlobSet::new(globs).expect("the globs are few and small")
        };
        let kinds = |by_content| {
            let kinds = secrets::KINDS
                .iter()
                .filter(move |it| it.by_content == by_content);
            set(&mut kinds.flat_map(|kind| kind.paths))
        };
        Self {
            by_name: kinds(false),
            by_content: kinds(true),
            exceptions: set(&mut secrets::EXCEPTIONS.iter()),
        }
    }

    /// Whether a file is secret whatever it holds. It costs one search of the path.
    pub(crate) fn is_secret_name(&self, path: &[u8]) -> bool {
        self.by_name.is_match(as_path(path)) && !self.exceptions.is_match(as_path(path))
    }

    /// Whether a file is secret by its name, or would be if it held a token.
    pub(crate) fn may_be_secret(&self, path: &[u8]) -> bool {
        self.is_secret_name(path) || self.holds_tokens(as_path(path))
    }

    /// Whether a file with this content is secret.
    pub(crate) fn is_secret(&self, path: &[u8], content: &[u8]) -> bool {
        let content = content
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(content);
        self.is_secret_name(path)
            || PRIVATE_KEY.is_match(content) && !self.exceptions.is_match(as_path(path))
            || self.holds_tokens(as_path(path)) && TOKEN.is_match(content)
    }

    /// Whether this is the settings file of a package manager.
    fn holds_tokens(&self, path: &Path) -> bool {
        self.by_content.is_match(path) && !path.iter().any(|name| name == ".ssh")
    }
}

/// Fills in the header's `secret_files` and `agent_scripts`. It must be called in the sandbox's view.
pub(crate) fn survey(header: &mut Header) {
    let mut survey = Survey {
        names: SecretNames::new(header),
        header,
        listed: HashSet::new(),
        secret_files: BTreeSet::new(),
        agent_scripts: BTreeSet::new(),
    };
    survey.walk(vec![as_path(&header.workspace).into()]);
    for home in [&header.home].into_iter().chain(&header.other_homes) {
        // The folders that are known to hold secrets come first, so that no limit cuts them off.
        let globs = secrets::KINDS.iter().flat_map(|kind| kind.paths);
        let folders = globs.filter_map(|glob| {
            let plain = glob.strip_prefix("~/")?.split(['*', '{']).next()?;
            Some(plain.rsplit_once('/')?.0)
        });
        let folders = ["", ".cache/huggingface"].into_iter().chain(folders);
        survey.walk(folders.map(|folder| as_path(home).join(folder)).collect());
    }
    let texts = |paths: BTreeSet<PathBuf>| paths.iter().map(|it| Text::from(&**it)).collect();
    let found = (texts(survey.secret_files), texts(survey.agent_scripts));
    (header.secret_files, header.agent_scripts) = (Some(found.0), found.1);
}

struct Survey<'a> {
    header: &'a Header,
    names: SecretNames,
    listed: HashSet<PathBuf>,
    secret_files: BTreeSet<PathBuf>,
    agent_scripts: BTreeSet<PathBuf>,
}

impl Survey<'_> {
    /// Goes through the folders and all below them, a level at a time. Links to folders are not followed.
    fn walk(&mut self, tops: Vec<PathBuf>) {
        let mut folders = VecDeque::from_iter(tops.into_iter().map(|top| (top, false)));
        let (mut names, mut files) = (0, 0);
        while let Some((folder, in_fixtures)) = folders.pop_front().filter(|_| names < MOST_NAMES) {
            if !self.listed.insert(folder.clone()) {
                continue;
            }
            let entries = folder.read_dir().into_iter().flatten().flatten();
            let mut entries = Vec::from_iter(entries.take(MOST_NAMES_IN_FOLDER));
            entries.sort_by_cached_key(DirEntry::file_name);
            names += entries.len();
            for entry in entries {
                let (name, path) = (entry.file_name(), entry.path());
                let is_one_of = |words: &str| words.split_whitespace().any(|word| name == word);
                if !entry.file_type().is_ok_and(|it| it.is_dir()) {
                    files += 1;
                    let extension = path.extension().unwrap_or_default();
                    let is_likely = KEY_EXTENSIONS.iter().any(|it| *it == extension);
                    self.examine(&path, !in_fixtures && (files <= MOST_FILES || is_likely));
                } else if !is_one_of(SKIPPED) {
                    folders.push_back((path, in_fixtures || is_one_of(FIXTURES)));
                }
            }
        }
    }

    fn examine(&mut self, path: &Path, may_be_key: bool) {
        if let Some(project) = scripts::project_of(path) {
            let settings = read(path, LARGEST_SETTINGS).unwrap_or_default();
            let named = scripts::named_in(&settings, project, self.header);
            self.agent_scripts.extend(named);
        }
        let name = path.as_os_str().as_bytes();
        let is_secret = self.names.is_secret_name(name) && path.is_file()
            || (may_be_key || self.names.may_be_secret(name))
                && read(path, LARGEST_KEY).is_some_and(|it| self.names.is_secret(name, &it));
        if is_secret {
            // Events name the file that a link leads to.
            self.secret_files.extend(path.canonicalize());
        }
    }
}

/// The content of a regular file of at most `most` bytes. Opening anything else could block, or act on a device.
pub(crate) fn read(path: &Path, most: u64) -> Option<Vec<u8>> {
    let status = path.metadata().ok()?;
    if !status.is_file() || !(1..=most).contains(&status.len()) {
        return None;
    }
    let mut options = File::options();
    let file = options.read(true).custom_flags(libc::O_NONBLOCK).open(path);
    let mut content = Vec::with_capacity(status.len() as usize + 1);
    file.ok()?.take(most).read_to_end(&mut content).ok()?;
    Some(content)
}

pub(crate) fn as_path(path: &[u8]) -> &Path {
    OsStr::from_bytes(path).as_ref()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_secret(path: &str, content: &str) -> bool {
        let mut header = Header::default();
        header.home = "/home/u".into();
        SecretNames::new(&header).is_secret(path.as_bytes(), content.as_bytes())
    }

    /// The armour is put together here, so that no scanner takes this file for a key.
    fn armour(kind: &str, line_end: &str) -> String {
        format!(
            "-----BEGIN {kind}-----{line_end}{}{line_end}",
            "A".repeat(64)
        )
    }

    #[test]
    fn a_private_key_is_known_by_its_content_and_a_certificate_is_none() {
        for kind in [
            "PRIVATE KEY",
            "OPENSSH PRIVATE KEY",
            "PGP PRIVATE KEY BLOCK",
        ] {
            assert!(is_secret("/w/notes.txt", &armour(kind, "\n")));
            assert!(is_secret(
                "/w/a",
                &format!("\u{feff}{}", armour(kind, "\r\n"))
            ));
        }
        let account = format!(r#"{{"private_key": "{}"}}"#, armour("PRIVATE KEY", r"\n"));
        assert!(is_secret("/w/account.json", &account));
        assert!(!is_secret("/w/ca.pem", &armour("CERTIFICATE", "\n")));
        assert!(!is_secret("/w/a.md", &armour("PRIVATE KEY", "\n...\n")));
    }

    #[test]
    fn a_package_managers_settings_are_secret_only_with_a_token_written_out() {
        for (path, content, expected) in [
            ("/w/a/.npmrc", "//a.test/:_authToken=abc", true),
            ("/w/a/.npmrc", "//a.test/:_authToken=${NPM_TOKEN}", false),
            ("/w/a/.npmrc", "; _authToken=abc\nsave-exact=true", false),
            ("/home/u/.cargo/credentials", "token = \"abc\"", true),
            (
                "/home/u/.pip/pip.conf",
                "index-url = https://u:p@a.test",
                true,
            ),
            ("/home/u/.m2/settings.xml", "<password>abc</password>", true),
            (
                "/home/u/.m2/settings.xml",
                "<password>${env.P}</password>",
                false,
            ),
            (
                "/home/u/.m2/settings.xml",
                "<password>\n a\n</password>",
                true,
            ),
            ("/home/u/.m2/settings.xml", "<password><![CDATA[a]]>", true),
            (
                "/home/u/.m2/settings.xml",
                "<httpHeaders>\n<value>a</value>",
                true,
            ),
            ("/w/settings.xml", "<password>abc</password>", false),
            ("/w/a/.env.local", "", true),
            ("/w/a/.env.example", "TOKEN=abc", false),
        ] {
            assert_eq!(is_secret(path, content), expected, "{path}: {content}");
        }
    }
}
