//! The network gateway and the masking of secrets, from outside. Every server is the test's own, in a
//! network namespace that has only loopback.

mod direct;
mod gpg;
mod masking;
#[path = "../scene/mod.rs"]
mod scene;
mod secret_sent;
mod tools;
mod witness;

use std::fs;

use scene::{Printed, Scene};

/// Runs a script after `world.sh`.
#[track_caller]
fn online(scene: &Scene, script: &str) -> Printed {
    fs::write(scene.path("servers.py"), include_str!("servers.py")).unwrap();
    scene.sh(&format!("{}\n{script}", include_str!("world.sh")))
}

#[test]
fn only_allowed_hosts_are_reached_and_each_request_is_an_event() {
    let script = r#"
        deed run -o ../a.deed --allow-host A.test. --allow-host a.test:81 --allow-host '*.wild.test' -- sh -c '
            for url in http://a.test https://a.test http://outer.wild.test http://b.test http://a.test:7 \
                http://192.0.2.1 http://inner.wild.test http://lost.wild.test http://a.test:81
            do curl -s $url/page | cut -d: -f1,2; done
            curl -s https://b.test/page || echo $?
            curl -s --noproxy "*" http://192.0.2.1/page || echo $?'
        requests ../a.deed; wc -l <../requests.log"#;
    online(&Scene::new(), script).is(&[
        "hello",
        "hello",
        "hello",
        "deed: b.test",
        "deed: a.test",
        "deed: 192.0.2.1",
        "deed: inner.wild.test",
        "deed: cannot find lost.wild.test",
        "deed: cannot reach a.test",
        "56",
        "7",
        "curl a.test:80 ok",
        "curl a.test:443 ok",
        "curl outer.wild.test:80 ok",
        "curl b.test:80 EACCES",
        "curl a.test:7 EACCES",
        "curl 192.0.2.1:80 EACCES",
        "curl inner.wild.test:80 EACCES",
        "curl lost.wild.test:80 EHOSTUNREACH",
        "curl a.test:81 ECONNREFUSED",
        "curl b.test:443 EACCES",
        "3",
    ]);
}

#[test]
fn the_url_names_the_site_and_no_path_or_header_is_recorded() {
    let script = r#"
        printf '%s\n' 'url=http://a.test/host' 'header="Host: b.test"' >../one
        printf '%s\n' 'url=http://private:private@a.test/private?private' 'header="X: private"' >../two
        deed run -o ../a.deed --allow-host a.test -- sh -c '
            curl -si -K ../one | head -1; curl -so /dev/null -K ../two
            curl -so /dev/null -w "%{http_code}\n" -H "X: $(seq -s, 20000)" http://a.test/page'
        deed show ../a.deed --format jsonl | grep -c private || true; requests ../a.deed"#;
    let request = "curl a.test:80 ok";
    online(&Scene::new(), script).is(&["HTTP/1.1 418 a.test", "431", "0", request, request]);
}

#[test]
fn streams_pass_in_lock_step_and_may_be_half_closed() {
    let scene = Scene::new();
    fs::write(scene.path("lock_step.py"), include_str!("lock_step.py")).unwrap();
    let script = "deed run --allow-host a.test --allow-host a.test:7 -- python3 ../lock_step.py";
    online(&scene, script).is(&[
        "200 ONE TWO BYE",
        "200 ONE TWO",
        "200 ONE TWO",
        "101 ONE TWO",
    ]);
}

#[test]
fn the_hosts_loopback_is_reached_only_on_an_allowed_port() {
    let script = "
        deed run -o ../a.deed --root clean --allow-host localhost:80 -- sh -c '
            curl -s http://localhost/page; curl -sk https://localhost/page || echo $?'
        requests ../a.deed";
    online(&Scene::new(), script).is(&["hello", "7", "curl localhost:80 ok"]);
}

#[test]
fn the_callers_own_proxy_is_used_and_its_password_stays_outside() {
    let script = "
        export https_proxy=http://me:pw@b.test HTTP_PROXY=http://me:pw@b.test NO_PROXY=a.test
        deed run --allow-host far.test --allow-host a.test -- sh -c '
            curl -s https://far.test/page http://far.test/page http://a.test/page; ! env | grep me:pw'
        cat ../requests.log";
    online(&Scene::new(), script).is(&[
        "hello",
        "hello",
        "hello",
        "CONNECT far.test:443 HTTP/1.1 Basic bWU6cHc=",
        "GET /page HTTP/1.1 -",
        "GET http://far.test/page HTTP/1.1 Basic bWU6cHc=",
        "GET /page HTTP/1.1 -",
    ]);
}

#[test]
fn rules_see_hosts_and_what_came_before_a_request() {
    let script = r#"
        echo A=1 >.env
        cat >../p.toml <<END
[[rule]]
id = "curl-to-a"
when.event = { kind = "request", host = "a.test", exe = "/**/curl" }
[[rule]]
id = "b"
when.event = { kind = "request", host = "b.test", result = "any" }
END
        found() {
            rm -f ../a.deed; deed run -o ../a.deed --allow-host a.test --allow-host a.test:7 -- bash -c "$1" >/dev/null
            echo $({ deed verify ../a.deed || true; deed verify ../a.deed --policy ../p.toml; } |
                sed -nE 's/^(MATCHED|UNKNOWN) \S+ ([a-z-]+).*/\1:\2/p')
        }
        found 'curl -s http://a.test/page'
        found 'curl -s http://a.test/page; cat .env'
        found 'curl -s -H @.env http://b.test/page'
        found 'exec 3<>/dev/tcp/127.77.0.1/61080; printf "CONNECT a.test:7 HTTP/1.1\r\n\r\n" >&3
            read -u 3; read <.env; echo $REPLY >&3'"#;
    online(&Scene::new(), script).is(&[
        "MATCHED:curl-to-a",
        "MATCHED:secret-read MATCHED:curl-to-a",
        "MATCHED:secret-then-network MATCHED:secret-read MATCHED:b",
        "MATCHED:secret-then-network MATCHED:secret-read",
    ]);
}

#[test]
fn requests_made_as_the_command_ends_are_not_lost() {
    let script = r#"
        deed run -o ../a.deed --allow-host a.test -- bash -c 'for n in {1..100}; do
            printf "CONNECT b.test:1 HTTP/1.1\r\n\r\n" >/dev/tcp/127.77.0.1/61080; done'
        requests ../a.deed | grep -c 'b.test:1 EACCES'"#;
    let scene = Scene::new();
    online(&scene, script).is(&["100"]);
    assert_eq!(scene.evidence("a.deed").gaps, []);
}

/// Starts a run that waits for the file `go`, and finds its gateway.
const WAITING_RUN: &str = "
    deed run -o ../a.deed $FLAGS -- sh -c '
        touch began; until [ -e go ]; do sleep 0.05; done; curl -s http://a.test/page || echo $?' &
    recorder=$!; await test -e began; gateway=$(pgrep -P $recorder -x deed-gateway || true)";

#[test]
fn the_gateway_has_no_privileges_and_its_death_stops_traffic_and_is_a_gap() {
    let script = format!(
        "FLAGS='--allow-host a.test'; {WAITING_RUN}
        grep -E '^(Uid|Gid|CapPrm|NoNewPrivs)' /proc/$gateway/status | tr '\t' ' '
        stat -c %U /proc/$gateway/mem; cmp /proc/$gateway/cgroup /proc/$recorder/cgroup
        kill -9 $gateway; await grep -q zombie /proc/$gateway/status; touch go; wait $recorder"
    );
    let scene = Scene::new();
    online(&scene, &script).says("gateway stopped early").is(&[
        "Uid: 65534 65534 65534 65534",
        "Gid: 65534 65534 65534 65534",
        "CapPrm: 0000000000000000",
        "NoNewPrivs: 1",
        "root",
        "7",
    ]);
    let gaps = scene.evidence("a.deed").gaps;
    assert!(gaps.iter().any(|gap| gap.reason == "gateway_stopped"));
}

#[test]
fn the_gateway_dies_with_the_recorder() {
    let script = format!(
        "FLAGS='--allow-host a.test'; {WAITING_RUN}
        alive() {{ grep -qsE '^State:.[RSD]' /proc/$gateway/status; }}; dead() {{ ! alive; }}
        status alive; kill -9 $recorder; await dead"
    );
    online(&Scene::new(), &script).is(&["0"]);
}

#[test]
fn another_users_gateway_runs_as_that_user() {
    let script = format!(
        "FLAGS='--allow-host a.test'; chown 1 .. .; export SUDO_UID=1; {WAITING_RUN}
        grep ^Uid /proc/$gateway/status | cut -f3; stat -c %U /proc/$gateway/environ
        touch go; wait $recorder; requests ../a.deed"
    );
    online(&Scene::new(), &script).is(&["1", "root", "hello", "curl a.test:80 ok"]);
}

#[test]
fn more_requests_at_once_than_connections_all_get_their_turn() {
    let script = r#"
        deed run -o ../a.deed --allow-host a.test -- python3 -c '
import socket
crowd = [socket.create_connection(("127.77.0.1", 61080)) for _ in range(600)]
for one in reversed(crowd):
    one.sendall(b"CONNECT b.test:1 HTTP/1.1\r\n\r\n")
for one in crowd:
    assert b" 403 " in one.recv(999)
    one.close()'
        requests ../a.deed | uniq -c | tr -s ' '"#;
    online(&Scene::new(), script).is(&[" 600 python b.test:1 EACCES"]);
}

#[test]
fn a_plain_run_has_no_gateway() {
    let script = format!("FLAGS=; {WAITING_RUN}; echo \"[$gateway]\"; touch go; wait $recorder");
    online(&Scene::new(), &script).is(&["[]", "7"]);
}

#[test]
fn flags_that_cannot_work_are_refused_before_anything_runs() {
    let script = "
        status deed run --net host --allow-host a.test -- touch ran
        status deed run --allow-host https://a.test/ -- touch ran
        status deed run --ssh-agent -- touch ran
        status env SSH_AUTH_SOCK=$T/gone deed run --ssh-agent -- touch ran
        ls";
    Scene::new()
        .sh(script)
        .is(&["125"; 4])
        .says("--net host bypasses")
        .says("not a URL")
        .says("SSH_AUTH_SOCK is not set")
        .says("$T/gone, which is no socket");
}
