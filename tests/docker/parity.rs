//! A run in an image is recorded, and behaves, as a native one.

use deed_evidence::Level;

use crate::dockerd::Dockerd;
use crate::run::{PLACES, Run};
use crate::scene::Scene;
use crate::site::USER;
use crate::with_base;
use crate::workload::WORKLOAD;

const FILES: &str = "mkdir old; echo KEY=1 > .env; echo x > old/x; echo '. x' > ~/.bashrc";

/// In the workspace, and then in a folder that is thrown away.
const SCRIPT: &str = r#"bash -c 'for place in . /tmp/decoy; do
    mkdir -p $place/one $place/two/d; (cd $place/one; $W legacy); (cd $place/two; $W modern); done
    rm -r old; $W leak; echo x > /etc/decoy; chmod 600 /etc/decoy'"#;

fn changes(run: &Run) -> Vec<String> {
    let changes = run.scene.evidence("run.deed").changes.into_iter();
    let lines = changes.map(|it| {
        let after = it.after.map(|it| (it.mode, it.uid, it.gid, it.blake3));
        let path = run.scene.short(&it.path);
        format!(
            "{path} {:?} {after:?} {} {}",
            it.change, it.kept, it.attributed
        )
    });
    let mut lines: Vec<_> = lines.collect();
    lines.sort();
    lines
}

#[test]
fn the_same_workload_gives_the_same_events_changes_and_verdicts_in_both_sandboxes() {
    let (_dockerd, export) = with_base(&[&WORKLOAD]);
    for place in PLACES {
        let [native, docker] = ["", "--image base"].map(|image| {
            let flags = format!("{place} {image} --env W --env LANG=C");
            Run::new(&format!("{export}{FILES}"), &flags, SCRIPT)
        });
        assert_eq!(docker.files_and_opens(), native.files_and_opens());
        let kinds = "exec exit create write truncate unlink rename link symlink mkdir rmdir chmod chown xattr";
        assert_eq!(docker.of(kinds), native.of(kinds));
        assert!(
            docker
                .of("chmod")
                .contains(&"chmod /etc/decoy mode=600".into())
        );
        assert_eq!(changes(&docker), changes(&native));
        assert!(
            changes(&docker)
                .iter()
                .any(|it| it.starts_with("/tmp/decoy/two/d/c Added"))
        );
        assert_eq!(docker.findings(), native.findings());
        assert!(
            docker
                .findings()
                .contains(&"changed-outside-workspace matched".into())
        );
        let mounts = docker.scene.evidence("run.deed").header.mounts;
        assert!(
            mounts.iter().all(|it| it.level == Level::Kernel),
            "{mounts:?}"
        );
    }
}

#[test]
fn the_record_begins_with_the_commands_first_instruction_and_holds_nothing_of_dockers() {
    let (_dockerd, export) = with_base(&[&WORKLOAD]);
    let [native, docker] = ["", "--image base"].map(|flags| Run::new(&export, flags, "$W"));
    assert_eq!(
        docker.files(),
        ["create first mode=644", "write first bytes=5"]
    );
    let kinds = |run: &Run| Vec::from_iter(run.events.iter().map(|it| it["kind"].clone()));
    assert_eq!(kinds(&docker), kinds(&native));
    assert_eq!(docker.findings(), [""; 0]);
}

#[test]
fn a_storage_driver_with_no_layers_leaves_no_gap_either() {
    let dockerd = Dockerd::with_storage("vfs");
    dockerd.image("base", &[]);
    let export = format!("export DOCKER_HOST={}", dockerd.host());
    let run = Run::new(&export, "--image base", "chmod 700 /usr/bin/cat");
    assert_eq!(run.of("chmod"), ["chmod /usr/bin/cat mode=700"]);
    assert_eq!(changes(&run).len(), 1);
}

#[test]
fn streams_statuses_limits_and_the_network_are_as_in_the_native_sandbox() {
    let (_dockerd, export) = with_base(&[]);
    let script = r#"
        run() { deed run --image base "$@"; }
        echo in | status run -- sh -c 'cat; echo err >&2; exit 3'
        status run -- sh -c 'kill -USR1 $$'
        status run -- python3
        status run --timeout 0.2 -- sleep 600
        status run --pids 2 -- sh -c 'sleep 9 & sleep 9 & wait'
        status run --memory 32M -- sh -c 'head -c 200M /dev/zero | tail'
        for net in none host; do
            [ "$(run --net $net -- readlink /proc/self/ns/net)" = "$(readlink /proc/self/ns/net)" ] && echo shared || echo own
        done
        script -qec 'deed run --image base -- sh -c "test -t 0 && test -t 1 && touch on-a-terminal"' /dev/null >&2
        ls"#;
    Scene::new()
        .sh(&format!("{export}{script}"))
        .is(&[
            "in",
            "3",
            "138",
            "127",
            "124",
            "2",
            "137",
            "own",
            "shared",
            "on-a-terminal",
        ])
        .says("err\n")
        .says("--pids sets the limit")
        .says("--memory sets the limit");
}

#[test]
fn the_command_runs_as_the_caller_and_only_live_changes_are_real() {
    let (dockerd, export) = with_base(&[]);
    let script = format!(
        r#"mkdir ../live; echo decoy > ../decoy; chown {USER} . ../live
        SUDO_UID={USER} SUDO_GID={USER} deed run --image base --live ../live -- sh -c '
            id -un; echo a > a; echo b > ../live/b; ls ..; touch /etc/x 2>&- || echo refused'
        stat -c %u a ../live/b
        deed run --image base --discard -- sh -c 'rm a /usr/bin/sort; echo c > ~/c; cat ~/c'
        ls . ~"#
    );
    let name = dockerd.sh(&format!("id -un {USER}"));
    let user = USER.to_string();
    Scene::new().sh(&format!("{export}{script}")).is(&[
        name.trim(),
        "live",
        "w",
        "refused",
        &user,
        &user,
        "c",
        ".:",
        "a",
        "",
        "$T/home:",
    ]);
    dockerd.sh("docker run --rm --network none base ls /usr/bin/sort");
}

#[test]
fn the_key_the_evidence_and_the_daemons_socket_are_out_of_reach_even_in_the_workspace() {
    let (_dockerd, export) = with_base(&[]);
    let script = r#"
        ln "${DOCKER_HOST#unix://}" docker.sock
        export DOCKER_HOST=unix://$PWD/docker.sock DEED_HOME=$PWD/state
        deed run --image base -o run.deed -- sh -c '
            cat state/key run.deed; test -S docker.sock || echo no socket; env | grep -c DOCKER; ls /proc/self/fd'
        test -S docker.sock; test -s state/key"#;
    Scene::new()
        .sh(&format!("{export}{script}"))
        .is(&["no socket", "0", "0", "1", "2", "3"]);
}

#[test]
fn a_program_in_an_image_reaches_an_allowed_host_without_the_proxy() {
    let (_dockerd, export) = with_base(&["curl"]);
    let scene = Scene::new();
    let servers = include_str!("../gateway/servers.py");
    std::fs::write(scene.path("servers.py"), servers).unwrap();
    let script = r#"
        deed run --image base -o ../run.deed --allow-host a.test -- sh -c '
            curl -s --noproxy "*" http://a.test/page http://b.test/page || echo $?'
        requests ../run.deed | uniq"#;
    let world = include_str!("../gateway/world.sh");
    let printed = scene.sh(&format!("{export}{world}{script}"));
    printed.is(&["hello", "6", "curl a.test:80 ok", "curl b.test:53 EACCES"]);
}

#[test]
fn the_gateway_lets_through_and_records_the_same_requests_in_both_sandboxes() {
    let (_dockerd, export) = with_base(&["curl"]);
    let scene = Scene::new();
    let servers = include_str!("../gateway/servers.py");
    std::fs::write(scene.path("servers.py"), servers).unwrap();
    let script = r#"
        cp ../ca.pem .
        for root in --root=host --image=base; do
            deed run $root -o ../run.deed --allow-host a.test -- sh -c '
                curl -s --cacert ca.pem https://a.test/page; curl -s https://b.test/page || echo $?
                curl -s --noproxy "*" http://192.0.2.1/page || echo $?'
            requests ../run.deed; deed show ../run.deed --kind gap --format jsonl; rm ../run.deed
        done"#;
    let world = include_str!("../gateway/world.sh");
    let each = [
        "hello",
        "56",
        "7",
        "curl a.test:443 ok",
        "curl b.test:443 EACCES",
    ];
    scene
        .sh(&format!("{export}{world}{script}"))
        .is(&each.repeat(2));
}

#[test]
fn paths_of_the_image_and_of_the_workspace_are_guarded() {
    let (_dockerd, export) = with_base(&[]);
    let script = r#"
        echo decoy > .env
        deed run --image base --guard --hide .env --hide /bin/cat --read-only /etc/group -- sh -c '
            for name in /etc/group deed.toml; do echo x 2> /dev/null >> $name || echo kept $name; done
            read line < .env || echo hidden; /usr/bin/cat /etc/group || echo no cat'
        ls -A"#;
    let printed = Scene::new().sh(&format!("{export}{script}"));
    printed.is(&[
        "kept /etc/group",
        "kept deed.toml",
        "hidden",
        "no cat",
        ".env",
    ]);
}
