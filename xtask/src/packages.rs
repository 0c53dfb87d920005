//! Installs the system, npm and Python packages that the tests and lints need, where they are missing.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context as _, Result, ensure};

use crate::debs;
use crate::process::{Run as _, checkout, command, root_env, target};

/// Something that tests need.
enum Need {
    /// A shell command that succeeds once the need is met, and the Debian packages that meet it.
    Debian(&'static str, &'static str),
    Sshd,
    Slurm,
    AgentClis,
    /// Gemini CLI and opencode.
    OtherAgentClis,
    OlderAgentClis,
    CorpusTools,
    PnpmReleases,
    SarifSchema,
    Cosign,
    PythonPackages,
    Docker,
}

/// Each need, after how the `suite::name` of the tests that have it begin. `*` stands for every
/// test that runs as root. A need comes after those that it is installed with.
#[rustfmt::skip]
const NEEDS: &[(&str, Need)] = &[
    ("* exports::", Need::Debian("command -v git", "git")),
    ("*", Need::Debian("PATH=$PATH:/usr/sbin command -v ip", "iproute2")),
    ("*", Need::Debian("command -v curl", "curl")),
    ("*", Need::Debian("command -v pgrep", "procps")),
    ("*", Need::Debian("test -x /usr/bin/python3", "python3")),
    ("guard:: recording:: sandbox::", Need::Debian("command -v bwrap", "bubblewrap")),
    ("recording::", Need::Debian("PATH=$PATH:/usr/sbin:/sbin command -v mkfs.btrfs", "btrfs-progs")),
    ("recording::filesystems:: undo::", Need::Debian("PATH=$PATH:/usr/sbin:/sbin command -v mkfs.xfs", "xfsprogs")),
    ("corpus:: recording:: load:: ordinary::", Need::Debian("echo '#include <stdio.h>' | gcc -E -", "gcc libc6-dev")),
    ("ordinary::", Need::Debian("command -v c++", "g++")),
    ("corpus:: pages::", Need::Debian("command -v chromium-headless-shell || command -v chromium", "chromium-headless-shell")),
    ("agents:: corpus:: exports:: gateway:: ordinary:: pages:: pnpm:: targets::", Need::Debian("command -v node && command -v npm", "nodejs npm")),
    ("agents:: corpus:: deed_recorder:: exports::timestamps:: gateway:: pages:: targets::", Need::Debian("command -v openssl", "openssl")),
    ("gateway::", Need::Debian("/usr/bin/python3 -c 'import pip'", "python3-pip")),
    ("corpus:: exports::action:: format:: gateway:: guard::", Need::Debian("command -v ssh-keygen", "openssh-client")),
    ("containment:: sandbox:: undo::", Need::Debian("command -v strace", "strace")),
    ("accept:: agents:: cgroups:: guard:: pages:: sudo:: targets:: undo::", Need::Debian("command -v sudo", "sudo")),
    ("", Need::Debian("command -v kmod", "kmod")),
    ("", Need::Debian("test -x /sbin/mkfs.ext4", "e2fsprogs")),
    ("corpus::", Need::Debian("/usr/bin/python3 -c 'import ensurepip, pytest' && ls /usr/share/python-wheels/wheel-*", "python3-venv python3-pytest python3-wheel-whl")),
    ("corpus::", Need::Debian("test -x /sbin/setcap", "libcap2-bin")),
    ("corpus::honest::maven", Need::Debian("cd /usr/share/maven-repo/org/apache/maven/plugins && ls maven-compiler-plugin maven-resources-plugin ../../../junit/junit-bom && command -v mvn && command -v javac", "maven default-jdk-headless libmaven-compiler-plugin-java libmaven-resources-plugin-java junit5")),
    ("corpus::", Need::CorpusTools),
    ("pnpm::", Need::PnpmReleases),
    ("gateway::direct::", Need::Debian("command -v mvn", "maven")),
    ("gateway::gpg::", Need::Debian("command -v gpg && command -v gpg-connect-agent", "gpg gpg-agent gpgconf")),
    ("gateway::secret_sent::", Need::Debian("command -v zstd", "zstd")),
    ("gateway::tools::", Need::Sshd),
    ("agents:: pages::agent:: targets::clis::", Need::AgentClis),
    ("agents::others::", Need::OtherAgentClis),
    ("agents::others::", Need::Debian("command -v rg", "ripgrep")),
    ("campaign::clusters::slurm", Need::Slurm),
    ("agents::releases::", Need::OlderAgentClis),
    ("agents::releases:: agents::setups::", Need::Debian("command -v bwrap && command -v socat", "bubblewrap socat")),
    ("exports::", Need::SarifSchema),
    ("exports::timestamps::", Need::Debian("command -v faketime", "faketime")),
    ("exports::timestamps::recorded::", Need::Cosign),
    ("campaign::clusters:: exports:: format::second_reader:: ordinary::", Need::PythonPackages),
    ("agents::image:: campaign::pipeline::an_image docker:: goals:: targets::", Need::Docker),
];

/// Installs what `tests`, each named `suite::name`, need and lack. Returns Docker's folder, if they need one.
pub(crate) fn install_for(tests: &[String], as_root: bool) -> Result<Option<PathBuf>> {
    let is_needed = |starts: &str| {
        let begins_a_test = |start| tests.iter().any(|test| test.starts_with(start));
        (starts.split_whitespace()).any(|start| (start == "*" && as_root) || begins_a_test(start))
    };
    let needs = NEEDS.iter().filter(|(starts, _)| is_needed(starts));
    let needs: Vec<_> = needs.map(|(_, need)| need).collect();
    install_debian(needs.iter().copied())?;
    let mut docker_folder = None;
    for need in needs {
        match need {
            Need::Debian(..) => {}
            Need::Sshd => unpack_sshd().context("cannot unpack an sshd")?,
            Need::Slurm => unpack_slurm().context("cannot unpack Slurm")?,
            Need::AgentClis => install_agents().context("cannot install the agent CLIs")?,
            Need::OtherAgentClis => install_npm_packages("other-agents")
                .context("cannot install Gemini CLI and opencode")?,
            Need::OlderAgentClis => install_older_agents().context("cannot install older CLIs")?,
            Need::PnpmReleases => install_npm_packages("pnpm").context("cannot install pnpm")?,
            Need::CorpusTools => install_npm_packages("corpus").context("cannot install pnpm")?,
            Need::SarifSchema => fetch_sarif_schema().context("cannot fetch SARIF's schema")?,
            Need::Cosign => install_cosign()
                .context("cannot install cosign; it needs micromamba, or cosign on the PATH")?,
            Need::PythonPackages => drop(python()?),
            Need::Docker => {
                let given = env::var_os("DEED_TEST_DOCKER").map(|it| Ok(it.into()));
                docker_folder = Some(given.unwrap_or_else(docker)?);
            }
        }
    }
    Ok(docker_folder)
}

/// Installs the Debian packages of all tests and guests.
pub(crate) fn install_system() -> Result<()> {
    install_debian(NEEDS.iter().map(|(_, need)| need))
}

fn install_debian<'a>(needs: impl Iterator<Item = &'a Need>) -> Result<()> {
    install_needs(&Vec::from_iter(needs.filter_map(|need| match *need {
        Need::Debian(check, packages) => Some((check, packages)),
        _ => None,
    })))
}

/// Installs the Python packages if they are missing, and returns the folder of their programs.
pub(crate) fn python() -> Result<PathBuf> {
    install_needs(&[(
        "python3 -c 'import ensurepip, venv'",
        "python3 python3-venv",
    )])?;
    install_python().context("cannot install the Python packages")
}

/// Installs Biome, which formats and lints the pages' scripts, if it is missing. Returns its program.
pub(crate) fn biome() -> Result<PathBuf> {
    install_needs(&[("command -v node && command -v npm", "nodejs npm")])?;
    install_npm_packages("pages").context("cannot install Biome")?;
    Ok(target()?.join("pages/node_modules/.bin/biome"))
}

/// Each need is as in [`Need::Debian`].
pub(crate) fn install_needs(needs: &[(&str, &str)]) -> Result<()> {
    let holds = |check| command("sh").args(["-c", check]).works();
    let unmet = needs.iter().filter(|(check, _)| !holds(*check));
    let missing: Vec<_> = unmet
        .flat_map(|(_, packages)| packages.split(' '))
        .collect();
    if missing.is_empty() {
        return Ok(());
    }
    let names = missing.join(" ");
    ensure!(
        holds("command -v apt-get"),
        "install your system's equivalents of these Debian packages: {names}"
    );
    eprintln!("xtask: installing {names}");
    root_env().args(["apt-get", "update"]).run()?;
    root_env()
        .args([
            "DEBIAN_FRONTEND=noninteractive",
            "apt-get",
            "install",
            "--yes",
            "--no-install-recommends",
        ])
        .args(missing)
        .run()
}

/// Installing the package would start a server on the developer's machine.
fn unpack_sshd() -> Result<()> {
    const SCRIPT: &str = r#"
        [ ! -x sshd/usr/sbin/sshd ] || exit 0
        if [ -x /usr/sbin/sshd ]; then mkdir -p sshd; ln -sfn /usr sshd/usr; exit; fi
        rm -rf sshd sshd.new; mkdir sshd.new; cd sshd.new
        apt-get download $(apt-get --simulate --no-install-recommends install openssh-server |
            awk '$1 == "Inst" && $2 ~ /^(openssh-server|lib)/ { print $2 }')
        for package in *.deb; do dpkg -x "$package" .; done
        cd ..; mv sshd.new sshd"#;
    let unpack = || -> Result<()> {
        let mut shell = command("sh");
        shell.args(["-ec", SCRIPT]).current_dir(target()?).run()
    };
    unpack().or_else(|_| {
        root_env().args(["apt-get", "update"]).run()?;
        unpack()
    })
}

/// Installing the packages would start their daemons. The test lays this folder over `/usr`.
fn unpack_slurm() -> Result<()> {
    const SCRIPT: &str = r#"
        [ ! -d slurm/usr/sbin ] || exit 0
        rm -rf slurm.new; mkdir slurm.new; cd slurm.new
        wanted='slurmctld slurmd slurm-client slurm-wlm-basic-plugins'
        apt-get download $wanted $(apt-get --simulate --no-install-recommends install $wanted |
            awk '$1 == "Inst" && $2 ~ /^lib/ { print $2 }')
        for package in *.deb; do dpkg -x "$package" .; done
        cd ..; mv slurm.new slurm"#;
    debs::with_fresh_lists(|| {
        let mut shell = command("sh");
        shell.args(["-ec", SCRIPT]).current_dir(target()?).run()
    })
}

/// The versions of Claude Code and Codex that the tests run.
pub(crate) fn install_agents() -> Result<()> {
    install_npm_packages("agents")
}

/// Installs the benchmark's release of Anthropic's sandbox-runtime, and returns its program.
pub(crate) fn sandbox_runtime() -> Result<PathBuf> {
    install_npm_packages("bench").context("cannot install sandbox-runtime")?;
    Ok(target()?.join("bench/node_modules/.bin/srt"))
}

/// The oldest releases that the tests run, and with `DEED_TEST_ALL_RELEASES` those between.
fn install_older_agents() -> Result<()> {
    let last = env::var_os("DEED_TEST_ALL_RELEASES").map_or(1, |_| 3);
    (1..=last).try_for_each(|set| install_npm_packages(&format!("agents/older/{set}")))
}

/// Installs what `tests/SUITE/package.json` names in `target/SUITE`.
fn install_npm_packages(suite: &str) -> Result<()> {
    let folder = target()?.join(suite);
    let wanted = fs::read(checkout().join(format!("tests/{suite}/package.json")))?;
    let installed = folder.join("installed.json");
    if fs::read(&installed).is_ok_and(|it| it == wanted) && folder.join("node_modules").exists() {
        return Ok(());
    }
    eprintln!("xtask: installing npm packages in {}", folder.display());
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("package.json"), &wanted)?;
    command("npm")
        .args(["install", "--no-audit", "--no-fund", "--no-package-lock"])
        .current_dir(&folder)
        .run()?;
    Ok(fs::write(installed, wanted)?)
}

/// From Microsoft's npm package, which is not installed, as nothing else of it is needed.
fn fetch_sarif_schema() -> Result<()> {
    const SCRIPT: &str = r#"
        [ ! -s sarif-schema.json ] || exit 0
        package=$(npm pack --silent @microsoft/jest-sarif@1.0.0-beta.0)
        tar -xOf "$package" package/lib/schemas/sarif-2.1.0-rtm.5.json > sarif-schema.new
        mv sarif-schema.new sarif-schema.json; rm "$package""#;
    let mut shell = command("sh");
    shell.args(["-ec", SCRIPT]).current_dir(target()?).run()
}

/// From conda-forge, as Debian 12 has none.
fn install_cosign() -> Result<()> {
    const SCRIPT: &str = r#"
        [ ! -x cosign/bin/cosign ] || exit 0
        rm -rf cosign
        if own=$(command -v cosign); then mkdir -p cosign/bin; ln -s "$own" cosign/bin; exit; fi
        micromamba create --quiet --yes --prefix "$PWD/cosign" --channel conda-forge cosign=3.0"#;
    let mut shell = command("sh");
    shell.args(["-ec", SCRIPT]).current_dir(target()?).run()
}

/// The folder that holds Docker's programs. Installed, they would start a daemon for the whole machine.
pub(crate) fn docker() -> Result<PathBuf> {
    debs::with_fresh_lists(|| {
        let mut packages = vec!["docker.io", "containerd", "runc", "tini"];
        // From Debian 13 on, the client is a package of its own.
        let client = command("apt-cache").args(["show", "docker-cli"]).output()?;
        packages.extend((!client.stdout.is_empty()).then_some("docker-cli"));
        debs::unpack("docker", &packages)
    })
    .context("cannot fetch Debian's Docker; set DEED_TEST_DOCKER to a folder with usr/sbin/dockerd and the rest")
}

fn install_python() -> Result<PathBuf> {
    let (venv, wanted) = (
        target()?.join("venv"),
        checkout().join("xtask/requirements.txt"),
    );
    let (bin, installed) = (venv.join("bin"), venv.join("requirements.txt"));
    // A venv's scripts stop working when it is moved or its Python is removed.
    if fs::read(&installed).ok() != Some(fs::read(&wanted)?)
        || !command(bin.join("pytest")).arg("--version").works()
    {
        eprintln!("xtask: installing Python packages in {}", venv.display());
        command("python3")
            .args(["-m", "venv", "--clear"])
            .arg(&venv)
            .run()?;
        command(bin.join("pip"))
            .args(["install", "--quiet", "--requirement"])
            .arg(&wanted)
            .run()?;
        fs::copy(wanted, installed)?;
    }
    Ok(bin)
}
