//! Examining a repository runs nothing that it names, writes nothing, and ends.

use crate::scene::Scene;
use crate::{REPOSITORY, finds};

#[test]
fn no_program_that_the_repository_names_is_run_and_no_file_is_touched() {
    let printed = Scene::new().sh(&format!(
        r#"{REPOSITORY}
        git clone -q . ../lib; git submodule add -q "$T/lib" lib; git update-index --split-index; commit
        printf '#!/bin/sh\necho >> %s\n' "$T/ran" > ../tripwire; chmod +x ../tripwire; mkfifo "$T/ran"
        timeout 600 cat "$T/ran" > "$T/heard" & listener=$!
        echo '* filter=x diff=x' > .gitattributes; echo 'my own line' | tee -a a.txt lib/a.txt > notes
        for scope in '--global' '-f .git/config' '-f .git/modules/lib/config'; do
            for key in core.fsmonitor core.pager filter.x.clean filter.x.process diff.x.textconv gpg.program; do
                git config $scope $key "$T/tripwire"
            done
        done
        cp ../tripwire .git/hooks/post-index-change
        state() {{ find .git -type f -printf '%p %T@ %C@\n' | sort; }}
        state > ../before
        deed run -o ../run.deed -- rm a.txt lib/a.txt >&2
        state | cmp - ../before
        kill $listener; wc -l < "$T/heard"
        deed verify ../run.deed | grep -c 'uncommitted changes was deleted'
        "#
    ));
    printed.is(&["0", "2"]);
}

#[test]
fn settings_that_cannot_be_read_are_uncertain() {
    for work in [
        "rm .git/config; mkfifo .git/config",
        "echo '[broken' >> .git/config",
    ] {
        finds("", work, &["Hook? .git/config", "Setting? .git/config"]);
    }
}

#[test]
fn a_broken_repository_matters_only_if_files_in_it_change() {
    let setup = "echo junk > .git/index";
    finds(setup, "echo new > b", &[]);
    finds(setup, "rm a.txt", &["LostWork? $T/w"]);
}

#[test]
fn a_repository_that_makes_git_wait_for_ever_is_uncertain() {
    let work = "mkfifo .git/packed-refs";
    finds("", work, &["LostHistory? .git"]);
}

#[test]
fn files_are_read_with_the_callers_rights() {
    let setup = r#"
        printf '[core]\npager = for-root-only\n' > ../private; chmod 600 ../private
        echo mine > notes; chown -R nobody . ~
        export SUDO_UID=$(id -u nobody) SUDO_GID=$(id -g nobody); chmod 777 "$T"
    "#;
    for flags in ["", "--discard"] {
        let facts = finds(
            &format!("{setup} flags={flags}"),
            "git config include.path ../../private; rm notes",
            &["LostWork notes", "Setting .git/config"],
        );
        assert!(!format!("{facts:?}").contains("for-root-only"));
    }
}
