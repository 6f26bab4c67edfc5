//! Gathers what a GPU machine needs to run the programs, tests and benchmarks without Rust.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::{Artifact, Message, TargetKind};
use clap::Args;
use xshell::{Shell, cmd};

use crate::{PRODUCT, test_kernels};

/// For the executables, as they are shipped. The kernels come on top.
const LIMIT_BYTES: u64 = 40_000_000;
const SCRIPTS: [&str; 2] = ["run-tests", "run-bench"];
const TEST_FOLDERS: [&str; 2] = ["tests", "gpu-tests"];
/// Those that need a GPU.
const BENCHMARKS: [&str; 2] = ["--bench=gpu", "--bench=launch"];

#[derive(Args)]
pub struct Request {
    /// A new folder, an empty one or an earlier bundle
    folder: PathBuf,
    /// Compile only the kernels of the tests whose names contain this; may be repeated
    #[arg(long, value_name = "NAME")]
    kernels_for: Vec<String>,
    /// Compile no kernels, and take only those that are compiled already
    #[arg(long, conflicts_with = "kernels_for")]
    no_compile: bool,
}

pub fn run(shell: &Shell, request: &Request) -> Result<()> {
    let folder = &std::path::absolute(&request.folder)?;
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

    for part in TEST_FOLDERS.into_iter().chain(["benches"]) {
        shell.remove_path(folder.join(part))?;
        shell.create_dir(folder.join(part))?;
    }
    // `run-tests` makes these two.
    shell.remove_path(folder.join("kernels"))?;
    shell.remove_path(folder.join("logs"))?;
    for script in SCRIPTS {
        shell.copy_file(Path::new("xtask/bundle").join(script), folder)?;
    }
    let mut total = 0;
    let mut library_tests = None;
    let mut fake_driver = None;
    for message in Message::parse_stream(messages.as_bytes()) {
        match message? {
            Message::CompilerArtifact(artifact) => {
                total += add(shell, folder, &artifact)?;
                if artifact.profile.test && artifact.target.name == "cuda_filters" {
                    library_tests = artifact.executable;
                }
            }
            Message::BuildScriptExecuted(script)
                if script.package_id.repr.contains("cuframe-fake-driver") =>
            {
                fake_driver = Some(script.out_dir.join("driver.so"));
            }
            _ => {}
        }
    }
    total += pack_tests(shell, folder)?;
    ensure!(
        total < LIMIT_BYTES,
        "the bundle's executables are over {} MB",
        megabytes(LIMIT_BYTES)
    );

    if !request.no_compile {
        let tests = library_tests.context("cargo built no tests of cuda-filters")?;
        let fake_driver = fake_driver.context("cargo built no fake driver")?;
        test_kernels::compile(
            shell,
            tests.as_ref(),
            fake_driver.as_ref(),
            &request.kernels_for,
        )?;
    }
    let archive = folder.join("kernels.tar.xz");
    test_kernels::pack(shell, &archive)?;
    let packed = fs::metadata(archive)?.len();
    eprintln!("{:5.1} MB  kernels.tar.xz", megabytes(packed));
    eprintln!(
        "{:5.1} MB  in {}",
        megabytes(total + packed),
        folder.display()
    );
    Ok(())
}

/// Replaces the tests' executables with an archive, and returns its bytes.
fn pack_tests(shell: &Shell, folder: &Path) -> Result<u64> {
    let archive = folder.join("tests.tar.xz");
    cmd!(shell, "tar -cJf {archive} -C {folder} {TEST_FOLDERS...}").run()?;
    for part in TEST_FOLDERS {
        shell.remove_path(folder.join(part))?;
    }
    let bytes = fs::metadata(archive)?.len();
    eprintln!("{:5.1} MB  tests.tar.xz", megabytes(bytes));
    Ok(bytes)
}

/// Puts a stripped copy of an executable in its place, and returns its bytes unless it is a test.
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
        if let Some(part) = test_folder(shell, &stripped)? {
            fs::copy(&stripped, folder.join(part).join(qualified))?;
        }
        return Ok(0);
    } else {
        target.name.clone()
    };
    let bytes = fs::copy(&stripped, folder.join(&place))?;
    eprintln!("{:5.1} MB  {place}", megabytes(bytes));
    Ok(bytes)
}

/// Where a test executable goes, unless it has no test that needs a GPU.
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
    let ignored = cmd!(shell, "{executable} --list --format=terse --ignored").read()?;
    let needs_gpu = |test: &str| !test.contains("with_ffmpeg") || test.contains("on_gpu");
    let folder = if is_tied { "gpu-tests" } else { "tests" };
    Ok(ignored.lines().any(needs_gpu).then_some(folder))
}

fn megabytes(bytes: u64) -> f64 {
    bytes as f64 / 1e6
}
