//! Takes one snapshot of one tree: a walk that hands its files to hashing threads. Where an earlier
//! snapshot shows how a large tree is shaped, the walk also hands its branches to other walkers.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender, SyncSender};
use std::thread;
use std::time::SystemTime;

use deed_evidence::FileType;
use rustix::fs;
use rustix::io::{Errno, Result};

use super::content::{is_generated, is_hook};
use super::hash::{Job, Pass};
use super::listing::{Clock, Cursor, Entry, Fault, Listing, Position, ctime};
use super::pool::{self, THREADS};
use super::touched::{Scope, Touched};
use super::walk::{self, Identity, MOST_NAMES, Step, Walk};

/// A smaller tree has one walker.
const LARGE_TREE: usize = 2048;
/// A smaller branch is walked sooner than it is handed over.
const SMALLEST_BRANCH: usize = 8;

/// What no snapshot may look at.
#[derive(Clone, Default)]
pub(super) struct Hidden {
    pub(super) paths: Vec<PathBuf>,
    pub(super) identities: Vec<Identity>,
}

impl Hidden {
    pub(super) fn has_path(&self, path: &Path) -> bool {
        self.paths
            .iter()
            .any(|hidden| hidden.as_os_str() == path.as_os_str())
    }
}

pub(super) struct Scan<'a> {
    pub(super) top: &'a OwnedFd,
    pub(super) path: &'a Path,
    pub(super) hidden: &'a Hidden,
    pub(super) pass: &'a Pass<'a>,
    /// The earlier snapshot of the same tree; or that of an earlier run, or empty.
    pub(super) earlier: &'a Listing,
    /// The part of the tree to list; `None` for all.
    pub(super) touched: Option<&'a Touched>,
    pub(super) id_shift: u32,
    /// When the run began, if the tree should not have changed since.
    pub(super) still_since: Option<SystemTime>,
}

/// What holds for all the names in a folder.
#[derive(Clone, Copy)]
struct Folder {
    scope: Scope,
    generated: bool,
    device: Option<u64>,
}

/// A file to read, and where to send its entry with its place in a listing.
type Reading = (Job, usize, Sender<(usize, Entry)>);

/// All below one folder, for another walker.
struct Branch<'a> {
    /// The folder's place in the trunk's listing.
    index: usize,
    handle: OwnedFd,
    path: PathBuf,
    depth: usize,
    folder: Folder,
    earlier: Cursor<'a>,
}

/// One thread's part in a scan.
#[derive(Clone)]
struct Walker<'a> {
    scan: &'a Scan<'a>,
    readers: SyncSender<Reading>,
    /// Only the trunk's walker has them.
    others: Option<SyncSender<Branch<'a>>>,
    /// The names in the folders that all walkers have entered, which bounds the listing.
    names_listed: &'a AtomicUsize,
}

impl Scan<'_> {
    pub(super) fn run(&self) -> Listing {
        let names_listed = AtomicUsize::new(0);
        let (report, reports) = mpsc::channel();
        let read = |(job, index, results): Reading, buffer: &mut Vec<u8>| {
            let _ = results.send((index, self.pass.read(&job, self.id_shift, buffer)));
        };
        let mut trunk = thread::scope(|scope| {
            let mut walker = Walker {
                scan: self,
                readers: pool::start(scope, read),
                others: None,
                names_listed: &names_listed,
            };
            if self.earlier.entries.len() >= LARGE_TREE {
                let (other, report) = (walker.clone(), &report);
                walker.others = Some(pool::start(scope, move |branch: Branch, (): &mut ()| {
                    let _ = report.send((branch.index, other.branch(branch)));
                }));
            }
            let top = Folder {
                scope: self.touched.map_or(Scope::Whole, |_| Scope::Top),
                generated: false,
                device: None,
            };
            let walk = Walk::new(self.top, self.path);
            walker.list(walk, 0, vec![top], self.earlier.cursor())
        });
        let mut branches = Vec::new();
        for (index, listed) in reports.try_iter() {
            match listed {
                Ok(listing) => branches.push((index, listing)),
                Err(errno) => trunk.entries[index].fault = Some(unentered(errno)),
            }
        }
        trunk.grafted(branches)
    }
}

impl<'a> Walker<'a> {
    fn branch(&self, branch: Branch<'a>) -> Result<Listing> {
        let mut walk = Walk::below(&branch.path);
        self.enter(&mut walk, branch.handle, branch.folder.scope)?;
        let folders = vec![branch.folder; 2];
        Ok(self.list(walk, branch.depth, folders, branch.earlier))
    }

    /// `walk` counts its depths from a folder at the depth `base`. `folders` has what holds at each of them.
    fn list(
        &self,
        mut walk: Walk,
        base: usize,
        mut folders: Vec<Folder>,
        mut cursor: Cursor<'a>,
    ) -> Listing {
        let (scan, mut listing) = (self.scan, Listing::default());
        let (report, results) = mpsc::channel();
        while let Some(step) = walk.step() {
            folders.truncate(step.depth + 1);
            let parent = folders[step.depth];
            let position = Position {
                depth: base + step.depth,
                name: &step.name.bytes,
            };
            let earlier = cursor.follow(position);
            if scan.hidden.has_path(walk.path()) {
                continue;
            }
            let stat = match step.stat() {
                Ok(stat) if scan.hidden.identities.contains(&walk::identity(&stat)) => continue,
                Ok(stat) => stat,
                Err(Errno::NOENT) => continue,
                Err(errno) => {
                    let fault = Some(Fault::Unseen(errno));
                    listing.push(
                        position,
                        Entry {
                            fault,
                            ..Entry::default()
                        },
                    );
                    continue;
                }
            };
            let mut entry = Entry::new(&stat, scan.id_shift);
            // The top of a layer keeps its owner in the sandbox, even where the rest is nobody's.
            if step.depth == 0 && stat.st_uid < scan.id_shift {
                (entry.uid, entry.gid) = (stat.st_uid, stat.st_gid);
            }
            entry.disturbed = scan.still_since.is_some_and(|start| ctime(&stat) > start);

            if entry.file_type() == FileType::File && stat.st_nlink > 1 {
                #[allow(clippy::useless_conversion, reason = "u32 on some architectures")]
                let (index, count) = (listing.entries.len(), stat.st_nlink.into());
                listing.linked.push((index, walk::identity(&stat), count));
            }
            if entry.file_type() == FileType::Dir {
                let folder = Folder {
                    scope: scan.touched.map_or(Scope::Whole, |touched| {
                        touched.scope(parent.scope, position.name)
                    }),
                    generated: parent.generated || is_generated(position.name),
                    device: Some(stat.st_dev),
                };
                let is_mount = folder.device != parent.device;
                let entered = open(&step, is_mount).and_then(|handle| {
                    let Some(others) = self.others_for(&cursor, position.depth) else {
                        return self.enter(&mut walk, handle, folder.scope);
                    };
                    let branch = Branch {
                        index: listing.entries.len(),
                        handle,
                        path: walk.path().into(),
                        depth: position.depth,
                        folder,
                        earlier: cursor.clone(),
                    };
                    others.send(branch).expect("the walkers outlive the trunk");
                    Ok(())
                });
                entry.fault = entered.err().map(unentered);
                folders.push(folder);
                listing.push(position, entry);
            } else if !entry.has_bytes() {
                listing.push(position, entry);
            } else if let Some(earlier) = earlier.filter(|earlier| still_holds(earlier, &entry)) {
                let mut known = *earlier;
                (known.mtime, known.inode, known.links) = (entry.mtime, entry.inode, entry.links);
                listing.push(position, known);
            } else {
                let index = listing.push(position, entry);
                let generated = parent.generated && !is_hook(position.name);
                let job = Job {
                    step,
                    entry,
                    earlier: earlier.copied(),
                    generated,
                };
                (self.readers.send((job, index, report.clone())))
                    .expect("the readers outlive the walkers");
                for (index, entry) in results.try_iter() {
                    listing.entries[index] = entry;
                }
            }
        }
        drop(report);
        for (index, entry) in results {
            listing.entries[index] = entry;
        }
        listing
    }

    /// The other walkers, if the folder that `cursor` has just passed held a fair share of the work.
    fn others_for(&self, cursor: &Cursor<'_>, depth: usize) -> Option<&SyncSender<Branch<'a>>> {
        let largest = self.scan.earlier.entries.len() / (8 * *THREADS);
        let is_fair =
            |_: &_| (SMALLEST_BRANCH..largest).contains(&cursor.count_below(depth, largest));
        self.others.as_ref().filter(is_fair)
    }

    fn enter(&self, walk: &mut Walk, folder: OwnedFd, scope: Scope) -> Result<()> {
        let names = match self.scan.touched.and_then(|touched| touched.names(scope)) {
            Some(names) => names,
            None => walk::names_in(&folder)?,
        };
        let more = |listed| Some(listed + names.len()).filter(|all| *all <= MOST_NAMES);
        let counted = (self.names_listed).fetch_update(Ordering::Relaxed, Ordering::Relaxed, more);
        counted.map_err(|_| Errno::TOOBIG)?;
        walk.enter(folder, names)
    }
}

fn open(step: &Step, is_mount: bool) -> Result<OwnedFd> {
    let folder = step.open_folder()?;
    if is_mount && is_kernel_interface(&folder)? {
        return Err(Errno::NOTSUP);
    }
    Ok(folder)
}

fn unentered(errno: Errno) -> Fault {
    match errno {
        Errno::NOENT => Fault::Gone,
        errno => Fault::Unread(errno),
    }
}

/// Whether reading the file again could tell nothing new.
fn still_holds(earlier: &Entry, now: &Entry) -> bool {
    earlier.stamp == now.stamp
        && earlier.fault.is_none()
        && (earlier.mode, earlier.uid, earlier.gid) == (now.mode, now.uid, now.gid)
        && (earlier.clock == Clock::Settled || earlier.digest.is_none())
}

/// Reading the files of these filesystems can block, or act on the machine.
fn is_kernel_interface(folder: &OwnedFd) -> Result<bool> {
    const KINDS: [fs::FsWord; 5] = [
        libc::PROC_SUPER_MAGIC as _,
        libc::SYSFS_MAGIC as _,
        libc::DEBUGFS_MAGIC as _,
        libc::TRACEFS_MAGIC as _,
        libc::SECURITYFS_MAGIC as _,
    ];
    Ok(KINDS.contains(&fs::fstatfs(folder)?.f_type))
}
