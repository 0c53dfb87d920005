//! What is known of a run before its command starts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Text;

/// Where the names of files come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Level {
    /// From the objects that the operations used.
    Kernel,
    /// From the calls' arguments and descriptors, which the command can race.
    Syscall,
}

/// One mount of the sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mount {
    /// Where the sandbox sees it.
    pub path: Text,
    /// The filesystem's type.
    pub fstype: String,
    /// Whether changes to it are real.
    pub live: bool,
    /// Where the names of its files come from.
    pub level: Level,
}

impl Mount {
    /// A mount with the given properties.
    pub fn new(path: Text, fstype: String, live: bool, level: Level) -> Self {
        Self {
            path,
            fstype,
            live,
            level,
        }
    }
}

/// One policy file, as it was given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PolicyText {
    /// The file's name, or a name such as `@builtin`.
    pub name: String,
    /// Its TOML.
    pub text: String,
}

/// The first record of every recording.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Header {
    /// A random name for the run.
    pub run_id: String,
    /// When it started: RFC 3339, UTC.
    pub started: String,
    /// Its place among the runs of its key. The first release did not number runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sequence: Option<crate::Sequence>,
    /// An authority's token for [`Self::start_statement`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<crate::Token>,
    /// The caller's `--label`s.
    pub labels: BTreeMap<String, String>,
    /// The command and its arguments.
    pub command: Vec<Text>,
    /// The folder that it started in.
    pub cwd: Text,
    /// The workspace: `$WORKSPACE` in a policy.
    pub workspace: Text,
    /// The command's home folder, with symbolic links resolved: `~` in a policy.
    pub home: Text,
    /// Further folders that `~` stands for: the command's `HOME`, where the caller set another.
    #[serde(default)]
    pub other_homes: Vec<Text>,
    /// The git folder of the workspace's repository, wherever it lies: `$GIT_DIR` in a policy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git_dir: Option<Text>,
    /// Symbolic links that were there when the run began, each with every path that it led through
    /// and to. A rule on the first holds for the second.
    pub links: Vec<(Text, Text)>,
    /// Pairs of paths that the host's mounts make one file or folder. A rule on either holds for the other.
    #[serde(default)]
    pub bind_mounts: Vec<(Text, Text)>,
    /// Where links were looked for. A name `*` stands for any one, and a last `**` for all below.
    #[serde(default)]
    pub searched: Vec<Text>,
    /// The folders, written in the same way, that a search ending in `**` had no time to list.
    #[serde(default)]
    pub unsearched: Vec<Text>,
    /// The kinds of event that were recorded.
    #[serde(default)]
    pub kinds: crate::Coverage,
    /// The user that it ran as.
    pub uid: u32,
    /// The group that it ran as.
    pub gid: u32,
    /// The names of the environment variables that it was given.
    pub env: Vec<Text>,
    /// The sandbox's settings, for people: `root`, `net`, limits. Programs use methods such as [`Self::net`].
    pub sandbox: BTreeMap<String, String>,
    /// The sandbox's mounts. The longest path that covers a file gives that file's level.
    pub mounts: Vec<Mount>,
    /// Whether the content of changed files and the terminal output are stored.
    pub content: bool,
    /// The files that held a secret when the run began: `$SECRETS` in a policy. `None` if the
    /// recorder did not look for any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_files: Option<Vec<Text>>,
    /// The scripts that a coding agent's settings named then: `$AGENT_SCRIPTS` in a policy.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub agent_scripts: Vec<Text>,
    /// The hooks, status lines, servers and plugins that the agent CLI's settings held then.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub configured: Vec<crate::Configured>,
    /// The policies that the run was given: `@sealed`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<PolicyText>,
    /// The agent's profile, if it came from a file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<PolicyText>,
    /// Whether the verifier was given that profile too. No recording can set this.
    #[serde(skip)]
    #[doc(hidden)]
    pub trusts_profile: bool,
    /// The paths that the command could neither read nor make, with all below them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden: Vec<Text>,
    /// The paths that it could read, but neither change nor make.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub read_only: Vec<Text>,
    /// What this recorder does not record, as sentences.
    pub not_covered: Vec<String>,
    /// The kernel's release.
    pub kernel: String,
    /// The recorder's name and version.
    pub recorder: String,
    /// The BLAKE3 hash of the probe object, in hex.
    pub probes: String,
    /// The hooks that gave file names: `fsnotify`, `fentry`, `lsm`, `kprobe` or `none`.
    pub names: String,
}
