//! The real pnpm works in the sandbox, and the project and the store are sound outside afterwards.
#![cfg(feature = "record")]

#[path = "../scene/mod.rs"]
mod scene;

use scene::{Printed, Scene};

/// pnpm 10 runs on Node and reads `rc`; pnpm 12 is a native program and reads `config.yaml`.
const RELEASES: [&str; 2] = ["pnpm-10/bin/pnpm.cjs", "@pnpm/exe.linux-*/pnpm"];

/// A project in a home that is not in /tmp, where the policy would excuse any change, and three packages.
const PROJECT: &str = r#"
    test -x $PNPM || { echo "no $PNPM; cargo xtask test installs it" >&2; exit 1; }
    ln -s $PNPM $T/bin/pnpm; export CI=true HOME=/srv/home
    mkdir $T/srv; mount --bind $T/srv /srv; mkdir -p ~/project ~/package; cd ~
    for name in a b c; do
        echo "{\"name\": \"$name\", \"version\": \"1.0.0\"}" >package/package.json
        echo "console.log('$name')" >package/index.js; tar -czf $name.tgz package
    done
    cd project; git init -q; echo '{}' >package.json
    add() { echo pnpm add --offline ~/$1.tgz; }
    store() { find ~/.local/share/pnpm/store -type f -exec cksum {} + | sort; }
"#;

#[track_caller]
fn sh(release: &str, script: &str) -> Printed {
    let installed = concat!(env!("CARGO_TARGET_TMPDIR"), "/../pnpm/node_modules");
    let node = std::env::var("PATH").unwrap();
    Scene::new().sh(&format!(
        "PNPM=$(echo {installed}/{release}); PATH='{node}':$PATH; PATH=$T/bin:$PATH; {PROJECT}{script}"
    ))
}

#[test]
fn what_pnpm_installs_inside_it_can_add_to_outside() {
    let script = r#"deed run -o $T/a.deed -- $(add a) >&2; deed verify $T/a.deed >&2
        test ! -e ~/.config; test ! -e ~/.local; find . -name .pnpm-store
        $(add b) >&2; pnpm install --offline >&2; node -e 'require("a"); require("b")'"#;
    for release in RELEASES {
        sh(release, script).is(&["a", "b"]);
    }
}

#[test]
fn what_pnpm_installs_outside_it_can_add_to_inside_and_the_store_is_not_changed() {
    let script = r#"mkdir app; mv package.json app; cd app; $(add a) >&2; store >$T/before
        deed run -o $T/a.deed -- $(add b) >&2; deed verify $T/a.deed >&2
        store | cmp - $T/before; find .. -name .pnpm-store
        $(add c) >&2; node -e 'require("a"); require("b"); require("c")'"#;
    for release in RELEASES {
        sh(release, script).is(&["a", "b", "c"]);
    }
}

#[test]
fn pnpm_finds_the_same_store_inside_as_outside_however_it_is_set_up() {
    let script = r#"same() { outside=$(pnpm store path); test "$(deed run pnpm store path)" = "$outside"; echo ${outside%/v*}; }
        mkdir ~/dotfiles; ln -s dotfiles ~/.config; mkdir ~/.config/pnpm
        echo 'store-dir=~/mine' >~/.config/pnpm/rc; echo 'storeDir: ~/mine' >~/.config/pnpm/config.yaml; same
        echo 'fetch-retries=1' >~/.config/pnpm/rc; echo 'fetchRetries: 1' >~/.config/pnpm/config.yaml
        echo 'storeDir: /srv/ours' >pnpm-workspace.yaml; same
        mkdir /srv/disk; mount -t tmpfs none /srv/disk; mkdir /srv/disk/project; cd /srv/disk/project; same"#;
    for release in RELEASES {
        sh(release, script).is(&["/srv/home/mine", "/srv/ours", "/srv/disk/.pnpm-store"]);
    }
}
