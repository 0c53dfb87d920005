//! One user's list of runs, in `$DEED_HOME/users/UID/runs`.
//!
//! Each run has a folder, which its recorder keeps locked. In it, `run.json` describes the run,
//! `ended` gets a length of 1 once the command's processes are dead, and `verdict` holds one word.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use deed_evidence::{Header, Text};
use serde::{Deserialize, Serialize};

const NOTE: &str = "run.json";
const ENDED: &str = "ended";
const VERDICT: &str = "verdict";

/// The runs of one user. Use it with that user's rights.
#[derive(Clone)]
pub struct History {
    /// `$DEED_HOME/users/UID`.
    pub(crate) folder: PathBuf,
}

/// A run that has begun, and may have ended.
#[derive(Clone, Serialize, Deserialize)]
pub struct PastRun {
    /// Its random name.
    pub id: String,
    /// When it started: RFC 3339, UTC.
    pub started: String,
    /// Its workspace.
    pub workspace: Text,
    /// The folder that it started in.
    pub cwd: Text,
    /// Its home folder.
    pub home: Text,
    /// Its command, with secrets masked.
    pub command: Vec<Text>,
    /// Where the evidence is while the command runs.
    staged: Text,
    /// Where it goes afterwards.
    evidence: Text,
    #[serde(skip)]
    folder: PathBuf,
}

/// The recorder's hold on its run's folder.
pub(crate) struct OpenRun {
    folder: PathBuf,
    _lock: File,
    ended: File,
}

pub(crate) fn path_of(text: &Text) -> &Path {
    Path::new(OsStr::from_bytes(text))
}

impl History {
    /// The runs of the user `uid`.
    pub fn of(uid: u32) -> Self {
        Self::in_home(&deed_evidence::home(), uid)
    }

    pub(crate) fn in_home(home: &Path, uid: u32) -> Self {
        let folder = home.join(format!("users/{uid}"));
        Self { folder }
    }

    /// All of them, from the one that ended last. One that has not ended counts by its start.
    pub fn runs(&self) -> io::Result<Vec<PastRun>> {
        let names = match fs::read_dir(self.folder.join("runs")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            names => names?,
        };
        let mut runs = Vec::from_iter(names.flatten().filter_map(|it| PastRun::read(it.path())));
        runs.sort_by_cached_key(|run| std::cmp::Reverse(run.last_active()));
        Ok(runs)
    }

    /// Notes how the run `id` was judged as it ended.
    pub fn set_verdict(&self, id: &str, verdict: &str) -> io::Result<()> {
        fs::write(self.folder.join("runs").join(id).join(VERDICT), verdict)
    }

    /// Whether the run `id` is on the list, or is about to be.
    pub fn has(&self, id: &str) -> bool {
        self.folder.join("runs").join(id).exists()
    }

    /// Lists a run that an earlier release recorded.
    pub fn adopt(&self, header: &Header, evidence: &Path) -> io::Result<()> {
        let run = self.open(&header.run_id)?;
        run.ended.set_modified(evidence.metadata()?.modified()?)?;
        run.begin(header, [evidence; 2])
    }

    pub(crate) fn open(&self, id: &str) -> io::Result<OpenRun> {
        let folder = self.folder.join("runs").join(id);
        fs::create_dir_all(&folder)?;
        let lock = File::open(&folder)?;
        lock.lock()?;
        Ok(OpenRun {
            ended: File::create(folder.join(ENDED))?,
            folder,
            _lock: lock,
        })
    }
}

impl PastRun {
    fn read(folder: PathBuf) -> Option<Self> {
        let run: Self = serde_json::from_slice(&fs::read(folder.join(NOTE)).ok()?).ok()?;
        (folder.file_name()? == &*run.id).then_some(Self { folder, ..run })
    }

    /// Whether its recorder is alive.
    pub fn is_running(&self) -> bool {
        let folder = File::open(&self.folder);
        folder.is_ok_and(|it| matches!(it.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
    }

    /// Where its evidence is now.
    pub fn evidence(&self) -> &Path {
        let staged = path_of(&self.staged);
        match staged.exists() {
            true => staged,
            false => path_of(&self.evidence),
        }
    }

    /// How it was judged as it ended, if it got that far.
    pub fn verdict(&self) -> Option<String> {
        fs::read_to_string(self.folder.join(VERDICT)).ok()
    }

    /// When it ended, or else when it began.
    pub fn last_active(&self) -> SystemTime {
        let time = fs::metadata(self.folder.join(ENDED)).and_then(|it| it.modified());
        time.unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// When its last process died, if that was seen. It waits for a killed recorder's keeper to clean up.
    pub(crate) fn ended(&self) -> Option<SystemTime> {
        let file = File::open(self.folder.join(ENDED)).ok()?;
        file.lock_shared().ok()?;
        let about = file.metadata().ok().filter(|it| it.len() > 0)?;
        about.modified().ok()
    }

    pub(crate) fn forget(&self) -> io::Result<()> {
        fs::remove_dir_all(&self.folder)
    }
}

impl OpenRun {
    /// The file that the keeper marks if the recorder is killed.
    pub(crate) fn end_mark(&self) -> PathBuf {
        self.folder.join(ENDED)
    }

    /// Puts the run on the list. `evidence` is where that is during the run, and then after it.
    pub(crate) fn begin(&self, header: &Header, evidence: [&Path; 2]) -> io::Result<()> {
        let run = PastRun {
            id: header.run_id.clone(),
            started: header.started.clone(),
            workspace: header.workspace.clone(),
            cwd: header.cwd.clone(),
            home: header.home.clone(),
            command: header.command.clone(),
            staged: evidence[0].into(),
            evidence: evidence[1].into(),
            folder: PathBuf::new(),
        };
        fs::write(self.folder.join(NOTE), serde_json::to_vec(&run)?)
    }

    /// Marks the time. It takes no room, so it works on a full disk.
    pub(crate) fn end(&self) {
        let _ = self.ended.set_len(1);
    }

    pub(crate) fn has_begun(&self) -> bool {
        self.folder.join(NOTE).exists()
    }

    pub(crate) fn remove(&self) -> io::Result<()> {
        fs::remove_dir_all(&self.folder)
    }
}
