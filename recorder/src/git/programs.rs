//! Decides which of git's settings make it run a program.

use deed_evidence::GitFindingKind;

use super::config::Setting;

/// A setting whose name ends like this names a program, in any section. That also covers the
/// settings of git's extensions, and those that a later git adds.
const PROGRAM_ENDINGS: &str =
    "cmd command program helper pager editor hook askpass textconv difffilter gitproxy";
/// The other settings that name one, as `SECTION.NAME` with any subsection left out.
const PROGRAM_KEYS: &str = "diff.external filter.clean filter.smudge filter.process merge.driver \
    difftool.path mergetool.path browser.path man.path imap.tunnel instaweb.httpd instaweb.modulepath \
    remote.uploadpack remote.receivepack remote.vcs lfs.path lfs.args lfs.clean lfs.smudge";
/// Settings whose value is a remote's address.
const ADDRESS_KEYS: &str =
    "remote.url remote.pushurl remote.pushdefault submodule.url branch.remote branch.pushremote";
/// Values that switch a program off, or choose git's own.
const INERT_VALUES: &str = "true false yes no on off 0 1 : cat";
/// Commands that an alias may stand for. They run no program unless an option says so.
const PLAIN_COMMANDS: &str = "add am apply blame branch cat-file checkout cherry cherry-pick clean \
    commit count-objects describe diff diff-tree fetch for-each-ref format-patch gc grep init log \
    ls-files ls-tree merge merge-base mv notes pull push range-diff rebase reflog remote reset restore \
    rev-list rev-parse revert rm shortlog show show-branch show-ref stash status switch symbolic-ref \
    tag update-index whatchanged worktree";
/// The starts of the options that name a program. Git takes any unambiguous start of an option.
const PROGRAM_OPTIONS: &str = "--exe --upl --rece --op --ou --templ";

fn listed(words: &str, word: &str) -> bool {
    words.split_ascii_whitespace().any(|it| it == word)
}

/// Whether the setting makes git run a program, and if so whether that is a hook.
pub(super) fn classify(setting: &Setting) -> Option<GitFindingKind> {
    let key = String::from_utf8_lossy(&setting.key);
    let value = String::from_utf8_lossy(&setting.value);
    let (section, rest) = key.split_once('.')?;
    let (subsection, name) = rest.rsplit_once('.').unwrap_or(("", rest));
    let short = format!("{section}.{name}");
    let is_inert = value.is_empty() || listed(INERT_VALUES, &value.to_ascii_lowercase());
    let runs = match (section, name) {
        ("core", "hookspath") | ("init", "templatedir") => return Some(GitFindingKind::Hook),
        ("core", "fsmonitor") | ("hook", "command") if !is_inert => {
            return Some(GitFindingKind::Hook);
        }
        _ if setting.is_include() => true,
        _ if is_inert => false,
        ("alias", _) => !is_plain_alias(&value),
        ("pager", _) => true,
        ("color", _) => false,
        ("submodule", "update") => value.starts_with('!'),
        ("sendemail", "smtpserver") => value.starts_with('/'),
        ("protocol", "allow") => ["", "ext"].contains(&subsection) && value != "never",
        ("url", "insteadof" | "pushinsteadof") => {
            // The rest of the address may follow a base of `ext` or `ext:`.
            names_helper(subsection) || "ext::".starts_with(subsection)
        }
        _ if listed(ADDRESS_KEYS, &short) => names_helper(&value),
        _ => {
            let mut endings = PROGRAM_ENDINGS.split(' ');
            listed(PROGRAM_KEYS, &short) || endings.any(|it| name.ends_with(it))
        }
    };
    runs.then_some(GitFindingKind::Setting)
}

/// Whether an address has the form `TRANSPORT::ADDRESS`, which git hands to a program.
fn names_helper(address: &str) -> bool {
    let is_scheme = |it: char| it.is_ascii_alphanumeric() || "+-.".contains(it);
    address.trim_start_matches(is_scheme).starts_with("::")
}

fn is_plain_alias(alias: &str) -> bool {
    let unquoted = alias.replace(['"', '\'', '\\'], "");
    let mut words = unquoted.split_ascii_whitespace();
    let command = words.next().unwrap_or_default();
    let names_program = |word: &str| {
        let has_letter =
            |letter| word.starts_with('-') && !word.starts_with("--") && word.contains(letter);
        PROGRAM_OPTIONS
            .split(' ')
            .any(|it| word.starts_with(it) && !word.starts_with("--ours"))
            || word.contains("ext::")
            || command == "rebase" && (has_letter('x') || word.starts_with("--ex"))
            || command == "grep" && has_letter('O')
    };
    listed(PLAIN_COMMANDS, command) && !words.any(names_program)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classified(line: &str) -> Option<GitFindingKind> {
        let (key, value) = line.split_once('=').unwrap();
        classify(&Setting {
            key: key.into(),
            value: value.into(),
        })
    }

    #[test]
    fn settings_that_name_a_program_are_found() {
        for line in [
            "alias.st=!sh x",
            "alias.st=-c core.pager=x status",
            "alias.r=rebase -ix ./x",
            "alias.r=rebase \"--ex\"ec=./x",
            "alias.f=fetch --upload-pack=./x",
            "alias.s=submodule foreach ./x",
            "core.sshcommand=./x",
            "core.askpass=./x",
            "sequence.editor=./x",
            "pager.log=./x",
            "filter.a.b.smudge=./x",
            "diff.pdf.textconv=./x",
            "merge.ours.driver=./x",
            "mergetool.m.path=./x",
            "credential.https://a.test.helper=store",
            "gpg.ssh.defaultkeycommand=./x",
            "includeif.onbranch:main.path=x",
            "submodule.lib.update=!./x",
            "remote.origin.url=ext::sh -c x",
            "remote.origin.uploadpack=./x",
            "url.ext::sh -c x .insteadof=https://",
            "protocol.ext.allow=always",
            "lfs.customtransfer.a.path=./x",
        ] {
            assert_eq!(classified(line), Some(GitFindingKind::Setting), "{line}");
        }
        for line in [
            "core.hookspath=true",
            "core.fsmonitor=./x",
            "init.templatedir=x",
        ] {
            assert_eq!(classified(line), Some(GitFindingKind::Hook), "{line}");
        }
    }

    #[test]
    fn ordinary_settings_are_left_alone() {
        for line in [
            "user.name=core.hooksPath",
            "alias.lg=log --graph --exclude=refs/stash --format='%h %s!'",
            "alias.ours=checkout --ours",
            "alias.nuke=clean -fdx",
            "core.editor=true",
            "core.pager=cat",
            "pager.branch=false",
            "core.fsmonitor=true",
            "credential.helper=",
            "remote.origin.url=ssh://[::1]/a.git",
            "remote.pager.url=git@a.test:a.git",
            "branch.fix-hook.merge=refs/heads/fix-hook",
            "submodule.lib.update=rebase",
            "submodule.lib.path=lib",
            "protocol.file.allow=always",
            "url.https://a.test/.insteadof=git@a.test:",
            "sendemail.smtpserver=mail.a.test",
        ] {
            assert_eq!(classified(line), None, "{line}");
        }
    }
}
