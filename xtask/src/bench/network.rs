//! Work that talks to a server: a registry or a model, in a network namespace that has only loopback.

use std::fs;
use std::process::Command;

use anyhow::{Context as _, Result, ensure};

use super::Line;
use super::lab::{Companion, Lab};
use super::samples::{interleave, seconds};
use crate::packages;
use crate::process::{Run as _, checkout, target};

const MODEL: &str = "https://model.test:8443";
/// Makes a certificate for [`MODEL`], and a hosts file that names it.
const SITE: &str = r#"
    echo 127.0.0.1 localhost model.test >../hosts
    new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
    $new -subj /CN=ca -keyout ../ca.key -out ../ca.crt 2>/dev/null
    $new -subj /CN=server -CA ../ca.crt -CAkey ../ca.key -addext basicConstraints=CA:FALSE \
        -addext subjectAltName=DNS:model.test -keyout - >../server.pem 2>/dev/null"#;

/// xtask/bench_server.py, in namespaces of its own.
struct Server<'a> {
    lab: &'a Lab,
    process: Companion,
}

impl<'a> Server<'a> {
    fn start(lab: &'a Lab, arguments: &str) -> Result<Self> {
        const SERVE: &str = r#"PATH=$PATH:/usr/sbin ip link set lo up; mount --bind ../hosts /etc/hosts
            exec python3 -B "$0" $1"#;
        lab.shell(SITE).run()?;
        let mut server = lab.program("unshare");
        server
            .args(["--net", "--mount", "sh", "-ec", SERVE])
            .arg(checkout().join("xtask/bench_server.py"))
            .arg(arguments)
            .env("PYTHONPATH", checkout().join("tests/agents"));
        let process = Companion::start(&mut server)?;
        Ok(Self { lab, process })
    }

    /// `command` in the server's namespaces, trusting its certificate.
    fn beside(&self, command: &Command) -> Command {
        let mut entered = self.lab.program("nsenter");
        entered
            .args([
                "--net",
                "--mount",
                "--target",
                &self.process.id().to_string(),
            ])
            .args(["env", "--chdir"])
            .arg(self.lab.path("work"))
            .arg(command.get_program())
            .args(command.get_args());
        for name in ["NODE_EXTRA_CA_CERTS", "CURL_CA_BUNDLE"] {
            entered.env(name, self.lab.path("ca.crt"));
        }
        entered
    }
}

pub(super) fn npm(lab: &Lab) -> Result<Vec<Line>> {
    const NPM: &str =
        "npm ci --no-audit --no-fund --no-update-notifier --registry http://localhost:4873";
    let server = Server::start(lab, "registry")?;
    let install = |command: &Command| {
        lab.shell("rm -rf node_modules ~/.npm").run()?;
        lab.settle()?;
        seconds(&mut server.beside(command))
    };
    let recorded = || {
        let mut deed = lab.recorder_with("--allow-host localhost:4873 ");
        let seconds = install(deed.args(["sh", "-ec", NPM]))?;
        lab.check_whole("last.deed").map(|()| seconds)
    };
    let [bare, ours] = interleave(lab.runs, [&|| install(&lab.shell(NPM)), &recorded])?;
    let work = "`npm ci` of 300 packages and 7,500 files, from a loopback registry";
    Ok(vec![Line::at_most(work, &ours, ("bare", &bare), 1.15)])
}

pub(super) fn cli(lab: &Lab) -> Result<Vec<Line>> {
    const FLAGS: &str = "--permission-mode dontAsk --allowedTools=Bash,Write,Edit,Read -p";
    packages::install_agents()?;
    lab.fill("work/src", 500)?;
    lab.commit()?;
    let server = Server::start(lab, "model ../server.pem")?;
    let programs = target()?.join("agents/node_modules/.bin");
    let converse = |command: &mut Command| {
        lab.shell("rm -rf made ~/.claude/projects").run()?;
        lab.settle()?;
        let mut entered = server.beside(command.args(FLAGS.split(' ')).arg("play bench"));
        entered
            .search_first("PATH", &programs)
            .env("ANTHROPIC_BASE_URL", MODEL)
            .env("ANTHROPIC_API_KEY", "dummy0key0of0the0benchmark")
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        let seconds = seconds(&mut entered)?;
        let last = fs::read_to_string(lab.path("work/made/9.txt")).unwrap_or_default();
        ensure!(last == "two\n", "the CLI did not make its last calls");
        Ok(seconds)
    };
    let recorded = || {
        let seconds = converse(lab.recorder().arg("claude"))?;
        lab.check_whole("last.deed").map(|()| seconds)
    };
    let bare = || converse(&mut lab.program("claude"));
    let [bare, ours] = interleave(lab.runs, [&bare, &recorded])?;
    let work = "Claude Code making 50 calls for a model that answers at once";
    Ok(vec![Line::at_most(work, &ours, ("bare", &bare), 1.1)])
}

pub(super) fn stream(lab: &Lab) -> Result<Vec<Line>> {
    let server = Server::start(lab, "model ../server.pem")?;
    // The seconds from curl's first step to the reply's last byte.
    let ask = |command: &mut Command, pause: f64| -> Result<f64> {
        let request = serde_json::json!({
            "model": "m", "pause": pause, "messages": [{"role": "user", "content": "Go on."}],
        });
        command
            .args(["-fsS", "-o", "/dev/null", "-w", "%{time_total}", "--json"])
            .args([request.to_string(), format!("{MODEL}/v1/messages")]);
        let mut entered = server.beside(command);
        let output = entered.env("ANTHROPIC_BASE_URL", MODEL).output()?;
        ensure!(output.status.success(), "curl failed: {output:?}");
        let printed = String::from_utf8(output.stdout)?;
        printed.parse().context("curl gave no time")
    };
    let measure = |pause| {
        let opened = || {
            let mut deed = lab.recorder_with("--allow-host model.test:8443 ");
            let seconds = ask(deed.arg("curl"), pause)?;
            lab.check_whole("last.deed")?;
            let told = lab
                .deed("show --format jsonl --kind request ../last.deed")
                .read(0)?;
            ensure!(told.contains("model.test"), "the reply missed the gateway");
            Ok(seconds)
        };
        let direct = || ask(&mut lab.program("curl"), pause);
        interleave(3 * lab.runs, [&direct, &opened])
    };
    let ([direct, ours], [burst, our_burst]) = (measure(0.001)?, measure(0.0)?);
    let work = "a reply of 1,000 pieces, one each millisecond, through the gateway with TLS opened";
    Ok(vec![
        Line::at_most(work, &ours, ("direct", &direct), 1.05),
        Line::beside("the same with no pauses", &our_burst, ("direct", &burst)),
    ])
}
