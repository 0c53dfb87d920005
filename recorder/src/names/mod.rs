//! Finds the other names that files have when a run begins. An event gives only the path that the
//! kernel used, and a rule may name the same file by a symbolic link, a bind mount or a hard link.

mod bind_mounts;
mod files;
mod hard_links;
mod origins;
mod search;
mod symlinks;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use deed_evidence::{Gap, Header, Text, Witness};

use crate::sandbox::{self, Root, Sandbox, SandboxError, SandboxSpec};
use crate::snapshot::Snapshots;
use files::Files;
pub(crate) use hard_links::HardLinks;
use search::{Budget, Search};

/// Listed whole on every run, as are the folders in `PATH`.
const SYSTEM: [&str; 8] = [
    "/*",
    "/etc/*",
    "/var/*",
    "/usr/bin/*",
    "/usr/sbin/*",
    "/usr/local/bin/*",
    "/usr/local/sbin/*",
    "~/*",
];

/// A little less than the frames of links can hold.
const MOST_LINK_BYTES: usize = 120 << 20;

/// Adds the symbolic links and bind mounts to `header`. Hard links are sealed only if the run uses them.
/// `places` are those that a policy names, as [`crate::Options::places`] describes them.
pub(crate) fn find(
    spec: &SandboxSpec,
    sandbox: &Sandbox,
    snapshots: &Snapshots,
    places: &[Text],
    header: &mut Header,
) -> Result<(HardLinks, Option<Gap>), SandboxError> {
    let mounts = sandbox::visible_mounts()?;
    let shown = match spec.root {
        Root::Host => vec!["/".into()],
        Root::Clean | Root::Image => [&spec.live[..], &spec.copied].concat(),
    };
    header.bind_mounts = bind_mounts::pairs(&mounts, &shown);

    let remote = mounts.iter().filter(|mount| !mount.is_local());
    let remote: Vec<_> = remote.map(|mount| mount.path.clone()).collect();
    let patterns = patterns(spec, places, header);
    let workspace = path(&header.workspace);
    let homes: Vec<_> = homes(header).collect();
    let live = snapshots.links();

    let points = sandbox.mounts().iter().map(|mount| &*mount.path);
    let files = Files::new(sandbox.layers(), points.collect());
    let mut search = Search::new(files, &spec.live, &remote);
    sandbox.inside(|| {
        search.follow_all(&live.symbolic);
        search.walk(workspace, Budget::WORKSPACE);
        for top in homes.iter().copied().chain([Path::new("/etc")]) {
            search.walk(top, Budget::SETTINGS);
        }
        patterns.iter().for_each(|pattern| search.expand(pattern));
    })?;
    let mut files = std::mem::take(&mut search.files);
    if spec.root != Root::Host && !spec.live.is_empty() {
        // A live file may be a hard link to one of the host's that the sandbox does not show.
        let mut host = Search::new(Files::default(), &spec.live, &remote);
        let in_home = |pattern: &&PathBuf| homes.iter().any(|home| pattern.starts_with(home));
        if !live.hard.is_empty() {
            let patterns = patterns.iter().filter(in_home);
            patterns.for_each(|pattern| host.expand(pattern));
        }
        files.append(&mut host.files);
    }
    let hard_links = HardLinks::new(live.hard, files, spec.live.clone(), shown);

    (header.searched, header.unsearched) = search.coverage();
    header.links.extend(search.into_links());
    Ok((hard_links, limit(&mut header.links)))
}

fn path(text: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(text))
}

fn homes(header: &Header) -> impl Iterator<Item = &Path> {
    let homes = [&header.home].into_iter().chain(&header.other_homes);
    homes.map(|home| path(home))
}

/// The patterns that are followed to their ends however large their folders are, as absolute paths.
fn patterns(spec: &SandboxSpec, places: &[Text], header: &Header) -> Vec<PathBuf> {
    let programs = spec.env.iter().filter(|(name, _)| name == "PATH");
    let programs = programs.flat_map(|(_, folders)| std::env::split_paths(folders));
    let mut patterns: Vec<_> = programs.map(|folder| folder.join("*")).collect();
    let found = header.secret_files.iter().flatten();
    let places = places.iter().chain(found).chain(&header.agent_scripts);
    let places = places.map(|place| path(place));
    for place in places.chain(SYSTEM.map(Path::new)) {
        if let Ok(rest) = place.strip_prefix("~") {
            patterns.extend(homes(header).map(|home| home.join(rest)));
        } else if let Ok(rest) = place.strip_prefix("$WORKSPACE") {
            patterns.push(path(&header.workspace).join(rest));
        } else if let Ok(rest) = place.strip_prefix("$GIT_DIR") {
            patterns.extend(header.git_dir.iter().map(|top| path(top).join(rest)));
        } else {
            patterns.push(place.into());
        }
    }
    patterns.retain(|pattern| pattern.is_absolute());
    patterns.sort();
    patterns.dedup();
    patterns
}

/// Drops the links that the evidence has no room for.
fn limit(links: &mut Vec<(Text, Text)>) -> Option<Gap> {
    let mut bytes = 0;
    let room = links.iter().position(|(name, target)| {
        bytes += name.len() + target.len() + 8;
        bytes > MOST_LINK_BYTES
    })?;
    links.truncate(room);
    let detail = "there are too many symbolic links to seal, so a file may have further names";
    Some(Gap::new(Witness::Events, "too_many_links", detail))
}

/// Whether a path is a view of the kernel or a device, and so no stored file.
fn is_kernel_path(path: &Path) -> bool {
    let is_below = |top| path.starts_with(top);
    ["/dev", "/proc", "/sys"].into_iter().any(is_below) && !is_below("/dev/shm")
}
