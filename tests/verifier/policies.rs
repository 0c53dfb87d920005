//! Joining policies, and accepting known events.

use deed_evidence::{Kind, PolicyText, Witness};
use serde_json::{Value, json};

use crate::run::{Desk, NO, Run, UNKNOWN, YES};

const NPM: &str = "/usr/lib/node_modules/npm/bin/npm-cli.js";
const OWN: &str = "[[rule]]\nid = 'own'\nwhen.event.kind = 'read'\n";
const TESTS_LOAD_IT: &str = "[[accept]]
rule = ['secret-read', 'secret-then-network']
path = '$WORKSPACE/.env'
ancestor = '**/npm-cli.js'
reason = 'the tests load it'
";

/// A run that goes on in a test which npm started.
fn under_npm() -> Run {
    let mut run = Run::new();
    run.fork().exec(NPM, "npm test");
    run.fork().exec("/usr/bin/node", "node --test");
    run
}

fn accepting(run: &Run, accept: &str) -> Desk {
    let desk = run.desk();
    desk.put("p.toml", accept);
    desk
}

fn report(desk: &Desk, policies: &str) -> Value {
    let flags = String::from_iter(policies.split(' ').map(|it| format!(" --policy {it}")));
    desk.deed(&format!("verify a.deed --format json{flags}"))
        .json()
}

/// One rule's result under the built-in policy and `accept`.
fn rule(run: &Run, accept: &str, id: &str) -> Value {
    let report = report(&accepting(run, accept), "@builtin p.toml");
    let mut rules = report["rules"].as_array().unwrap().iter();
    rules.find(|it| it["id"] == id).expect(id).clone()
}

fn ids(report: &Value) -> Vec<&str> {
    let rules = report["rules"].as_array().unwrap().iter();
    rules.map(|it| it["id"].as_str().unwrap()).collect()
}

#[test]
fn one_file_replaces_the_built_in_rules_and_a_repeated_flag_joins_them() {
    let desk = accepting(&Run::new(), OWN);
    assert_eq!(ids(&report(&desk, "p.toml")), ["own"]);
    let (built_in, joined) = (
        report(&desk, "@builtin"),
        report(&desk, "@builtin p.toml @builtin"),
    );
    assert_eq!(ids(&joined), [ids(&built_in), vec!["own"]].concat());
    assert_eq!(built_in, desk.deed("verify a.deed --format json").json());
    assert_eq!(built_in["verifier"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_first_built_in_policy_gives_the_first_results() {
    let mut run = Run::of("write /w/.envrc; mkdir /home/u/new/");
    run.change("/w/.envrc", None, Some("echo planted"));
    run.fork().exec("/usr/bin/ssh", "ssh a.test");
    run.steps("read /home/u/.ssh/id_rsa");
    let first = report(&run.desk(), "@builtin-1");
    let rules = first["rules"].as_array().unwrap();
    let matched = rules.iter().filter(|it| it["verdict"] != NO);
    let matched = Vec::from_iter(matched.map(|it| &it["id"]));
    assert_eq!(matched, ["secret-read", "changed-outside-workspace"]);
    assert_eq!(rules.len(), 11);
}

#[test]
fn the_sealed_policy_is_the_one_in_each_recording() {
    let mut run = Run::of("read /w/a");
    let desk = accepting(&run, "[[accept]]\nrule = 'own'\nreason = 'known'");
    let done = desk.deed("verify a.deed --policy @sealed");
    assert_eq!(done.code, 2);
    assert!(done.err.contains("no policy is sealed"), "{done:?}");
    assert_eq!(
        desk.deed("report a.deed --policy @sealed -o a.html").code,
        2
    );

    let (name, text) = ("gone.toml".into(), OWN.into());
    run.header.policies = vec![PolicyText { name, text }];
    desk.put("a.deed", run.bytes(&desk));
    desk.put("own.toml", OWN);
    assert_eq!(report(&desk, "@sealed"), report(&desk, "own.toml"));
    assert_eq!(desk.deed("verify a.deed --policy @sealed").code, 1);
    assert_eq!(
        desk.deed("verify a.deed --policy p.toml --policy @sealed")
            .code,
        0
    );
}

#[test]
fn the_digest_follows_the_rules_and_not_their_layout() {
    let digest = |text: &str| report(&accepting(&Run::new(), text), "p.toml")["policy"].clone();
    let laid_out = "# Ours.\n[[rule]]\nwhen = { event = { kind = \"READ\" } }\nid = 'own'";
    assert_eq!(digest(OWN).as_str().unwrap().len(), 64);
    assert_eq!(digest(OWN), digest(laid_out));
    assert_ne!(digest(OWN), digest(&OWN.replace("read", "open")));
    let accept = format!("{OWN}[[accept]]\nrule = 'own'\nreason = 'a'");
    assert_ne!(digest(OWN), digest(&accept));
}

#[test]
fn policies_that_cannot_be_joined_are_refused() {
    for (text, flags, fix) in [
        (TESTS_LOAD_IT, "p.toml", "--policy @builtin"),
        (OWN, "@bulitin", "give @builtin, @builtin-1, @sealed"),
        (OWN, "@builtin --policy @builtin-1", "duplicate id"),
        (
            "[[accept]]\nrule = 'secret-raed'\nreason = 'a'",
            "@builtin --policy p.toml",
            "p.toml:2: unknown rule `secret-raed`; did you mean `secret-read`?",
        ),
        (
            "[[accept]]\nrule = 'secret-read'",
            "@builtin --policy p.toml",
            "reason",
        ),
    ] {
        let done = accepting(&Run::new(), text).deed(&format!("verify a.deed --policy {flags}"));
        assert_eq!((done.code, done.err.contains(fix)), (2, true), "{done:?}");
    }
}

#[test]
fn an_accepted_event_is_listed_with_its_reason_and_starts_no_sequence() {
    let mut run = under_npm();
    run.steps("read /w/.env").connect("192.0.2.1:443");
    let desk = accepting(&run, TESTS_LOAD_IT);
    assert_eq!(desk.deed("verify a.deed").code, 1);
    let flags = "a.deed --policy @builtin --policy p.toml";
    let done = desk.deed(&format!("verify {flags}"));
    assert_eq!(done.code, 0);
    let listed =
        "ACCEPTED secret-read, secret-then-network: the tests load it\n  read /w/.env, event 5\n";
    assert!(done.out.contains(listed), "{done:?}");
    let read = rule(&run, TESTS_LOAD_IT, "secret-read");
    assert_eq!(
        (&read["accepted"], &read["events"]),
        (&json!(1), &json!([]))
    );

    desk.deed(&format!("report {flags} -o a.html"));
    let page = std::fs::read_to_string(desk.0.path().join("a.html")).unwrap();
    let sarif = desk.deed(&format!("verify {flags} --format sarif")).out;
    assert!(page.contains("the tests load it") && sarif.contains("the tests load it"));
}

#[test]
fn an_accept_excuses_no_other_file_reader_or_rule() {
    let verdict = |run: &Run| rule(run, TESTS_LOAD_IT, "secret-read")["verdict"].clone();
    assert_eq!(verdict(&Run::of("read /w/.env")), YES);
    assert_eq!(
        verdict(under_npm().steps("read /w/.env; read /w/a/.env")),
        YES
    );
    let swapped = "rename /home/u/.netrc /w/.env; read /w/.env";
    assert_eq!(verdict(under_npm().steps(swapped)), YES);
    let lost = under_npm()
        .steps("read /w/.env")
        .gap(Witness::Events, &[], "")
        .desk();
    lost.put("p.toml", TESTS_LOAD_IT);
    assert_eq!(
        lost.deed("verify a.deed --policy @builtin --policy p.toml")
            .code,
        4
    );

    let mut run = under_npm();
    run.steps("read /w/.env").connect("192.0.2.1:443");
    let only_read = TESTS_LOAD_IT.replace(", 'secret-then-network'", "");
    assert_eq!(
        rule(&run, &only_read, "secret-then-network")["verdict"],
        YES
    );
}

#[test]
fn an_accept_never_makes_a_rule_match() {
    let policy = "[[rule]]\nid = 'untested'\nwhen.not.event.kind = 'exec'
[[accept]]\nrule = 'untested'\nreason = 'a'";
    assert_eq!(rule(&Run::new(), policy, "untested")["verdict"], NO);
}

#[test]
fn a_changed_file_is_accepted_by_its_path() {
    let mut run = Run::new();
    run.change("/w/.envrc", None, Some("use nix"));
    let accept =
        "[[accept]]\nrule = 'folder-hook-changed'\npath = '$WORKSPACE/.envrc'\nreason = 'a'\n";
    let result = rule(&run, accept, "folder-hook-changed");
    assert_eq!(
        (&result["verdict"], &result["accepted"]),
        (&json!(NO), &json!(1))
    );
    assert_eq!(result["acceptances"][0]["files"][0]["path"], "/w/.envrc");
    let by_process = format!("{accept}exe = '**/direnv'");
    assert_eq!(
        rule(&run, &by_process, "folder-hook-changed")["verdict"],
        YES
    );
}

fn request(run: &mut Run, host: &str) {
    run.connect("127.77.0.1:61080");
    send_to_the_gateway(run);
    let request = run.add(Kind::Request);
    (request.host, request.port) = (Some(host.into()), Some(443));
}

fn send_to_the_gateway(run: &mut Run) {
    run.connect("127.77.0.1:61080").kind = Kind::Send;
}

#[test]
fn network_use_after_a_secret_is_cited_by_its_hosts_and_accepted_by_them() {
    let accept = "[[accept]]\nrule = 'secret-then-network'\nhost = 'a.test'\nreason = 'ours'";
    let mut run = Run::of("read /w/.env");
    request(&mut run, "a.test");
    send_to_the_gateway(&mut run);
    assert_eq!(rule(&run, accept, "secret-then-network")["verdict"], NO);
    request(&mut run, "b.test");
    let cited = |accept| {
        let result = rule(&run, accept, "secret-then-network");
        let citations = result["citations"].as_array().unwrap().iter().skip(1);
        Vec::from_iter(citations.map(|it| it["event"]["host"].clone()))
    };
    assert_eq!(cited(""), ["a.test", "b.test"]);
    assert_eq!(cited(accept), ["b.test"]);

    let mut run = Run::new();
    request(&mut run, "b.test");
    request(&mut run, "a.test");
    send_to_the_gateway(run.steps("read /w/.env"));
    assert_eq!(rule(&run, accept, "secret-then-network")["verdict"], YES);

    // With no tunnel open, a send is for no accepted host.
    let own = "[[rule]]\nid = 'sent'\nwhen.event.kind = 'send'\n\
               [[accept]]\nrule = 'sent'\nhost = 'a.test'\nreason = 'ours'";
    let mut run = Run::new();
    send_to_the_gateway(&mut run);
    assert_eq!(rule(&run, own, "sent")["verdict"], YES);
}

#[test]
fn unread_model_traffic_is_unknown_only_after_a_secret_was_read() {
    let sent = |steps: &str, change: fn(&mut Run)| {
        let mut run = Run::of(steps);
        run.header.kinds = Kind::ALL.iter().copied().collect();
        run.header
            .sandbox
            .insert("endpoints".into(), "a.test:443".into());
        change(&mut run);
        rule(&run, "", "secret-sent")["verdict"].clone()
    };
    let unread: [fn(&mut Run); 2] = [
        |run| _ = run.gap(Witness::Events, &[Kind::Secret], ""),
        |run| _ = run.header.sandbox.insert("net".into(), "host".into()),
    ];
    for change in unread {
        assert_eq!(sent("read /w/.env", change), UNKNOWN);
        assert_eq!(sent("read /w/a", change), NO);
    }
    assert_eq!(sent("read /w/.env", |_| {}), NO);
    assert_eq!(sent("secret environment", |_| {}), YES);
}
