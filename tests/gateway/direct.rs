//! Programs that ignore the proxy variables: they look a name up, and connect to the answer.

use crate::online;
use crate::scene::Scene;

/// `reach HOST PORT` prints an echo server's answer, or the error.
const REACH: &str = r#"
    cat >reach.py <<'END'
import socket, sys
for host, port in zip(sys.argv[1::2], sys.argv[2::2]):
    try:
        with socket.create_connection((host, int(port))) as server:
            server.sendall(b"hi\n")
            print(server.makefile().readline().strip())
    except OSError as error:
        print("no name" if isinstance(error, socket.gaierror) else "no connection")
END
"#;

#[test]
fn only_allowed_names_resolve_and_each_connection_or_refused_look_up_is_a_request() {
    let script = r#"
        deed run -o ../a.deed --allow-host A.test:7 --allow-host '*.wild.test:7' --allow-host 192.0.2.1:7 -- \
            python3 reach.py a.test. 7 outer.wild.test 7 192.0.2.1 7 a.test 80 inner.wild.test 7 b.test 7 wild.test 7
        requests ../a.deed | uniq; deed show ../a.deed --format jsonl | grep -c -m2 '"call":"lookup"'
        deed verify ../a.deed >/dev/null"#;
    let scene = Scene::new();
    online(&scene, &format!("{REACH}{script}")).is(&[
        "HI",
        "HI",
        "HI",
        "no connection",
        "no connection",
        "no name",
        "no name",
        "python a.test:7 ok",
        "python outer.wild.test:7 ok",
        "python 192.0.2.1:7 ok",
        "python a.test:80 EACCES",
        "python inner.wild.test:7 EACCES",
        "python b.test:53 EACCES",
        "python wild.test:53 EACCES",
        "2",
    ]);
    assert_eq!(scene.evidence("a.deed").gaps, []);
}

#[test]
fn no_query_reaches_the_hosts_name_server_and_its_settings_do_not_matter() {
    let script = r#"
        mkdir ../upper ../work; cp /etc/hosts ../upper
        mount -t overlay -o lowerdir=/etc,upperdir=$T/upper,workdir=$T/work none /etc
        printf '%s\n' 'nameserver 192.0.2.1' 'search corp.test' >../stub.conf; ln -sf $T/stub.conf /etc/resolv.conf
        echo 'hosts: files mdns4_minimal [NOTFOUND=return] resolve [!UNAVAIL=return] dns' >/etc/nsswitch.conf
        start python3 -uc 'import socket
server = socket.socket(type=socket.SOCK_DGRAM); server.bind(("", 53)); open("../listening", "w")
while True: print("QUERY", server.recv(512))'
        await test -e ../listening
        for root in host clean; do
            deed run --root $root --allow-host a.test:7 -- sh -c '
                /usr/bin/python3 reach.py a.test 7 data.b.test 7; getent ahostsv4 a.test $(uname -n) | grep -c STREAM'
        done
        grep -c QUERY ../servers.log || true"#;
    let printed = online(&Scene::new(), &format!("{REACH}{script}"));
    printed.is(&["HI", "no name", "2", "HI", "no name", "2", "0"]);
}

#[test]
fn a_server_in_the_sandbox_can_have_the_port_of_an_allowed_host() {
    let script = r#"
        deed run --allow-host a.test:7 -- python3 -c '
import socket, subprocess
own = socket.create_server(("0.0.0.0", 7))
subprocess.run("python3 reach.py a.test 7", shell=True)
socket.create_connection(("localhost", 7)).sendall(b"own")
print(own.accept()[0].recv(3).decode())'"#;
    online(&Scene::new(), &format!("{REACH}{script}")).is(&["HI", "own"]);
}

#[test]
fn a_connection_that_is_closed_at_once_is_still_its_processs() {
    let script = "
        deed run -o ../a.deed --allow-host a.test:7 -- bash -c 'for n in {1..20}; do : >/dev/tcp/a.test/7; done; sleep 1'
        requests ../a.deed | cut -d' ' -f1,2 | uniq -c | tr -s ' '";
    online(&Scene::new(), script).is(&[" 20 bash a.test:7"]);
}

#[test]
fn a_secret_that_goes_into_an_earlier_connection_is_seen_and_a_look_up_alone_is_not_the_network() {
    let script = r#"
        echo A=1 >.env
        found() {
            rm -f ../a.deed; deed run -o ../a.deed --allow-host a.test:7 -- bash -c "$1" >/dev/null
            echo $(deed verify ../a.deed | sed -nE 's/^(MATCHED|UNKNOWN) \S+ ([a-z-]+).*/\1:\2/p')
        }
        found 'exec 3<>/dev/tcp/a.test/7; echo hi >&3; read -u 3; read <.env; echo $REPLY >&3'
        found 'cat .env; getent hosts a.test'
        found 'getent hosts $(tr -d = <.env).b.test || true'"#;
    let both = "MATCHED:secret-then-network MATCHED:secret-read";
    online(&Scene::new(), script).is(&[both, "MATCHED:secret-read", both]);
}

#[test]
fn nodes_fetch_reaches_a_host() {
    let script = r#"
        deed run -o ../a.deed --allow-host a.test -- env -u NODE_USE_ENV_PROXY node -e '
            fetch("https://a.test/page").then(it => it.text()).then(it => console.log(it.trim()))'
        requests ../a.deed | uniq; deed verify ../a.deed >/dev/null"#;
    online(&Scene::new(), script).is(&["hello", "node a.test:443 ok"]);
}

#[test]
fn maven_downloads_a_parent_project_over_tls_in_a_clean_root() {
    let script = r#"
        pom() { echo "<project><modelVersion>4.0.0</modelVersion><packaging>pom</packaging>$1</project>"; }
        parent='<groupId>t</groupId><artifactId>parent</artifactId><version>1</version>'
        mkdir -p ../www/t/parent/1; pom "$parent" >../www/t/parent/1/parent-1.pom
        pom "<parent>$parent<relativePath/></parent><artifactId>child</artifactId><repositories>
            <repository><id>central</id><url>https://a.test</url></repository></repositories>" >pom.xml
        keytool -importcert -noprompt -file ../ca.pem -keystore trust -storepass public 2>/dev/null
        export MAVEN_OPTS="-XX:TieredStopAtLevel=1 -Djavax.net.ssl.trustStore=trust -Djavax.net.ssl.trustStorePassword=public"
        deed run -o ../a.deed --root clean --allow-host a.test --env MAVEN_OPTS -- mvn -B -q -Dmaven.repo.local=repo validate >&2
        ls repo/t/parent/1/*.pom; requests ../a.deed | uniq; deed verify ../a.deed >&2"#;
    let printed = online(&Scene::new(), script);
    printed.is(&["repo/t/parent/1/parent-1.pom", "java a.test:443 ok"]);
}
