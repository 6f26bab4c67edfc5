//! The code that a release shows its users: in `docs/`, in the READMEs and in the examples.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use xshell::Shell;

use super::{inline_code, words};

/// These pages are for contributors.
const NOT_FOR_USERS: [&str; 4] = [
    "docs/architecture.md",
    "docs/contributing.md",
    "fake-driver/README.md",
    "fuzz/README.md",
];

#[derive(Default)]
pub struct Manual {
    /// The paths of the Rust examples.
    pub examples: Vec<String>,
    pub snippets: Vec<Snippet>,
    /// All code in any language: examples, fenced blocks, and what prose has in backticks.
    code: String,
    words: BTreeSet<String>,
}

/// A fenced block of Rust.
pub struct Snippet {
    /// Its page and line, such as `docs/hdr.md:15`.
    pub place: String,
    pub code: String,
    /// Whether it is marked `ignore`, and so uses names that it does not define.
    pub is_fragment: bool,
}

impl Manual {
    /// `files` are the paths of all the files in `tree`.
    pub fn read<'a>(
        shell: &Shell,
        tree: &Path,
        files: impl Iterator<Item = &'a str>,
    ) -> Result<Self> {
        let mut manual = Self::default();
        for file in files.filter(|file| !NOT_FOR_USERS.contains(file)) {
            if file.ends_with("README.md") || file.starts_with("docs/") && file.ends_with(".md") {
                manual.add_page(file, &shell.read_file(tree.join(file))?);
            } else if file.contains("/examples/") {
                manual.code += &shell.read_file(tree.join(file))?;
                if file.ends_with(".rs") {
                    manual.examples.push(file.to_owned());
                }
            }
        }
        manual.words = words(&manual.code).map(str::to_owned).collect();
        Ok(manual)
    }

    fn add_page(&mut self, file: &str, page: &str) {
        let mut lines = page.lines().zip(1..);
        while let Some((line, number)) = lines.next() {
            let Some(language) = line.trim_start().strip_prefix("```") else {
                let code = inline_code(line).flat_map(|code| [code, "\n"]);
                self.code.extend(code);
                continue;
            };
            let block = lines.by_ref().take_while(|(line, _)| line.trim() != "```");
            let code = String::from_iter(block.flat_map(|(line, _)| [line, "\n"]));
            self.code += &code;
            if language.starts_with("rust") {
                self.snippets.push(Snippet {
                    place: format!("{file}:{number}"),
                    code,
                    is_fragment: language.contains("ignore"),
                });
            }
        }
    }

    /// Whether any of the code has this identifier.
    pub fn shows(&self, word: &str) -> bool {
        self.words.contains(word)
    }

    /// Whether any of the code calls a function or a Python class of this name.
    pub fn calls(&self, name: &str) -> bool {
        let mut pieces = self.code.split('(');
        pieces.any(|before| before.ends_with(name) && words(before).last() == Some(name))
    }
}
