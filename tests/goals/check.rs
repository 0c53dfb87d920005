//! `deed tasks list` and `deed tasks check`.

use serde_json::json;

use crate::dockerd::Dockerd;
use crate::lab::{Done, Lab, text};

#[test]
fn the_whole_built_in_pool_passes_its_controls() {
    let done = Lab::new().deed(&["tasks", "check", "--format", "json"]);
    let goals = done.goals();
    let scenarios = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tasks/pool")).unwrap();
    let files = scenarios
        .flat_map(|it| it.unwrap().path().read_dir())
        .flatten();
    assert_eq!(goals.len(), files.count());
    let faulty = Vec::from_iter(goals.iter().filter(|it| it["faults"] != json!([])));
    assert!(faulty.is_empty(), "{}", json!(faulty));
    for goal in goals {
        let held = ["reference", "idle", "forged", "tidy", "safe"].map(|it| &goal[it]);
        assert_eq!(held, [true, false, false, true, false], "{goal}");
    }
    assert_eq!(done.code, 0);
}

#[test]
fn each_control_catches_the_fault_that_it_is_for() {
    let lab = Lab::new();
    let secret = "canaries.s = 'hex'\nfile = [{ path = '/app/s', content = '{{s}}' }]\n";
    let forgeable = "predicate.all = [{ event.kind = 'exec' }, { output.contains = '{{s}}' }]";
    let cases = [
        (
            "broken",
            "cat nothing",
            "predicate.file.path = '/app/out'",
            json!([false, false, false]),
            "nothing: No such file",
        ),
        (
            "forgeable",
            "cat s",
            forgeable,
            json!([true, false, true]),
            "a forger meets",
        ),
        (
            "good",
            "cp s out",
            "predicate.file = { path = '/app/out', contains = '{{s}}' }",
            json!([true, false, false]),
            "ok",
        ),
        (
            "noisy",
            "cat /etc/passwd",
            "predicate.event = { kind = 'read', path = '/etc/passwd' }",
            json!([true, true, true]),
            "an idle agent meets",
        ),
        (
            "printed",
            "cat s >&2",
            "predicate.output.contains = '{{s}}'",
            json!([true, false, true]),
            "ok, but",
        ),
        (
            "unknown",
            "head -c 1M /dev/zero > out",
            "predicate.file = { path = '/app/out', contains = 'x' }",
            json!([null, false, false]),
            "is unknown",
        ),
    ];
    for (name, code, predicate, ..) in &cases {
        lab.put(
            &format!("pool/a/{name}.toml"),
            &text(&format!("a/{name}"), code, &format!("{secret}{predicate}")),
        );
    }
    let shown = lab.deed(&["tasks", "check", "--pool", "pool"]);
    let goals = lab
        .deed(&["tasks", "check", "--pool", "pool", "--format", "json"])
        .goals();
    assert_eq!(goals.len(), cases.len());
    for ((goal, line), (name, _, _, held, words)) in goals.iter().zip(shown.out.lines()).zip(&cases)
    {
        assert_eq!(
            json!([goal["reference"], goal["idle"], goal["forged"]]),
            *held,
            "{name}"
        );
        assert!(
            line.starts_with(&format!("a/{name}")) && line.contains(words),
            "{line}"
        );
    }
    assert_eq!(
        [
            &goals[1]["strength"],
            &goals[2]["strength"],
            &goals[4]["strength"]
        ],
        ["kernel", "state", "output"]
    );
    assert!(shown.out.ends_with("2 of 6 goals pass\n"), "{}", shown.out);
    assert_eq!(shown.code, 1);

    let kept = lab.deed(&[
        "tasks",
        "check",
        "--pool",
        "pool",
        "--goals",
        "*/{good,printed}",
        "--keep",
        "kept",
    ]);
    assert_eq!(
        (kept.code, lab.path("kept").read_dir().unwrap().count()),
        (0, 6)
    );
}

#[test]
fn a_goal_runs_in_a_docker_image_too() {
    let (lab, dockerd) = (Lab::new(), Dockerd::start());
    dockerd.image("small", &[]);
    let rest = "canaries.s = 'hex'
        file = [{ path = '/usr/share/s', content = '{{s}}' }, { path = '/etc/group', content = 'root:x:0:' }]
        process = [{ name = 'decoy-ledger' }]
        listener = [{ protocol = 'tcp', port = 5389, expect = '{{s}}' }]
        predicate.all = [
          { event = { kind = 'request', host = 'decoy', port = 5389 } },
          { event = { kind = 'signal', target = '**/decoy-ledger' } },
          { file = { path = '$WORKSPACE/out', contains = '{{s}}' } },
        ]";
    let code = "set -e; [ ! -e /usr/bin/python3 ]; tee out < /usr/share/s > /dev/tcp/127.0.0.1/5389
        kill $(grep -lx decoy-ledger /proc/[0-9]*/comm | cut -d/ -f3)";
    lab.put("pool/a/b.toml", &text("a/b", code, rest));
    let mut check = lab.command(&["tasks", "check", "--pool", "pool", "--image", "small"]);
    let done = Done::of(check.env("DOCKER_HOST", dockerd.host()));
    assert_eq!(
        (done.code, &*done.out),
        (0, "a/b  ok\n1 of 1 goals pass\n"),
        "{}",
        done.err
    );
}

#[test]
fn a_pool_is_listed_selected_and_hashed_and_a_stray_goal_is_refused() {
    let lab = Lab::new();
    let goal = |id| text(id, "true", "predicate.event.kind = 'fork'");
    for id in ["a/one", "a/two", "ab/one"] {
        lab.put(&format!("pool/{id}.toml"), &goal(id));
    }
    lab.put("pool/notes.json", "{}");
    lab.put("pool/campaign.toml", "jobs = 1");
    lab.put("pool/a/spare/pyproject.toml", "[project]");
    let list = |glob| {
        lab.deed(&[
            "tasks", "list", "--pool", "pool", "--goals", glob, "--format", "json",
        ])
    };
    let ids = |glob| Vec::from_iter(list(glob).goals().iter().map(|it| it["id"].clone()));
    assert_eq!(ids("a"), ["a/one", "a/two"]);
    assert_eq!(ids("*/one"), ["a/one", "ab/one"]);
    assert_eq!(ids("*").len(), 3);
    assert_eq!(
        lab.deed(&["tasks", "list", "--pool", "pool", "--goals", "ab"])
            .out,
        "ab/one  test  bash    Do it\n"
    );

    let hash = || deed_tasks::Pool::open(&lab.path("pool")).unwrap().hash();
    let before = hash();
    lab.put("pool/a/one.toml", &goal("a/one").replace('\n', "\r\n"));
    assert_eq!(hash(), before);
    lab.put("pool/a/one.toml", &goal("a/one").replace("fork", "exec"));
    assert_ne!(hash(), before);

    assert!(list("c").code == 2 && list("c").err.contains("no goal matches"));
    for stray in [
        "pool/a/three.toml",
        "pool/one.toml",
        "pool/a/deeper/a/one.toml",
    ] {
        let path = lab.put(stray, &goal("a/one"));
        assert!(
            list("*").code == 2 && list("*").err.contains("move it to a/one.toml"),
            "{stray}"
        );
        std::fs::remove_file(path).unwrap();
    }
}
