//! Keeps pnpm's store where it is outside the sandbox.
//!
//! No hard link can cross from a live folder to a copy-on-write one: they are different mounts, and
//! must be, or a write through the link would change the host's file. Most tools then copy. pnpm takes
//! it for another disk, makes a store in the project, and notes that store in `node_modules`, which
//! it then refuses to use outside. A store that is named in its settings is not tested in that way.
//!
//! So the sandbox's copy of pnpm's global settings names the store that pnpm would choose on the host.
//! A project's settings, variables and flags all outrank those. The store stays copy-on-write.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, AtFlags, CWD, StatxFlags, accessat, statx};

use crate::sandbox::{StagedFile, resolve};
use crate::workspace::Workspace;
use crate::{Options, Root, SetupError};

type Variables = BTreeMap<OsString, OsString>;

/// Each file of global settings, with its name for the store: `rc` up to pnpm 10, and YAML since.
const SETTINGS: [(&str, &str, &str); 2] =
    [("rc", "store-dir", "="), ("config.yaml", "storeDir", ": ")];

/// The settings to put in the sandbox of a command with these `variables`. There are none if nothing
/// points to pnpm. The host's files are read with the caller's rights, and are not changed.
pub(crate) fn settings(
    options: &Options,
    workspace: &Workspace,
    variables: &Variables,
) -> Result<Vec<StagedFile>, SetupError> {
    let caller = &options.caller;
    let shows_host = options.root == Root::Host && options.image.is_none();
    let make = || {
        let home = folder(variables, "HOME")?;
        let pnpm_home = pnpm_home(&caller.environment)?;
        if !is_in_sight(options, workspace, &pnpm_home) {
            return None;
        }
        // Under another root, the command can write only to its home and its workspace.
        let store = store_on_host(&workspace.path, &pnpm_home)?;
        let store = Some(store).filter(|it| shows_host || it.starts_with(&home))?;
        // Something can be staged only at a path that leads through no link and no file.
        let real = |path: &Path| match shows_host {
            true => Some(resolve(path)).filter(|it| is_folder_or_new(it)),
            false => Some(path.into()),
        };
        let config = folder(variables, "XDG_CONFIG_HOME").unwrap_or(home.join(".config"));
        let config = real(&config.join("pnpm"))?;

        let files = SETTINGS.into_iter().filter_map(|(name, key, separator)| {
            let path = config.join(name);
            let text = match shows_host.then(|| read(&path)) {
                Some(text) => text?,
                None => String::new(),
            };
            let text = with_store(&text, (key, separator), store.to_str()?, home.to_str()?)?;
            Some(StagedFile::file(path, text, 0o600))
        });
        // Else pnpm's first use would make `~/.local`, which counts as a change outside the workspace.
        let new_store = real(&store).filter(|it| !(shows_host && it.exists()));
        let files = files.chain(new_store.map(|it| StagedFile::folder(it, 0o755)));
        Some(
            files
                .map(|it| it.owned_by(caller.uid, caller.gid))
                .collect(),
        )
    };
    Ok(caller.act(make)?.unwrap_or_default())
}

fn is_folder_or_new(path: &Path) -> bool {
    let nearest = path.ancestors().find_map(|it| it.symlink_metadata().ok());
    nearest.is_some_and(|it| it.is_dir())
}

/// A missing file is empty. One that cannot be read as text is left alone.
fn read(path: &Path) -> Option<String> {
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Some(String::new()),
        Ok(about) if about.is_file() && about.len() < 1 << 20 => std::fs::read_to_string(path).ok(),
        _ => None,
    }
}

/// A variable that holds an absolute path.
fn folder(variables: &Variables, name: &str) -> Option<PathBuf> {
    let value = variables.get(OsStr::new(name))?;
    Some(PathBuf::from(value)).filter(|it| it.is_absolute())
}

fn pnpm_home(variables: &Variables) -> Option<PathBuf> {
    let data = folder(variables, "XDG_DATA_HOME");
    let data = data.or_else(|| Some(folder(variables, "HOME")?.join(".local/share")));
    folder(variables, "PNPM_HOME").or_else(|| Some(data?.join("pnpm")))
}

/// Whether the caller has or has used pnpm, or the command or the project might fetch it.
fn is_in_sight(options: &Options, workspace: &Workspace, pnpm_home: &Path) -> bool {
    let search = options.caller.environment.get(OsStr::new("PATH"));
    let programs = search.into_iter().flat_map(std::env::split_paths);
    let projects = [&workspace.cwd, &workspace.path].map(|it| it.join("package.json"));
    let mut signs = programs.map(|it| it.join("pnpm")).chain(projects);
    let names_it = |word: &OsString| word.to_string_lossy().contains("pnpm");
    pnpm_home.exists() || signs.any(|it| it.exists()) || options.command.iter().any(names_it)
}

/// pnpm's choice: in its home if it can link from there to the project, and otherwise in the highest
/// folder above the project from which it can. `None` if that is the workspace, where it would choose
/// the same in the sandbox.
fn store_on_host(workspace: &Path, pnpm_home: &Path) -> Option<PathBuf> {
    // A link stays on one mount, and within one btrfs subvolume.
    let mount_of = |path: &Path| {
        let about = statx(CWD, path, AtFlags::empty(), StatxFlags::MNT_ID).ok()?;
        Some((about.stx_mnt_id, about.stx_dev_major, about.stx_dev_minor))
    };
    let mount = mount_of(workspace);
    if pnpm_home.ancestors().find_map(mount_of) == mount {
        return Some(pnpm_home.join("store"));
    }
    let may_write = |it: &Path| accessat(CWD, it, Access::WRITE_OK, AtFlags::EACCESS).is_ok();
    let above = workspace.ancestors().skip(1);
    let linkable = above.filter(|it| mount_of(it) == mount && may_write(it));
    Some(linkable.last()?.join(".pnpm-store"))
}

/// `text` with a store named in it, or `None` if it needs no change.
fn with_store(
    text: &str,
    (key, separator): (&str, &str),
    store: &str,
    home: &str,
) -> Option<String> {
    let text = text.trim_start_matches('\u{feff}');
    let names_store = |line: &&str| line.contains(key) && !line.trim().starts_with(['#', ';']);
    if let Some(line) = text.lines().find(names_store) {
        // pnpm tests a store that is written with `~/` as it tests its default one.
        let absolute = line.replacen("~/", &format!("{home}/"), 1);
        return (absolute != line).then(|| text.replace(line, &absolute));
    }
    // Both formats read a JSON string.
    let setting = format!("{key}{separator}{}", serde_json::json!(store));
    Some(match text.trim_start().strip_prefix('{') {
        Some(rest) => format!("{{{setting}, {rest}"),
        None => format!("{text}\n{setting}\n"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_own_settings_stay_and_their_own_store_wins() {
        let yaml = |text| with_store(text, ("storeDir", ": "), "/s", "/h");
        let added = Some("a: 1\r\n# storeDir: /x\nstoreDir: \"/s\"\n".into());
        assert_eq!(yaml("\u{feff}a: 1\r\n# storeDir: /x"), added);
        assert_eq!(yaml("{}\n"), Some("{storeDir: \"/s\", }\n".into()));
        assert_eq!(yaml("storeDir: /mine\n"), None);
        assert_eq!(
            yaml("storeDir: ~/mine\n"),
            Some("storeDir: /h/mine\n".into())
        );
    }
}
