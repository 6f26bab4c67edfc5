//! The workspace's own tooling: `cargo xtask --help`.

mod codegen;
mod wheel;

use std::path::Path;

use anyhow::{Context, Result};
use clap::Parser;
use xshell::Shell;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Write the generated files (needs pip, libclang and a C compiler)
    Codegen {
        /// Run this step alone
        step: Option<codegen::Step>,
        /// Write nothing, and fail if a committed file is out of date
        #[arg(long)]
        check: bool,
    },
}

fn main() -> Result<()> {
    let task = Task::parse();
    let shell = Shell::new()?;
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
    shell.change_dir(root.context("xtask is not inside the workspace")?);
    match task {
        Task::Codegen { step, check } => {
            let mode = if check {
                codegen::Mode::Check
            } else {
                codegen::Mode::Write
            };
            codegen::run(&shell, step, mode)
        }
    }
}
