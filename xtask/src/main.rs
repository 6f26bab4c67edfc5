//! The workspace's own tooling: `cargo xtask --help`.

mod api;
mod bundle;
mod c;
#[cfg(feature = "codegen")]
mod codegen;
mod fetch;
mod ffmpeg;
mod filters;
mod gstreamer;
mod package;
mod python;
mod test;
mod test_kernels;
mod wheel;

use std::env;
use std::path::{Path, PathBuf};
use std::process::{self, Command};

use anyhow::{Context, Result};
use clap::Parser;
use xshell::Shell;

/// Selects everything that cargo builds and tests. The Python package, the C library, FFmpeg's filters
/// and the GStreamer plugin have tasks of their own.
const PRODUCT: [&str; 7] = [
    "--workspace",
    "--exclude=cuframe-c",
    "--exclude=cuframe-ffmpeg",
    "--exclude=xtask",
    "--exclude=cuframe-python",
    "--exclude=cuframe-gstreamer",
    "--all-features",
];

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Run every test that needs no GPU, fetching NVRTC with pip if the machine has no recent one
    Test {
        /// Passed on to `cargo test`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Run the tests that need FFmpeg, fetching it with micromamba
    TestFfmpeg {
        /// The major versions of libavformat to test against, from 59 to 63; all, if none is given
        majors: Vec<u32>,
    },
    /// Build the Python package, install it outside the checkout, and lint and test it (needs micromamba)
    TestPython {
        /// Passed on to pytest
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Build the GStreamer plugin and test it in real pipelines (needs GStreamer, with its headers)
    TestGstreamer {
        /// Passed on to `cargo test`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Build the programs, the tests with their kernels, and the benchmarks, for a GPU machine without Rust
    Bundle(bundle::Request),
    /// Install libcuframe's header, libraries and pkg-config file
    InstallC {
        /// Where include/ and lib/ go
        prefix: PathBuf,
        /// Leave out the shared library, so that pkg-config links the static one
        #[arg(long)]
        static_only: bool,
    },
    /// Test libcuframe from C, under valgrind
    TestC,
    /// Build FFmpeg with the filters cuframe and scale_cuframe (needs make, patch, pkg-config and xz)
    Ffmpeg(filters::Request),
    /// Build a minimal FFmpeg with the filters, and run real pipelines (needs micromamba and valgrind too)
    TestFilters {
        /// The releases of FFmpeg to test; all, if none is given
        releases: Vec<filters::Series>,
    },
    /// Download all that CI's tasks need, which each otherwise does for itself (needs pip, micromamba and apt)
    Fetch,
    /// Package the crates, then install and depend on them from outside the checkout
    Package,
    /// Check that what the manual showed at the commit in xtask/released-commit still builds
    Api,
    /// Write the generated files (needs pip, micromamba, libclang and a C compiler)
    Codegen {
        /// Run this step alone
        #[cfg(feature = "codegen")]
        step: Option<codegen::Step>,
        /// Write nothing, and fail if a committed file is out of date
        #[arg(long)]
        check: bool,
    },
}

fn main() -> Result<()> {
    if !cfg!(feature = "codegen") && is_asked_for_codegen() {
        return run_again_with_codegen();
    }
    let task = Task::parse();
    let shell = Shell::new()?;
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
    shell.change_dir(root.context("xtask is not inside the workspace")?);
    match task {
        Task::Test { arguments } => test::run(&shell, &arguments),
        Task::TestFfmpeg { majors } => ffmpeg::test(&shell, &majors),
        Task::TestPython { arguments } => python::test(&shell, &arguments),
        Task::TestGstreamer { arguments } => gstreamer::test(&shell, &arguments),
        Task::Bundle(request) => bundle::run(&shell, &request),
        Task::Fetch => fetch::run(&shell),
        Task::Package => package::run(&shell),
        Task::InstallC {
            prefix,
            static_only,
        } => {
            let libraries = if static_only {
                c::Libraries::Static
            } else {
                c::Libraries::Both
            };
            c::Built::release(&shell)?.install(&shell, &std::path::absolute(prefix)?, libraries)
        }
        Task::TestC => c::test(&shell),
        Task::Ffmpeg(request) => filters::build(&shell, request),
        Task::TestFilters { releases } => filters::test(&shell, &releases),
        Task::Api => api::run(&shell),
        #[cfg(feature = "codegen")]
        Task::Codegen { step, check } => {
            let mode = if check {
                codegen::Mode::Check
            } else {
                codegen::Mode::Write
            };
            codegen::run(&shell, step, mode)
        }
        #[cfg(not(feature = "codegen"))]
        Task::Codegen { .. } => anyhow::bail!("xtask was built without the feature for this task"),
    }
}

/// The parser cannot tell, since that task's arguments need its feature too.
fn is_asked_for_codegen() -> bool {
    let task = env::args_os().skip(1).find(|word| word != "help");
    task.is_some_and(|task| task == "codegen")
}

/// Builds xtask with the feature `codegen`, gives it the same arguments, and exits with its status.
fn run_again_with_codegen() -> Result<()> {
    let status = Command::new("cargo")
        .args(["run", "--quiet", "--package", "xtask"])
        .args(["--features=codegen", "--"])
        .args(env::args_os().skip(1))
        .status()
        .context("cannot run cargo")?;
    process::exit(status.code().unwrap_or(1))
}
