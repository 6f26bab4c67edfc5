//! Checks that the libraries, the C header and the Python package keep the API of a recorded commit.
//!
//! For Rust and C, an API is a set of *facts*: lines that a user's code may rely on. None may disappear.

mod c;
mod python;
mod rust;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

const RECORD: &str = "xtask/released-commit";

pub fn run(shell: &Shell) -> Result<()> {
    let commit = shell.read_file(RECORD)?.trim().to_owned();
    let build = shell.create_dir("target/api")?;
    let tree = shell.create_temp_dir()?;
    let archive = cmd!(shell, "git archive {commit}").output();
    let archive = archive.with_context(|| format!("the clone lacks the commit in {RECORD}"))?;
    let released = {
        let _inside = shell.push_dir(tree.path());
        cmd!(shell, "tar -x").stdin(archive.stdout).quiet().run()?;
        facts(shell, &build)?
    };
    let current = facts(shell, &build)?;

    let lost = Vec::from_iter(released.difference(&current).map(String::as_str));
    ensure!(
        lost.is_empty(),
        "these held at {commit}, and no longer do:\n{}",
        lost.join("\n")
    );
    eprintln!("all {} facts of the released API hold", released.len());
    if !tree.path().join(c::HEADER).exists() {
        eprintln!("the release had no C header");
    }
    if tree.path().join(python::FOLDER).exists() {
        python::check(shell, &commit)
    } else {
        eprintln!("the release had no Python package");
        Ok(())
    }
}

/// Those of the workspace in the shell's folder.
fn facts(shell: &Shell, build: &Path) -> Result<BTreeSet<String>> {
    let mut facts = rust::facts(shell, build)?;
    if shell.path_exists(c::HEADER) {
        facts.extend(c::facts(&shell.read_file(c::HEADER)?));
    }
    Ok(facts)
}
