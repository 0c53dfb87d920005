//! `--gpg-agent`, with an agent that the test starts on a throw-away home.

use crate::scene::Scene;

const KEYS: &str = "
    mount -t tmpfs none /run; mkdir /run/user; install -d -m 700 -o $uid /run/user/$uid
    chown $uid $T $T/w $HOME; as() { setpriv --reuid $uid --regid $uid --clear-groups \"$@\"; }
    trap 'as gpgconf --kill gpg-agent' EXIT
    as gpg -q --batch --passphrase '' --quick-generate-key 'A <a@a.test>' future-default 2>/dev/null
    as git init -q; as git config user.name A; as git config user.email a@a.test
    export SUDO_UID=$uid SUDO_GID=$uid
    sed \"/^daemon:/s|:/usr/sbin:|:$HOME:|\" /etc/passwd >../passwd; mount --bind ../passwd /etc/passwd";

#[test]
fn git_signs_commits_and_each_signature_is_an_event() {
    let script = r#"
        for root in host clean; do
            deed run -o ../$root.deed --root $root --gpg-agent -- git commit -qS --allow-empty -m $root
            as git log -1 --format='%s %G?'; deed verify ../$root.deed >&2
            deed show ../$root.deed --format jsonl | grep '"call":"PKSIGN"' | grep '"exe":"/usr/bin/gpg"' |
                grep -c $(as gpg -K --with-colons | grep -m1 ^grp | cut -d: -f10)
        done"#;
    for uid in [0, 1] {
        let printed = Scene::new().sh(&format!("uid={uid}{KEYS}{script}"));
        printed.is(&["host G", "1", "clean G", "1"]);
    }
}

#[test]
fn the_sandbox_can_neither_read_nor_export_a_secret_key_nor_decrypt_with_it() {
    let script = r#"
        echo words | gpg -qer a@a.test >sealed; gpg -qd sealed; ls ~/.gnupg/private-keys-v1.d | wc -l
        deed run --gpg-agent -- sh -c '
            ls ~/.gnupg | grep -c private; gpg --batch --export-secret-keys | wc -c
            gpg -qd sealed || echo refused; gpg-connect-agent KILLAGENT /bye; echo a | gpg -s | gpg -qd'"#;
    let printed = Scene::new().sh(&format!("uid=0{KEYS}{script}"));
    let forbidden = "ERR 67109115 Forbidden <GPG Agent>";
    printed.is(&["words", "2", "0", "0", "refused", forbidden, "a"]);
}

#[test]
fn without_gnupg_or_a_gateway_the_flag_is_refused() {
    let script = "
        status env PATH=$T/bin deed run --gpg-agent -- /bin/true
        status deed run --gpg-agent --net host -- true";
    let printed = Scene::new().sh(script);
    printed
        .is(&["125"; 2])
        .says("`gpgconf --list-dirs homedir` failed");
}
