//! Keeps the recorder's files importing each other one way.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use regex::Regex;

/// A module's path from the top of the crate, such as `["sandbox", "files"]`.
type Module = Vec<String>;

/// No file in these folders may be part of a circle.
const CHECKED: [&str; 5] = ["sandbox", "gateway", "record", "docker", "git"];

/// Each module's code, without its tests.
fn read(folder: &Path, parent: &Module, found: &mut BTreeMap<Module, String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let mut module = parent.clone();
        module.extend((name != "mod").then(|| name.to_owned()));
        if path.is_dir() {
            read(&path, &module, found);
        } else if name != "lib" && !name.ends_with("tests") {
            let code = fs::read_to_string(path).unwrap();
            let code = code.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let code = code.replace("pub(in crate::", "pub(in ");
            let lines = code.lines().filter(|it| !it.trim().starts_with("//"));
            found.insert(module, lines.collect());
        }
    }
}

/// The modules that each one declares, or names in a path that begins with `crate` or `super`.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let mut code = BTreeMap::new();
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    read(&top, &Vec::new(), &mut code);
    let paths = Regex::new(r"\b((?:crate|super)::(?:\w+::)*)(?:\{([^;]*)\};|(\w+))").unwrap();
    let imports_of = |module: &Module| {
        let is_child = |it: &&Module| it.len() == module.len() + 1 && it.starts_with(module);
        let mut used: BTreeSet<_> = code.keys().filter(is_child).cloned().collect();
        for found in paths.captures_iter(&code[module]) {
            for item in found.get(2).or(found.get(3)).unwrap().as_str().split(',') {
                let mut path = module.clone();
                for name in format!("{}{}", &found[1], item.trim()).split("::") {
                    match name {
                        "crate" => path.clear(),
                        "super" => drop(path.pop()),
                        name => path.push(name.into()),
                    }
                }
                let holder = code.keys().rfind(|it| path.starts_with(it));
                used.extend(holder.filter(|it| *it != module).cloned());
            }
        }
        (module.clone(), used)
    };
    code.keys().map(imports_of).collect()
}

#[test]
fn no_file_imports_itself_by_way_of_others() {
    let imports = imports();
    for start in imports.keys().filter(|it| CHECKED.contains(&&*it[0])) {
        let (mut seen, mut ways) = (BTreeSet::new(), vec![vec![start]]);
        while let Some(way) = ways.pop() {
            for next in &imports[way[way.len() - 1]] {
                assert!(next != start, "these import each other: {way:?}");
                if seen.insert(next) {
                    ways.push([&way[..], &[next]].concat());
                }
            }
        }
    }
}

#[test]
fn the_sandbox_imports_nothing_that_is_built_on_it() {
    let imports = imports();
    let of_sandbox = imports.iter().filter(|(module, _)| module[0] == "sandbox");
    let used = of_sandbox.flat_map(|(_, used)| used).map(|it| &*it[0]);
    assert_eq!(
        BTreeSet::from_iter(used),
        ["delivery", "mounts", "name_service", "sandbox"].into()
    );
}
