//! Asks git about one repository, without letting git read that repository's settings.
//!
//! Settings can name programs. So git is given a stand-in for the common folder, with settings that
//! deed wrote and with links to the real objects and refs.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use super::checkout::{Checkout, LARGEST_FILE, path_of};
use super::config::{Config, Parser, Setting, settings_home};
use super::process::fields;
use super::view::{Entry, View};

/// The settings that git needs in order to read a repository, none of which names a program.
const COPIED_SETTINGS: [&str; 5] = [
    "extensions.objectformat",
    "extensions.refstorage",
    "core.autocrlf",
    "core.ignorecase",
    "core.symlinks",
];

/// Inode numbers and owners differ inside the sandbox, so only times and sizes are compared.
const OWN_SETTINGS: &str = "[core]\nrepositoryformatversion = 1\nfilemode = false\n\
    checkstat = minimal\ncommitgraph = false\n";

/// A remote that excuses missing objects, and has no address to fetch them from.
const PARTIAL_CLONE: &str = "[remote \"none\"]\npromisor = true\n[protocol]\nallow = never\n";

/// How a repository is stored, and what its owner has told git to ignore.
#[derive(Clone, Default)]
pub(super) struct Format {
    settings: String,
    /// Whether it is a partial clone, which lacks objects on purpose.
    partial: bool,
    pub(super) excludes: Option<PathBuf>,
    /// Whether its history is cut short on purpose.
    pub(super) shallow: bool,
}

impl Format {
    pub(super) fn of(config: &Config, view: View<'_>, checkout: &Checkout) -> io::Result<Self> {
        let caller = &view.namespace.caller;
        let named = config.all("core.excludesfile").last();
        let named = named.map(|it| it.path(&checkout.top, caller));
        let excludes = named.unwrap_or_else(|| settings_home(caller).join("git/ignore"));
        let mut format = Self::new(config.settings());
        (format.excludes, format.shallow) = view.look(|| {
            let excludes = excludes.canonicalize().ok().filter(|it| it.is_file());
            (excludes, checkout.common.join("shallow").is_file())
        })?;
        Ok(format)
    }

    /// Takes the last value of each setting that is needed, if it is a plain word.
    fn new<'a>(settings: impl Iterator<Item = &'a Setting> + Clone) -> Self {
        let mut text = OWN_SETTINGS.to_owned();
        for key in COPIED_SETTINGS {
            let last = settings
                .clone()
                .filter(|it| it.key == key.as_bytes())
                .last();
            let word = last.filter(|it| it.value.iter().all(u8::is_ascii_alphanumeric));
            if let (Some(word), Some((section, name))) = (word, key.split_once('.')) {
                text += &format!("[{section}]\n{name} = {}\n", word.value.escape_ascii());
            }
        }
        Self {
            settings: text,
            partial: settings.clone().any(|it| it.key.ends_with(b".promisor")),
            ..Self::default()
        }
    }

    /// The format of the git folder `folder` now, since its refs may have been migrated. What
    /// excuses missing objects stays as it was, so that the run cannot make up an excuse.
    pub(super) fn updated(&self, view: View<'_>, parser: &mut Parser, folder: &Path) -> Self {
        let config = parser.extend(view, Config::default(), vec![folder.join("config")]);
        let config = config.ok().filter(|it| it.settings().next().is_some());
        let settings = config.map(|config| Self::new(config.settings()).settings);
        Self {
            settings: settings.unwrap_or_else(|| self.settings.clone()),
            ..self.clone()
        }
    }
}

pub(super) struct Repository<'a> {
    pub(super) view: View<'a>,
    variables: Vec<(&'static str, PathBuf)>,
}

/// A file's content in a repository.
pub(super) struct Blob {
    pub(super) id: String,
    /// `None` if it is too large to compare.
    pub(super) bytes: Option<Vec<u8>>,
}

/// One file that a commit changed. An absent side is `None`.
pub(super) struct Edit {
    pub(super) commit: String,
    pub(super) path: PathBuf,
    pub(super) old: Option<String>,
    pub(super) new: Option<String>,
}

impl<'a> Repository<'a> {
    pub(super) fn open(view: View<'a>, checkout: &Checkout, format: &Format) -> io::Result<Self> {
        let common = view.name_for_git(&checkout.common);
        let link = |name| (name, Entry::Link(common.join(name)));
        let settings = format.settings.clone() + if format.partial { PARTIAL_CLONE } else { "" };
        let mut entries = vec![
            ("config", Entry::File(settings.as_bytes())),
            ("info", Entry::Folder),
        ];
        let shared = [
            "HEAD",
            "refs",
            "packed-refs",
            "reftable",
            "logs",
            "worktrees",
            "info/exclude",
        ];
        entries.extend(shared.map(link));
        entries.extend(format.shallow.then(|| link("shallow")));
        if let Some(excludes) = &format.excludes {
            entries.push(("git", Entry::Folder));
            entries.push(("git/ignore", Entry::Link(view.name_for_git(excludes))));
        }
        let stand_in = view.namespace.scratch_folder(&entries)?;
        let variables = vec![
            ("GIT_DIR", view.name_for_git(&checkout.git_dir)),
            ("GIT_WORK_TREE", view.name_for_git(&checkout.top)),
            ("GIT_OBJECT_DIRECTORY", common.join("objects")),
            ("GIT_COMMON_DIR", stand_in.clone()),
            ("XDG_CONFIG_HOME", stand_in),
        ];
        Ok(Self { view, variables })
    }

    /// Runs `git WORDS`, where spaces part the words, with `lines` as its input.
    pub(super) fn run(
        &self,
        words: &str,
        lines: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> io::Result<Vec<u8>> {
        let mut input = Vec::new();
        for line in lines {
            input.extend_from_slice(line.as_ref());
            input.push(b'\n');
        }
        let arguments: Vec<_> = words.split(' ').map(OsStr::new).collect();
        self.view.git(&self.variables, &arguments, &input)
    }

    pub(super) fn ask(&self, words: &str) -> io::Result<Vec<u8>> {
        self.run(words, [""; 0])
    }

    /// Runs a command on the part of the working tree that lies in `folder`.
    pub(super) fn ask_about(&self, words: &str, folder: &Path) -> io::Result<Vec<u8>> {
        let folder = self.view.name_for_git(folder);
        let words = words.split(' ').chain(["--"]).map(OsStr::new);
        let arguments: Vec<_> = words.chain([folder.as_os_str()]).collect();
        self.view.git(&self.variables, &arguments, b"")
    }

    /// The id and size of each named object, or `None` where there is none. No name holds a newline.
    pub(super) fn find(
        &self,
        names: &[impl AsRef<[u8]>],
    ) -> io::Result<Vec<Option<(String, u64)>>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let answers = self.run("cat-file --batch-check=%(objectname):%(objectsize)", names)?;
        let parse = |line| {
            let (id, size) = str::from_utf8(line).ok()?.split_once(':')?;
            Some((id.to_owned(), size.parse().ok()?))
        };
        Ok(fields(&answers, b'\n').map(parse).collect())
    }

    /// The blobs with these names, such as an id or `COMMIT:PATH`. Absent ones are left out.
    pub(super) fn blobs(&self, mut names: Vec<Vec<u8>>) -> io::Result<Blobs> {
        names.retain(|name| !name.contains(&b'\n'));
        names.sort();
        names.dedup();
        let mut blobs = Blobs::default();
        let mut wanted = Vec::new();
        for (found, name) in self.find(&names)?.into_iter().zip(names) {
            let Some((id, size)) = found else { continue };
            blobs.ids.insert(name, id.clone());
            let blob = Blob {
                id: id.clone(),
                bytes: None,
            };
            if blobs.by_id.insert(id.clone(), blob).is_none() && size <= LARGEST_FILE {
                wanted.push((id, size as usize));
            }
        }
        if wanted.is_empty() {
            return Ok(blobs);
        }
        // Each comes after an empty line, and has a newline after it.
        let output = self.run("cat-file --batch=", wanted.iter().map(|(id, _)| id))?;
        let mut start = 1;
        for (id, size) in wanted {
            if let Some(blob) = blobs.by_id.get_mut(&id) {
                blob.bytes = output.get(start..start + size).map(<[u8]>::to_vec);
            }
            start += size + 2;
        }
        Ok(blobs)
    }

    /// What each commit changed. A line of `commits` is an id, then that of the parent to compare with.
    pub(super) fn edits(&self, commits: Vec<String>) -> io::Result<Vec<Edit>> {
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let output = self.run("diff-tree --stdin -z -r --root --no-renames", commits)?;
        let (mut edits, mut commit) = (Vec::new(), String::new());
        let mut fields = fields(&output, 0);
        while let Some(field) = fields.next() {
            let text = String::from_utf8_lossy(field);
            let [old_mode, new_mode, old, new, _] = text.split(' ').collect::<Vec<_>>()[..] else {
                commit = text.trim().into();
                continue;
            };
            let path = path_of(fields.next().unwrap_or_default()).into();
            if !old_mode.ends_with(SUBMODULE) && new_mode != SUBMODULE {
                let (commit, old, new) = (commit.clone(), object_id(old), object_id(new));
                edits.push(Edit {
                    commit,
                    path,
                    old,
                    new,
                });
            }
        }
        Ok(edits)
    }
}

/// The mode of a submodule in a tree or the index.
pub(super) const SUBMODULE: &str = "160000";

#[derive(Default)]
pub(super) struct Blobs {
    ids: HashMap<Vec<u8>, String>,
    by_id: HashMap<String, Blob>,
}

impl Blobs {
    pub(super) fn get(&self, name: impl AsRef<[u8]>) -> Option<&Blob> {
        self.by_id.get(self.ids.get(name.as_ref())?)
    }

    /// The content, or nothing for a blob that is absent or too large.
    pub(super) fn bytes(&self, name: Option<impl AsRef<[u8]>>) -> &[u8] {
        let blob = name.and_then(|name| self.get(name));
        blob.and_then(|it| it.bytes.as_deref()).unwrap_or_default()
    }
}

/// Git writes an absent object as an id of zeros.
pub(super) fn object_id(text: &str) -> Option<String> {
    text.bytes().any(|digit| digit != b'0').then(|| text.into())
}
