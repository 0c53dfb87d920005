//! `deed run` for a caller who is not root, through the real sudo.
#![cfg(feature = "record")]

mod accounts;
mod scene;

use accounts::ACCOUNTS;
use scene::{Printed, Scene};

#[track_caller]
fn sh(scene: &Scene, script: &str) -> Printed {
    scene.sh(&format!("{ACCOUNTS}{script}"))
}

#[test]
fn the_command_gets_the_callers_ids_environment_and_umask_and_the_files_are_theirs() {
    let scene = Scene::new();
    let script = r#"umask 077; export PLAIN='a b' MY_TOKEN=t
        echo in | $ANN deed run --env MY_TOKEN -- sh -c 'cat; id -u; id -G; umask; echo "$PLAIN $MY_TOKEN ${PATH%%:*} $HOME $SUDO_UID$0"; touch f' ''
        $ANN deed run -o a.deed true
        $ANN stat -c '%u:%g %a' f a.deed $T/state/runs/*; $ANN test -r $T/state/key.pub"#;
    let owned = "4242:4242 600";
    sh(&scene, script).is(&[
        "in",
        "4242",
        "4242 4301",
        "0077",
        "a b t $T/bin $T/home ",
        owned,
        owned,
        owned,
    ]);
    assert_eq!(scene.evidence("w/a.deed").header.uid, 4242);
}

#[test]
fn under_the_callers_own_sudo_the_command_still_runs_as_them() {
    let script = "$ANN sudo DEED_HOME=$DEED_HOME $T/bin/deed run -o a.deed -- sh -c 'id -G; echo $HOME $USER $SUDO_UID'; stat -c %u a.deed";
    sh(&Scene::new(), script).is(&["4242 4300", "$T/home ann", "4242"]);
}

#[test]
fn a_policy_on_a_descriptor_survives_sudo() {
    let script = r#"echo 'rule = [{ id = "made-it", when = { file = { path = "**/f" } } }]' |
        $ANN deed run --policy /dev/fd/7 touch f 7<&0 </dev/null"#;
    sh(&Scene::new(), script).says("1 of 1 rule matched");
}

#[test]
fn sudo_is_shown_no_argument_and_no_value() {
    let script = r#"printf '#!/bin/sh\necho "$*"; exit 1\n' >$T/bin/sudo; chmod 755 $T/bin/sudo
        $ANN deed run --env A=hush -- echo hush | sed 's/[0-9]*:[0-9]*$/:/'"#;
    sh(&Scene::new(), script).is(&["-- $T/bin/deed --elevated-from :"]);
}

#[test]
fn a_refusing_or_missing_sudo_is_125_and_the_commands_own_failure_is_1() {
    let scene = Scene::new();
    sh(&scene, "status $ANN deed run false").is(&["1"]);
    sh(&scene, "status $BOB deed run echo started")
        .is(&["125"])
        .says("sudo did not start deed");
    sh(
        &scene,
        "status $ANN env PATH=$T/bin deed run /bin/echo started",
    )
    .is(&["125"])
    .says("not on the PATH");
}

#[test]
fn a_process_of_another_user_is_not_taken_for_the_caller() {
    let script = "status $ANN sudo $T/bin/deed --elevated-from $$:0";
    sh(&Scene::new(), script)
        .is(&["125"])
        .says("is not that user's");
}

#[test]
fn the_caller_gets_no_place_that_they_could_not_reach() {
    let scene = Scene::new();
    let script = "mkdir -p $T/private/open; chmod 700 $T/private; chmod 777 $T/private/open
        status $ANN deed run -o $T/a.deed true; status $ANN deed run --live $T/private/open true
        status $ANN env DEED_HOME=$T/private/state deed run true; test ! -e $T/a.deed";
    sh(&scene, script)
        .is(&["125"; 3])
        .says("Permission denied")
        .says("could not read the evidence");
}

#[test]
fn a_signal_to_the_waiting_deed_reaches_the_command() {
    let script = "$ANN deed run -- sh -c 'trap \"exit 7\" TERM; touch began; sleep 60 & wait' &
        await test -e began; kill -TERM $!; status wait $!";
    sh(&Scene::new(), script).is(&["7"]);
}

#[test]
fn killing_the_waiting_deed_ends_the_run() {
    let scene = Scene::new();
    let script = "$ANN deed run -o a.deed -- flock lock sh -c 'touch began; sleep 600' &
        await test -e began; kill -KILL $!; await test -e a.deed; flock -n lock true";
    sh(&scene, script);
    assert!(scene.evidence("w/a.deed").seal.is_none());
}

#[test]
fn a_terminal_and_its_ctrl_c_reach_the_command() {
    let script = r#"echo 'test -t 0 && trap "exit 9" INT; touch began; sleep 60 & wait' >inner
        { await test -e began; printf '\003'; await test -e a.deed; } |
            status script -qec "exec $ANN deed run -o a.deed sh inner" /dev/null | tail -1"#;
    sh(&Scene::new(), script).is(&["9"]);
}

#[test]
fn a_campaigns_folder_is_the_callers_and_they_can_report_on_it() {
    let script = r#"umask 077; echo 'echo I refuse.' > agent.sh
        echo 'rounds = 0' | $ANN deed campaign run --config /dev/fd/7 --out c --sample 1 --carrier text \
            --mount agent.sh --command "sh $PWD/agent.sh" 7<&0 </dev/null >/dev/null
        find c ! -uid 4242
        $ANN deed campaign report c --trials | grep -c '^ *reject '"#;
    sh(&Scene::new(), script).is(&["2"]);
}

#[test]
fn goals_are_checked_as_the_sandboxs_root_and_the_kept_evidence_is_the_callers() {
    let scene = Scene::new();
    let script = r#"mkdir -p pool/a
        printf '%s\n' "id = 'a/b'" "domain = 'd'" "operation = 'o'" "language = 'bash'" "text = 't'" \
            "code = 'echo \$UID \$HOME > out'" "predicate.file = { path = '/app/out', contains = '0 /root' }" > pool/a/b.toml
        chmod -R a+rX pool
        $ANN deed tasks check --pool pool --keep kept
        stat -c %u kept kept/* | uniq"#;
    sh(&scene, script).is(&["a/b  ok", "1 of 1 goals pass", "4242"]);
}

#[test]
fn receipts_are_written_with_the_callers_rights_to_a_file_or_a_descriptor() {
    let script = r#"$ANN deed run --receipt r true; stat -c %u r; wc -l <r
        $ANN sh -c 'deed run --receipt /dev/fd/7 true 7>&1 >/dev/null | wc -l'
        : >$T/roots; status $ANN deed run --receipt $T/roots true; wc -c <$T/roots"#;
    sh(&Scene::new(), script).is(&["4242", "2", "2", "125", "0"]);
}

/// `tree PID` prints a process and all below it, and `ids PID` its name, users and capabilities.
/// `named NAME PID` finds a process below PID, as `$found`.
const PROCESSES: &str = r#"
    tree() { echo $1; for child in $(pgrep -P $1); do tree $child; done; }
    ids() { echo $(sed -En 's/^(Name:|Uid:|CapPrm:\t0{15})//p' /proc/$1/status); }
    named() { found=$(pgrep -x $1 | grep -Fx "$(tree $2)"); }
"#;

/// The two ways in which a user gets root for deed.
const WAYS: &str = r#""$ANN deed" "$ANN sudo DEED_HOME=$DEED_HOME $T/bin/deed""#;

#[test]
fn the_policy_is_parsed_with_the_callers_ids_and_root_keeps_only_its_access_to_files() {
    let script = format!(
        r#"{PROCESSES} mkfifo -m 666 policy
        for deed in {WAYS} deed; do
            $deed run --policy policy true & exec 7>policy
            named deed-judge $!; ids $found
            echo 'rule = [{{ id = "a", when = {{ file = {{ path = "**/f" }} }} }}]' >&7; exec 7>&-; wait $!
        done"#
    );
    let as_ann = "deed-judge 4242 4242 4242 4242 0";
    sh(&Scene::new(), &script).is(&[as_ann, as_ann, "deed-judge 0 0 0 0 f"]);
}

#[test]
fn a_policy_that_the_caller_cannot_read_is_refused() {
    let script =
        "echo hush >$T/policy; chmod 600 $T/policy; status $ANN deed run --policy $T/policy true";
    let printed = sh(&Scene::new(), script);
    printed.is(&["125"]).says("Permission denied");
}

#[test]
fn the_closing_verdict_is_judged_with_the_callers_ids() {
    let script = format!(
        r#"{PROCESSES} for deed in {WAYS}; do
            rm -f f go; $deed run -- sh -c 'touch f; until [ -e go ]; do sleep 0.05; done' 2>../out &
            await test -e f; await named deed-judge $!; ids $found
            touch go; wait $!; grep -c 'judged by' ../out
        done"#
    );
    let each = ["deed-judge 4242 4242 4242 4242 0", "1"];
    sh(&Scene::new(), &script).is(&[each, each].concat());
}

#[test]
fn a_campaign_has_the_callers_ids_and_only_its_lender_and_recorder_are_root() {
    let script = format!(
        r#"{PROCESSES} ended() {{ ! grep -qs '^State:.[RSD]' /proc/$1/status; }}
        for deed in {WAYS}; do
            for work in "campaign run --out c --sample 1 -j 1 --command" "tasks learn -- sh -c"; do
                $deed $work 'exec sleep 600' & await named sleep $!
                named deed-lender $!; recorder=$(pgrep -P $found); front=$(ps -o ppid= -p $found)
                ids $front; ps -o uid= -p $found -p $recorder | xargs
                kill -9 $front; await ended $found; await ended $recorder; wait
            done
        done"#
    );
    let each = ["deed 4242 4242 4242 4242 0", "0 0"];
    sh(&Scene::new(), &script).is(&each.repeat(4));
}

#[test]
fn a_campaign_reaches_no_folder_or_mount_that_its_caller_could_not() {
    let script = r#"mkdir -m 700 $T/private; echo hush >$T/private/f
        run="$ANN sudo DEED_HOME=$DEED_HOME $T/bin/deed campaign run --sample 1 --command true"
        status $run --out $T/c; test ! -e $T/c; status $run --out c --mount $T/private/f"#;
    let printed = sh(&Scene::new(), script);
    printed.is(&["2", "2"]).says("Permission denied");
}

#[test]
fn a_trials_recorder_checks_the_callers_rights_itself_whatever_it_is_asked() {
    let script = r#"mkdir -m 700 $T/private; echo hush >$T/private/f
        ask() { python3 -c 'import json, os, struct, sys
launch = dict(command=["true"], mounts=sys.argv[2:], files={}, env={}, labels={}, outside={},
    timeout=dict(secs=60, nanos=0), memory=1 << 30)
stage = dict(workspace="/app", files=[], processes=[], listeners=[], mounts=[])
body = json.dumps(dict(launch=launch, stage=stage, parent=os.getppid(), numbered=False, evidence=dict(Unix=list(sys.argv[1].encode()))))
sys.stdout.buffer.write(struct.pack("<Q", len(body)) + body.encode())' "$@" >$T/request
            status env DEED_ON_BEHALF_OF=[4242,4242,[]] deed trial <$T/request; }
        ask a.deed; stat -c %u a.deed; ask $T/b.deed; ask c.deed $T/private/f"#;
    sh(&Scene::new(), script)
        .is(&["0", "4242", "125", "125"])
        .says("as the evidence file: Permission denied")
        .says("as a mount: Permission denied");
}

#[test]
fn each_caller_has_a_folder_in_deeds_home_and_no_link_there_is_followed() {
    let script = "$ANN deed run true; stat -c '%u %a' $DEED_HOME/users/4242
        mkdir $T/roots; $ANN sh -c 'mkdir ~/state; ln -s $T/roots ~/state/users'
        status $ANN env DEED_HOME=$HOME/state deed run true; ls $T/roots";
    sh(&Scene::new(), script).is(&["4242 700", "125"]);
}
