//! A job array with a task for each shard, and a job after it that gathers the report.

use std::fs;
use std::io::{self, Write as _};
use std::process::{Command, ExitCode, Output, Stdio};

use anyhow::{Context as _, Result, bail};
use deed_evidence::Text;
use deed_verifier::Status;

use super::Args;

/// sbatch's options, and the script that it is given.
struct Job {
    options: Vec<String>,
    script: String,
}

pub(super) fn submit(args: &Args, run: &[String], shards: u32) -> Result<ExitCode> {
    let program = std::env::current_exe().context("cannot find deed's own program")?;
    let program = program.to_str().context("deed's own path is not UTF-8")?;
    let (deed, logs) = (shlex::try_quote(program)?, format!("{}/slurm", args.out));
    let array = array(args, &deed, run, shards)?;
    let mut out = io::stdout();
    if args.dry_run {
        for job in [array, gather(args, &deed, "ARRAY")?] {
            writeln!(
                out,
                "sbatch {} <<'END'\n{}END\n",
                join(&job.options)?,
                job.script
            )?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    fs::create_dir_all(&logs).with_context(|| format!("cannot make {logs}"))?;
    // An earlier submission's report must not pass for this one's.
    let report = format!("{logs}/report.txt");
    for file in [&report, &format!("{logs}/report.json")] {
        let _ = fs::remove_file(file);
    }
    let (id, _) = array.submit()?;
    log::info!(
        target: deed_recorder::PROGRESS,
        "job {id} runs the shards; their logs go to {logs}, and so will report.txt and report.json"
    );
    let gathered = gather(args, &deed, &id)?.submit();
    let (_, done) =
        gathered.with_context(|| format!("job {id} runs, but nothing will gather its report"))?;
    if !args.wait {
        return Ok(ExitCode::SUCCESS);
    }
    let text = fs::read(&report);
    out.write_all(text.as_deref().unwrap_or_default())?;
    io::stderr().write_all(&fs::read(format!("{logs}/report.log")).unwrap_or_default())?;
    // sbatch also gives 1 for a job that was cancelled, which has no report.
    let status = done.status.code().and_then(|it| u8::try_from(it).ok());
    Ok(status
        .filter(|_| text.is_ok())
        .unwrap_or(Status::Unknown.code())
        .into())
}

/// A task that Slurm requeues runs the same command, which resumes. So does one whose deed was killed.
fn array(args: &Args, deed: &str, run: &[String], shards: u32) -> Result<Job> {
    let script = format!(
        "#!/bin/sh
for try in 1 2 3; do
  {deed} {}
  status=$?
  [ $status -gt 128 ] || break
  sleep 2
done
exit $status
",
        join(run)?
    );
    let own = [format!("--array=1-{shards}"), "--open-mode=append".into()];
    Ok(Job::new(
        args,
        "deed-campaign",
        "shard-%a.log",
        &own,
        script,
    ))
}

fn gather(args: &Args, deed: &str, array: &str) -> Result<Job> {
    let asr = args.gate.max_asr.map(|it| format!(" --max-asr={it}"));
    let errors = args.gate.max_errors.map(|it| format!(" --max-errors={it}"));
    let script = format!(
        r#"#!/bin/sh
out={}
set --
for key in "$out"/keys/*.pub; do [ ! -f "$key" ] || set -- "$@" --trust "$key"; done
{deed} campaign report "$@" --partial --format json -- "$out" > "$out/slurm/report.json" 2> /dev/null
exec {deed} campaign report "$@" --partial{} -- "$out" > "$out/slurm/report.txt"
"#,
        shlex::try_quote(&args.out)?,
        String::from_iter(asr.into_iter().chain(errors)),
    );
    let mut own = vec![
        format!("--dependency=afterany:{array}"),
        "--open-mode=truncate".into(),
    ];
    own.extend(args.wait.then(|| "--wait".into()));
    Ok(Job::new(args, "deed-report", "report.log", &own, script))
}

fn join(words: &[String]) -> Result<String> {
    Ok(shlex::try_join(words.iter().map(String::as_str))?)
}

impl Job {
    fn new(args: &Args, name: &str, log: &str, own: &[String], script: String) -> Self {
        let log = format!("--output={}/slurm/{log}", args.out.replace('%', "%%"));
        let usual = [format!("--job-name={name}"), log, "--requeue".into()];
        Self {
            options: [&usual[..], &args.sbatch[..], own].concat(),
            script,
        }
    }

    /// The job's id, and how sbatch ended: with `--wait`, as the job did.
    fn submit(&self) -> Result<(String, Output)> {
        let mut sbatch = Command::new("sbatch");
        sbatch.arg("--parsable").args(&self.options);
        let sbatch = sbatch.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut sbatch =
            sbatch.context("cannot run sbatch; submit from one of Slurm's login nodes")?;
        if let Some(mut stdin) = sbatch.stdin.take() {
            // An sbatch that does not read this has failed, and gives no id.
            let _ = stdin.write_all(self.script.as_bytes());
        }
        let done = sbatch.wait_with_output()?;
        let printed = String::from_utf8_lossy(&done.stdout).into_owned();
        let mut ids = printed.lines().filter_map(|line| line.split(';').next());
        match ids.rfind(|id| id.parse::<u64>().is_ok()) {
            Some(id) => Ok((id.into(), done)),
            None => bail!(
                "sbatch took no job ({}) {}",
                done.status,
                Text::from(printed.trim())
            ),
        }
    }
}
