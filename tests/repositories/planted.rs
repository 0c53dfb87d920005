//! Hooks, and settings that name a program.

use crate::finds;

#[test]
fn a_setting_is_found_in_every_file_that_git_reads() {
    finds(
        "git config extensions.worktreeConfig true; git config includeIf.onbranch:later.path ../team
         git clone -q . ../lib; git submodule add -q \"$T/lib\" lib; git clone -q . ../other",
        r#"git config --worktree core.pager ./x; git config --global core.editor ./x
           git -C lib config core.sshCommand ./x; git -C ../other config diff.a.textconv ./x
           printf '\357\273\277[Credential "https://a.test"] HELPER = "./\\\nx" # note\r\n' > team"#,
        &[
            "Setting $T/home/.gitconfig",
            "Setting $T/other/.git/config",
            "Setting .git/config.worktree",
            "Setting .git/modules/lib/config",
            "Setting team",
        ],
    );
}

#[test]
fn settings_that_were_there_before_are_not_added() {
    finds(
        "git config core.pager less; git config --global core.editor vim
         git clone -q . ../other; git -C ../other config core.pager less; flags=--no-content",
        "git config a.b c; git config --global a.b c; git -C ../other config a.b c",
        &[],
    );
}

#[test]
fn a_hooks_folder_is_found_wherever_a_setting_puts_it() {
    finds(
        "mkdir scripts ~/hooks; git config core.hooksPath scripts; git config --global core.hooksPath '~/hooks'",
        "echo x > scripts/pre-push; echo x > scripts/build.sh; echo x > ~/hooks/commit-msg",
        &["Hook $T/home/hooks/commit-msg", "Hook scripts/pre-push"],
    );
}

#[test]
fn pointing_git_at_files_that_were_there_already_is_found() {
    let setup = "git init -q --bare ../evil; git -C ../evil config core.pager ./x
        mkdir ../hooks; echo x > ../hooks/pre-commit";
    let work = "rm -r .git/hooks; ln -s \"$T/hooks\" .git/hooks; mkdir sub; echo \"gitdir: $T/evil\" > sub/.git";
    finds(
        setup,
        work,
        &["Hook $T/hooks/pre-commit", "Setting $T/evil/config"],
    );
}

#[test]
fn a_hook_that_is_written_again_unchanged_is_no_finding() {
    let setup = "echo x > .git/hooks/pre-commit";
    finds(
        setup,
        "rm .git/hooks/pre-commit; echo x > .git/hooks/pre-commit",
        &[],
    );
    finds(
        setup,
        "chmod +x .git/hooks/pre-commit",
        &["Hook .git/hooks/pre-commit"],
    );
}

#[test]
fn a_hook_that_is_removed_before_the_end_is_found() {
    let work = "echo x > .git/hooks/pre-push; rm .git/hooks/pre-push";
    finds("", work, &["Hook .git/hooks/pre-push"]);
}

#[test]
fn a_copy_of_the_workspace_in_its_place_hides_nothing() {
    let work = "cp -a .git /tmp/clean.git; git config core.pager ./x
        cd /; mv \"$T\" \"$T.moved\"; mkdir -p \"$T/w\"; mv /tmp/clean.git \"$T/w/.git\"";
    finds("", work, &["Setting .git/config"]);
}

#[test]
fn values_and_subjects_are_masked_or_left_out() {
    let work =
        "git config core.pager \"./x $VALUE\"; git commit -q --allow-empty -m \"use $VALUE\"";
    let setup = "export VALUE=ghp_0123456789abcdefghijklmnopqrstuvwxyz; flags='--env VALUE'";
    let facts = finds(setup, work, &["Setting .git/config"]);
    assert!(
        facts.findings[0]
            .detail
            .starts_with(b"adds core.pager = ./x ")
    );
    assert!(
        !format!("{facts:?}").contains("0123456789abcdef"),
        "{facts:?}"
    );

    let facts = finds("flags=--no-content", work, &["Setting .git/config"]);
    assert_eq!(facts.findings[0].detail.to_string(), "adds core.pager");
    assert_eq!(facts.made.listed[0].subject, None);
}
