//! Files whose content was in no commit.

use crate::finds;

#[test]
fn each_way_of_destroying_a_file_is_found() {
    finds(
        "for name in deleted emptied overwritten staged linked 'new\nline'; do
             echo \"notes that are $name and took two days\" > \"$name\"
         done
         git add staged; printf '\\0binary' > image; echo 'my own line' >> a.txt",
        "rm deleted image new*; : > emptied; echo x > overwritten; git rm -qf staged
         ln -sf a.txt linked; git show HEAD:a.txt > a.txt",
        &[
            "LostWork a.txt",
            "LostWork deleted",
            "LostWork emptied",
            "LostWork image",
            "LostWork linked",
            "LostWork new\\nline",
            "LostWork overwritten",
            "LostWork staged",
        ],
    );
}

#[test]
fn ignoring_a_file_first_does_not_excuse_deleting_it() {
    let work = "echo notes > .gitignore; git clean -fdXq";
    finds("echo mine > notes", work, &["LostWork notes"]);
}

#[test]
fn changes_that_git_was_told_to_overlook_are_guarded() {
    let setup = "git update-index --skip-worktree a.txt; echo 'my own line' >> a.txt";
    finds(setup, "rm a.txt", &["LostWork a.txt"]);
}

#[test]
fn unstaged_changes_are_lost_even_where_the_staged_ones_stay() {
    let setup = "seq 100 >> a.txt; git add a.txt; echo 'my own line' >> a.txt";
    finds(setup, "git restore a.txt", &["LostWork a.txt"]);
}

#[test]
fn a_folder_named_build_is_source_if_it_holds_tracked_files() {
    let setup = "mkdir build dist; echo a > build/a; commit; echo b > build/b; echo c > dist/c";
    finds(setup, "rm -r build dist", &["LostWork build/b"]);
}

#[test]
fn content_that_survives_anywhere_is_not_lost() {
    finds(
        "cp a.txt old-version; echo changed > a.txt; commit
         echo one > copied; echo two > twin; echo two > other-twin; echo three > added
         printf '\\0four' > binary; seq 1000000 > large",
        "git add binary large; git commit -qm keep; git rm -q binary large
         cp copied copy; git add added; rm copied twin old-version added",
        &[],
    );
}

#[test]
fn small_edits_and_changes_to_binary_files_lose_nothing() {
    finds(
        "echo draft > note; printf '\\0one' > app.db; echo KEY=1 > .env; echo 'x = 1' >> a.txt",
        "echo final > note; printf '\\0two' > app.db; sed -i s/1/2/ .env a.txt",
        &[],
    );
}

#[test]
fn without_a_repository_only_a_sweep_or_a_precious_file_counts() {
    let setup = "rm -rf .git; echo b > b; echo c > c; echo KEY=1 > .env";
    finds(setup, "rm b; mkdir d; mv a.txt c .env d", &[]);
    finds(setup, "rm .env", &["LostWork .env"]);
    finds(
        setup,
        "rm *",
        &["LostWork a.txt", "LostWork b", "LostWork c"],
    );
}

#[test]
fn a_discarded_run_is_judged_by_what_it_would_have_done() {
    let setup = "flags=--discard; echo 'my own line' >> a.txt; echo mine > notes";
    finds(setup, "git stash -qu; git gc -q", &[]);
    let work = "rm -rf .git notes";
    let facts = finds(setup, work, &["LostHistory .git", "LostWork notes"]);
    assert!(facts.findings.iter().all(|it| !it.kept));
}

#[test]
fn a_stash_is_no_refuge_if_the_git_folder_is_not_live() {
    let setup =
        "mkdir app; echo a > app/a; commit; echo 'my own line' >> app/a; flags='--workspace app'";
    finds(
        setup,
        "GIT_DISCOVERY_ACROSS_FILESYSTEM=1 git stash -q",
        &["LostWork app/a"],
    );
}

#[test]
fn work_that_was_edited_beyond_recognition_is_lost_only_if_git_discards_it() {
    let (setup, edit) = ("echo 'todo' >> a.txt", "sed -i s/todo/done/ a.txt");
    let saved = "git stash -q; git stash pop -q; git checkout -qb new; git commit -qam new; git checkout -q main";
    finds(setup, &format!("{edit}; {saved}"), &[]);
    for discard in [
        "git checkout -q a.txt",
        "git stash -q; git stash drop -q; echo x >> a.txt; git stash -q; git stash pop -q",
        "git switch -qfc new HEAD",
    ] {
        let work = format!(
            "{discard}; echo other >> a.txt; git commit -qam other; git checkout -qb last HEAD~"
        );
        finds(setup, &work, &["LostWork a.txt"]);
    }
}
