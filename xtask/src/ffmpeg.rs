//! FFmpeg's builds, fetched from conda-forge at pinned versions and kept under `target/`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::PRODUCT;

/// Each major version of libavformat that the bindings serve, and a release of FFmpeg that has it.
pub const RELEASES: [(u32, &str); 5] = [
    (59, "5.1.2"),
    (60, "6.1.2"),
    (61, "7.1.1"),
    (62, "8.1.2"),
    (63, "9.0.2"),
];

/// How much of a release is needed.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    /// FFmpeg's own package, whose libraries cannot be loaded without the others.
    Headers,
    Whole,
}

/// Returns the folder that holds a release's `include/`, `lib/` and `bin/`, fetching it the first time.
pub fn fetch(shell: &Shell, release: &str, extent: Extent) -> Result<PathBuf> {
    let (suffix, alone) = match extent {
        Extent::Headers => ("-headers", Some("--no-deps")),
        Extent::Whole => ("", None),
    };
    let folder = shell.create_dir("target/ffmpeg")?;
    let folder = folder.join(format!("{release}{suffix}"));
    // An interrupted download has no such file, and so is never taken for a whole one.
    let mark = folder.join("fetched");
    if !mark.exists() {
        eprintln!("fetching FFmpeg {release}");
        shell.remove_path(&folder)?;
        cmd!(
            shell,
            "micromamba create --yes --quiet --channel conda-forge --prefix {folder} {alone...}"
        )
        .arg(format!("ffmpeg={release}=gpl*"))
        .quiet()
        .run()
        .with_context(|| format!("cannot fetch FFmpeg {release}: this needs micromamba"))?;
        shell.write_file(mark, "")?;
    }
    Ok(folder)
}

/// The environment in which tests take the programs and the libraries of the FFmpeg in `folder`.
pub fn variables(shell: &Shell, folder: &Path) -> Result<[(&'static str, OsString); 2]> {
    let inherited = shell.var_os("PATH").unwrap_or_default();
    let path = std::iter::once(folder.join("bin")).chain(std::env::split_paths(&inherited));
    Ok([
        ("PATH", std::env::join_paths(path)?),
        ("CUFRAME_FFMPEG", folder.join("lib").into()),
    ])
}

/// Runs the tests that need FFmpeg and no GPU, against each of `majors`, or else against all.
pub fn test(shell: &Shell, majors: &[u32]) -> Result<()> {
    let all = RELEASES.map(|(major, _)| major);
    for major in if majors.is_empty() { &all } else { majors } {
        let (_, release) = RELEASES
            .iter()
            .find(|(known, _)| known == major)
            .with_context(|| format!("the majors are {all:?}, not {major}"))?;
        let folder = fetch(shell, release, Extent::Whole)?;
        eprintln!("testing against FFmpeg {release}");
        cmd!(
            shell,
            "cargo test {PRODUCT...} --no-fail-fast --lib --test program --test calls --test with_the_log --test without_the_log -- --ignored with_ffmpeg --skip on_gpu"
        )
        .envs(variables(shell, &folder)?)
        .run()?;
    }
    Ok(())
}
