//! Collects the paths to guard, each with the symbolic links that lead to it.

use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path, PathBuf};

use deed_evidence::Text;

use crate::sandbox::{Cover, Guarded, is_kernel_path};
use crate::workspace::Workspace;
use crate::{Options, SetupError};

/// The kernel follows no more links than this in one path.
const MOST_LINKS: usize = 40;

#[derive(Default)]
pub(super) struct Paths {
    pub(super) guarded: Vec<Guarded>,
    /// The real paths of those that the user named.
    pub(super) named: Vec<PathBuf>,
    /// Credentials that are left out of the sandbox, even if the host makes them during the run.
    pub(super) absent: Vec<PathBuf>,
    /// Hidden files of settings, each with the text that the command finds in its place.
    pub(super) redacted: Vec<(PathBuf, String)>,
    /// Folders in the workspace whose changes are thrown away.
    pub(super) copied: Vec<PathBuf>,
}

/// An absolute path, followed as far as it exists.
pub(super) struct Route {
    /// As it was given, if that has no `..` in it.
    spelled: Option<PathBuf>,
    pub(super) links: Vec<PathBuf>,
    pub(super) real: PathBuf,
}

impl Route {
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        let is_plain = path.components().all(|it| it != Component::ParentDir);
        let mut route = Self {
            spelled: is_plain.then(|| path.components().collect()),
            links: Vec::new(),
            real: PathBuf::new(),
        };
        route.follow(path).map(|()| route)
    }

    fn follow(&mut self, path: &Path) -> io::Result<()> {
        for step in path.components() {
            match step {
                Component::CurDir => continue,
                Component::ParentDir => _ = self.real.pop(),
                step => self.real.push(step),
            }
            if let Ok(target) = self.real.read_link() {
                if self.links.len() == MOST_LINKS {
                    return Err(io::Error::from_raw_os_error(libc::ELOOP));
                }
                self.links.push(self.real.clone());
                self.real.pop();
                self.follow(&target)?;
            }
        }
        Ok(())
    }
}

impl Paths {
    /// Adds a path that the user gave. Call it with the caller's rights.
    pub(super) fn add_named(
        &mut self,
        given: &Path,
        cover: Cover,
        options: &Options,
        workspace: &Workspace,
    ) -> Result<(), SetupError> {
        let role = match cover {
            Cover::Hidden => "a hidden path",
            _ => "a read-only path",
        };
        // No shell expands `--hide=~/x` or a quoted `~`, and a folder named `~` is never what is meant.
        let path = match given.strip_prefix("~") {
            Ok(rest) => Ok(options.caller.home.join(rest)),
            Err(_) => std::path::absolute(given),
        };
        let route = path.and_then(|path| Route::of(&path));
        let route = route.map_err(SetupError::path(given, role))?;
        let real = &route.real;
        let mut needed = workspace.live.iter().chain(&workspace.copied);
        let needed = needed.find(|it| cover == Cover::Hidden && it.starts_with(real));
        let needed = needed.or(Some(&workspace.cwd).filter(|it| it.starts_with(real)));
        let is_glob = real.as_os_str().as_encoded_bytes().contains(&b'*') && !real.exists();
        let is_variable = |name: &OsStr| name.as_encoded_bytes().starts_with(b"$");
        let has_variable = given.iter().next().is_some_and(is_variable) && !real.exists();
        let why = match needed.filter(|_| cover == Cover::Hidden) {
            _ if real.parent().is_none() => "it holds every file; name a folder".into(),
            _ if is_kernel_path(real) && !real.starts_with("/dev/shm") => {
                "the sandbox has its own /proc, /sys and /dev".into()
            }
            _ if is_glob => "patterns are not expanded; name each path, or their folder".into(),
            _ if has_variable => "variables are not expanded; write ~ for your home folder".into(),
            Some(path) => format!("the command works in {}", Text::from(&**path)),
            None => {
                // A mistyped name would leave the secret readable.
                if cover == Cover::Hidden && !real.exists() {
                    log::warn!(
                        "{}, which is to be hidden, does not exist",
                        Text::from(&**real)
                    );
                }
                self.named.push(real.clone());
                self.add(route, cover);
                return Ok(());
            }
        };
        Err(SetupError::path(given, role)(io::Error::other(why)))
    }

    pub(super) fn add(&mut self, route: Route, cover: Cover) {
        let links = route.links.into_iter();
        let links = links.map(|link| Guarded::new(link, Cover::None));
        // A failed call is recorded by the name that it used, and an image has links of its own.
        let names = route.spelled.into_iter().chain([route.real]);
        let names = names.map(|path| Guarded::new(path, cover.clone()));
        self.guarded.extend(links.chain(names));
    }

    /// Sorts the paths, and drops each that a folder above it already covers in the same way.
    pub(super) fn tidy(&mut self) {
        self.guarded.sort();
        self.guarded.dedup();
        let mut kept = Vec::<Guarded>::new();
        for next in std::mem::take(&mut self.guarded) {
            let covers = |it: &Guarded| {
                let is_enough = it.cover == next.cover && it.cover != Cover::None;
                is_enough && next.path.starts_with(&it.path)
            };
            if !kept.iter().any(covers) {
                kept.push(next);
            }
        }
        self.guarded = kept;
    }
}
