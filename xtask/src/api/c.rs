//! Checks that libcuframe's header keeps its constants, types and functions, and each member's place.
//! The header is the library's reference manual, so all of it counts as shown.

use anyhow::{Result, ensure};
use xshell::Shell;

use super::Release;

const HEADER: &str = "integrations/c/include/cuframe.h";

pub fn check(shell: &Shell, release: &Release) -> Result<()> {
    let current = declarations(&shell.read_file(HEADER)?);
    let mut lost = declarations(&shell.read_file(release.tree.join(HEADER))?);
    lost.retain(|old| !current.contains(old) && release.changelog.removed_name_in(old).is_none());
    ensure!(lost.is_empty(), "{HEADER} has lost:\n{}", lost.join("\n"));
    eprintln!("the C header's declarations are kept");
    Ok(())
}

/// The header is generated, so each comment and each member has lines of its own.
fn declarations(header: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut declaration = String::new();
    // The struct that is being read, with its members so far.
    let mut open_struct: Option<(&str, usize)> = None;
    for line in header.lines().map(str::trim) {
        if line.starts_with("#define") {
            found.push(line.to_owned());
        } else if line.starts_with('}') {
            open_struct = None;
        } else if line.ends_with('{') {
            open_struct = line.strip_prefix("typedef ").map(|start| (start, 0));
        } else if !line.starts_with(['#', '/']) {
            declaration += line;
            if !line.ends_with(';') {
                continue;
            }
            let whole = std::mem::take(&mut declaration);
            found.push(match &mut open_struct {
                Some((start, members)) => {
                    *members += 1;
                    format!("{start} member {members}: {whole} }}")
                }
                None => whole,
            });
        }
    }
    found
}
