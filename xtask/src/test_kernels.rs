//! Compiles the kernels of the library's GPU tests ahead, on a machine that need not have a GPU.
//!
//! The tests run on the fake driver, whose card is an H200, with the real NVRTC. Each kernel that they ask for is
//! left in a folder: see `cuda-filters/src/gpu/tests/precompiled.rs`. The folder is kept, so a later run compiles
//! only the kernels that are new or whose source has changed.

use std::path::Path;

use anyhow::{Result, ensure};
use nvrtc_sys::NVRTC_VARIABLE;
use xshell::{Shell, cmd};

use crate::wheel;

const FOLDER: &str = "target/test-kernels";

/// Runs the GPU tests of the executable `tests` whose names contain any of `filters`, or all if there are none.
pub fn compile(shell: &Shell, tests: &Path, fake_driver: &Path, filters: &[String]) -> Result<()> {
    let folder = shell.create_dir(FOLDER)?;
    let nvrtc = match shell.var_os(NVRTC_VARIABLE) {
        Some(chosen) if !chosen.is_empty() => chosen,
        _ => wheel::NVRTC_13.fetch_libraries(shell)?.into(),
    };
    let before = count(shell)?;
    eprintln!("compiling the tests' kernels into {FOLDER}, which has {before} already");
    eprintln!(
        "from nothing, all of them take over an hour of one core: see --no-compile and --kernels-for"
    );
    // The fake driver runs no kernel, so many of the tests fail once they have loaded theirs.
    let output = cmd!(shell, "{tests} --ignored {filters...}")
        .env(NVRTC_VARIABLE, nvrtc)
        .env(cuda_core::sys::DRIVER_VARIABLE, fake_driver)
        .env("CUFRAME_TEST_KERNELS", folder)
        .env("CUFRAME_TEST_DRY_RUN", "1")
        .ignore_status()
        .output()?;
    let report = String::from_utf8_lossy(&output.stdout);
    let after = count(shell)?;
    ensure!(
        output.status.code().is_some() && after > 0,
        "the tests ended with {}, and left {after} kernels:\n{report}",
        output.status
    );
    eprintln!("{FOLDER} has {after} kernels");
    Ok(())
}

/// Packs every kernel that has been compiled into a `.tar.xz` file.
pub fn pack(shell: &Shell, archive: &Path) -> Result<()> {
    let folder = shell.create_dir(FOLDER)?;
    // Variants of one kernel have much in common, so the dictionary is large enough to hold many.
    Ok(cmd!(shell, "tar -cJf {archive} -C {folder} --sort=name .")
        .env("XZ_OPT", "-9 --threads=1")
        .run()?)
}

fn count(shell: &Shell) -> Result<usize> {
    let files = cmd!(shell, "find {FOLDER} -name '*.cubin'").read()?;
    Ok(files.lines().count())
}
