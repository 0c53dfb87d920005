//! Looks up users, groups and hosts as the rest of the system does.
//!
//! glibc loads a module for each source in nsswitch.conf, such as sssd or mDNS. A static program cannot
//! safely load one that was built for another glibc, so a static deed asks the system's `getent`.

use std::ffi::CString;
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs as _};
use std::path::PathBuf;
use std::process::Command;

use nix::unistd::{self, Group, User};

/// An entry of the user database.
pub(crate) struct Account {
    pub(crate) name: String,
    pub(crate) gid: u32,
    pub(crate) home: PathBuf,
    pub(crate) shell: PathBuf,
}

pub(crate) fn account(uid: u32) -> Option<Account> {
    let Some(entry) = getent("passwd", &uid.to_string()) else {
        let user = User::from_uid(uid.into()).ok()??;
        return Some(Account {
            name: user.name,
            gid: user.gid.into(),
            home: user.dir,
            shell: user.shell,
        });
    };
    let [name, _, _, gid, _, home, shell] = entry.trim_end().split(':').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    Some(Account {
        name: name.into(),
        gid: gid.parse().ok()?,
        home: home.into(),
        shell: shell.into(),
    })
}

/// All the groups that a login would give `account`, its own among them.
pub(crate) fn groups(account: &Account) -> io::Result<Vec<u32>> {
    let Some(entry) = getent("initgroups", &account.name) else {
        let groups = unistd::getgrouplist(&CString::new(&*account.name)?, account.gid.into())?;
        return Ok(groups.into_iter().map(u32::from).collect());
    };
    // The name, which may hold spaces and digits, comes before the ids.
    let ids = entry.strip_prefix(&account.name).unwrap_or_default();
    let ids = ids.split_whitespace().filter_map(|id| id.parse().ok());
    let others = ids.filter(|id| *id != account.gid);
    Ok([account.gid].into_iter().chain(others).collect())
}

pub(crate) fn group_name(gid: u32) -> Option<String> {
    match getent("group", &gid.to_string()) {
        Some(entry) => Some(entry.split_once(':')?.0.into()),
        None => Some(Group::from_gid(gid.into()).ok()??.name),
    }
}

/// The addresses of `host`, in the order in which to try them.
pub(crate) async fn addresses(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    if let Ok(address) = host.parse::<IpAddr>() {
        return Ok(vec![(address, port).into()]);
    }
    let host = host.to_owned();
    let look_up = move || {
        let Some(entries) = getent("ahosts", &host) else {
            return Ok((host, port).to_socket_addrs()?.collect());
        };
        if entries.is_empty() {
            return Err(io::Error::other("the name is not known"));
        }
        let streams = entries
            .lines()
            .filter_map(|line| line.split_once(" STREAM"));
        let addresses = streams.filter_map(|(address, _)| address.trim().parse::<IpAddr>().ok());
        Ok(addresses.map(|address| (address, port).into()).collect())
    };
    tokio::task::spawn_blocking(look_up).await?
}

/// What `getent` prints, which is nothing for an unknown key. `None` says to ask the C library:
/// either deed is not static, or the system has no glibc and so no modules.
fn getent(database: &str, key: &str) -> Option<String> {
    // SAFETY: this only reads the auxiliary vector, in which a static program has no loader's address.
    if unsafe { libc::getauxval(libc::AT_BASE) } != 0 {
        return None;
    }
    let mut getent = Command::new("getent");
    // The caller's PATH must not choose a program for root.
    getent
        .env_clear()
        .env("PATH", "/usr/bin:/bin:/run/current-system/sw/bin");
    let output = getent.args([database, "--", key]).output().ok()?;
    let answered = matches!(output.status.code(), Some(0 | 2));
    answered.then(|| String::from_utf8_lossy(&output.stdout).into())
}
