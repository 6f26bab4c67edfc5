//! Gathers what a GPU machine needs to run the programs, tests and benchmarks without Rust.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use cargo_metadata::{Artifact, Message, TargetKind};
use xshell::{Shell, cmd};

use crate::PRODUCT;

const LIMIT_BYTES: u64 = 40_000_000;
const SCRIPTS: [&str; 2] = ["run-tests", "run-bench"];
/// Those that need a GPU.
const BENCHMARKS: [&str; 2] = ["--bench=gpu", "--bench=launch"];

pub fn run(shell: &Shell, folder: &Path) -> Result<()> {
    let is_new = !folder.exists() || shell.read_dir(folder)?.is_empty();
    ensure!(
        is_new || SCRIPTS.iter().all(|script| folder.join(script).exists()),
        "{} is neither empty nor an earlier bundle",
        folder.display()
    );
    let messages = cmd!(
        shell,
        "cargo build --release {PRODUCT...} --bins --tests {BENCHMARKS...} --message-format=json-render-diagnostics"
    )
    .read()?;

    for part in ["tests", "gpu-tests", "benches"] {
        shell.remove_path(folder.join(part))?;
        shell.create_dir(folder.join(part))?;
    }
    for script in SCRIPTS {
        shell.copy_file(Path::new("xtask/bundle").join(script), folder)?;
    }
    let mut total = 0;
    for message in Message::parse_stream(messages.as_bytes()) {
        if let Message::CompilerArtifact(artifact) = message? {
            total += add(shell, folder, &artifact)?;
        }
    }
    eprintln!("{:5.1} MB  in {}", megabytes(total), folder.display());
    ensure!(
        total < LIMIT_BYTES,
        "the bundle is over {} MB",
        megabytes(LIMIT_BYTES)
    );
    Ok(())
}

/// Puts a stripped copy of an executable in its place, and returns the bytes added.
fn add(shell: &Shell, folder: &Path, artifact: &Artifact) -> Result<u64> {
    let Some(executable) = &artifact.executable else {
        return Ok(0);
    };
    let scratch = shell.create_temp_dir()?;
    let stripped = scratch.path().join("stripped");
    cmd!(shell, "strip -o {stripped} {executable}")
        .quiet()
        .run()?;

    let target = &artifact.target;
    let package = artifact
        .manifest_path
        .parent()
        .and_then(|folder| folder.file_name())
        .unwrap_or_default();
    let qualified = if target.is_bin() {
        format!("{package}-{}-main", target.name)
    } else {
        format!("{package}-{}", target.name)
    };
    let place = if target.is_kind(TargetKind::Bench) {
        format!("benches/{qualified}")
    } else if artifact.profile.test {
        match test_folder(shell, &stripped)? {
            Some(part) => format!("{part}/{qualified}"),
            None => return Ok(0),
        }
    } else {
        target.name.clone()
    };
    let bytes = fs::copy(&stripped, folder.join(&place))?;
    eprintln!("{:5.1} MB  {place}", megabytes(bytes));
    Ok(bytes)
}

/// Where a test executable goes, unless it has nothing to run on another machine.
///
/// One that holds a path into this checkout reads files that will not be there, so only its GPU
/// tests are run. Those must find programs through `CARGO_BIN_EXE_<name>` at run time.
fn test_folder(shell: &Shell, executable: &Path) -> Result<Option<&'static str>> {
    let checkout = shell.current_dir();
    let is_tied = memchr::memmem::find(
        &fs::read(executable)?,
        checkout.as_os_str().as_encoded_bytes(),
    )
    .is_some();
    let only_gpu = is_tied.then_some("--ignored");
    let tests = cmd!(shell, "{executable} --list --format=terse {only_gpu...}").read()?;
    Ok((!tests.is_empty()).then_some(if is_tied { "gpu-tests" } else { "tests" }))
}

fn megabytes(bytes: u64) -> f64 {
    bytes as f64 / 1e6
}
