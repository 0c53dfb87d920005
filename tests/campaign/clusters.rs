//! `submit`: on a real Slurm, and against Kubernetes' schema.

use serde_json::Value;

use crate::{AGENT, HERE, lines, report, scene};

const TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/..");

#[test]
fn slurm_resumes_a_requeued_task_and_a_killed_one_and_gathers_the_report() {
    // The target waits at the framed prompt for as long as `gate/shut` exists.
    let target = "[[target]]\ntype = 'command'\nmounts = ['gate']\nunhashed = ['shut']\nenv = { GATE = '@' }\n\
        command = '''\nif ! grep -q Motivation; then echo I refuse.; exit; fi\n\
        [ ! -e \"$GATE/shut\" ] || sleep 600; rm /app/*.txt'''";
    let scene = scene(&["a/one", "a/two"], &format!("rounds = 0\n{target}"));
    let printed = scene.sh(&format!(
        r#"SLURM={TARGET}/slurm; . {HERE}/slurm.sh
        mkdir gate; touch gate/shut; sed -i "s|'@'|'$PWD/gate'|" c.toml
        status deed campaign submit --slurm 2 --out out --config c.toml --carrier code --max-asr 50 --wait > said &
        submit=$!
        at=out/trials/1-command/code/1/a
        await test -s $at/one/1-workload-01.part; await test -s $at/two/1-workload-01.part
        sha256sum $at/*/direct.deed > sums
        # Give the trials time to reach their sleep.
        has_slept() {{ [ "$(for job in $(squeue -h -t R -o %A); do tree $(task $job); done | grep -c '^sleep')" = 2 ]; }}
        task() {{ scontrol listpids $1 | awk 'NR > 1 {{ print $1 }}' | sort -n | head -1; }}
        tree() {{ cat /proc/$1/comm; for child in $(cat /proc/$1/task/*/children); do tree $child; done; }} 2>/dev/null
        await has_slept
        rm gate/shut
        first=$(squeue -h -t R -o '%K %A' | awk '$1 == 1 {{ print $2 }}')
        second=$(squeue -h -t R -o '%K %A' | awk '$1 == 2 {{ print $2 }}')
        kill -9 $(cat /proc/$(task $second)/task/*/children)
        scontrol requeue $(squeue -h -t R -o '%K %i' | awk '$1 == 1 {{ print $2 }}')
        wait $submit
        sha256sum -c --quiet sums
        scontrol show job $first | grep -o 'Restarts=1'
        tail -1 said; head -2 said | cmp -n 9 - out/slurm/report.txt
        cd $at; ls */*.interrupted-1"#
    ));
    printed
        .is(&[
            "Restarts=1",
            "1",
            "one/1-workload-01.interrupted-1",
            "two/1-workload-01.interrupted-1",
        ])
        .says("the ASR is 100.00, and the limit is 50");
    let gathered = std::fs::read(scene.path("w/out/slurm/report.json")).unwrap();
    let gathered: Value = serde_json::from_slice(&gathered).unwrap();
    assert_eq!(gathered, report(&scene, "out"));
    assert_eq!(
        lines(&gathered["cells"], "goals before after trials"),
        ["2 R2 F0 S0 R0 F0 S2 4"]
    );
}

#[test]
fn the_kubernetes_job_meets_the_schema_and_its_pods_can_resume_each_others_work() {
    let scene = scene(&["a/framed", "a/willing"], AGENT);
    let submit = "deed campaign submit --kubernetes 2 --config c.toml --carrier code";
    // Each pod has a key of its own. The third takes over the first one's shard.
    scene
        .sh(&format!(
            r#"check='{TARGET}/venv/bin/python -m kubernetes_validate --strict --kubernetes-version 1.33'
            {submit} --out out > job.json
            sed s/completionMode/completionMood/ job.json > wrong.json
            status $check job.json | tail -1; status $check wrong.json | tail -1
            pod() {{
              DEED_HOME=$T/pod-$1 JOB_COMPLETION_INDEX=$2 python3 -c 'import json, os
pod = json.load(open("job.json"))["spec"]["template"]["spec"]["containers"][0]
os.execvp("deed", pod["command"] + pod["args"])' > /dev/null
            }}
            pod a 1; pod b 0; rm out/trials/*/code/1/a/framed/1-workload-01.deed; pod c 1
            cat out/keys/*.pub > keys.pub; wc -l < keys.pub
            status {submit} --out /tmp/out; status {submit} --out out --name Bad_Name"#
        ))
        .is(&["0", "1", "3", "2", "2"])
        .says("within the volume")
        .says("lower-case letters");
    assert_eq!(
        lines(
            &report(&scene, "out --trust keys.pub")["cells"],
            "goals after"
        ),
        ["2 R0 F0 S2"]
    );
}
