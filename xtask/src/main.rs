//! The workspace's own tooling: `cargo xtask --help`.

mod api;
mod bundle;
mod codegen;
mod package;
mod test;
mod wheel;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use xshell::Shell;

/// Selects everything that is built and tested.
const PRODUCT: [&str; 4] = ["--workspace", "--exclude", "xtask", "--all-features"];

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Run every test that needs no GPU, fetching NVRTC with pip if the machine has no recent one
    Test {
        /// Passed on to `cargo test`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Build the programs, tests and benchmarks into a folder, for a GPU machine without Rust
    Bundle {
        /// A new folder, an empty one or an earlier bundle
        folder: PathBuf,
    },
    /// Package the crates, then install and depend on them from outside the checkout
    Package,
    /// Check that the libraries keep the API of the commit in xtask/released-commit
    Api,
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
        Task::Test { arguments } => test::run(&shell, &arguments),
        Task::Bundle { folder } => bundle::run(&shell, &std::path::absolute(folder)?),
        Task::Package => package::run(&shell),
        Task::Api => api::run(&shell),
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
