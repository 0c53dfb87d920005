//! `--publish`. The host is the scene's own network namespace.

use crate::play;

#[test]
fn a_server_on_either_loopback_address_is_reached_from_the_hosts_loopback_only() {
    let inner = "
        python3 -m http.server --bind 127.0.0.1 3000 > /dev/null 2>&1 &
        python3 -m http.server --bind ::1 3001 > /dev/null 2>&1 &
        for port in 3000 3001; do until curl -so /dev/null localhost:$port; do sleep 0.1; done; done
        echo up; read line";
    let host = r#"
        ip link set lo up; ip address add 192.0.2.1/32 dev lo; echo hello > page; mkfifo ../in ../out
        deed run -o ../a.deed --publish 3000 --publish 8001:3001 --publish 3002 -- $INNER < ../in > ../out &
        exec 3> ../in 4< ../out; read line <&4
        curl -s 127.0.0.1:3000/page '[::1]:3000/page' 127.0.0.1:8001/page
        status curl -s 192.0.2.1:3000/page; curl -s 127.0.0.1:3002 || echo no server
        echo >&3; wait $!; status curl -s 127.0.0.1:3000/page
        deed show ../a.deed --kind accept | grep -o 'publish .*'"#;
    play(host, inner).says("Clean: 0 of").is(&[
        "hello",
        "hello",
        "hello",
        "7",
        "no server",
        "7",
        "publish 127.0.0.1:3000",
        "publish [::1]:3000",
        "publish 127.0.0.1:3001",
        "publish 127.0.0.1:3002 (failed: ECONNREFUSED)",
    ]);
}

#[test]
fn a_port_that_cannot_be_published_is_refused_with_the_reason() {
    let host = "
        ip link set lo up; chown -R 1:1 . ~
        for flags in 0 0.0.0.0:80:80 '3000 --publish 3000:1' '3000 --net host' 80; do
            SUDO_UID=1 SUDO_GID=1 deed run --publish $flags -- touch ran || echo $?
        done; ls";
    play(host, "")
        .is(&["125"; 5])
        .says("the address is always the host's loopback")
        .says("cannot listen on 127.0.0.1:3000: Address already in use")
        .says("leave out --publish")
        .says("cannot listen on 127.0.0.1:80: Permission denied");
}
