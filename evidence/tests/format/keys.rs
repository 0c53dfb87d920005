//! Key files, held against OpenSSH's own `ssh-keygen`.

use std::fs;
use std::os::unix::fs::PermissionsExt as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Barrier;

use deed_evidence::{Key, KeyError, PublicKey};
use tempfile::TempDir;

fn ssh_keygen(arguments: &[&str], file: &Path) -> String {
    let output = Command::new("ssh-keygen")
        .args(arguments)
        .arg("-f")
        .arg(file)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn paths(folder: &TempDir, name: &str) -> (PathBuf, PathBuf) {
    (
        folder.path().join(name),
        folder.path().join(format!("{name}.pub")),
    )
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T, KeyError>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn ssh_keygen_reads_our_keys() {
    let folder = TempDir::new().unwrap();
    let (private, public) = paths(&folder, "new/folder/ci.key");
    let fingerprint = Key::create(&private).unwrap().public().fingerprint();
    assert_eq!(
        ssh_keygen(&["-y"], &private),
        fs::read_to_string(&public).unwrap()
    );
    assert_eq!(
        ssh_keygen(&["-l"], &public),
        format!("256 {fingerprint} deed (ED25519)\n")
    );
    let modes = [private, public].map(|path| path.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes, [0o600, 0o644]);
}

#[test]
fn we_read_ssh_keygens_keys_also_with_a_bom_and_crlf() {
    let folder = TempDir::new().unwrap();
    let (private, public) = paths(&folder, "key");
    ssh_keygen(&["-t", "ed25519", "-N", "", "-C", "two words"], &private);
    let keys = PublicKey::load(&public).unwrap();
    assert_eq!(keys, [Key::load(&private).unwrap().public()]);
    let text = fs::read_to_string(&private).unwrap().replace('\n', "\r\n");
    fs::write(&private, format!("\u{feff}{text}\r\n")).unwrap();
    assert_eq!(keys, [Key::load(&private).unwrap().public()]);
}

#[test]
fn a_public_key_file_may_hold_several_keys_comments_boms_and_crlf() {
    let folder = TempDir::new().unwrap();
    let [(first, one), (second, two)] = ["a", "b"].map(|name| {
        let (private, public) = paths(&folder, name);
        (
            Key::create(&private).unwrap().public(),
            fs::read_to_string(public).unwrap(),
        )
    });
    let (one, two) = (one.trim(), two.replace(" deed\n", "").replace(' ', "\t"));
    let file = folder.path().join("team.pub");
    fs::write(
        &file,
        format!("\u{feff}# ours\r\n  {one} é\r\n\r\n\u{feff}{two}"),
    )
    .unwrap();
    assert_eq!(PublicKey::load(&file).unwrap(), [first, second]);
}

#[test]
fn the_wrong_sort_of_key_is_refused_with_the_fix() {
    let folder = TempDir::new().unwrap();
    let (private, public) = paths(&folder, "encrypted");
    ssh_keygen(&["-t", "ed25519", "-N", "passphrase", "-a", "1"], &private);
    assert_says(Key::load(&private), "encrypted with a passphrase");
    assert_says(Key::load(&public), "this is a public key");
    assert_says(PublicKey::load(&private), "this is a private key");
    for (algorithm, bits) in [("rsa", "1024"), ("ecdsa", "256")] {
        let (private, public) = paths(&folder, algorithm);
        ssh_keygen(&["-t", algorithm, "-b", bits, "-N", ""], &private);
        assert_says(Key::load(&private), "not an Ed25519 private key");
        assert_says(
            PublicKey::load(&public),
            "line 1 is not an Ed25519 public key",
        );
    }
    assert_says(PublicKey::load("/dev/null".as_ref()), "no key in this file");
    assert_says(PublicKey::load("/dev/zero".as_ref()), "not a key file");
    assert_says(
        Key::load(&folder.path().join("missing")),
        "cannot read the key",
    );
}

#[test]
fn neither_half_of_a_key_is_ever_overwritten() {
    let folder = TempDir::new().unwrap();
    let (private, public) = paths(&folder, "key");
    for taken in [&private, &public] {
        fs::write(taken, "precious").unwrap();
        assert!(matches!(Key::create(&private), Err(KeyError::Exists { path }) if path == *taken));
        Key::load_or_create(&private).unwrap_err();
        assert_eq!(fs::read_to_string(taken).unwrap(), "precious");
        assert_eq!(folder.path().read_dir().unwrap().count(), 1);
        fs::remove_file(taken).unwrap();
    }
}

#[test]
fn twenty_racing_first_runs_get_one_key() {
    let folder = TempDir::new().unwrap();
    for round in 0..10 {
        let (private, public) = paths(&folder, &format!("{round}/home/key"));
        let start = Barrier::new(20);
        std::thread::scope(|scope| {
            for _ in 0..20 {
                scope.spawn(|| {
                    start.wait();
                    let key = Key::load_or_create(&private).unwrap();
                    assert_eq!(PublicKey::load(&public).unwrap(), [key.public()]);
                });
            }
        });
        assert_eq!(private.parent().unwrap().read_dir().unwrap().count(), 2);
    }
}

#[test]
fn a_lost_public_key_is_written_again() {
    let folder = TempDir::new().unwrap();
    let (private, public) = paths(&folder, "key");
    let key = Key::create(&private).unwrap();
    fs::remove_file(&public).unwrap();
    Key::load_or_create(&private).unwrap();
    assert_eq!(PublicKey::load(&public).unwrap(), [key.public()]);
}

#[test]
fn keys_are_named_by_their_comment_or_their_principals_and_limits_are_kept() {
    let folder = TempDir::new().unwrap();
    let (private, public) = paths(&folder, "key");
    let key = Key::create(&private).unwrap().public();
    let line = fs::read_to_string(&public).unwrap().replace(" deed\n", "");
    let load = |text: &str| {
        fs::write(&public, text.replace("KEY", &line)).unwrap();
        PublicKey::load_named(&public)
    };
    for (text, name) in [
        ("KEY", None),
        (
            "KEY Ada's \"build\" machine",
            Some("Ada's \"build\" machine"),
        ),
        ("ada@a.test,ci@a.test KEY old", Some("ada@a.test,ci@a.test")),
        ("\"Ada L\" namespaces=\"git,deed\" KEY", Some("Ada L")),
        (
            "bob ssh-rsa AAAAB3Nz\r\nada NAMESPACES=\"*,!git\" KEY",
            Some("ada"),
        ),
    ] {
        assert_eq!(load(text).unwrap(), [(key.clone(), name.map(String::from))]);
    }
    for options in [
        "namespaces=\"git\"",
        "namespaces=\"*,!d*\"",
        "cert-authority",
    ] {
        assert_says(load(&format!("ada {options} KEY")), "none of these signers");
    }
    assert_says(
        load("\nada valid-before=\"20200101\" KEY"),
        "line 2 has the option `valid-before`, which deed cannot enforce",
    );
}
