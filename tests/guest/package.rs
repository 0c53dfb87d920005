//! The package of `cargo xtask dist`, whose static program cannot load the system's name services.

use crate::example;
use crate::scene::Scene;

/// Installs the package in the scene, and puts its program first on the PATH.
const INSTALL: &str = r#"
    mkdir -p "$T/root/var/lib/dpkg"
    dpkg --root "$T/root" --install /guest/deed.deb >&2
    PATH=$T/root/usr/bin:$PATH
"#;

#[test]
fn the_package_installs_and_records_the_readmes_example() {
    let script = format!("{INSTALL}{}", example::script(""));
    example::check(&Scene::new().sh(&script).out);
}

/// Only systemd's modules know this user, this group and this host, as only sssd knows a directory's users.
#[test]
fn the_static_program_finds_users_and_hosts_that_no_file_lists() {
    let script = r#"
        mount -t tmpfs none /run; mkdir /run/userdb
        (
            cd /run/userdb
            echo '{"userName": "far", "uid": 5000, "gid": 5000, "homeDirectory": "'"$HOME"'"}' > far.user
            echo '{"groupName": "team", "gid": 5001, "members": ["far"]}' > team.group
            ln -s far.user 5000.user; ln -s team.group 5001.group; echo '{}' > far:team.membership
        )
        printf '%s\n' 'passwd: files systemd' 'group: files systemd' 'hosts: files myhostname' > "$T/nsswitch.conf"
        mount --bind "$T/nsswitch.conf" /etc/nsswitch.conf
        chown 5000 . ~
        ip link set lo up
        echo served > "$T/page"
        python3 -m http.server --directory "$T" 8000 >&2 & trap "kill $!" EXIT
        await bash -c ': 2> /dev/null < /dev/tcp/127.0.0.1/8000'
        SUDO_UID=5000 deed run --allow-host far.localhost:8000 -o a.deed -- sh -c '
            echo $USER; id -G; curl --silent --show-error --noproxy "" http://far.localhost:8000/page'"#;
    let printed = Scene::new().sh(&format!("{INSTALL}{script}"));
    printed.is(&["far", "5000 5001", "served"]);
}
