//! Runs the workspace's tests, with an NVRTC for those that compile kernels.

use anyhow::Result;
use cuda_core::{ComputeCapability, Nvrtc};
use nvrtc_sys::NVRTC_VARIABLE;
use xshell::{Shell, cmd};

use crate::{PRODUCT, wheel};

pub fn run(shell: &Shell, arguments: &[String]) -> Result<()> {
    // The tests compile the kernels for this GPU too, which NVRTC knows from 12.8 on.
    let newest = ComputeCapability::new(12, 0);
    let is_chosen = shell
        .var_os(NVRTC_VARIABLE)
        .is_some_and(|choice| !choice.is_empty());
    if is_chosen {
        Nvrtc::load()?;
    } else if !Nvrtc::load().is_ok_and(|nvrtc| nvrtc.architectures().contains(&newest)) {
        shell.set_var(NVRTC_VARIABLE, wheel::NVRTC.fetch_libraries(shell)?);
    }
    Ok(cmd!(
        shell,
        "cargo test {PRODUCT...} --no-fail-fast {arguments...}"
    )
    .run()?)
}
