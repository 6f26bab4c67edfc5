//! An output's name with `{name}` in it, which stands for each input's stem.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use media::Kind;

use crate::numbered::Numbered;
use crate::report::wrong_call;

const PLACEHOLDER: &str = "{name}";

pub fn has_name(output: &Path) -> bool {
    let mut parts = output.iter().filter_map(OsStr::to_str);
    parts.any(|part| part.contains(PLACEHOLDER))
}

/// The output of this `input`, whose stem need not be UTF-8.
pub fn filled(output: &Path, input: &Path) -> PathBuf {
    with_stem(output, input.file_stem().unwrap_or_default())
}

/// The output of a job with one `input`, where `%d` may number its frames. Makes its folder.
pub fn for_one_input(output: &Path, input: Option<&Path>) -> Result<PathBuf> {
    if !has_name(output) {
        return Ok(output.to_owned());
    }
    let input = input.ok_or_else(|| wrong_call("{name} needs an input that is a file"))?;
    let stem = input.file_stem().unwrap_or_default();
    let is_numbered = Numbered::parse(output).is_some();
    let path = match stem.to_str() {
        Some(stem) if is_numbered => with_stem(output, stem.replace('%', "%%").as_ref()),
        _ => with_stem(output, stem),
    };
    if Numbered::parse(&path).is_some() != is_numbered {
        return Err(wrong_call(format_args!(
            "{} cannot be told from numbered pictures: name the output without {PLACEHOLDER}",
            path.display()
        )));
    }
    // Numbered pictures get their folders later, by their real names.
    if !(is_numbered && Kind::from_path(&path).is_some_and(Kind::is_still)) {
        make_folder(&path)?;
    }
    Ok(path)
}

/// Makes the folder that `output` lies in, if there is none.
pub fn make_folder(output: &Path) -> Result<()> {
    let folder = output.parent().unwrap_or(Path::new(""));
    fs::create_dir_all(folder)
        .with_context(|| format!("cannot make the folder {}", folder.display()))
}

fn with_stem(output: &Path, stem: &OsStr) -> PathBuf {
    let fill = |part: &OsStr| -> OsString {
        match part.to_str() {
            Some(text) => Vec::from_iter(text.split(PLACEHOLDER).map(OsStr::new)).join(stem),
            None => part.to_owned(),
        }
    };
    output.iter().map(fill).collect()
}
