//! Boots one kernel under QEMU, relays what its tests print, and judges how they ended.

use std::fs;
use std::io::{BufRead as _, BufReader, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};

/// A guest that finishes no line for this long has hung.
const SILENCE: Duration = Duration::from_secs(900);

/// How tests.sh begins its last line, and the line that says how many tests a suite is to run.
const EXIT: &str = "guest: exit ";
const CHOSEN: &str = "guest: tests chosen: ";

/// Returns how many tests passed, and fails unless all did. What they print is added to `log`.
pub(super) fn run(mut qemu: Command, name: &str, log: &Path) -> Result<usize> {
    let file = fs::File::options().append(true).create(true).open(log)?;
    let mut child = qemu
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .context("cannot start QEMU")?;
    let lines = relay(
        name,
        child.stdout.take().expect("it is piped"),
        file,
        SILENCE,
    );
    child.kill()?;
    child.wait()?;
    let end = lines.and_then(|lines| judge(&lines, sum(&lines, CHOSEN)));
    end.inspect_err(|_| {
        let console = fs::read(log.with_extension("console")).unwrap_or_default();
        for line in String::from_utf8_lossy(&console).lines() {
            println!("{name} console | {}", line.escape_debug());
        }
    })
}

fn relay(
    name: &str,
    port: impl Read + Send + 'static,
    mut log: impl Write,
    silence: Duration,
) -> Result<Vec<String>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut lines = BufReader::new(port).split(b'\n').map_while(Result::ok);
        lines.try_for_each(|line| sender.send(line))
    });
    let mut lines = Vec::new();
    loop {
        let line = match receiver.recv_timeout(silence) {
            Ok(line) => String::from_utf8_lossy(&line).trim_end().to_owned(),
            Err(RecvTimeoutError::Disconnected) => return Ok(lines),
            Err(RecvTimeoutError::Timeout) => {
                bail!("the guest hung: it was silent for {silence:?}")
            }
        };
        if !line.is_empty() {
            println!("{name} | {line}");
            writeln!(log, "{line}")?;
        }
        let is_last = line.starts_with(EXIT);
        lines.push(line);
        if is_last {
            return Ok(lines);
        }
    }
}

fn judge(lines: &[String], expected: usize) -> Result<usize> {
    let last = lines.last().context("the guest did not boot")?;
    let status = last.strip_prefix(EXIT);
    ensure!(
        status.context("the guest stopped early")? == "0",
        "a test failed"
    );
    let passed = sum(lines, "test result: ok. ");
    ensure!(
        passed > 0 && passed == expected,
        "{passed} tests passed, of {expected}"
    );
    Ok(passed)
}

/// Adds up the numbers that follow `start` at the beginning of a line.
fn sum(lines: &[String], start: &str) -> usize {
    let words = lines
        .iter()
        .filter_map(|line| line.strip_prefix(start)?.split(' ').next());
    words.filter_map(|word| word.parse::<usize>().ok()).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guest_passes_only_if_it_ends_well_after_every_test() {
        let verdict = |lines: &[&str], expected| {
            let lines: Vec<_> = lines.iter().map(|&line| line.into()).collect();
            judge(&lines, expected).map_or_else(|error| error.to_string(), |_| "ok".into())
        };
        let two = "test result: ok. 2 passed; 0 failed";
        assert_eq!(verdict(&[two, two, "guest: exit 0"], 4), "ok");
        assert_eq!(verdict(&[], 2), "the guest did not boot");
        assert_eq!(verdict(&[two], 2), "the guest stopped early");
        assert_eq!(verdict(&[two, "guest: exit 1"], 2), "a test failed");
        assert_eq!(verdict(&[two, "guest: exit 0"], 3), "2 tests passed, of 3");
        assert_eq!(verdict(&["guest: exit 0"], 0), "0 tests passed, of 0");
    }

    #[test]
    fn a_silent_guest_has_hung() {
        let (port, _guest) = std::io::pipe().unwrap();
        let error = relay("6.1", port, std::io::sink(), Duration::ZERO).unwrap_err();
        assert!(error.to_string().contains("hung"), "{error}");
    }
}
