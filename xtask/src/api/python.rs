//! Compares the Python package, its stubs included, with an earlier commit's.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

pub const FOLDER: &str = "integrations/python";

const GRIFFE: &str = "griffe==2.5.0";

/// Griffe reads the source without importing it, and lists each change that would break a caller.
pub fn check(shell: &Shell, commit: &str) -> Result<()> {
    let tools = shell.create_temp_dir()?;
    let tools = tools.path();
    cmd!(
        shell,
        "python3 -m pip install --quiet --target {tools} {GRIFFE}"
    )
    .env("PIP_ROOT_USER_ACTION", "ignore")
    .run()?;
    cmd!(
        shell,
        "python3 -m griffe check cuframe --search {FOLDER} --against {commit} --no-inspection"
    )
    .env("PYTHONPATH", tools)
    .run()
    .with_context(|| format!("the Python package does not keep the API of {commit}"))
}
