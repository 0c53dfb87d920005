//! Gives the sandbox a GnuPG home with the caller's public keys, and finds the agent that has the secret ones.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::error::GatewayError;
use crate::{Caller, StagedFile};

/// What `gpgconf --list-dirs socketdir` ends in for the sandbox's GnuPG home: a hash of its path.
const SOCKET_SUBFOLDER: &str = "gnupg/d.reb5quk3ibtmpfjdqybuoijt";

pub(super) struct Gnupg {
    /// The agent's restricted socket, which never gives out a secret key.
    pub(super) socket: PathBuf,
    /// The files of the sandbox's GnuPG home, by name.
    pub(super) home: Vec<(&'static str, Vec<u8>)>,
    /// The caller's files and folders of secret keys.
    pub(super) secret_keys: Vec<PathBuf>,
}

impl Gnupg {
    /// Starts the caller's agent if it is not running, as gpg itself would.
    pub(super) fn of(caller: &Caller) -> Result<Self, GatewayError> {
        let folder = |name| {
            let line = run(caller, "gpgconf", &["--list-dirs", name])?;
            Ok::<PathBuf, GatewayError>(OsString::from_vec(line.trim_ascii_end().into()).into())
        };
        let (home, socket) = (folder("homedir")?, folder("agent-extra-socket")?);
        run(caller, "gpgconf", &["--launch", "gpg-agent"])?;
        if !socket.metadata().is_ok_and(|it| it.file_type().is_socket()) {
            return Err(GatewayError::NoGpgSocket(socket.as_path().into()));
        }
        let public_keys = run(caller, "gpg", &["--batch", "--export"])?;
        let read = |name| std::fs::read(home.join(name)).unwrap_or_default();
        let files = caller.act(|| ["gpg.conf", "trustdb.gpg"].map(read));
        let [settings, trust] = files.map_err(std::io::Error::other)?;

        // Its other settings may name files and programs that the sandbox lacks.
        let names_key = |line: &&[u8]| {
            let line = line.trim_ascii_start();
            line.starts_with(b"default-key") || line.starts_with(b"local-user")
        };
        let settings = settings.split(|byte| *byte == b'\n').filter(names_key);
        let settings = Vec::from_iter(settings.chain([&b"no-autostart\n"[..]])).join(&b'\n');
        let files = [
            ("pubring.gpg", public_keys),
            ("gpg.conf", settings),
            ("trustdb.gpg", trust),
        ];
        let secret_keys = ["private-keys-v1.d", "secring.gpg"].map(|name| home.join(name));
        Ok(Self {
            socket,
            home: Vec::from_iter(files.into_iter().filter(|(_, it)| !it.is_empty())),
            secret_keys: secret_keys
                .iter()
                .flat_map(|it| it.canonicalize())
                .collect(),
        })
    }
}

/// gpg looks for its agent below /run/user if it can have a folder there. A file in that folder's
/// place sends it back to its home.
pub(super) fn socket_folder_block(caller: &Caller) -> Option<StagedFile> {
    let runtime = Path::new("/run/user").join(caller.uid.to_string());
    let block = StagedFile::file(runtime.join(SOCKET_SUBFOLDER), "", 0o644);
    runtime.is_dir().then_some(block)
}

/// Runs a program as the caller, and returns what it printed.
fn run(caller: &Caller, program: &str, arguments: &[&str]) -> Result<Vec<u8>, GatewayError> {
    let failed = |why: &[u8]| GatewayError::Gpg {
        command: format!("{program} {}", arguments.join(" ")),
        why: why.trim_ascii().into(),
    };
    let mut command = Command::new(program);
    command.args(arguments).uid(caller.uid).gid(caller.gid);
    command.env_clear().envs(&caller.environment);
    let output = command.stdin(Stdio::null()).output();
    let output = output.map_err(|error| failed(error.to_string().as_bytes()))?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(failed(&output.stderr)),
    }
}
