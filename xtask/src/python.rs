//! Builds the Python package, installs it outside the checkout, and checks it there.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::ffmpeg::{self, Extent};
use crate::package::snapshot;

const FOLDER: &str = "integrations/python";

/// From conda-forge, as PyPI's PyTorch brings gigabytes of CUDA with it.
const CONDA_PACKAGES: [&str; 6] = [
    "python=3.12",
    "pip",
    "numpy",
    "pillow",
    "pytorch-cpu=2.13",
    "torchvision=0.28",
];

pub fn test(shell: &Shell, arguments: &[String]) -> Result<()> {
    let python = environment(shell)?;
    let (_, newest) = ffmpeg::RELEASES[ffmpeg::RELEASES.len() - 1];
    let with_ffmpeg = ffmpeg::variables(shell, &ffmpeg::fetch(shell, newest, Extent::Whole)?)?;
    let folder = shell.current_dir().join(FOLDER);
    let scratch = shell.create_temp_dir()?;
    let url = snapshot(shell, &scratch.path().join("repository"))?;
    let target = shell.current_dir().join("target");
    // Both builds share the workspace's dependencies, which it has already built in this profile.
    shell.set_var("CARGO_TARGET_DIR", &target);
    shell.set_var("MATURIN_PEP517_ARGS", "--profile dev");
    shell.set_var("PIP_ROOT_USER_ACTION", "ignore");
    shell.set_var("PYTHONDONTWRITEBYTECODE", "1");
    shell.set_var("MYPY_CACHE_DIR", target.join("mypy-package"));
    {
        let _inside = shell.push_dir(&folder);
        cmd!(shell, "{python} -m ruff check --no-cache").run()?;
        cmd!(shell, "{python} -m ruff format --no-cache --check").run()?;
        cmd!(shell, "{python} -m mypy cuframe examples").run()?;
    }

    let _outside = shell.push_dir(scratch.path());
    let install = || cmd!(shell, "{python} -m pip install --quiet --no-deps --target");
    cmd!(shell, "{python} -m pip wheel --quiet --no-deps {folder}").run()?;
    install()
        .args(["from-wheel", "--no-index", "--find-links=.", "cuframe"])
        .run()?;
    shell.set_var("PYTHONPATH", scratch.path().join("from-wheel"));
    let config = folder.join("pyproject.toml");
    cmd!(
        shell,
        "{python} -m mypy.stubtest --mypy-config-file {config} cuframe._native"
    )
    .run()?;
    let pytest = || cmd!(shell, "{python} -m pytest --quiet -p no:cacheprovider");
    let all_tests = pytest().arg(folder.join("tests")).args(arguments);
    all_tests.envs(with_ffmpeg).run()?;

    install()
        .args(["from-git", &format!("git+{url}#subdirectory={FOLDER}")])
        .run()?;
    shell.set_var("PYTHONPATH", scratch.path().join("from-git"));
    Ok(pytest().arg(folder.join("tests/test_pixels.py")).run()?)
}

/// Returns a Python that has what the tests need, fetching it the first time.
pub fn environment(shell: &Shell) -> Result<PathBuf> {
    let prefix = shell.create_dir("target")?.join("python-tests");
    let python = prefix.join("bin/python");
    let mark = prefix.join("fetched");
    let requirements = format!("{FOLDER}/tests/requirements.txt");
    let wanted = format!("{CONDA_PACKAGES:?}\n{}", shell.read_file(&requirements)?);
    if shell
        .read_file(&mark)
        .is_ok_and(|fetched| fetched == wanted)
    {
        return Ok(python);
    }
    shell.remove_path(&prefix)?;
    cmd!(shell, "micromamba create --yes --quiet --channel conda-forge --prefix {prefix} {CONDA_PACKAGES...}")
        .run()
        .context("cannot fetch Python and PyTorch: this needs micromamba")?;
    cmd!(
        shell,
        "{python} -m pip install --quiet --root-user-action=ignore --requirement {requirements}"
    )
    .run()?;
    shell.write_file(mark, wanted)?;
    Ok(python)
}
