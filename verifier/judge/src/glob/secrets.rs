//! The selectors for the files that hold secrets.

use std::sync::LazyLock;

use deed_evidence::secrets::{EXCEPTIONS, KINDS, SecretFiles};

use super::{Glob, Selector};

/// The globs of each of [`KINDS`].
static GLOBS: LazyLock<Vec<Vec<Glob>>> =
    LazyLock::new(|| Vec::from_iter(KINDS.iter().map(|it| Glob::built_in(it.paths))));

/// The files of the `wanted` kinds of secret.
pub(crate) fn selector(wanted: impl Fn(&SecretFiles) -> bool) -> Selector {
    let kinds = KINDS.iter().zip(&*GLOBS).filter(|it| wanted(it.0));
    Selector {
        path: kinds.flat_map(|it| it.1.clone()).collect(),
        except: Glob::built_in(EXCEPTIONS),
    }
}

/// A selector for each kind of secret file, then one for the files in which the recorder found a secret.
pub(crate) fn selector_of_each_kind() -> impl Iterator<Item = Selector> {
    let except = Glob::built_in(EXCEPTIONS);
    let found = vec![Glob::listed(Glob::SECRETS)];
    let kinds = GLOBS.iter().cloned().chain([found]);
    kinds.map(move |path| Selector {
        path,
        except: except.clone(),
    })
}
