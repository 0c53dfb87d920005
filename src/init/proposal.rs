//! Drafts a `deed.toml` from the files of a project.
//!
//! The project may be a stranger's. So its files only choose among the hosts and programs that are
//! named here, and a registry that it names itself is offered as a comment.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read as _;
use std::path::{Path, PathBuf};

use toml::Value;

/// The files that show a package manager, and the hosts that it downloads from.
const REGISTRIES: &[(&str, &str)] = &[
    ("package.json", "registry.npmjs.org"),
    ("yarn.lock", "registry.yarnpkg.com"),
    ("deno.json deno.jsonc", "jsr.io registry.npmjs.org"),
    (
        "pyproject.toml requirements.txt setup.py Pipfile",
        "pypi.org files.pythonhosted.org",
    ),
    ("environment.yml pixi.toml", "conda.anaconda.org"),
    ("Cargo.toml", "index.crates.io static.crates.io"),
    ("go.mod", "proxy.golang.org sum.golang.org"),
    ("Gemfile", "rubygems.org index.rubygems.org"),
    ("pom.xml", "repo.maven.apache.org"),
    (
        "build.gradle build.gradle.kts",
        "repo.maven.apache.org plugins.gradle.org services.gradle.org",
    ),
    ("composer.json", "repo.packagist.org"),
    ("mix.exs", "repo.hex.pm"),
    ("pubspec.yaml", "pub.dev"),
    ("global.json nuget.config NuGet.Config", "api.nuget.org"),
];

/// The files in which a project names a registry of its own, and the words that mark such a line.
const REGISTRY_SETTINGS: &str =
    ".npmrc .yarnrc.yml requirements.txt pyproject.toml .cargo/config.toml";
const REGISTRY_WORDS: [&str; 2] = ["registry", "index"];

/// A read of a secret that a project's own tools are known to make.
struct KnownRead {
    /// It is proposed for each of these that exists,
    files: &'static str,
    /// if one of these files holds one of the `signs`.
    manifests: &'static str,
    signs: &'static [&'static str],
    /// The `[[accept]]` key that names the reader, and its globs.
    reader: (&'static str, &'static [&'static str]),
    reason: &'static str,
}

const NODE_TOOLS: &[&str] = &[
    "**/npm-cli.js",
    "**/npx-cli.js",
    "**/pnpm.cjs",
    "**/yarn.js",
];
const DOT_ENV: &str = ".env .env.local .env.development .env.test";
const KNOWN_READS: &[KnownRead] = &[
    KnownRead {
        files: ".npmrc",
        manifests: "package.json",
        signs: &[""],
        reader: ("exe", NODE_TOOLS),
        reason: "the package manager reads its settings",
    },
    KnownRead {
        files: DOT_ENV,
        manifests: "package.json",
        signs: &[
            "dotenv",
            "--env-file",
            "\"next\"",
            "\"nuxt\"",
            "\"vite\"",
            "\"vitest\"",
            "react-scripts",
        ],
        reader: ("ancestor", NODE_TOOLS),
        reason: "the scripts in package.json load it",
    },
    KnownRead {
        files: DOT_ENV,
        manifests: "pyproject.toml requirements.txt Pipfile",
        signs: &["dotenv", "pydantic-settings", "django-environ"],
        reader: ("exe", &["**/pytest"]),
        reason: "the tests load it",
    },
];

/// How many folders are searched for the packages of a repository that has several.
const MOST_FOLDERS: usize = 500;
const NOT_OWN: [&str; 6] = ["node_modules", "target", "vendor", "venv", "build", "dist"];

pub(super) fn of(top: &Path) -> String {
    let mut text = String::from(
        "# deed's settings for this workspace. After you edit this file, approve it with `deed init`.\n\n\
         # Defaults for the long flags of `deed run`.\n[run]\nguard = true\n",
    );
    let folders = folders(top);
    let has = |name: &str| folders.iter().any(|it| it.join(name).is_file());
    let used = REGISTRIES
        .iter()
        .filter(|(names, _)| names.split(' ').any(has));
    let hosts = BTreeSet::from_iter(used.flat_map(|(_, hosts)| hosts.split(' ')));
    if !hosts.is_empty() {
        text += &format!(
            "allow-host = {}\n",
            Value::from(Vec::from_iter(hosts.clone()))
        );
    }
    for host in named_registries(top)
        .iter()
        .filter(|it| !hosts.contains(it.as_str()))
    {
        text += &format!(
            "# The project also names the registry \"{host}\". Allow it if you trust it.\n"
        );
    }
    for known in KNOWN_READS {
        let mut manifests = known
            .manifests
            .split(' ')
            .filter_map(|name| read(&top.join(name)));
        let files = known
            .files
            .split(' ')
            .filter(|name| top.join(name).is_file());
        let paths = Vec::from_iter(files.map(|name| format!("$WORKSPACE/{name}")));
        if !paths.is_empty() && manifests.any(|it| known.signs.iter().any(|sign| it.contains(sign)))
        {
            let (key, readers) = (known.reader.0, Value::from(known.reader.1.to_vec()));
            text += &format!(
                "\n[[accept]]\nrule = [\"secret-read\", \"secret-then-network\"]\npath = {}\n{key} = {readers}\nreason = {}\n",
                Value::from(paths),
                Value::from(known.reason)
            );
        }
    }
    text
}

/// `top`, and the project's own folders down to two levels below it.
fn folders(top: &Path) -> Vec<PathBuf> {
    let (mut all, mut done) = (vec![top.to_owned()], 0);
    for _ in 0..2 {
        let inside = all[done..]
            .iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten();
        let own = inside.filter(|it| {
            let name = it.file_name();
            it.file_type().is_ok_and(|it| it.is_dir())
                && !name.as_encoded_bytes().starts_with(b".")
                && !NOT_OWN.iter().any(|other| name == *other)
        });
        let next = Vec::from_iter(own.map(|it| it.path()).take(MOST_FOLDERS));
        done = all.len();
        all.extend(next);
    }
    all
}

/// The start of a plain file.
fn read(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    path.symlink_metadata().ok().filter(|it| it.is_file())?;
    File::open(path)
        .ok()?
        .take(1 << 20)
        .read_to_end(&mut bytes)
        .ok()?;
    deed_evidence::text_file::decode(&bytes).ok()
}

fn named_registries(top: &Path) -> BTreeSet<String> {
    let texts = Vec::from_iter(
        REGISTRY_SETTINGS
            .split(' ')
            .filter_map(|name| read(&top.join(name))),
    );
    let lines = texts.iter().flat_map(|text| text.lines());
    let hosts = lines.filter_map(|line| {
        let (key, url) = line.split_once("://")?;
        REGISTRY_WORDS
            .iter()
            .find(|word| key.to_lowercase().contains(*word))?;
        // What comes before an `@` is a login.
        let host = url
            .split(['/', '"', '\'', ' '])
            .next()?
            .rsplit('@')
            .next()?;
        host.parse::<deed_recorder::AllowedHost>()
            .is_ok()
            .then(|| host.to_owned())
    });
    hosts.collect()
}
