//! Compiles the embedded kernels to PTX that every GPU and driver of CUDA 12 can load.

use anyhow::{Context, Result};
use cuda_core::{ComputeCapability, Nvrtc, Program, Target};
use xshell::Shell;

use super::{Mode, emit};
use crate::wheel::OLDEST_NVRTC;

const KERNELS: &str = "cuda-filters/kernels";

pub fn generate(shell: &Shell, mode: Mode) -> Result<()> {
    ["portable", "basic", "warp", "blend", "deinterlace"]
        .into_iter()
        .try_for_each(|kernel| compile(shell, mode, kernel))
}

fn compile(shell: &Shell, mode: Mode, kernel: &str) -> Result<()> {
    let source = shell.read_file(format!("{KERNELS}/{kernel}.cu"))?;
    let mut program = Program::new(format!("{kernel}.cu"), source).option("--std=c++17");
    for folder in ["abi/", "blend/", "common/"] {
        for path in shell.read_dir(format!("{KERNELS}/{folder}"))? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.ends_with(".cuh") {
                program = program.header(format!("{folder}{name}"), shell.read_file(&path)?);
            }
        }
    }

    let library = OLDEST_NVRTC.fetch_libraries(shell)?.join("libnvrtc.so.12");
    // SAFETY: this is NVIDIA's own library, from its wheel.
    let nvrtc = unsafe { Nvrtc::load_from(library) }?;
    let compiled = nvrtc.compile(&program, Target::Ptx(ComputeCapability::new(5, 0)))?;
    if !compiled.log().is_empty() {
        eprintln!("{}", compiled.log());
    }
    let ptx = compiled.ptx().context("NVRTC's output is not text")?;
    emit(shell, mode, &format!("{KERNELS}/{kernel}.ptx"), ptx)
}
