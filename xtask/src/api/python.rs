//! Checks that the Python names which the released manual shows take the same calls, by the source and the stubs.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::Release;

const FOLDER: &str = "integrations/python";

const GRIFFE: &str = "griffe==2.5.0";

/// Griffe reads the source without importing it, and lists each change that would break a caller.
pub fn check(shell: &Shell, release: &Release) -> Result<()> {
    let tools = shell.create_temp_dir()?;
    let tools = tools.path();
    cmd!(
        shell,
        "python3 -m pip install --quiet --target {tools} {GRIFFE}"
    )
    .env("PIP_ROOT_USER_ACTION", "ignore")
    .run()?;
    let commit = &release.commit;
    let output = cmd!(
        shell,
        "python3 -m griffe check cuframe --search {FOLDER} --against {commit} --no-inspection --no-color"
    )
    .env("PYTHONPATH", tools)
    .ignore_status()
    .output()?;
    let report = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success() || !report.is_empty(),
        "griffe failed with {}",
        output.status
    );
    let breaks = Vec::from_iter(report.lines().filter(|line| !is_allowed(release, line)));
    ensure!(
        breaks.is_empty(),
        "the Python package has changed what the manual showed:\n{}",
        breaks.join("\n")
    );
    eprintln!("the Python names that the manual showed are kept");
    Ok(())
}

/// A line of the report is `FILE:LINE: Class.method(parameter): CHANGE`. Any other, such as a traceback's, is not
/// allowed.
fn is_allowed(release: &Release, line: &str) -> bool {
    let [file, subject, change, ..] = Vec::from_iter(line.split(": "))[..] else {
        return false;
    };
    if !file.starts_with(FOLDER) || subject == "<module>" {
        return false;
    }
    let (path, parameter) = subject.split_once('(').unwrap_or((subject, ""));
    // A new default changes results, and breaks no call. The changelog must say how to get the old result.
    if change == "Parameter default was changed"
        && release
            .changelog
            .shows_argument(parameter.trim_end_matches(')'))
    {
        return true;
    }
    let manual = &release.manual;
    let is_shown = match path.rsplit_once('.') {
        Some((class, "__init__" | "__new__")) => manual.calls(class),
        Some((class, member)) => {
            manual.shows(class) && (member.starts_with("__") || manual.shows(member))
        }
        None => manual.shows(path),
    };
    !is_shown || release.changelog.removed_name_in(path).is_some()
}
