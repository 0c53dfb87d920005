//! `run --timestamp` and `verify --timestamp-root`, with `openssl ts` as the authority.

use std::fs;
use std::process::Command;

use deed_evidence::{Key, Reader, Token};
use serde_json::{Value, json};

use crate::outside::{HERE, read_back};
use crate::run::{Desk, Run};

const STARTED: &str = "2020-06-01T12:00:00Z";

#[track_caller]
fn sh(desk: &Desk, script: &str) -> Vec<u8> {
    let done = Command::new("sh")
        .args(["-ec", &format!(". '{HERE}/authority.sh'\n{script}")])
        .current_dir(desk.0.path())
        .env("TZ", "UTC")
        .output()
        .unwrap();
    assert!(done.status.success(), "{script}: {done:?}");
    done.stdout
}

/// Every certificate is from the start of 2020, and that of `tsa` ran out a year later.
fn desk(more: &str) -> Desk {
    let desk = Desk::new();
    let script = r#"CLOCK="faketime 2020-01-01"
        certificate root root P-384 3000 "$CA"; certificate middle root P-256 3000 "$CA"
        certificate tsa middle P-256 365 "$TSA""#;
    sh(&desk, &format!("{script}\n{more}"));
    desk
}

/// A script that stamps the file `statement` at `time`, with the variables in `settings`.
fn stamp(signer: &str, time: &str, settings: &str) -> String {
    let time = time.replace('T', " ").replace('Z', "");
    format!(
        r#"at() {{ faketime -f '{time}' "$@"; }}; CLOCK=at; {settings}
        openssl ts -query -data statement -sha256 -cert 2>/dev/null | reply {signer} -token_out"#
    )
}

/// Puts a run that claims to be from [`STARTED`] in `a.deed`. Each script prints a token, or nothing.
fn put(desk: &Desk, start: &str, seal: &str) -> Run {
    let key = Key::load_or_create(&desk.0.path().join("key")).unwrap();
    let token = |script, statement: String| {
        desk.put("statement", statement);
        Token::new(sh(desk, script)).filter(|it| !it.der().is_empty())
    };
    let mut run = Run::new();
    run.header.started = STARTED.into();
    run.summary.as_mut().unwrap().ended = STARTED.into();
    run.header.timestamp = token(start, run.header.start_statement(&key.public()));
    let mut bytes = run.bytes(desk);
    let mut reader = Reader::open(&bytes[..], &[key.public()]).unwrap();
    while reader.next_record().unwrap().is_some() {}
    let digest = reader.seal().unwrap().digest;
    if let Some(token) = token(seal, Token::seal_statement(digest)) {
        bytes.extend(token.trailer(digest));
    }
    desk.put("a.deed", bytes);
    run
}

fn verify(desk: &Desk, root: &str) -> (i32, Value) {
    let done = desk.deed(&format!(
        "verify a.deed --timestamp-root {root} --format json"
    ));
    (done.code, done.json())
}

#[track_caller]
fn assert_refused(desk: &Desk, root: &str, cause: &str) {
    let (code, report) = verify(desk, root);
    let error = report["error"].as_str().unwrap_or_default();
    assert!(error.contains(cause), "{cause}: {report}");
    assert_eq!((code, &report["rules"]), (3, &json!([])));
}

#[test]
fn tokens_of_rsa_and_ecdsa_authorities_hold_after_their_certificates_have_run_out() {
    let desk = desk(
        r#"certificate rsa middle rsa 365 "$TSA"; certificate p384 root P-384 365 "$TSA"
        certificate alone alone P-256 365 "$TSA basicConstraints=CA:TRUE""#,
    );
    for (signer, settings, root) in [
        ("tsa", "", "root.pem"),
        ("tsa", "CERT_ID=sha1", "middle.pem"),
        ("rsa", "", "root.pem"),
        ("rsa", "DIGEST=sha512 CERT_ID=sha512", "root.pem"),
        ("p384", "DIGEST=sha384", "root.pem"),
        ("alone", "", "alone.pem"),
    ] {
        let times = ["2020-06-01T12:00:02Z", "2020-06-01T12:00:09Z"];
        let [start, seal] = times.map(|time| stamp(signer, time, settings));
        put(&desk, &start, &seal);
        let [start, seal] =
            times.map(|time| json!({"time": time, "authority": signer, "late_by_seconds": null}));
        let (code, report) = verify(&desk, root);
        let expected = json!({"state": "attested", "start": start, "seal": seal});
        assert_eq!((code, &report["timestamps"]), (0, &expected), "{report}");
    }
}

#[test]
fn a_token_that_is_missing_or_does_not_hold_refuses_the_run() {
    let desk = desk(
        r#"certificate other other P-256 3000 "$CA"; certificate brief root P-256 30 "$TSA"
        certificate old root P-256 30 "$CA"; certificate under-old old P-256 365 "$TSA"
        certificate under-tsa tsa P-256 365 "$TSA"; cat old.pem tsa.pem >> middle.pem
        certificate expired expired P-256 30 "$CA"; certificate orphan expired P-256 365 "$TSA"
        certificate plain root P-256 365 keyUsage=digitalSignature
        certificate lax root P-256 365 extendedKeyUsage=timeStamping
        certificate both root P-256 365 "$TSA,serverAuth""#,
    );
    let by = |signer| stamp(signer, STARTED, "");
    let good = by("tsa");
    // `openssl ts` will not sign with these certificates, so its token is signed anew.
    let misused = |signer: &str| {
        format!(
            "{good} | openssl cms -verify -noverify -binary -inform DER 2>/dev/null |
            openssl cms -sign -cades -binary -nodetach -econtent_type id-smime-ct-TSTInfo \
                -signer {signer}.pem -inkey {signer}.key -outform DER"
        )
    };
    let redated = format!("{good} | LC_ALL=C sed s/20200601120000/20200601120001/");
    for (bad, cause) in [
        (by("brief"), "not valid at that time"),
        (by("under-old"), "not valid at that time"),
        (by("under-tsa"), "no trusted root"),
        (misused("plain"), "not for time stamping"),
        (misused("lax"), "not for time stamping"),
        (misused("both"), "not for time stamping"),
        (redated, "signature that does not hold"),
        (
            format!("echo >> statement; {good}"),
            "is for something else",
        ),
        ("echo junk".into(), "not in the form"),
    ] {
        put(&desk, &bad, "");
        assert_refused(&desk, "root.pem", cause);
        put(&desk, &good, &bad);
        assert_refused(&desk, "root.pem", cause);
    }
    put(&desk, &by("orphan"), &good);
    assert_refused(&desk, "expired.pem", "no trusted root");
    put(&desk, "", "");
    assert_refused(&desk, "root.pem", "recorded without --timestamp");
    put(&desk, &good, "");
    assert_refused(&desk, "root.pem", "`deed timestamp FILE --url URL` adds");
    put(&desk, &good, &good);
    assert_refused(&desk, "other.pem", "no trusted root");

    for format in ["sarif", "junit", "csv"] {
        let (code, found) = read_back(&desk, "verify a.deed --timestamp-root other.pem", format);
        assert!(code == 3 && found[0].to_string().contains("unattested"));
    }
    let page = desk.deed("report a.deed --timestamp-root other.pem -o -");
    assert!(page.code == 3 && page.out.contains("no trusted root") && !page.out.contains("job"));
}

#[test]
fn a_backdated_run_is_refused_and_a_late_seal_says_how_late() {
    let desk = desk("");
    let [early, timely, late] =
        ["2020-05-31T12:00:00Z", STARTED, "2020-06-04T12:00:00Z"].map(|it| stamp("tsa", it, ""));
    put(&desk, &late, &late);
    assert_refused(&desk, "root.pem", "its start was stamped at 2020-06-04");
    put(&desk, &timely, &early);
    assert_refused(&desk, "root.pem", "claims to have ended");

    let mut run = put(&desk, &timely, &late);
    let out = desk.deed("verify a.deed --timestamp-root root.pem").out;
    let expected = "  started  2020-06-01T12:00:00Z (attested by tsa), run r1
  sealed   by 2020-06-04T12:00:00Z (attested by tsa, 3days after the claimed end)\n";
    assert!(out.contains(expected), "{out}");
    let out = desk.deed("verify . --timestamp-root root.pem").out;
    assert!(out.contains("\n  late        ./a.deed: sealed by"), "{out}");
    let out = desk.deed("verify a.deed").out;
    assert!(out.contains("12:00:00Z (claimed;") && !out.contains("attested"));

    // A killed run has no seal to stamp. Its start's token is of no use to another run.
    run.summary = None;
    desk.put("a.deed", run.bytes(&desk));
    assert_eq!(verify(&desk, "root.pem").0, 4);
    run.header.sequence = Some(Default::default());
    desk.put("a.deed", run.bytes(&desk));
    assert_refused(&desk, "root.pem", "is for something else");
}

#[test]
fn roots_are_read_as_people_save_them_and_other_files_are_refused() {
    let desk = desk("openssl x509 -in root.pem -outform DER -out root.der");
    let good = stamp("tsa", STARTED, "");
    put(&desk, &good, &good);
    let pem = fs::read_to_string(desk.0.path().join("root.pem")).unwrap();
    let windows = format!("\u{feff}Our root\r\n{}", pem.replace('\n', "\r\n  "));
    let utf16 = Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes));
    desk.put("windows.pem", utf16);
    desk.put("cut.pem", &pem[..pem.len() / 2]);
    for root in ["root.der", "windows.pem"] {
        assert_eq!(verify(&desk, root).0, 0, "{root}");
    }
    for (root, cause) in [
        ("root.key", "no certificate in this file"),
        ("cut.pem", "is damaged"),
        ("/dev/zero", "over 4 MiB"),
        ("absent", "cannot read"),
    ] {
        let done = desk.deed(&format!("verify a.deed --timestamp-root {root}"));
        assert!(done.code == 2 && done.err.contains(cause), "{done:?}");
    }
}

#[test]
fn no_changed_byte_of_a_token_changes_what_it_attests() {
    let desk = desk("");
    desk.put("statement", "text");
    let der = sh(&desk, &stamp("tsa", STARTED, ""));
    let roots = deed_timestamp::load_roots(&desk.0.path().join("root.pem")).unwrap();
    let check =
        |der: &[u8]| deed_timestamp::verify(&Token::new(der.into()).unwrap(), "text", &roots).ok();
    let sound = check(&der).unwrap();
    for at in 0..der.len() {
        let mut changed = der.clone();
        changed[at] ^= 1 << (at % 8);
        // Some bytes, such as the signer's hints, are under no signature.
        assert!(check(&changed).is_none_or(|it| it == sound), "{at}");
        assert_eq!(check(&der[..at]), None);
    }
}

#[cfg(feature = "record")]
mod recorded {
    use crate::outside::HERE;
    use crate::scene::{Printed, Scene};

    const COSIGN: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/../cosign/bin/cosign");

    /// Runs `script` while the authority answers at `$URL`, from `$T/tsa`.
    fn with_authority(script: &str) -> Printed {
        Scene::new().sh(&format!(
            r#"ip link set lo up; mkdir $T/tsa $T/runs; cd $T/tsa; . '{HERE}/authority.sh'
            certificate root root P-256 9 "$CA"; certificate tsa root rsa 9 "$TSA"
            python3 '{HERE}/authority.py' >/dev/null 2>&1 & server=$!; trap "kill $server" EXIT
            await test -e settings; cd $T/w; URL=http://127.0.0.1:3161/tsa; ROOT=$T/tsa/root.pem
            {script}"#
        ))
    }

    #[test]
    fn tokens_receipts_and_the_chain_survive_late_masking_and_openssl_and_cosign_accept_them() {
        let script = format!(
            r#"
            run() {{ name=$1; shift; deed run --timestamp $URL --receipt $T/r -o $T/runs/$name.deed -- "$@"; }}
            run a sh -c 'sleep 1; echo TOKEN=decoy-value-a1b2c3d4e5f6 >> .env'; rm .env; run b true
            deed verify $T/runs/a.deed | grep -c 'command .*deed:masked'
            printf '[[rule]]\nid = "x"\nwhen.event.kind = "mount"' > $T/p.toml
            deed verify $T/runs --policy $T/p.toml --timestamp-root $ROOT --sequence --expect $T/r > $T/out
            grep -c 'attested by tsa' $T/out; tail -n 1 $T/out; uniq -c $T/tsa/clients | xargs
            deed signatures $T/runs/a.deed -o $T/s >/dev/null; cd $T/s
            for it in start seal; do openssl ts -verify -data $it.txt -in $it.tst -token_in -CAfile $ROOT 2>/dev/null; done
            cosign() {{
                status '{COSIGN}' verify-blob-attestation --key key.pem --signature seal.json --insecure-ignore-tlog \
                    --new-bundle-format=false --type https://in-toto.io/attestation/runtime-trace/v0.1 subject
            }}
            cmp -n $(wc -c < subject) subject $T/runs/a.deed; cosign; echo >> subject; cosign
            status deed signatures $T/runs/a.deed -o $T/s
            "#
        );
        with_authority(&script).says("Verified OK").is(&[
            "1",
            "4",
            "2 recordings: 2 clean. The sequence is unbroken from run 1 to 2. The set is complete: it matches the receipts.",
            "4 65534",
            "Verification: OK",
            "Verification: OK",
            "0",
            "1",
            "2",
        ]);
    }

    #[test]
    fn without_a_token_for_its_start_a_command_does_not_run_and_no_number_is_spent() {
        let script = r#"
            try() { status deed run --timestamp $1 --receipt $T/r -o $T/runs/a.deed -- touch ran; }
            try http://127.0.0.1:3162; try 127.0.0.1
            for it in ACCEPTS=sha512 'CLOCK="faketime -f +2h"' 'reply() { echo hello; }'; do
                echo "$it" > $T/tsa/settings; try $URL
            done
            : > $T/tsa/settings; cat $T/r; find . $T/runs -type f
            try $URL; status deed verify $T/runs --sequence --timestamp-root $ROOT | tail -n 1
        "#;
        with_authority(script)
            .is(&["125", "125", "125", "125", "125", "0", "0"])
            .says("was not started, because its start has no timestamp: the timestamp authority did not answer")
            .says("refused by the authority, with status 2: Message digest algorithm is not supported")
            .says("from the authority's; set the clock")
            .says("is not in the form that RFC 3161 gives");
    }

    #[test]
    fn a_seal_that_got_no_token_loses_nothing_and_gets_one_later_without_the_key() {
        let script = r#"
            code() { status "$@" | tail -n 1; }
            code deed run --timestamp $URL -o a.deed -- sh -c ': > began; until [ -e go ]; do sleep 0.1; done; exit 7' & run=$!
            await test -e began; : > $T/tsa/down; : > go; wait $run
            rm $T/state/key; cp a.deed before
            code deed verify a.deed --policy @builtin-1; code deed verify a.deed --timestamp-root $ROOT
            code deed timestamp a.deed --url $URL; cmp a.deed before; rm $T/tsa/down
            deed timestamp a.deed --url $URL; truncate -s -9 a.deed; code deed verify a.deed --timestamp-root $ROOT
            deed timestamp a.deed --url $URL; cp a.deed after; deed timestamp a.deed --url $URL; cmp a.deed after
            deed verify a.deed --timestamp-root $ROOT | grep -c 'attested by tsa'
        "#;
        with_authority(script)
            .is(&["7", "0", "3", "2", "3", "2"])
            .says("the seal has no timestamp: the timestamp authority answered with HTTP status 503; add it with `deed timestamp");
    }
}
