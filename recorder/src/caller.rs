//! Who asked for a run: the user that the command runs as and that its evidence belongs to.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::{fmt, io, thread};

use nix::unistd;
use rustix::process::{DumpableBehavior, Gid, Uid, set_dumpable_behavior};
use rustix::thread::{
    CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_no_new_privs,
    set_thread_groups, set_thread_res_gid, set_thread_res_uid,
};

use crate::SetupError;
pub(crate) use crate::name_service::account;
use crate::{name_service, pass_on_panic};

/// In a trial's recorder, it holds the [`Caller::ids`] of the campaign's user. The lender sets it.
pub(crate) const ON_BEHALF_OF: &str = "DEED_ON_BEHALF_OF";

/// What a caller who is really root keeps, so as to use any user's files as before.
const FILE_ACCESS: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::DAC_READ_SEARCH)
    .union(CapabilitySet::FOWNER);

/// The user that a command runs as.
#[derive(Clone)]
#[non_exhaustive]
pub struct Caller {
    /// Their user id.
    pub uid: u32,
    /// Their group id.
    pub gid: u32,
    /// Their further groups.
    pub groups: Vec<u32>,
    /// Their home folder, with symbolic links resolved.
    pub home: PathBuf,
    /// Their whole environment, secrets and all.
    pub environment: BTreeMap<OsString, OsString>,
}

impl Caller {
    /// A user whose home is the environment's `HOME`, or else their account's.
    pub fn new(
        uid: u32,
        gid: u32,
        groups: Vec<u32>,
        environment: BTreeMap<OsString, OsString>,
    ) -> Self {
        let named = environment.get(&OsString::from("HOME")).map(PathBuf::from);
        let home = named.filter(|home| home.is_absolute());
        let home = home
            .or_else(|| Some(account(uid)?.home))
            .unwrap_or_else(|| "/".into());
        let home = home.canonicalize().unwrap_or(home);
        Self {
            uid,
            gid,
            groups,
            home,
            environment,
        }
    }

    /// The user of this process; under sudo, the one who called sudo.
    pub fn current() -> Result<Self, SetupError> {
        let mut environment: BTreeMap<_, _> = std::env::vars_os().collect();
        let uid = unistd::getuid();
        let Some(sudo_uid) = Self::sudo_uid().filter(|sudo_uid| uid.is_root() && *sudo_uid != 0)
        else {
            let groups = unistd::getgroups().map_err(|errno| SetupError::Caller(errno.into()))?;
            let groups = groups.into_iter().map(u32::from).collect();
            return Ok(Self::new(
                uid.into(),
                unistd::getgid().into(),
                groups,
                environment,
            ));
        };
        let user = account(sudo_uid).ok_or(SetupError::UnknownUser(sudo_uid))?;
        let groups = name_service::groups(&user).map_err(SetupError::Caller)?;
        // sudo made these root's.
        environment.remove(&OsString::from("MAIL"));
        environment.extend([
            ("HOME".into(), user.home.into()),
            ("SHELL".into(), user.shell.into()),
            ("USER".into(), user.name.clone().into()),
            ("LOGNAME".into(), user.name.into()),
        ]);
        let gid = number("SUDO_GID").unwrap_or(user.gid);
        Ok(Self::new(sudo_uid, gid, groups, environment))
    }

    /// The user that sudo says it was called by.
    pub fn sudo_uid() -> Option<u32> {
        number("SUDO_UID")
    }

    /// Makes this process the caller's for good. If the caller is really root, it keeps that id and its
    /// access to files, but no other capability. Call it before starting threads.
    #[doc(hidden)]
    pub fn give_up_root(&self) -> Result<(), SetupError> {
        let give_up = || -> io::Result<()> {
            let mut kept = capabilities(None)?.permitted & FILE_ACCESS;
            if self.uid != 0 {
                let (uid, gid) = (self.uid.into(), self.gid.into());
                unistd::setgroups(&Vec::from_iter(self.groups.iter().map(|&it| it.into())))?;
                unistd::setresgid(gid, gid, gid)?;
                unistd::setresuid(uid, uid, uid)?;
                kept = CapabilitySet::empty();
            }
            let sets = CapabilitySets {
                effective: kept,
                permitted: kept,
                inheritable: CapabilitySet::empty(),
            };
            set_capabilities(None, sets)?;
            set_no_new_privs(true)?;
            // Else the caller's other processes could trace this one, and use its way to root.
            Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
        };
        give_up().map_err(SetupError::Caller)
    }

    /// The user, group and further groups, as JSON.
    pub(crate) fn ids(&self) -> String {
        serde_json::json!((self.uid, self.gid, &self.groups)).to_string()
    }

    /// The user whose campaign this process records a trial for, if a lender started it. The trial's
    /// command runs as root, but its evidence is made, and its mounts are found, with this user's rights.
    pub(crate) fn of_campaign() -> Option<Self> {
        let (uid, gid, groups) = serde_json::from_str(&std::env::var(ON_BEHALF_OF).ok()?).ok()?;
        Some(Self::new(uid, gid, groups, BTreeMap::new()))
    }

    /// The caller with the ids that the command has on the host, where the sandbox's are shifted.
    pub(crate) fn shifted(&self, id_shift: u32) -> Self {
        let mut shifted = self.clone();
        if self.uid != 0 {
            let own = [&mut shifted.uid, &mut shifted.gid];
            (shifted.groups.iter_mut().chain(own)).for_each(|id| *id += id_shift);
        }
        shifted
    }

    /// Does `work` with the caller's rights and not root's, on a thread that ends with it.
    #[doc(hidden)]
    pub fn act<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T, SetupError> {
        if self.uid == unistd::geteuid().as_raw() {
            return Ok(work());
        }
        let acting = || -> io::Result<T> {
            let groups: Vec<_> = self.groups.iter().copied().map(Gid::from_raw).collect();
            set_thread_groups(&groups)?;
            // Only the effective ids: with the real ones, the caller could signal this thread.
            set_thread_res_gid(None, Gid::from_raw(self.gid), None)?;
            set_thread_res_uid(None, Uid::from_raw(self.uid), None)?;
            Ok(work())
        };
        let result = thread::scope(|scope| scope.spawn(acting).join());
        result
            .unwrap_or_else(pass_on_panic)
            .map_err(SetupError::Caller)
    }
}

/// Leaves out the environment, which holds secrets.
impl fmt::Debug for Caller {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = out.debug_struct("Caller");
        out.field("uid", &self.uid)
            .field("gid", &self.gid)
            .field("home", &self.home);
        out.finish_non_exhaustive()
    }
}

/// To the kernel the largest id means "leave it as it is", which here would be root.
fn number(variable: &str) -> Option<u32> {
    std::env::var(variable)
        .ok()?
        .parse()
        .ok()
        .filter(|id| *id != u32::MAX)
}
