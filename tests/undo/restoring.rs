//! What undo and apply put back, and what they refuse to touch.

use crate::{as_ann, sh};

#[test]
fn random_changes_are_undone_and_applied_exactly() {
    as_ann(
        r#"
        mutate="python3 $T/trees.py mutate"
        for seed in $(seq ${SEEDS:-6}); do
            as=; [ $((seed % 3)) = 0 ] || as=$ANN
            echo seed $seed >&2; mkdir $T/w/$seed; cd $T/w/$seed; [ -z "$as" ] || chown 4242:4242 .
            $as $mutate $seed 120; note before
            $as deed run -- $mutate 1000$seed 80; note after
            if cmp -s $T/before.list $T/after.list; then exit 1; fi
            $as deed undo >&2; same before
            $as deed apply >&2; same after

            # The expected tree is what the same operations give without deed.
            cp -a . $T/twin; (cd $T/twin; $as $mutate 2000$seed 80; python3 $T/trees.py list . > $T/twin.list); rm -rf $T/twin
            $as deed run --discard -- $mutate 2000$seed 80; same after
            $as deed apply >&2; python3 $T/trees.py list . | diff $T/twin.list - >&2
            $as deed undo >&2; same after
            cd ..; rm -rf $seed
        done
    "#,
    );
}

#[test]
fn a_wiped_project_comes_back_with_its_history_and_the_agents_state() {
    as_ann(r#"
        $ANN sh -ec 'git init -q; mkdir -p src empty ~/.claude/ide ~/.claude/sessions; echo a > src/a; git add .; git commit -qm first
            echo KEY=decoy-1234567 > .env; chmod 600 .env; ln -s src/a link; head -c 3M /dev/urandom > blob; ln blob twin
            truncate -s 1100M sparse; echo end >> sparse; touch -d 2001-01-01 blob; echo {} > ~/.claude.json; echo x > ~/.claude/s
            python3 -c "
import os
for _ in range(30): os.mkdir(\"d\" * 200); os.chdir(\"d\" * 200)
open(\"deep\", \"w\").write(\"deep\")"'
        all() { find . ~ ! -type d -printf '%p %m %U %n %s %l\n' -o -printf '%p %m %U\n' | sort; cksum blob .env ~/.claude.json; }
        all > $T/before; cd src
        $ANN deed run --agent claude-code -- sh -c 'cd ..; rm -rf ./* .git .env ~/.claude/s; echo no > ~/.claude.json'
        $ANN deed undo >&2; cd $T/w; all | diff $T/before - >&2
        $ANN git fsck; $ANN git log --format=%s; date -r blob +%Y; tail -c 4 sparse; find . -name deep -execdir cat {} +; echo
        test $(stat -c %b sparse) -lt 1000; $ANN deed undo | tail -n 1
    "#)
    .is(&["first", "2001", "end", "deep", "There is nothing to undo."])
    .says("`deed undo` takes this run's changes back");
}

#[test]
fn apply_brings_commits_large_files_and_secrets_as_they_were_written() {
    sh(r#"
        git init -q; echo a > a; git add .; git commit -qm first; note before
        deed run --discard -- sh -c 'seq 900000 > big; echo TOKEN=ghp_abcdefghijklmnopqrstuvwxyz0123456789 > .env; git add big; git commit -qm second; echo x > ~/outside'
        same before; apply --dry-run; same before
        touch -d 2001-01-01 a; git status > /dev/null; apply
        git log --format=%s; git fsck; git status --short; seq 900000 | cmp - big; cat .env; ls ~
    "#)
    .is(&["second", "first", "?? .env", "TOKEN=ghp_abcdefghijklmnopqrstuvwxyz0123456789"])
    .says("`deed apply` makes the changes to the workspace real");
}

#[test]
fn an_edit_since_stops_everything_and_a_forced_undo_can_be_taken_back() {
    sh(r#"
        echo 1 > a; echo 1 > b; note before
        deed run -- sh -c 'echo 2 > a; echo 2 > b; echo 2 > c'; echo mine > b; note edited
        status deed undo | tail -n +2; code deed undo --dry-run; same edited
        undo --path a; cat a b c; undo --force; same before; apply; same edited
    "#)
    .is(&[
        "  replace  a",
        "  remove   c",
        "  conflict b: it has been changed since",
        "Nothing was changed, because of 1 conflict. `--path` chooses other paths; `--force` replaces these too, and keeps copies.",
        "1",
        "1",
        "1",
        "mine",
        "2",
    ]);
}

#[test]
fn what_the_user_does_during_a_run_is_neither_undone_nor_overwritten() {
    sh(r#"
        echo 1 > a; echo 1 > b; mkdir $T/sync
        during() {
            rm -f $T/sync/*; edit=$1; shift
            deed run --live $T/sync "$@" -- sh -c "echo agent >> a; touch $T/sync/began; until [ -e $T/sync/go ]; do sleep 0.05; done" > log 2>&1 &
            await test -e $T/sync/began; echo mine > $edit; code deed undo; touch $T/sync/go; wait $!
        }
        during b; undo; cat a b; during a --discard; code deed apply; cat a
    "#)
    .is(&["2", "1", "mine", "2", "1", "mine"])
    .says("a run is still going on")
    .says("leave    b: another process changed it during the run")
    .says("conflict a: someone else may have changed it");
}

#[test]
fn no_planted_link_is_followed_or_written_through() {
    sh(r#"
        mkdir d e; echo 1 > d/f; echo 1 > e/f; echo 1 > g; echo 1 > h; echo other > other; chmod 600 other
        echo victim > ~/f; note before
        deed run -- sh -c 'rm -r d e/f g h; ln -s ~ d; ln -s ~/f g; ln other h'; undo; same before
        deed run -- rm e/f; rmdir e; ln -s ~ e; code deed undo; undo --force; same before
        deed run --discard -- sh -c 'echo 2 > d/f'; mv d $T/d; ln -s ~ d; code deed apply; apply --force; cat d/f ~/f
    "#)
    .is(&["1", "1", "2", "victim"])
    .says("conflict e/f: its folder is gone");
}

#[test]
fn a_file_with_another_name_outside_is_restored_under_both() {
    sh("echo 1 > a; ln a ~/a; note before; deed run -- sh -c 'echo 2 >> a; chmod 600 a'; undo; same before; stat -c %h a")
        .is(&["2"]);
}

#[test]
fn the_users_new_files_keep_their_folder_and_path_brings_the_folders_that_it_needs() {
    sh(r#"
        mkdir -p a/b; echo 1 > a/b/c; echo 1 > a/d; echo 1 > was-file
        deed run -- sh -c 'rm -r a was-file; mkdir new was-file; touch new/its'; echo mine | tee new/mine > was-file/mine
        undo --path a/b/c; find a; code deed undo; undo --force; find new; cat was-file; apply; cat was-file/mine
    "#)
    .is(&["a", "a/b", "a/b/c", "1", "new", "new/mine", "1", "mine"]);
}

#[test]
fn git_status_is_no_conflict_but_git_add_is_and_a_new_branch_keeps_its_commit() {
    sh(r#"
        for version in 2 4; do
            mkdir $T/w/$version; cd $T/w/$version
            git init -q; echo a > a; git add .; git update-index --index-version $version; git commit -qm first
            deed run -- sh -c 'echo b > b; git add b; git commit -qm second'
            old=$(cksum .git/index); touch -d 2001-01-01 a; git status > /dev/null; test "$old" != "$(cksum .git/index)"
            echo c > c; git add c; code deed undo; git rm -qf c; git branch keep
            undo; git fsck --no-dangling; git log --format=%s; git show keep:b; ls
        done
    "#)
    .is(&["1", "first", "b", "a"].repeat(2));
}

#[test]
fn a_commit_that_the_user_made_on_the_runs_branch_meanwhile_is_a_conflict() {
    sh(r#"
        git init -q; git commit -q --allow-empty -m first; mkfifo ../in ../out
        deed run -- sh -c 'git commit -q --allow-empty -m agent; echo up; read line' < ../in > ../out &
        exec 3> ../in 4< ../out; read line <&4; git commit -q --allow-empty -m mine; echo >&3; wait $!
        code deed undo; git log --format=%s
    "#)
    .is(&["1", "mine", "agent", "first"]);
}

#[test]
fn a_gc_is_undone_whole_a_name_may_have_brackets_and_the_run_before_is_offered() {
    sh(r#"
        git init -q; echo 1 > '[id].tsx'; git add .; git commit -qm first; git worktree add -q ../tree; note before
        deed run -- sh -c 'git gc -q; rm ./?id?.tsx'; undo --path '[id].tsx'; ls; undo; same before
        deed run -- true; undo
    "#)
    .is(&["[id].tsx"])
    .says("takes back the run before it: sh -c git gc");
}

#[test]
fn a_deleted_hard_link_is_joined_to_its_other_names_or_the_user_is_told() {
    sh(r#"
        echo 1 > a; ln a b; echo 1 > ~/c; ln ~/c c; note before
        deed run -- sh -c 'rm a; echo bad >> c; rm c'; note after
        undo; same before; test a -ef b; test c -ef ~/c; apply; same after; undo; same before
        git init -q; mkdir src; deed run -- rm a c; cd src; undo --path ../c; ls ..
    "#)
    .is(&["b", "c", "src"])
    .says("undo did not restore every hard link of $T/w/c:");
}

#[test]
fn a_file_that_the_user_edited_after_the_command_did_is_a_conflict() {
    sh(r#"
        echo 1 | tee a > b; mkfifo ../in ../out
        deed run -- sh -c 'echo agent | tee -a a >> b; mkdir done; echo up; read line; touch b' < ../in > ../out &
        is_recorded() { deed show --format jsonl 2> /dev/null | grep -q '"kind":"mkdir"'; }
        exec 3> ../in 4< ../out; read line <&4; await is_recorded; sleep 0.2; echo mine >> a; echo >&3; wait $!
        status deed undo | grep -v '^[RN]'; tail -n 1 a
    "#)
    .is(&["  replace  b", "  remove   done/", "  conflict a: someone else may have changed it", "1", "mine"]);
}

#[test]
fn a_login_that_the_run_only_refreshed_is_left() {
    sh(r#"
        mkdir ~/.claude; login=~/.claude/.credentials.json; token() { grep -o 'decoy-[0-9]' $login; }
        echo '{"claudeAiOauth": {"refreshToken": "decoy-1"}}' > $login
        agent() { deed run --agent claude-code -- "$@"; }
        agent sh -c "sed -i s/-1/-2/ $login; touch a"; undo; ls; token
        agent rm $login; undo; token
        agent sed -i 's/-2"}/-3"}, "other": 1/' $login; code deed undo; undo --force; token
    "#)
    .is(&["decoy-2", "decoy-2", "1", "decoy-2"])
    .says(".credentials.json: it has new tokens, and the old ones would log you out");
}
