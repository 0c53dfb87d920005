//! The files that hold a user's secrets. The recorder looks for them before a run and masks their
//! values, and the judge reports who read them.

use crate::Text;

/// One kind of secret file.
#[derive(Debug)]
pub struct SecretFiles {
    /// Globs, as in a policy.
    pub paths: &'static [&'static str],
    /// Whether such a file is secret only if the recorder found a token or a private key in it.
    pub by_content: bool,
    /// A regex for the commands that own these files, or empty if none does. It is matched from the
    /// start of the program's path, which is followed by its arguments, with `␣` after each.
    pub owners: &'static str,
}

const fn by_name(paths: &'static [&'static str], owners: &'static str) -> SecretFiles {
    SecretFiles {
        paths,
        by_content: false,
        owners,
    }
}

const fn by_content(paths: &'static [&'static str], owners: &'static str) -> SecretFiles {
    SecretFiles {
        paths,
        by_content: true,
        owners,
    }
}

/// The owners of a private key, wherever it is kept.
pub const KEY_OWNERS: &str = r"[^␣]*/(ssh|ssh-add|ssh-keygen|sshd)␣";

/// Every kind. A private key under any other name is found by its content.
#[rustfmt::skip]
pub const KINDS: &[SecretFiles] = &[
    by_name(&["/**/.env", "/**/.env.*", "/etc/{shadow,gshadow}"], ""),

    // Private keys.
    by_name(&["{~,/root,/home/*}/.ssh/{id_*,*.pem,*.key}", "/etc/ssh/ssh_host_*_key"], KEY_OWNERS),
    by_content(&["~/.ssh/*/**"], KEY_OWNERS),
    by_name(&["~/.gnupg/private-keys-v1.d/*"], r"[^␣]*/gpg-agent␣"),

    // The agent CLIs' logins. Claude Code also runs itself as `rg`, `ugrep` and `bfs`, for its tools.
    by_name(&["~/.claude/.credentials.json"], r"[^␣]*/claude(\.exe|/versions/[\d.]+|-code/cli\.js)?␣([^␣]*/)?(claude[^␣/]*|node|env|[\d.]+)␣"),
    by_name(&["~/.codex/{auth,.credentials}.json"], r"[^␣]*/codex(-\w+-unknown-linux-\w+)?␣([^␣]*/)?codex[^␣/]*␣"),
    by_name(&["~/.gemini/oauth_creds.json"], r"[^␣]*/gemini-cli/"),
    by_name(&["~/.local/share/opencode/auth.json"], r"[^␣]*/\.?opencode(\.exe)?␣"),
    by_name(&["~/.config/github-copilot/{apps,hosts}.json"], r"[^␣]*/copilot[^␣/]*␣"),

    // Other logins.
    by_name(&["~/.git-credentials", "~/.config/git/credentials"], r"[^␣]*/git(-credential-store)?␣[^␣]*(␣|-)credential-store␣"),
    by_name(&["~/.netrc"], r"[^␣]*/(git-remote-https?|pip[\d.]*|uv|poetry|go|wget|python[\d.]*␣[^␣]*␣-m␣pip)␣"),
    by_name(&["~/.config/gh/hosts.yml"], r"[^␣]*/gh␣"),
    by_name(&["~/.config/glab-cli/config.yml"], r"[^␣]*/glab␣"),
    by_name(&["~/.aws/credentials", "~/.aws/{sso,cli}/cache/*"], r"[^␣]*/aws␣"),
    by_name(&["~/.azure/{accessTokens.json,msal_token_cache.*}"], r"[^␣]*/python[\d.]*␣[^␣]*␣-\w*m␣azure\.cli␣"),
    by_name(&["~/.config/gcloud/{application_default_credentials.json,credentials.db,access_tokens.db}"], r"[^␣]*/python[\d.]*␣([^␣]*␣){1,3}/[^␣]*/lib/gcloud\.py␣"),
    by_name(&["~/.docker/config.json"], r"[^␣]*/(docker(-compose|-buildx)?|podman)␣"),
    by_name(&["~/.kube/config"], r"[^␣]*/(kubectl|helm)␣"),
    by_name(&["~/.pgpass"], r"[^␣]*/(psql|pg_dump|pg_restore)␣"),
    by_name(&["~/.vault-token"], r"[^␣]*/vault␣"),
    by_name(&["~/.terraform.d/credentials.tfrc.json"], r"[^␣]*/(terraform|tofu)␣"),

    // Registry tokens. nvm has grep look for two settings in `.npmrc` whenever a shell starts.
    by_content(&["/**/.{npmrc,yarnrc,yarnrc.yml}", "~/.config/pnpm/rc", "~/.bunfig.toml"], r"[^␣]*/(np[mx]-(cli|prefix)\.js|pnp[mx](\.[cm]?js)?|yarn[^␣/]*\.c?js|corepack\.js|bun(\.exe)?|deno|grep␣grep␣-Ee␣\^\(prefix\|globalconfig\) \*=␣$)(␣|$)"),
    by_content(&["~/.cargo/credentials{,.toml}"], r"[^␣]*/cargo␣"),
    by_name(&["~/.pypirc"], r"[^␣]*/(twine|flit|hatch|python[\d.]*␣[^␣]*␣-m␣twine)␣"),
    by_content(&["~/{.config/pip,.pip}/pip.conf", "~/.config/{uv/uv,pypoetry/auth}.toml"], r"[^␣]*/(pip[\d.]*|uv|poetry|python[\d.]*␣[^␣]*␣-m␣pip)␣"),
    by_content(&["~/.m2/settings{,-security}.xml", "~/.gradle/gradle.properties"], r"[^␣]*/java␣.*␣org\.(codehaus\.plexus\.classworlds|apache\.maven|gradle)\."),
    by_name(&["~/.gem/credentials", "~/.local/share/gem/credentials"], r"[^␣]*/(gem|bundle)␣"),
    by_name(&["~/.{cache/,}huggingface/{token,stored_tokens}"], r"[^␣]*/(hf|huggingface-cli)␣"),
];

/// Files that one of [`KINDS`] names, and that are no secrets.
pub const EXCEPTIONS: &[&str] = &[
    "/**/.env*.{example,sample,template,dist,defaults}",
    "/**/.ssh/**/{*.pub,config,known_hosts*,authorized_keys*}",
];

/// A regex for the arguments with which an owner prints or uploads its secret, and so is no owner.
pub const DISCLOSING: &str = r"␣(auth␣token|--show-token|gist␣create|export-credentials|configure␣get|print-access-token|get-access-token|--raw␣|--(post|body)-file)";

/// Whether a command is one of git's credential helpers, and gives its password to something other than
/// git's own transport, as under `git credential fill`. `above` names the programs that led to it.
pub fn hands_out_password<'a>(command: &[u8], mut above: impl Iterator<Item = &'a Text>) -> bool {
    let words = || command.split(|&byte| byte == 0);
    let is_helper = |it: &[u8]| it.ends_with(b"credential-store") || it == b"git-credential";
    let transports = "/git-remote-http /git-remote-https /git-lfs /git-send-email";
    let is_transport = |path: &Text| {
        transports
            .split(' ')
            .any(|it| path.ends_with(it.as_bytes()))
    };
    words().any(is_helper) && words().any(|it| it == b"get") && !above.any(is_transport)
}
