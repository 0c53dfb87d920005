//! Real package managers and git, through the gateway.

use crate::online;
use crate::scene::Scene;

#[test]
fn pip_installs_a_package() {
    let script = r#"
        mkdir -p ../www/simple/tiny ../src/tiny-1.dist-info; cd ../src
        echo 'print("from pip")' >tiny.py; touch tiny-1.dist-info/RECORD
        printf '%s\n' 'Metadata-Version: 2.1' 'Name: tiny' 'Version: 1' >tiny-1.dist-info/METADATA
        printf '%s\n' 'Wheel-Version: 1.0' 'Root-Is-Purelib: true' >tiny-1.dist-info/WHEEL
        python3 -m zipfile -c ../www/simple/tiny/tiny-1-py3-none-any.whl *; cd ../w
        deed run -o ../a.deed --allow-host a.test -- python3 -m pip --isolated --disable-pip-version-check \
            install -q --cert ../ca.pem --index-url https://a.test/simple --target . tiny
        python3 tiny.py; requests ../a.deed | uniq"#;
    online(&Scene::new(), script).is(&["from pip", "python a.test:443 ok"]);
}

#[test]
fn npm_installs_a_package_whatever_proxy_its_settings_name() {
    let script = r#"
        mkdir ../package; echo 'console.log("from npm")' >../package/index.js
        echo '{"name":"tiny","version":"1.0.0"}' >../package/package.json; tar -C .. -czf ../www/tiny.tgz package
        echo '{"name":"tiny","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"tiny",
            "version":"1.0.0","dist":{"tarball":"https://a.test/tiny.tgz"}}}}' >../www/tiny
        echo '{}' >package.json; echo https-proxy=http://b.test:1 >~/.npmrc
        deed run -o ../a.deed --allow-host a.test -- npm install --silent --no-audit --no-update-notifier \
            --cafile ../ca.pem --registry https://a.test tiny
        node -e 'require("tiny")'; requests ../a.deed | uniq"#;
    online(&Scene::new(), script).is(&["from npm", "node a.test:443 ok"]);
}

#[test]
fn cargo_fetches_a_crate() {
    let script = r#"
        crate() { mkdir -p $1/src; touch $1/src/lib.rs
            printf '[package]\nname = "%s"\nversion = "1.0.0"\nedition = "2021"\n' $2 >$1/Cargo.toml; }
        crate ../tiny-1.0.0 tiny; tar -C .. -czf ../www/tiny.crate tiny-1.0.0
        mkdir -p ../www/ti/ny; echo '{"dl":"https://a.test/{crate}.crate"}' >../www/config.json
        printf '{"name":"tiny","vers":"1.0.0","deps":[],"features":{},"cksum":"%s"}\n' \
            $(sha256sum <../www/tiny.crate | cut -c-64) >../www/ti/ny/tiny
        crate . user; echo 'dependencies.tiny = { version = "1", registry = "a" }' | cat - Cargo.toml >new; mv new Cargo.toml
        export CARGO_REGISTRIES_A_INDEX=sparse+https://a.test/ CARGO_HOME=$PWD/cargo RUSTC=${cargo%/*}/rustc
        deed run -o ../a.deed --allow-host a.test -- "$cargo" fetch
        ls cargo/registry/cache/*; requests ../a.deed | uniq"#;
    let script = format!("cargo='{}'; {script}", env!("CARGO"));
    online(&Scene::new(), &script).is(&["tiny-1.0.0.crate", "cargo a.test:443 ok"]);
}

const REPOSITORY: &str = "
    git config --global user.name a; git config --global user.email a@a.test
    git init -q ../src; echo 'from git' >../src/file; git -C ../src add file; git -C ../src commit -qm one
    git clone -q --bare ../src ../www/r.git; git -C ../www/r.git update-server-info";

#[test]
fn git_clones_by_https() {
    let script = "
        deed run -o ../a.deed --allow-host a.test -- git clone -q https://a.test/r.git
        cat r/file; requests ../a.deed | sed s/-https/-http/ | uniq";
    let printed = online(&Scene::new(), &format!("{REPOSITORY}{script}"));
    printed.is(&["from git", "git-remote-http a.test:443 ok"]);
}

/// Starts an sshd, and an agent that has the only copy of the key that it takes.
const SSH: &str = r#"
    mount -t tmpfs none /run; mkdir -m 755 /run/sshd
    { cat /etc/passwd; echo sshd:x:65533:65533::/run/sshd:/bin/false; } >../passwd
    sed -i "s|^root:.*|root:x:0:0::$HOME:/bin/sh|" ../passwd; mount --bind ../passwd /etc/passwd
    echo 'root:*:1::::::' >../shadow; mount --bind ../shadow /etc/shadow
    ssh-keygen -qt ed25519 -N '' -f ../host; ssh-keygen -qt ed25519 -N '' -f ../user
    mkdir ~/.ssh; echo "a.test $(cat ../host.pub)" >~/.ssh/known_hosts
    set -- -Def /dev/null -h $T/host -o AuthorizedKeysFile=$T/user.pub -o StrictModes=no -o PidFile=$T/sshd.pid
    # From OpenSSH 9.8 on, sshd is several programs.
    for part in session auth; do
        program=$sshd/usr/lib/openssh/sshd-$part; [ ! -e $program ] || set -- "$@" -o Sshd${part}Path=$program
    done
    start env LD_LIBRARY_PATH=$(echo $sshd/usr/lib/*-linux-*) $sshd/usr/sbin/sshd "$@"
    export SSH_AUTH_SOCK=$T/agent; start ssh-agent -Da $T/agent
    await test -e ../sshd.pid; await ssh-add -q ../user 2>/dev/null; rm ../user"#;

#[test]
fn git_clones_and_pushes_by_ssh_with_an_agent_that_the_sandbox_cannot_change() {
    let sshd = concat!(env!("CARGO_TARGET_TMPDIR"), "/../sshd");
    let unpacked = std::path::Path::new(sshd).exists();
    assert!(
        unpacked,
        "run `cargo xtask test` once, which unpacks an sshd"
    );
    let script = r#"
        deed run -o ../a.deed --ssh-agent --allow-host a.test -- sh -ec '
            git clone -q a.test:$T/www/r.git; cd r; cat file
            seq 200000 >file; git commit -qam two; git push -q
            ! git ls-remote b.test:r.git; ! ssh-add -D'
        git -C ../www/r.git log -1 --format=%s; ssh-add -l | grep -c ED25519; requests ../a.deed
        deed show ../a.deed --kind send --format jsonl | grep '"host":"a.test"' | grep -c -m1 '"source":"gateway"'
        status deed run -o ../b.deed --allow-host a.test -- git -C r fetch; requests ../b.deed"#;
    let script = format!("sshd='{sshd}'{REPOSITORY}{SSH}{script}");
    online(&Scene::new(), &script)
        .says("`--allow-host b.test:22` allows it")
        .is(&[
            "from git",
            "two",
            "1",
            "ssh a.test:22 ok",
            "ssh a.test:22 ok",
            "ssh b.test:22 EACCES",
            "1",
            "128",
            "ssh a.test:22 EACCES",
        ]);
}

#[test]
fn a_guarded_run_commits_and_pushes_a_new_branch_with_the_users_agent() {
    let sshd = concat!(env!("CARGO_TARGET_TMPDIR"), "/../sshd");
    let script = r#"
        git clone -q ../www/r.git .; git remote set-url origin a.test:$T/www/r.git
        deed run --guard --ssh-agent --allow-host a.test -- sh -ec '
            git checkout -qb side; echo two >file; git commit -qam two; git push -qu origin side'
        git -C ../www/r.git log -1 --format=%s side; git rev-parse --abbrev-ref @{upstream}"#;
    let script = format!("sshd='{sshd}'{REPOSITORY}{SSH}{script}");
    let printed = online(&Scene::new(), &script);
    printed.is(&["two", "origin/side"]).says("Clean: 0 of");
}
