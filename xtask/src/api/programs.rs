//! Compiles the release's Rust examples and its manual's snippets against today's libraries.

use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use super::manual::Snippet;
use super::{Release, libraries, words};

/// The package that holds them, with what the examples use besides our libraries.
const MANIFEST: &str = "\
[workspace]

[package]
name = 'released-programs'
edition = '2024'

[dependencies]
anyhow = '1'
cudarc = { version = '0.19', default-features = false, features = ['std', 'driver', 'dynamic-loading', 'cuda-12000'] }
";

const FRAGMENT: &str = include_str!("../../api/fragment.rs");
const WHOLE: &str = "fn snippet() -> anyhow::Result<()> {\n{\nSNIPPET};\nOk(())\n}\n";

/// Writes the package into `folder`, and checks it there.
pub fn check(shell: &Shell, release: &Release, folder: &Path) -> Result<()> {
    let is_held = |place: &str, code: &str| {
        let removed = release.changelog.removed_name_in(code);
        if let Some(name) = removed {
            eprintln!("leaving out {place}, which uses {name}");
        }
        removed.is_none()
    };
    shell.remove_path(folder)?;

    let mut manifest = MANIFEST.to_owned();
    for library in libraries(shell)? {
        writeln!(
            manifest,
            "{} = {{ package = '{}', path = {:?}, default-features = false }}",
            library.name, library.package, library.folder
        )?;
    }
    let mut count = 0;
    for example in &release.manual.examples {
        let path = release.tree.join(example);
        if is_held(example, &shell.read_file(&path)?) {
            let name = identifier(example);
            writeln!(manifest, "[[example]]\nname = '{name}'\npath = {path:?}")?;
            count += 1;
        }
    }
    let mut modules = "#![allow(unused)]\n".to_owned();
    for snippet in &release.manual.snippets {
        if is_held(&snippet.place, &snippet.code) {
            let name = identifier(&snippet.place);
            shell.write_file(folder.join(format!("src/{name}.rs")), module(snippet))?;
            writeln!(modules, "mod {name};")?;
            count += 1;
        }
    }
    shell.write_file(folder.join("src/lib.rs"), modules)?;
    shell.write_file(folder.join("Cargo.toml"), manifest)?;
    // This pins the dependencies to the workspace's versions.
    shell.copy_file("Cargo.lock", folder)?;

    let _inside = shell.push_dir(folder);
    cmd!(shell, "cargo check --quiet --keep-going --lib --examples")
        .run()
        .context("the release's examples or snippets no longer compile: see the errors above")?;
    eprintln!("{count} of the release's examples and snippets compile");
    Ok(())
}

/// A snippet as the body of a function, with the lines that rustdoc hides.
fn module(snippet: &Snippet) -> String {
    let lines = snippet.code.lines();
    let lines = lines.flat_map(|line| [line.strip_prefix("# ").unwrap_or(line), "\n"]);
    let template = if snippet.is_fragment { FRAGMENT } else { WHOLE };
    template.replace("SNIPPET", &String::from_iter(lines))
}

/// `docs/hdr.md:15` gives `docs_hdr_md_15`.
fn identifier(place: &str) -> String {
    Vec::from_iter(words(place)).join("_").to_lowercase()
}
