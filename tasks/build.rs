//! Lists the files of `pool/` and `projects/`, so that they are built into the library.

use std::fmt::Write as _;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    for top in ["pool", "projects"] {
        println!("cargo::rerun-if-changed={top}");
        let mut files = Vec::new();
        collect(top.as_ref(), &mut files)?;
        files.retain(|file| top != "pool" || file.extension().is_some_and(|it| it == "toml"));
        files.sort();
        let mut list = String::from("&[\n");
        for file in files {
            let text = r#"include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/","#;
            let inner = file.strip_prefix(top).unwrap_or(&file);
            let _ = writeln!(list, "({inner:?}, {text} {file:?}))),");
        }
        fs::write(out.join(format!("{top}.rs")), list + "]\n")?;
    }
    Ok(())
}

fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        if name == "__pycache__" || name.as_encoded_bytes().starts_with(b".") {
            continue;
        }
        match entry.path() {
            path if path.is_dir() => collect(&path, files)?,
            path => files.push(path),
        }
    }
    Ok(())
}
