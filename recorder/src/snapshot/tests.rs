//! Snapshots of real trees and real overlays, changed by shell scripts.

use std::io::{Read, Write};
use std::process::{Command, Stdio};

use deed_evidence::{Digest, Event, FileType, Gap, Kind, Text, Witness};
use nix::sched::{CloneFlags, unshare};

use super::*;

/// A folder on a tmpfs, in a mount namespace that only this test's thread has.
struct Bench {
    folder: tempfile::TempDir,
    mounted: bool,
}

#[derive(Default)]
struct Outcome {
    changes: Vec<Change>,
    gaps: Vec<Gap>,
    roots: Vec<SnapshotRoot>,
}

impl Bench {
    fn on_disk() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            mounted: false,
        }
    }

    fn new() -> Self {
        unshare(CloneFlags::CLONE_NEWNS).expect("these tests need root");
        let mut bench = Self::on_disk();
        bench.sh("mount --make-rprivate / && mount -t tmpfs none \"$PWD\"");
        bench.mounted = true;
        bench
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn sh(&self, script: &str) {
        let mut shell = Command::new("sh");
        let status = shell
            .args(["-ec", script])
            .current_dir(&self.folder)
            .status();
        assert!(status.unwrap().success(), "{script}");
    }

    fn before(&self, live: &[&str], skip: &[&str]) -> Snapshots {
        let paths = |names: &[&str]| names.iter().map(|name| self.path(name)).collect::<Vec<_>>();
        Snapshots::before(&paths(live), &paths(skip), true, self.folder.path()).unwrap()
    }

    /// Runs both scripts in the live folder `w`, one on each side of the first snapshot.
    fn live(&self, setup: &str, script: &str) -> Outcome {
        self.sh(&format!("mkdir w; cd w; {setup}"));
        let snapshots = self.before(&["w"], &["w/a/secret"]);
        self.sh(&format!("cd w; {script}"));
        finish(snapshots, &[], &Attribution::default())
    }

    /// The same, with `w` an overlay of `lower`.
    fn layered(&self, setup: &str, script: &str) -> Outcome {
        self.sh(&format!("mkdir lower upper work w; cd lower; {setup}"));
        self.sh("mount -t overlay none w -o lowerdir=lower,upperdir=upper,workdir=work,redirect_dir=on,index=on");
        let snapshots = self.before(&[], &[]);
        self.sh(&format!("cd w; {script}"));
        let [lower, base, patch, upper, merged] =
            ["lower", "lower", "upper", "upper", "w"].map(|name| pin(&self.path(name)).unwrap());
        let layer = Layer {
            path: self.path("w"),
            lower,
            base,
            patch,
            upper,
            merged,
            id_shift: 0,
        };
        finish(snapshots, &[layer], &Attribution::default())
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        if self.mounted {
            nix::mount::umount2(self.folder.path(), nix::mount::MntFlags::MNT_DETACH).unwrap();
        }
    }
}

fn finish(snapshots: Snapshots, layers: &[Layer], attribution: &Attribution) -> Outcome {
    let mut outcome = Outcome::default();
    let roots = snapshots.after(layers, attribution, None, |record| {
        match record {
            Record::Change(change) => outcome.changes.push(change),
            Record::Event(event) => outcome.gaps.push(*event.gap.unwrap()),
            other => panic!("{other:?}"),
        }
        Ok(())
    });
    outcome.roots = roots.unwrap();
    outcome
}

fn short(path: &Text) -> String {
    path.to_string()
        .split_once("/w/")
        .map_or(".", |(_, rest)| rest)
        .into()
}

impl Outcome {
    fn summary(&self) -> String {
        let line = |change: &Change| format!("{:?} {}", change.change, short(&change.path));
        self.changes.iter().map(line).collect::<Vec<_>>().join(", ")
    }

    fn doubts(&self) -> Vec<String> {
        let gaps = self.gaps.iter().filter(|gap| gap.witness == Witness::Files);
        gaps.map(|gap| format!("{} {}", gap.reason, short(gap.path.as_ref().unwrap())))
            .collect()
    }

    fn sides(&self, path: &str) -> [&FileState; 2] {
        let change = self
            .changes
            .iter()
            .find(|change| short(&change.path) == path)
            .unwrap();
        [&change.before, &change.after].map(|side| side.as_ref().unwrap())
    }
}

fn digest(bytes: &[u8]) -> Option<Digest> {
    Some(Digest(blake3::hash(bytes).into()))
}

/// Checks that a live tree and an overlay both give `expected`, and returns both outcomes.
fn both(setup: &str, script: &str, expected: &str) -> [Outcome; 2] {
    let outcomes = [
        Bench::new().live(setup, script),
        Bench::new().layered(setup, script),
    ];
    for (outcome, kept) in outcomes.iter().zip([true, false]) {
        assert_eq!(outcome.summary(), expected, "kept: {kept}");
        assert_eq!(outcome.doubts(), [""; 0]);
        assert!(outcome.changes.iter().all(|change| change.kept == kept));
        assert_eq!(
            outcome.roots[0].before == outcome.roots[0].after,
            expected.is_empty()
        );
    }
    outcomes
}

#[test]
fn each_kind_of_change_is_listed_in_path_order_with_its_hashes_and_content() {
    let setup = "mkdir d; echo one >d/edit; touch d.x gone mode owner same; ln -s old link";
    let script = "echo two >d/edit; rm gone d.x; chmod 4755 mode; chown 7:8 owner; ln -sf new link; mkfifo pipe";
    let expected = "Modified d/edit, Deleted d.x, Deleted gone, Modified link, Metadata mode, Metadata owner, Added pipe";
    for outcome in both(setup, script, expected) {
        for (path, texts) in [("d/edit", ["one\n", "two\n"]), ("link", ["old", "new"])] {
            for (state, text) in outcome.sides(path).into_iter().zip(texts) {
                assert_eq!(state.blake3, digest(text.as_bytes()));
                assert_eq!(
                    (state.size, &state.content),
                    (text.len() as u64, &Some(text.into()))
                );
            }
        }
        assert_eq!(outcome.sides("mode")[1].mode, 0o4755);
        let owner = outcome.sides("owner")[1];
        assert_eq!((owner.uid, owner.gid), (7, 8));
    }
}

#[test]
fn what_was_touched_but_ends_the_same_is_no_change() {
    both(
        "mkdir d; echo x >d/f; echo y >g",
        "touch d/f; echo y >g; mv d e; mv e d; touch t; rm t",
        "",
    );
}

#[test]
fn all_below_a_deleted_replaced_or_renamed_folder_is_compared() {
    let setup = "mkdir -p gone/sub new old type x y; touch gone/sub/f new/f new/same old/f type/f; echo x >x/f; echo y >y/f";
    let script =
        "rm -r gone new type; mkdir new; touch new/same type; mv old young; mv x t; mv y x; mv t y";
    let expected = "Deleted gone, Deleted gone/sub, Deleted gone/sub/f, Deleted new/f, Deleted old, Deleted old/f, \
        Modified type, Deleted type/f, Modified x/f, Modified y/f, Added young, Added young/f";
    both(setup, script, expected);
}

#[test]
fn a_write_through_one_hard_link_changes_every_name() {
    let setup = "mkdir -p p/q far/away; echo 1 >p/q/f; ln p/q/f p/q/g; ln p/q/f far/away/h";
    both(
        setup,
        "echo 2 >>p/q/f",
        "Modified far/away/h, Modified p/q/f, Modified p/q/g",
    );
    both(
        setup,
        "echo 2 >>p/q/f; rm p/q/f",
        "Modified far/away/h, Deleted p/q/f, Modified p/q/g",
    );
    both(setup, "rm p/q/f", "Deleted p/q/f");
}

#[test]
fn several_walkers_list_a_large_tree_as_one_does() {
    let bench = Bench::new();
    bench.sh(
        "mkdir w; cd w; for a in $(seq 30); do mkdir -p $a/x/y $a/z; done
        for folder in */x/y */z; do (cd $folder; seq 40 | xargs touch); done
        echo 1 >3/z/f; ln 3/z/f 27/x/y/g; ln -s ../3 9/link; mkdir -p 5/x/y/a; echo 1 >5/x/y/a/secret",
    );
    // With no earlier listing, there is one walker.
    let list = || bench.before(&["w"], &["w/5/x/y/a/secret"]);
    let snapshots = list();
    assert!(snapshots.live[0].before.entries.len() > 2048);
    bench.sh(
        "cd w; echo 2 >>3/z/f; rm 11/x/y/7; touch 11/x/y/new; mkdir 12/z/new; touch 12/z/new/f
        rm 30/z/9; echo 2 >5/x/y/a/secret; ln -sfn ../4 9/link",
    );
    let outcome = finish(snapshots, &[], &Attribution::default());
    assert_eq!(
        outcome.summary(),
        "Deleted 11/x/y/7, Added 11/x/y/new, Added 12/z/new, Added 12/z/new/f, \
         Modified 27/x/y/g, Modified 3/z/f, Deleted 30/z/9, Modified 9/link"
    );
    assert_eq!(outcome.doubts(), [""; 0]);
    let again = finish(list(), &[], &Attribution::default());
    assert_eq!(again.roots[0].before, outcome.roots[0].after);
    assert_eq!(again.roots[0].before, again.roots[0].after);
}

#[test]
fn links_are_not_followed_and_pipes_are_not_opened() {
    let script = "rm -r d; ln -s /etc d; rm f; mkfifo f; touch \"$(printf 'n\\377')\"";
    for outcome in both(
        "mkdir d; touch f",
        script,
        "Modified d, Modified f, Added n\\xff",
    ) {
        assert_eq!(outcome.sides("d")[1].blake3, digest(b"/etc"));
        assert_eq!(outcome.sides("f")[1].file_type, FileType::Fifo);
    }
}

#[test]
fn a_pipe_swapped_in_after_the_walk_saw_a_file_is_not_opened() {
    let bench = Bench::on_disk();
    bench.sh("echo x >f");
    let mut walk = walk::Walk::new(&pin(bench.folder.path()).unwrap(), Path::new("/"));
    let folder = walk.step().unwrap().open_folder().unwrap();
    walk.enter(folder, vec![b"f"[..].into()]).unwrap();
    let step = walk.step().unwrap();
    let entry = Entry::new(&step.stat().unwrap(), 0);
    let job = hash::Job {
        step,
        entry,
        earlier: None,
        generated: false,
    };
    let read = || {
        Pass::new(Side::After, None)
            .read(&job, 0, &mut Vec::new())
            .fault
    };
    bench.sh("rm f");
    assert_eq!(read(), Some(listing::Fault::Gone));
    bench.sh("mkfifo f");
    assert_eq!(
        read(),
        Some(listing::Fault::Unread(rustix::io::Errno::STALE))
    );
}

#[test]
fn a_skipped_path_is_never_read_even_after_its_parent_is_renamed() {
    let setup = "mkdir -p a/secret b; echo key >a/secret/key";
    let summary = |script| Bench::new().live(setup, script).summary();
    assert_eq!(summary("mv a c"), "Deleted a, Added c");
    assert_eq!(
        summary("mv a b/c; mkdir a; touch a/secret"),
        "Added a/secret, Added b/c",
    );
}

#[test]
fn an_edit_that_keeps_size_and_mtime_is_seen_in_an_old_file() {
    let setup = "echo aaa >f; touch -d 2001-01-01 f g; sleep 2.1";
    let outcome = Bench::on_disk().live(setup, "echo bbb 1<>f; touch -d 2001-01-01 f");
    assert_eq!(outcome.summary(), "Modified f");
}

/// How many entries were taken from an earlier run.
fn cached(snapshots: &Snapshots) -> usize {
    let entries = snapshots.live[0].before.entries.iter();
    entries.filter(|entry| entry.cached).count()
}

/// A large tree that a first run has listed.
fn with_cache(setup: impl FnOnce(&Bench)) -> Bench {
    let bench = Bench::on_disk();
    bench.sh("mkdir w; cd w; for i in $(seq 1100); do echo $i >$i; done");
    setup(&bench);
    bench.sh("sleep 2.1");
    assert_eq!(cached(&bench.before(&["w"], &[])), 0);
    bench
}

#[test]
fn a_second_run_reads_only_what_changed_and_no_edit_hides_from_it() {
    let mut mapper = None;
    let bench = with_cache(|bench| {
        // Its second write goes to a page that the first has made dirty.
        let script = "import mmap; f = open('w/2', 'r+'); m = mmap.mmap(f.fileno(), 0); m[0] = 50; print(flush=True); input(); m[0] = 57";
        let mut python = Command::new("python3");
        python.args(["-c", script]).current_dir(&bench.folder);
        let python = python.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let python = mapper.insert(python.unwrap());
        python
            .stdout
            .as_mut()
            .unwrap()
            .read_exact(&mut [0])
            .unwrap();
    });
    let mut mapper = mapper.unwrap();
    writeln!(mapper.stdin.as_ref().unwrap()).unwrap();
    assert!(mapper.wait().unwrap().success());
    bench.sh("cd w; touch -r 1 ../time; echo 8 1<>1; touch -r ../time 1; cp -p 4 new; mv new 3");

    let snapshots = bench.before(&["w"], &[]);
    assert_eq!(cached(&snapshots), 1100 - 3);
    bench.sh("cd w; for i in 1 2 3 5; do echo x >$i; done");
    let outcome = finish(snapshots, &[], &Attribution::default());
    for (name, earlier) in [("1", "8\n"), ("2", "9\n"), ("3", "4\n"), ("5", "5\n")] {
        let [before, _] = outcome.sides(name);
        assert_eq!(before.blake3, digest(earlier.as_bytes()), "{name}");
        assert_eq!(before.content, Some(earlier.into()), "{name}");
    }
}

#[test]
fn a_cache_that_is_damaged_or_not_roots_alone_is_not_believed() {
    let bench = with_cache(|_| ());
    let root = |snapshots| finish(snapshots, &[], &Attribution::default()).roots[0].before;
    let truth = root(bench.before(&["w"], &[]));
    let overwrite = "printf XXXX | dd conv=notrunc status=none bs=1 of=$(echo cache/*)";
    for harm in [
        "truncate -s -1 cache/*",
        "chmod 660 cache/*",
        "chown 1 cache/*",
        &format!("{overwrite} seek=9000"),
    ] {
        bench.sh(harm);
        let snapshots = bench.before(&["w"], &[]);
        assert_eq!((cached(&snapshots), root(snapshots)), (0, truth), "{harm}");
    }

    bench.sh(overwrite);
    let snapshots = bench.before(&["w"], &[]);
    assert_eq!(cached(&snapshots), 1100);
    bench.sh("echo x >w/1");
    let outcome = finish(snapshots, &[], &Attribution::default());
    let [before, _] = outcome.sides("1");
    assert_eq!((before.blake3, &before.content), (digest(b"1\n"), &None));
}

#[test]
fn a_huge_sparse_file_is_not_hashed_and_counts_as_modified_if_its_ctime_moved() {
    let script = "sleep 0.02; printf x 1<>big; for n in 1 2 3; do truncate -s 900M new$n; done";
    let outcome = Bench::new().live("truncate -s 100G big still", script);
    assert_eq!(
        outcome.summary(),
        "Modified big, Added new1, Added new2, Added new3"
    );
    assert!(
        outcome
            .changes
            .iter()
            .all(|change| change.after.as_ref().unwrap().blake3.is_none())
    );
    assert_eq!(outcome.doubts(), ["unhashed still"]);
}

#[test]
fn content_is_kept_for_small_files_and_earlier_content_only_for_text() {
    let setup = "printf 'a\\0' >binary; touch edge large";
    let script = "printf 'b\\0' >binary; head -c 262144 /dev/zero >edge; truncate -s 262145 large";
    for outcome in both(
        setup,
        script,
        "Modified binary, Modified edge, Modified large",
    ) {
        assert_eq!(
            outcome.sides("binary").map(|side| side.content.clone()),
            [None, Some("b\0".into())]
        );
        assert_eq!(
            outcome.sides("edge")[1].content.as_deref(),
            Some(&[0; 262_144][..])
        );
        let large = outcome.sides("large")[1];
        assert_eq!(
            (large.blake3, &large.content),
            (digest(&[0; 262_145]), &None)
        );
    }
}

#[test]
fn nesting_thousands_deep_is_listed_and_beyond_the_limit_is_a_gap() {
    let bench = Bench::new();
    bench.sh("mkdir w");
    let snapshots = bench.before(&["w"], &[]);
    let mut folder = pin(&bench.path("w")).unwrap();
    for _ in 0..4000 {
        fs::mkdirat(&folder, "ddddddddd", Mode::RWXU).unwrap();
        fs::symlinkat("x", &folder, "z").unwrap();
        folder = fs::openat(&folder, "ddddddddd", OFlags::PATH, Mode::empty()).unwrap();
    }
    let outcome = finish(snapshots, &[], &Attribution::default());
    let entered = (32 * 1024 - bench.path("w").as_os_str().len()) / 10 + 1;
    assert_eq!(outcome.changes.len(), 2 * entered);
    assert_eq!(outcome.doubts().len(), 1);
    assert!(
        outcome
            .gaps
            .iter()
            .any(|gap| gap.reason == "unreadable" && gap.subtree)
    );
}

#[test]
fn live_trees_may_nest_cross_mounts_and_be_single_files() {
    let bench = Bench::new();
    bench.sh("mkdir -p w/d/m w/d/proc; mount -t tmpfs none w/d/m; mount -t proc none w/d/proc; touch w/one w/other");
    let snapshots = bench.before(&["w/one", "w/d/m", "w/d"], &[]);
    bench.sh("echo x | tee w/one w/other >w/d/m/f");
    let outcome = finish(snapshots, &[], &Attribution::default());
    assert_eq!(outcome.summary(), "Added d/m/f, Modified one");
    assert_eq!(outcome.doubts(), ["unreadable d/proc"]);
}

#[test]
fn reading_leaves_access_times_alone() {
    let bench = Bench::new();
    bench.live("mkdir d; echo x >d/f; touch -a -d @5 d/f d", ":");
    bench.sh("test \"$(stat -c %X w/d w/d/f | xargs)\" = '5 5'");
}

#[test]
fn a_lower_file_that_the_host_changed_meanwhile_is_a_gap() {
    let script = "echo in >f; sleep 0.02; echo host >../lower/f; touch ../lower/other";
    assert_eq!(
        Bench::new().layered("touch f", script).doubts(),
        ["changed_by_host f"]
    );
}

#[test]
fn a_change_is_attributed_only_to_events_of_a_fitting_kind() {
    use Kind::*;
    let bench = Bench::new();
    bench.sh("mkdir -p w/dir; cd w; touch both chmod dir/f failed log old1 old2 removed written");
    let snapshots = bench.before(&["w"], &[]);
    bench.sh(
        "cd w; mv dir dir2; ln old1 new1; ln old2 new2; rm removed; chmod 700 both; touch empty
        echo x | tee both chmod failed filled log new1 new2 >written",
    );
    let mut attribution = Attribution::new(&[bench.path("w/log")]);
    for (kind, path, to) in [
        (Write, "both", ""),
        (Chmod, "chmod", ""),
        (Rename, "dir", "dir2"),
        (Create, "empty", ""),
        (Write, "failed", ""),
        (Create, "filled", ""),
        (Link, "old1", "new1"),
        (Link, "old2", "new2"),
        (Write, "new2", ""),
        (Unlink, "removed", ""),
        (Write, "written", ""),
    ] {
        let text =
            |name: &str| (!name.is_empty()).then(|| bench.path("w").join(name).as_path().into());
        let mut event = Event::new(kind);
        (event.path, event.to) = (text(path), text(to));
        event.error = (path == "failed").then_some(deed_evidence::Errno(13));
        attribution.observe(&event);
    }
    let outcome = finish(snapshots, &[], &attribution);
    let unexplained = outcome.changes.iter().filter(|change| !change.attributed);
    let unexplained: Vec<_> = unexplained.map(|change| short(&change.path)).collect();
    assert_eq!(unexplained, ["both", "chmod", "failed", "filled", "old1"]);
    let gaps: Vec<_> = outcome
        .gaps
        .iter()
        .map(|gap| short(gap.path.as_ref().unwrap()))
        .collect();
    assert_eq!(gaps, unexplained);
    assert!(
        outcome
            .gaps
            .iter()
            .all(|gap| gap.witness == Witness::Events && !gap.subtree)
    );
}

#[test]
fn many_unattributed_changes_give_few_gaps_that_still_cover_them_all() {
    let outcome = Bench::new().live(":", "mkdir $(seq 900); touch $(seq -f %g/f 900)");
    assert_eq!(outcome.changes.len(), 1800);
    assert!(outcome.gaps.len() <= 1201);
    for change in &outcome.changes {
        assert!(outcome.gaps.iter().any(|gap| {
            let path = gap.path.as_ref().unwrap();
            *path == change.path
                || gap.subtree && change.path.starts_with(&[path, &b"/"[..]].concat())
        }));
    }
}
