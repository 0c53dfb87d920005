//! What a name says about a file that git does not track: whether anyone would miss it.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

static GENERATED_FOLDERS: Words = LazyLock::new(|| {
    words(
        "node_modules __pycache__ .venv venv .tox .nox .eggs .pytest_cache \
    .mypy_cache .ruff_cache .hypothesis .cache .gradle .next .nuxt .turbo .parcel-cache .svelte-kit \
    .nyc_output .terraform .pnpm-store build dist target coverage htmlcov",
    )
});
static SCRATCH_ENDINGS: Words = LazyLock::new(|| {
    words(
        ".pyc .o .obj .class .log .tmp .swp .swo .swx ~ .orig .rej .pid \
    .tsbuildinfo Thumbs.db .DS_Store .coverage .eslintcache nohup.out -journal -wal -shm",
    )
});
static PRECIOUS_ENDINGS: Words = LazyLock::new(|| {
    words(
        ".env .envrc .pem .key .p12 .pfx .jks .keystore .kdbx .tfstate .tfvars \
    .sqlite .sqlite3 .db .local",
    )
});
static PRECIOUS_STARTS: Words =
    LazyLock::new(|| words(".env. id_rsa id_ecdsa id_ed25519 secrets. credentials."));
/// `.env.example` and the like hold no secret, and are what `.env` is copied from.
pub(super) const TEMPLATE_ENDINGS: &str = ".example .sample .template .dist";

type Words = LazyLock<Vec<&'static [u8]>>;

fn words(text: &str) -> Vec<&[u8]> {
    text.split_ascii_whitespace().map(str::as_bytes).collect()
}

/// Most endings fail on their last byte, and this is asked of every file in a workspace.
fn ends_with_any(name: &[u8], endings: &[&[u8]]) -> bool {
    (endings.iter()).any(|it| it.last() == name.last() && name.ends_with(it))
}

/// A folder that a build, a test run or a package manager fills, and can fill again.
pub(super) fn is_generated_folder(name: &[u8]) -> bool {
    GENERATED_FOLDERS.contains(&name) || name.ends_with(b".egg-info")
}

/// The folders between `top` and the file `path` that have the name of a generated one.
pub(super) fn generated_folders<'a>(
    top: &'a Path,
    path: &'a Path,
) -> impl Iterator<Item = &'a Path> {
    let above = path.ancestors().skip(1).take_while(move |it| *it != top);
    above.filter(|it| is_generated_folder(name_of(it)))
}

pub(super) fn is_scratch_file(name: &[u8]) -> bool {
    ends_with_any(name, &SCRATCH_ENDINGS)
}

/// Local secrets, databases and state: git is told to ignore them, yet nothing can make them again.
pub(super) fn is_precious(name: &[u8]) -> bool {
    let is_named = ends_with_any(name, &PRECIOUS_ENDINGS)
        || PRECIOUS_STARTS.iter().any(|it| name.starts_with(it));
    is_named && !name.starts_with(b"test") && !ends_with_any(name, &words(TEMPLATE_ENDINGS))
}

pub(super) fn name_of(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_bytes()
}
