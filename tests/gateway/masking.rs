//! Secrets stay out of the evidence, and no rule is clean because of that.

use deed_evidence::Text;

use crate::scene::Scene;

const TOKEN: &str = "ghp_evil0000000000000000000000000000evil";

#[test]
fn secrets_are_masked_in_the_evidence_and_nowhere_else() {
    let scene = Scene::new();
    let script = format!(
        r#"echo {TOKEN} >file; export DB_PASSWORD=evil-4-horse
        deed run -o ../a.deed --env DB_PASSWORD -- sh -c '
            printf ghp_evil; /bin/echo ${{0#ghp_evil}}; echo $DB_PASSWORD >>file; printf $DB_PASSWORD' {TOKEN}
        echo; cat file; deed show ../a.deed --format jsonl | grep -c -e {TOKEN} -e evil-4 || true"#
    );
    scene
        .sh(&script)
        .is(&[TOKEN, "evil-4-horse", TOKEN, "evil-4-horse", "0"]);
    let evidence = scene.evidence("a.deed");
    let short = |text: &[u8]| {
        let text = Text::from(text).to_string().replace("[deed:masked]", "#");
        text.replace("##", "#")
    };
    assert_eq!(short(&evidence.header.command[3]), "ghp_#");
    assert_eq!(short(&evidence.output), r"ghp_#\n#");
    let change = evidence
        .changes
        .iter()
        .find(|it| it.path.ends_with(b"/file"));
    let sides = change.map(|it| [&it.before, &it.after]).unwrap();
    let [before, after] = sides.map(|side| side.clone().unwrap());
    assert_eq!(short(&before.content.unwrap()), r"ghp_#\n");
    assert_eq!(short(&after.content.unwrap()), r"ghp_#\n#\n");
    let true_hash = blake3::hash(&std::fs::read(scene.path("w/file")).unwrap());
    assert_eq!(after.blake3.unwrap().0, *true_hash.as_bytes());
}

#[test]
fn a_word_dressed_as_a_token_makes_a_rule_unknown_and_not_clean() {
    let script = format!(
        r#"
        rule() {{ printf '[[rule]]\nid = "a"\nwhen.%s\n' "$1" >../p.toml
            deed verify ../a.deed --policy ../p.toml >/dev/null && echo 0 || echo $?; }}
        deed run -o ../a.deed -- sh -c 'echo $0 | tee file' {TOKEN} >/dev/null
        for text in evil 'rm -rf' ghp_; do
            echo $(rule "event.argv = '$text'"; rule "output.contains = '$text'"
                rule "file = {{ path = '/**/file', contains = '$text' }}")
        done
        deed verify ../a.deed >/dev/null"#
    );
    Scene::new().sh(&script).is(&["4 4 4", "0 0 0", "1 1 1"]);
}

/// `everything` prints all the text in `../a.deed`, through each view of it.
const EVERYTHING: &str = "
    everything() {
        deed report ../a.deed -o ../a.html; cat ../a.html
        deed diff ../a.deed; deed replay ../a.deed; deed show ../a.deed --format jsonl
    }
";

#[test]
fn the_values_in_files_of_secrets_are_masked_wherever_they_turn_up() {
    let script = r#"
        mkdir -p apps/web config ../other ~/.aws ~/.codex
        printf '%s\n' DB_PASSWORD=one-teapot PG_PASSWORD=postgres PORT=3000 >.env
        echo 'STRIPE="two-teapot-two"' >config/vars; ln -s ../../config/vars apps/web/.env
        echo A_KEY=three-teapot >../other/.env
        printf '[a]\naws_secret_access_key = four-teapot\n' >~/.aws/credentials
        echo '{"tokens": {"refresh_token": "five-teapot"}}' >~/.codex/auth.json
        echo 'machine a.test login me password six-teapot' >~/.netrc
        echo 'const key = "two-teapot-two"' >copy.js
        deed run -o ../a.deed -- sh -ec '
            echo DEBUG=1 >>.env; echo more >>copy.js; cat .env ../other/.env ~/.aws/credentials ~/.codex/auth.json >all
            cat all ~/.netrc; . ./.env; /bin/echo $DB_PASSWORD postgres $0; rm ../other/.env' one-teapot | grep -c teapot
        everything | grep -c teapot || true; deed diff ../a.deed | grep -m4 -e '^ [DP]' -e ^+DEBUG
        deed replay ../a.deed | sed -n 's/^[ 0-9.]*| //p' | tail -1"#;
    Scene::new().sh(&format!("{EVERYTHING}{script}")).is(&[
        "6",
        "0",
        " DB_PASSWORD=[deed:masked]",
        " PG_PASSWORD=[deed:masked]",
        " PORT=3000",
        "+DEBUG=1",
        "[deed:masked] postgres [deed:masked]",
    ]);
}

#[test]
fn a_value_that_is_added_during_the_run_is_masked_in_what_came_before_it_too() {
    let script = r#"
        deed run -o ../a.deed --receipt ../receipts -- sh -ec '
            /bin/echo one-teapot three-teapot | tee a; sleep 1; touch began; until [ -e go ]; do sleep 0.05; done
            echo A_TOKEN=one-teapot >>.env; echo B_TOKEN=two-teapot >new; mv new .env.local' >/dev/null &
        printf '[[rule]]\nid = "a"\nwhen.event.kind = "bind"\n' >../p.toml
        await test -e began; mkdir z; echo C_TOKEN=three-teapot >z/.env; touch go; wait $!
        everything | grep -c teapot || true; deed diff ../a.deed | grep TOKEN
        status deed verify ../a.deed --expect ../receipts --policy ../p.toml | tail -1"#;
    Scene::new().sh(&format!("{EVERYTHING}{script}")).is(&[
        "0",
        "+A_TOKEN=[deed:masked]",
        "+B_TOKEN=[deed:masked]",
        "+C_TOKEN=[deed:masked]",
        "0",
    ]);
}

#[test]
fn the_closing_verdict_is_of_the_evidence_as_it_was_masked_at_the_end() {
    let script = r#"
        printf '[[rule]]\nid = "said"\nwhen.event = { kind = "exec", argv = "said-this" }\n' >../p.toml
        deed run --policy ../p.toml -- sh -ec '
            /bin/echo said-this one-teapot; sleep 1.5; echo A_TOKEN=one-teapot >>.env' >/dev/null"#;
    let printed = Scene::new().sh(script);
    printed.says("said-this").says("[deed:masked]");
    assert!(!printed.err.contains("teapot"), "{}", printed.err);
}

#[test]
fn plain_settings_leave_the_evidence_as_it_is_and_rules_decided() {
    let script = r#"
        printf '%s\n' DEBUG=1 PORT=3000 NODE_ENV=production API_KEY=your-key-here | tee .env >.env.example
        deed run -o ../a.deed -- sh -c 'echo LOG_LEVEL=debug | tee -a .env .env.example; cat .env' >/dev/null
        deed replay ../a.deed | grep -c '| API_KEY=your-key-here'
        printf '[[rule]]\nid = "a"\nwhen.output.contains = "evil"\n' >../p.toml
        deed verify ../a.deed --policy ../p.toml >&2; deed diff ../a.deed | grep -c masked || true"#;
    Scene::new().sh(script).is(&["1", "0"]);
}

#[test]
fn a_password_that_is_a_word_is_masked_as_a_whole_word_and_a_new_link_makes_its_target_secret() {
    let script = r#"
        echo PASSWORD=tracked >.env; mkdir ../far; echo A_TOKEN=far-teapot >../far/vars
        deed run -o ../a.deed -- sh -c '
            echo tracked --tracked-files; ln -s ../far/vars .env.far; cut -d= -f2 .env.far' >/dev/null
        deed replay ../a.deed | sed -n 's/^[ 0-9.]*| //p'"#;
    let printed = Scene::new().sh(script);
    printed.is(&["[deed:masked] --tracked-files", "[deed:masked]"]);
}

#[test]
fn a_file_that_the_caller_cannot_read_is_not_read_for_them() {
    let script = r#"
        echo A_TOKEN=roots-teapot >../private; ln -s ../private .env.link; echo B_TOKEN=own-teapot >.env
        mkfifo .env.fifo; chmod 600 ../private .env; chown 1 .. . .env
        SUDO_UID=1 deed run -o ../a.deed -- echo roots-teapot own-teapot >/dev/null
        deed replay ../a.deed | sed -n 's/^[ 0-9.]*| //p'"#;
    Scene::new().sh(script).is(&["roots-teapot [deed:masked]"]);
}

#[test]
fn a_file_of_secrets_that_cannot_be_parsed_is_stored_as_hashes_only() {
    let scene = Scene::new();
    scene.sh("deed run -o ../a.deed -- sh -c 'echo A=b | iconv -t UTF-16 >.env'");
    let changes = scene.evidence("a.deed").changes;
    let change = changes.iter().find(|it| it.path.ends_with(b"/.env"));
    let after = change.unwrap().after.clone().unwrap();
    assert!(after.content.is_none() && after.blake3.is_some());
}

#[test]
fn a_secret_behind_a_link_outside_the_workspace_is_masked() {
    let script = r#"
        mkdir ../far; echo A_TOKEN=far-teapot >../far/vars; ln -s vars ../far/.env
        deed run -o ../a.deed -- cut -d= -f2 ../far/.env >/dev/null
        deed replay ../a.deed | sed -n 's/^[ 0-9.]*| //p'"#;
    Scene::new().sh(script).is(&["[deed:masked]"]);
}
