//! Joins the texts that `--policy` names into one policy.

use std::fs::File;
use std::io::Read as _;
use std::path::{Path, PathBuf};

use deed_evidence::toml_file::{self, Fault, Parsed, Value};
use deed_evidence::{Digest, Header, PolicyText, inert, text_file};

use super::{Policy, PolicyError, accept, rules};

/// The most bytes in one policy file, and in all that a policy is made of.
const MAX_SIZE: usize = 1 << 20;
const MAX_TOTAL: usize = 2 << 20;
const SEALED: &str = "@sealed";

impl Policy {
    /// The text of the built-in policy.
    pub const BUILTIN: &str = concat!(
        include_str!("builtin.toml"),
        include_str!("builtin-git.toml")
    );

    /// The policy that applies when none is given.
    pub fn builtin() -> Self {
        Self::select(&[]).expect("the built-in policy is valid")
    }

    /// Joins policy files, `@builtin`, `@builtin-1` and `@sealed`. None at all stands for `@builtin`.
    pub fn select(names: &[PathBuf]) -> Result<Self, PolicyError> {
        Self::from_texts(Self::read(names)?)
    }

    /// The texts that [`Self::select`] would join.
    #[doc(hidden)]
    pub fn read(names: &[PathBuf]) -> Result<Vec<PolicyText>, PolicyError> {
        let default = names.is_empty().then(|| "@builtin".into());
        let texts = names.iter().chain(&default).map(|path| {
            let name = path.to_string_lossy();
            match &*name {
                "@builtin" => Self::text(Self::BUILTIN.as_bytes(), &name),
                "@builtin-1" => Self::text(include_bytes!("builtin-1.toml"), &name),
                SEALED => Self::text(b"", &name),
                _ if name.starts_with('@') => Err(PolicyError::Unknown(inert(&*name))),
                _ => read(path),
            }
        });
        texts.collect()
    }

    /// The text of one file, for [`Self::from_texts`].
    #[doc(hidden)]
    pub fn text(bytes: &[u8], file: &str) -> Result<PolicyText, PolicyError> {
        if bytes.len() > MAX_SIZE {
            return Err(invalid(file, 1, "a policy may have at most 1 MiB"));
        }
        let text = text_file::decode(bytes).map_err(|(line, why)| invalid(file, line, &why))?;
        let name = file.into();
        Ok(PolicyText { name, text })
    }

    /// Reads a policy file.
    pub fn load(path: &Path) -> Result<Self, PolicyError> {
        Self::from_texts(vec![read(path)?])
    }

    /// Parses a policy. `file` names it in errors.
    pub fn parse(bytes: &[u8], file: &str) -> Result<Self, PolicyError> {
        Self::from_texts(vec![Self::text(bytes, file)?])
    }

    /// Parses texts as one policy, in which an `[[accept]]` may name the rules of any of them.
    pub fn from_texts(texts: Vec<PolicyText>) -> Result<Self, PolicyError> {
        let (mut policy, mut size) = (Self::default(), 0);
        let mut documents = Vec::new();
        for (index, file) in texts.iter().enumerate() {
            size += file.text.len();
            if size > MAX_TOTAL {
                return Err(invalid(&file.name, 1, "the policies may have 2 MiB in all"));
            }
            if texts[..index].iter().all(|old| old.text != file.text) {
                let document = toml_file::document(&file.text).map_err(locate(file))?;
                refuse_run_table(&document, &file.name).map_err(locate(file))?;
                rules::parse(&document, &mut policy).map_err(locate(file))?;
                documents.push((file, document));
            }
        }
        let is_whole = texts.iter().all(|it| it.name != SEALED);
        if policy.rules.is_empty() && is_whole {
            let fix = "the policy has no rule; add a [[rule]] with an `id` and a `when`, or --policy @builtin";
            return Err(invalid(texts.first().map_or("", |it| &it.name), 1, fix));
        }
        for (file, document) in documents {
            accept::parse(&document, &mut policy, is_whole).map_err(locate(file))?;
        }
        // Until `@sealed` is filled in, the policy has no rules, so half a policy gives no verdict.
        let policy = if is_whole { policy } else { Self::default() };
        Ok(Self { texts, ..policy })
    }

    /// What it was made of.
    pub fn texts(&self) -> &[PolicyText] {
        &self.texts
    }

    /// Whether it names `@sealed`, and so has no rules until [`Self::with_sealed`] has a recording.
    pub fn needs_sealed(&self) -> bool {
        self.texts.iter().any(|it| it.name == SEALED)
    }

    /// The policy with the texts that a run was given in place of `@sealed`.
    pub fn with_sealed(&self, header: &Header) -> Result<Self, PolicyError> {
        let texts = self.texts.iter().flat_map(|it| match &*it.name {
            SEALED if !header.policies.is_empty() => &header.policies,
            _ => std::slice::from_ref(it),
        });
        let policy = Self::from_texts(texts.cloned().collect())?;
        match policy.needs_sealed() {
            true => Err(PolicyError::NotSealed),
            false => Ok(policy),
        }
    }

    /// A hash of its rules and accepts. Comments, layout and the case of keywords do not count.
    pub fn digest(&self) -> Digest {
        Digest(blake3::hash(self.canonical.as_bytes()).into())
    }
}

/// Only `deed.toml` holds settings beside its rules. In any other file they would have no effect.
fn refuse_run_table(document: &Value<'_>, file: &str) -> Parsed<()> {
    let mut keys = document.get_ref().as_table().into_iter().flatten();
    match keys.find(|(key, _)| key.get_ref().eq_ignore_ascii_case("run")) {
        Some((key, _)) if !file.ends_with("deed.toml") => {
            Err(Fault::at(key, "[run] belongs in deed.toml"))
        }
        _ => Ok(()),
    }
}

fn read(path: &Path) -> Result<PolicyText, PolicyError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes))
        .map_err(|source| PolicyError::Unreadable {
            path: path.into(),
            source,
        })?;
    Policy::text(&bytes, &path.to_string_lossy())
}

fn locate(file: &PolicyText) -> impl Fn(Fault) -> PolicyError {
    |fault| invalid(&file.name, fault.line(&file.text), &fault.message)
}

fn invalid(file: &str, line: usize, message: &str) -> PolicyError {
    let (file, message) = (inert(file), inert(message));
    PolicyError::Invalid {
        file,
        line,
        message,
    }
}
