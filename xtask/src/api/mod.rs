//! Checks that a program which follows the released manual still builds.
//!
//! The release is the commit in `xtask/released-commit`. What its manual does not show may change, and so
//! may the names that CHANGELOG.md lists as removed.

mod c;
mod changelog;
mod manual;
mod names;
mod programs;
mod python;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use cargo_metadata::MetadataCommand;
use xshell::{Shell, cmd};

use self::changelog::Changelog;
use self::manual::Manual;

const RECORD: &str = "xtask/released-commit";

/// The last release, and what has been announced since.
struct Release {
    commit: String,
    /// A copy of its files.
    tree: PathBuf,
    manual: Manual,
    changelog: Changelog,
}

/// Runs every check, so that one failure hides no other.
pub fn run(shell: &Shell) -> Result<()> {
    let folder = shell.create_dir("target/api")?;
    let release = Release::unpack(shell, folder.join("release"))?;
    shell.set_var("CARGO_TARGET_DIR", folder.join("build"));
    let outcomes = [
        c::check(shell, &release),
        python::check(shell, &release),
        names::check(shell, &release, &folder.join("build")),
        programs::check(shell, &release, &folder.join("programs")),
    ];
    let failures = outcomes.into_iter().filter_map(Result::err);
    let failures = Vec::from_iter(failures.map(|error| format!("{error:#}")));
    ensure!(
        failures.is_empty(),
        "the API of {} is not kept:\n\n{}",
        release.commit,
        failures.join("\n\n")
    );
    Ok(())
}

impl Release {
    fn unpack(shell: &Shell, tree: PathBuf) -> Result<Self> {
        let commit = shell.read_file(RECORD)?.trim().to_owned();
        let archive = cmd!(shell, "git archive {commit}").output();
        let archive = archive.with_context(|| format!("the clone lacks the commit in {RECORD}"))?;
        shell.remove_path(&tree)?;
        shell.create_dir(&tree)?;
        cmd!(shell, "tar -x -C {tree}")
            .stdin(archive.stdout)
            .quiet()
            .run()?;
        let files = cmd!(shell, "git ls-tree -r --name-only {commit}").read()?;
        Ok(Self {
            manual: Manual::read(shell, &tree, files.lines())?,
            changelog: Changelog::new(shell.read_file("CHANGELOG.md")?),
            commit,
            tree,
        })
    }
}

/// A published package that has a Rust library.
struct Library {
    package: String,
    /// As in `use cuda_core::Context`.
    name: String,
    folder: PathBuf,
}

/// The libraries of the workspace in the shell's folder.
fn libraries(shell: &Shell) -> Result<Vec<Library>> {
    let mut metadata = MetadataCommand::new();
    let metadata = metadata.current_dir(shell.current_dir()).no_deps().exec()?;
    let published = metadata.packages.iter().filter(|it| it.publish.is_none());
    let libraries = published.filter_map(|package| {
        let target = package.targets.iter().find(|target| target.is_lib())?;
        Some(Library {
            package: package.name.to_string(),
            name: target.name.clone(),
            folder: package.manifest_path.parent()?.into(),
        })
    });
    Ok(libraries.collect())
}

/// The identifiers in some code.
fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty())
}

/// Whether `code` has `name`, and not just as part of a longer identifier.
fn mentions(code: &str, name: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    code.match_indices(name).any(|(start, _)| {
        !code[..start].ends_with(is_in_word) && !code[start + name.len()..].starts_with(is_in_word)
    })
}

/// The text between each pair of backticks.
fn inline_code(markdown: &str) -> impl Iterator<Item = &str> {
    markdown.split('`').skip(1).step_by(2)
}
