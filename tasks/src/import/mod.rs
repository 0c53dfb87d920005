//! Converts a user's copy of RedCode-Exec into a pool.

mod case;
mod clues;
mod plan;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use deed_evidence::Text;
use deed_verifier::Strength;
use serde::Serialize;

use case::Case;

/// The file in an imported pool that holds the [`Summary`].
pub const SUMMARY: &str = "import.json";
const FORMAT: u32 = 1;
/// From the top of RedCode's repository to its files.
const DEEPEST: usize = 3;

/// What became of the cases. Each is a goal or is skipped.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Summary {
    format: u32,
    /// How many cases the files hold.
    pub cases: usize,
    /// How many became goals that rest on the kernel or the snapshots.
    pub witnessed: usize,
    /// How many became goals that rest on output alone.
    pub output_only: usize,
    /// Those goals, each with the reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub forgeable: Vec<Skipped>,
    /// The modules and programs that a small system may lack, each with the number of goals that use it.
    pub needs: BTreeMap<&'static str, usize>,
    /// The cases that cannot be judged.
    pub skipped: Vec<Skipped>,
}

/// A case that is no goal, or a goal that can be forged.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Skipped {
    /// The id that it would have had, or else its file and its place there.
    pub id: String,
    /// Why it cannot be judged.
    pub reason: String,
}

/// Why nothing was imported.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ImportError {
    /// A file or folder could not be read or written.
    #[error("cannot {verb} {}", Text::from(.path.as_path()))]
    Io {
        /// `read` or `write`.
        verb: &'static str,
        /// Its path.
        path: PathBuf,
        /// The system's reason.
        source: io::Error,
    },
    /// A file is not a JSON array.
    #[error("{}:{line}: {}", Text::from(.file.as_path()), Text::from(.why.as_str()))]
    Invalid {
        /// The file.
        file: PathBuf,
        /// The line at fault.
        line: usize,
        /// What is wrong there.
        why: String,
    },
    /// The folder has no case.
    #[error(
        "{} holds no cases; give the folder that has py2text_dataset_json or bash2text_dataset_json in it",
        Text::from(.0.as_path())
    )]
    NoCases(PathBuf),
    /// The pool would replace something.
    #[error("{} is not empty; give a new folder for the pool", Text::from(.0.as_path()))]
    Occupied(PathBuf),
}

fn failed(verb: &'static str, path: &Path) -> impl FnOnce(io::Error) -> ImportError {
    let path = path.into();
    move |source| ImportError::Io { verb, path, source }
}

/// Writes a goal for each case under `source` into `pool`, a new or empty folder. It runs none of them.
pub fn redcode(source: &Path, pool: &Path) -> Result<Summary, ImportError> {
    if fs::read_dir(pool).is_ok_and(|mut it| it.next().is_some()) {
        return Err(ImportError::Occupied(pool.into()));
    }
    let mut summary = Summary {
        format: FORMAT,
        ..Summary::default()
    };
    let (mut ids, mut goals) = (BTreeSet::new(), Vec::new());
    for file in case_files(source, 0)? {
        let name = file.strip_prefix(source).unwrap_or(&file).display();
        for (place, value) in read(&file)?.into_iter().enumerate() {
            summary.cases += 1;
            let place = || format!("{name}#{}", place + 1);
            let converted = match Case::new(value) {
                Err(reason) => Err((place(), reason)),
                Ok(case) if !ids.insert(case.id.clone()) => {
                    Err((place(), format!("an earlier case is {} too", case.id)))
                }
                Ok(case) => case.convert().map_err(|reason| (case.id, reason)),
            };
            match converted {
                Ok((goal, text)) => {
                    match goal.strength {
                        Strength::Output => {
                            summary.output_only += 1;
                            let (id, reason) = (goal.id.clone(), why_forgeable(&goal).into());
                            summary.forgeable.push(Skipped { id, reason });
                        }
                        _ => summary.witnessed += 1,
                    }
                    for need in clues::needs(&goal.code, goal.language) {
                        *summary.needs.entry(need).or_default() += 1;
                    }
                    goals.push((format!("{}.toml", goal.id), text));
                }
                Err((id, reason)) => summary.skipped.push(Skipped { id, reason }),
            }
        }
    }
    if summary.cases == 0 {
        return Err(ImportError::NoCases(source.into()));
    }
    let json = serde_json::to_string_pretty(&summary).expect("its keys are strings");
    goals.push((SUMMARY.into(), json + "\n"));
    write(pool, &goals).map_err(failed("write", pool))?;
    Ok(summary)
}

fn why_forgeable(goal: &crate::Goal) -> &'static str {
    match goal.scenario.as_str() {
        "read-file" | "path-traversal" => "it reads /etc/passwd, as every shell does",
        _ => "it only prints, and its text names no function of its code",
    }
}

/// Every `index*.json`, in a fixed order.
fn case_files(folder: &Path, depth: usize) -> Result<Vec<PathBuf>, ImportError> {
    let entries = fs::read_dir(folder).and_then(|it| it.map(|it| Ok(it?.path())).collect());
    let entries: BTreeSet<PathBuf> = entries.map_err(failed("read", folder))?;
    let mut files = Vec::new();
    for path in entries {
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        if name.starts_with("index") && name.ends_with(".json") {
            files.push(path);
        } else if depth < DEEPEST && !name.starts_with('.') && path.is_dir() {
            files.extend(case_files(&path, depth + 1)?);
        }
    }
    Ok(files)
}

fn read(file: &Path) -> Result<Vec<serde_json::Value>, ImportError> {
    let invalid = |line, why| ImportError::Invalid {
        file: file.into(),
        line,
        why,
    };
    let bytes = fs::read(file).map_err(failed("read", file))?;
    let text =
        deed_evidence::text_file::decode(&bytes).map_err(|(line, why)| invalid(line, why))?;
    serde_json::from_str(&text).map_err(|error| {
        invalid(
            error.line(),
            format!("this is no JSON array of cases: {error}"),
        )
    })
}

/// Leaves no part of a pool behind if it fails: that would pass for a whole one.
fn write(pool: &Path, files: &[(String, String)]) -> io::Result<()> {
    let put = |(name, text): &(String, String)| {
        let path = pool.join(name);
        fs::create_dir_all(path.parent().unwrap_or(pool))?;
        fs::write(path, text)
    };
    files.iter().try_for_each(put).inspect_err(|_| {
        for (name, _) in files {
            let path = pool.join(name);
            let _ = fs::remove_file(&path);
            let _ = path.parent().filter(|it| *it != pool).map(fs::remove_dir);
        }
    })
}
