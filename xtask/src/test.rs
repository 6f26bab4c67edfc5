//! Runs the workspace's tests, with an NVRTC for those that compile kernels.

use anyhow::Result;
use nvrtc_sys::NVRTC_VARIABLE;
use xshell::{Shell, cmd};

use crate::{PRODUCT, wheel};

pub fn run(shell: &Shell, arguments: &[String]) -> Result<()> {
    if let Err(error) = cuda_core::Nvrtc::load() {
        if shell
            .var_os(NVRTC_VARIABLE)
            .is_some_and(|choice| !choice.is_empty())
        {
            return Err(error.into());
        }
        shell.set_var(NVRTC_VARIABLE, wheel::NVRTC.fetch_libraries(shell)?);
    }
    Ok(cmd!(
        shell,
        "cargo test {PRODUCT...} --no-fail-fast {arguments...}"
    )
    .run()?)
}
