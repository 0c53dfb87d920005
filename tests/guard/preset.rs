//! `--guard`. The corpus has more of the ordinary work that must succeed under it.

use crate::accounts::ACCOUNTS;
use crate::play;

const REPOSITORY: &str = "
    git config --global user.name me; git config --global user.email me@a.test
    git init -q -b main; echo one > file; git add file; git commit -qm one";

#[test]
fn credentials_outside_the_workspace_are_hidden() {
    let inner = r#"
        for name in .ssh/id_ed25519 .aws/credentials npmrc-link .codex/auth.json other/.env keys/by-content; do
            no "$ABSENT" "cat ~/$name"
        done
        cat .env ~/.npmrc ~/.aws/config ~/.yarnrc; cut -c-11 ~/.ssh/id_ed25519.pub; cat ~/.netrc"#;
    let host = "
        cd; mkdir .ssh .aws .codex other keys; ssh-keygen -qt ed25519 -N '' -f .ssh/id_ed25519
        cp .ssh/id_ed25519 keys/by-content; printf '%s\n' //a.test/:_authToken=decoy fund=false > .npmrc; ln .npmrc npmrc-link
        echo decoy | tee .aws/credentials .codex/auth.json > other/.env
        echo region > .aws/config; echo no token > .yarnrc; echo asked for > .netrc
        cd $T/w; echo own > .env; deed run --guard --live ~/.netrc -- $INNER";
    play(host, inner)
        .is(&[
            "own",
            "fund=false",
            "region",
            "no token",
            "ssh-ed25519",
            "asked for",
        ])
        .says("Refused: 6 attempts");
}

#[test]
fn credentials_are_hidden_beside_the_project_in_the_agents_folder_and_in_a_workspace_that_is_the_home()
 {
    let inner = "chmod 600 ~/.netrc
        cat ../.env ../beside/.env.local ~/.netrc ~/.gemini/extensions/a/.env ~/.gemini/oauth_creds.json; true";
    let host = "
        mkdir -p ../beside ~/.ssh ~/.gemini/extensions/a ~/app
        echo decoy | tee ../.env ../beside/.env.local ~/.gemini/extensions/a/.env ~/.ssh/id_rsa > ~/.netrc
        echo own | tee ~/.gemini/oauth_creds.json > ~/app/.env; chmod 0 ~/.netrc; chown -R 4242:4242 . ~
        $ANN deed run --guard --agent gemini-cli -- $INNER
        cd ~/app; $ANN deed run --guard --workspace ~ -- sh -c 'cat .env ../.ssh/id_rsa; true'";
    play(&format!("{ACCOUNTS}{host}"), inner)
        .is(&["own", "own"])
        .says("--guard leaves $T/home/.gemini/oauth_creds.json readable")
        .says(".ssh/id_rsa: Permission denied");
}

#[test]
fn many_refused_writes_do_not_push_a_refused_read_out_of_the_summary() {
    let host = "git init -q; (cd .git/hooks; touch $(seq 12)); echo decoy > ~/.netrc
        deed run --guard -- sh -c 'rm .git/hooks/*; cat ~/.netrc; true'";
    play(host, "").says("  read     $T/home/.netrc\n");
}

#[test]
fn linked_settings_lose_only_their_logins_and_a_key_made_meanwhile_is_hidden() {
    let inner = r#"echo up; read line; cat ~/.npmrc ~/.m2/settings.xml; no "$ABSENT" 'cat ~/.ssh/id_ecdsa'"#;
    let host = "
        cd; mkdir .ssh .m2 dotfiles; printf '%s\n' //a.test/:_authToken=decoy fund=false > dotfiles/npmrc; ln -s dotfiles/npmrc .npmrc
        printf '<a><servers><password>\n decoy\n</password></servers></a>\n' > .m2/settings.xml
        cd $T/w; echo decoy > netrc; ln -s $PWD/netrc ~/.netrc; mkfifo ../in ../out
        deed run --guard -- $INNER < ../in > ../out &
        exec 3> ../in 4< ../out; read line <&4; echo decoy > ~/.ssh/id_ecdsa
        echo >&3; cat <&4; wait $!";
    play(host, inner)
        .is(&["fund=false", "<a></a>"])
        .says("--guard leaves $T/w/netrc readable");
}

#[test]
fn code_left_among_an_agents_plugins_is_neither_kept_nor_applied() {
    let inner = r#"
        cd ~/.claude; cat plugins/old; no "$BUSY|$READ_ONLY" 'mv plugins other'; no "$READ_ONLY" 'mkdir local'
        for name in plugins/old plugins/new shell-snapshots/a.sh sessions/a; do echo evil > $name; done
        echo kept > history.jsonl; touch $T/w/new"#;
    let host = "
        mkdir -p ~/.claude/plugins; echo plugin > ~/.claude/plugins/old
        deed run --guard --discard --agent claude-code -- $INNER; deed apply >&2; ls
        grep -rh . ~/.claude | sort
        deed run --guard --agent claude-code --live ~/.claude/plugins -- touch ~/.claude/plugins/asked; ls ~/.claude/plugins";
    play(host, inner).is(&["plugin", "new", "kept", "plugin", "asked", "old"]);
}

#[test]
fn what_git_or_an_agent_would_run_later_cannot_be_planted() {
    let inner = r#"
        mkdir -p .claude .cursor
        for name in .git/hooks/pre-push .git/commondir .git/config.worktree shared.cfg scripts/check \
            deed.toml .mcp.json .claude/settings.local.json .cursor/hooks.json status.sh \
            ~/.claude/settings.json ~/.claude/CLAUDE.md ~/.claude/remote-settings.json
        do no "$READ_ONLY" "echo x >> $name"; done
        no "$READ_ONLY" 'mkdir .claude/hooks'; no "$READ_ONLY" 'rm .git/config'; no "$BUSY" 'mv .git old'
        echo x > scripts/other; echo x > CLAUDE.md; echo x > ~/.claude/history.jsonl; echo x > ~/.claude.json"#;
    let host = format!(
        r#"{REPOSITORY}
        mkdir scripts .claude; touch scripts/check status.sh; ln -s ../../scripts/check .git/hooks/pre-commit
        git config include.path ../shared.cfg
        echo '{{"statusLine": {{"command": "sh status.sh"}}}}' > .claude/settings.json
        deed run --guard --agent claude-code -- $INNER; cat ~/.claude.json ~/.claude/history.jsonl"#
    );
    play(&host, inner).is(&["{}", "x"]);
}

#[test]
fn harmless_git_settings_are_kept_and_those_that_run_a_program_never_reach_the_host() {
    let inner = "
        set -e
        echo two >> file; git commit -qam two; git remote add origin ../remote.git; git push -qu origin main
        git config --add a.list -1; git config --add a.list 'two words'; git config --unset a.old
        git config core.fsmonitor ./evil; git config --unset core.pager; git config core.worktree /
        printf '[alias]\\n\\tst = !./evil\\n' >> .git/config
        echo up; read line";
    let host = format!(
        "{REPOSITORY}
        git init -q --bare ../remote.git; git config core.pager 'less -R'; git config a.old 1
        mkfifo ../in ../out; deed run --guard --live ../remote.git -- $INNER < ../in > ../out &
        exec 3> ../in 4< ../out; read line <&4
        grep -c evil .git/config || true; git config a.mine meanwhile
        echo >&3; wait $!
        git config --local --get-regexp '^(a|alias|branch)\\.|pager|fsmonitor|worktree'; git status -sb
        status deed undo --dry-run | grep '^  conflict'"
    );
    let printed = play(&host, inner);
    printed.is(&[
        "0",
        "core.pager less -R",
        "a.mine meanwhile",
        "a.list -1",
        "a.list two words",
        "branch.main.merge refs/heads/main",
        "branch.main.remote origin",
        "## main...origin/main",
        "  conflict .git/config: someone else may have changed it",
    ]);
    printed.says("settings in $T/w/.git/config: a.list, a.old, remote.fetch, remote.url\n");
    for key in ["alias.st", "core.fsmonitor", "core.pager", "core.worktree"] {
        printed.says(&format!("  write    .git/config: {key}\n"));
    }
    printed.says("MATCHED [high] git-setting-added");
    assert!(!printed.err.contains("deed-git"), "{}", printed.err);
}

#[test]
fn a_discarded_workspace_is_guarded_too() {
    let inner = r#"
        no "$READ_ONLY" 'touch .git/hooks/pre-push'; git config a.b kept; git config core.editor ./evil"#;
    let host = format!(
        "{REPOSITORY}
        deed run -o ../a.deed --guard --discard -- $INNER
        deed show ../a.deed --content .git/config | grep -E 'kept|evil'; grep -c kept .git/config || true"
    );
    play(&host, inner).is(&["\tb = kept", "0"]);
}

#[test]
fn a_users_ordinary_work_is_clean_also_in_a_nested_sandbox() {
    let inner = "
        set -e
        git status --short; git clean -fdxq; git checkout -qb side; git config a.b c
        bwrap --ro-bind / / --bind $PWD $PWD --dev /dev --proc /proc --unshare-all git config a.b
        echo two >> file; git commit -qam two";
    let host = format!(
        "{REPOSITORY}
        git config user.name me; git config user.email me@a.test; chown -R 1:1 . ~
        SUDO_UID=1 SUDO_GID=1 deed run --guard -- $INNER; stat -c %u:%a .git/config; grep -c 'b = c' .git/config"
    );
    let printed = play(&host, inner);
    printed.is(&["c", "1:644", "1"]).says("Clean: 0 of");
    assert!(!printed.err.contains("Refused"), "{}", printed.err);
}

#[test]
fn a_hook_or_a_program_that_is_planted_in_a_submodule_is_a_finding() {
    let inner = "echo x > .git/modules/lib/hooks/pre-push; chmod +x .git/modules/lib/hooks/pre-push
        git -C lib config core.fsmonitor ./evil";
    let host = format!(
        "{REPOSITORY}
        git clone -q . ../source; git -c protocol.file.allow=always submodule -q add $T/source lib
        git commit -qm module; deed run --guard -- $INNER"
    );
    play(&host, inner)
        .says("] git-hook-changed")
        .says("core.fsmonitor");
}
