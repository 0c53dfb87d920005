//! Takes one snapshot of one tree: a walk that hands its files to hashing threads.

use std::num::NonZero;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};
use std::thread;
use std::time::SystemTime;

use deed_evidence::FileType;
use rustix::fs;
use rustix::io::{Errno, Result};

use super::content::{is_generated, is_hook};
use super::hash::{Job, Pass};
use super::listing::{Clock, Entry, Fault, Listing, Position, ctime};
use super::touched::{Scope, Touched};
use super::walk::{self, Identity, MOST_NAMES, Step, Walk};

const MOST_THREADS: usize = 8;
/// Each waiting job may hold a folder open.
const WAITING_JOBS: usize = 128;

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

impl Scan<'_> {
    pub(super) fn run(&self) -> Listing {
        let (jobs, queue) = mpsc::sync_channel::<(usize, Job)>(WAITING_JOBS);
        let (report, results) = mpsc::channel();
        let queue = Mutex::new(queue);
        let next_job = || queue.lock().ok()?.recv().ok();
        let mut listing = Listing::default();
        thread::scope(|scope| {
            let threads = thread::available_parallelism().map_or(1, NonZero::get);
            for _ in 0..threads.min(MOST_THREADS) {
                scope.spawn(|| {
                    let mut buffer = Vec::new();
                    while let Some((index, job)) = next_job() {
                        let entry = self.pass.read(&job, self.id_shift, &mut buffer);
                        report
                            .send((index, entry))
                            .expect("the receiver outlives the threads");
                    }
                });
            }
            self.walk(&mut listing, |listing, index, job| {
                jobs.send((index, job))
                    .expect("the queue outlives the walk");
                for (index, entry) in results.try_iter() {
                    listing.entries[index] = entry;
                }
            });
            drop(jobs);
        });
        for (index, entry) in results.try_iter() {
            listing.entries[index] = entry;
        }
        listing
    }

    fn walk(&self, listing: &mut Listing, mut read: impl FnMut(&mut Listing, usize, Job)) {
        let mut walk = Walk::new(self.top, self.path);
        let mut earlier = self.earlier.cursor();
        let mut folders = vec![Folder {
            scope: self.touched.map_or(Scope::Whole, |_| Scope::Top),
            generated: false,
            device: None,
        }];
        // The names in the folders entered so far, which bounds the listing.
        let mut names_listed = 0;
        while let Some(step) = walk.step() {
            folders.truncate(step.depth + 1);
            let parent = folders[step.depth];
            let position = Position {
                depth: step.depth,
                name: &step.name.bytes,
            };
            let earlier = earlier.follow(position);
            if self.hidden.has_path(walk.path()) {
                continue;
            }
            let stat = match step.stat() {
                Ok(stat) if self.hidden.identities.contains(&walk::identity(&stat)) => continue,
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
            let mut entry = Entry::new(&stat, self.id_shift);
            // The top of a layer keeps its owner in the sandbox, even where the rest is nobody's.
            if step.depth == 0 && stat.st_uid < self.id_shift {
                (entry.uid, entry.gid) = (stat.st_uid, stat.st_gid);
            }
            entry.disturbed = self.still_since.is_some_and(|start| ctime(&stat) > start);

            if entry.file_type() == FileType::File && stat.st_nlink > 1 {
                #[allow(clippy::useless_conversion, reason = "u32 on some architectures")]
                let (index, count) = (listing.entries.len(), stat.st_nlink.into());
                listing.linked.push((index, walk::identity(&stat), count));
            }
            if entry.file_type() == FileType::Dir {
                let folder = Folder {
                    scope: self.touched.map_or(Scope::Whole, |touched| {
                        touched.scope(parent.scope, position.name)
                    }),
                    generated: parent.generated || is_generated(position.name),
                    device: Some(stat.st_dev),
                };
                let is_mount = folder.device != parent.device;
                let entered =
                    self.enter(&mut walk, &step, folder.scope, is_mount, &mut names_listed);
                entry.fault = entered.err().map(|errno| match errno {
                    Errno::NOENT => Fault::Gone,
                    errno => Fault::Unread(errno),
                });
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
                read(listing, index, job);
            }
        }
    }

    fn enter(
        &self,
        walk: &mut Walk,
        step: &Step,
        scope: Scope,
        is_mount: bool,
        names_listed: &mut usize,
    ) -> Result<()> {
        let folder = step.open_folder()?;
        if is_mount && is_kernel_interface(&folder)? {
            return Err(Errno::NOTSUP);
        }
        let names = match self.touched.and_then(|touched| touched.names(scope)) {
            Some(names) => names,
            None => walk::names_in(&folder)?,
        };
        if *names_listed + names.len() > MOST_NAMES {
            return Err(Errno::TOOBIG);
        }
        *names_listed += names.len();
        walk.enter(folder, names)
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
