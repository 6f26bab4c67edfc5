//! Runs the workspace's tests, with an NVRTC for those that compile kernels.

use std::path::PathBuf;

use anyhow::{Context, Result};
use cargo_metadata::Message;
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

/// Builds the program `cuframe`, whose bytes the integrations are compared with, and returns its path.
///
/// Asking for a test too gives every crate the features that it has in [`run`], after which nothing is left to build.
pub fn build_program(shell: &Shell) -> Result<PathBuf> {
    let messages = cmd!(
        shell,
        "cargo build {PRODUCT...} --bin=cuframe --test=program --message-format=json-render-diagnostics"
    )
    .read()?;
    let program = Message::parse_stream(messages.as_bytes()).find_map(|message| match message {
        Ok(Message::CompilerArtifact(built)) if built.target.name == "cuframe" => built.executable,
        _ => None,
    });
    Ok(program.context("cargo built no program cuframe")?.into())
}
