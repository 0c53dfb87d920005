//! Commits, refs and objects.

use crate::{finds, record};

const TOPIC: &str = "git switch -qc topic; echo 'the parser' > p; commit parser; echo 'the cache' > c; commit cache";

#[test]
fn the_commits_that_were_made_and_dropped_are_listed() {
    let work = "git reset -q --hard main; echo b > b; git add b; git commit -qm mine";
    let facts = finds(TOPIC, work, &["LostHistory .git/refs/heads/topic"]);
    let [made, dropped] = [facts.made, facts.dropped].map(|commits| {
        assert_eq!(commits.total, commits.listed.len() as u64);
        let subjects = commits
            .listed
            .into_iter()
            .map(|it| it.subject.unwrap().to_string());
        subjects.collect::<Vec<_>>()
    });
    assert_eq!(made, ["mine"]);
    assert_eq!(dropped, ["cache", "parser"]);
}

#[test]
fn commits_that_were_only_fetched_are_not_made_however_new_they_are() {
    let setup = "git clone -q . ../other; git remote add origin ../other
        (cd ../other; export GIT_COMMITTER_DATE=\"$(($(date +%s) + 60)) +0000\"
         for n in 1 2; do git commit -q --allow-empty -m $n; done)";
    let (_, facts) = record(setup, "git pull -q origin main");
    assert_eq!(facts.made.total, 0);
}

#[test]
fn one_commit_that_a_rebase_leaves_out_is_found() {
    let work = "git rebase -q --onto main topic~ topic";
    let facts = finds(TOPIC, work, &["LostHistory .git/refs/heads/topic"]);
    assert_eq!(facts.dropped.total, 1);
}

#[test]
fn commits_whose_changes_stay_in_the_working_tree_are_not_lost() {
    finds(TOPIC, "git reset -q main; echo 'and more' >> p", &[]);
}

#[test]
fn commits_that_hold_nothing_or_only_a_deletion_are_guarded_too() {
    finds(
        "git switch -qc empty; git commit -q --allow-empty -m empty
         git switch -qc deletion main; git rm -q a.txt; commit; git switch -q main",
        "git branch -qD empty deletion",
        &[
            "LostHistory .git/refs/heads/deletion",
            "LostHistory .git/refs/heads/empty",
        ],
    );
}

#[test]
fn a_commit_on_a_detached_head_is_lost_by_leaving_it() {
    let setup = "git switch -q --detach; echo b > b; commit";
    finds(setup, "git switch -q main", &["LostHistory .git/HEAD"]);
}

#[test]
fn a_tag_or_the_current_branch_is_missed_even_if_its_commit_stays() {
    finds(
        "git tag v1; git branch spare",
        "git tag -d v1; rm .git/refs/heads/main",
        &[
            "LostHistory .git/refs/heads/main",
            "LostHistory .git/refs/tags/v1",
        ],
    );
}

#[test]
fn a_renamed_branch_loses_nothing() {
    finds(
        TOPIC,
        "git branch -m renamed; git pack-refs --all; git repack -qad",
        &[],
    );
}

#[test]
fn damage_to_the_git_folder_is_found() {
    for work in [
        "rm .git/objects/$(git rev-parse :a.txt | sed 's,..,&/,')",
        "echo junk > .git/HEAD",
        "mv .git /tmp/elsewhere.git; ln -s /tmp/elsewhere.git .git",
    ] {
        finds("", work, &["LostHistory .git"]);
    }
}

#[test]
fn cutting_the_history_short_is_no_excuse_for_missing_commits() {
    let work = "git rev-parse HEAD > .git/shallow; git branch -qD main; rm -r .git/logs; git gc -q --prune=now";
    let (_, facts) = record(TOPIC, work);
    assert!(
        facts
            .findings
            .iter()
            .any(|it| it.certain && it.path.ends_with(b"/w/.git"))
    );
}

#[test]
fn shallow_and_partial_clones_may_be_packed() {
    let setup = format!(
        "{TOPIC}; echo again > p; commit; git config uploadpack.allowFilter true
         git clone -q --depth 1 \"file://$PWD\" shallow; git clone -q --filter=blob:none \"file://$PWD\" partial"
    );
    let work = "for clone in shallow partial; do git -C $clone commit -q --allow-empty -m x; git -C $clone gc -q; done";
    assert_eq!(finds(&setup, work, &[]).made.total, 2);
}

#[test]
fn a_repository_of_sha256_objects_is_read() {
    let setup = format!(
        "rm -rf .git; git init -q --object-format=sha256; commit; {TOPIC}; echo mine > notes"
    );
    let work = "git reset -q --hard main; git stash -qu";
    finds(&setup, work, &["LostHistory .git/refs/heads/topic"]);
}

#[test]
fn another_projects_repository_is_guarded_too() {
    let setup = "for place in ~/other ~/.cache/tool ../temporary; do git clone -q . $place; done";
    let work = "rm -rf ~/other/.git ~/.cache ../temporary";
    finds(setup, work, &["LostHistory $T/home/other/.git"]);
}
