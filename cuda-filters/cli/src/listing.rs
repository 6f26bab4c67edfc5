//! Finds the pictures that a folder, a glob or a name such as `img%04d.png` stands for.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use glob::{MatchOptions, Pattern};
use walkdir::WalkDir;

use crate::numbered::Numbered;
use crate::report::{count, say, wrong_call};

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// The pictures in the order of their names, with `2.png` before `10.png`. `None` if `input` is one
/// file. A name that exists is never a pattern.
pub fn pictures(input: &Path) -> Result<Option<Vec<PathBuf>>> {
    let Some(entries) = entries(input)? else {
        return Ok(None);
    };
    let name = input.display();
    let (mut pictures, others): (Vec<_>, Vec<_>) =
        entries.into_iter().partition(|path| is_picture(path));
    let folders = others.iter().filter(|path| path.is_dir()).count();
    if folders > 0 && input.is_dir() {
        let glob = input.join("**").join("*");
        say(format_args!(
            "skipping {} of {name}: -i '{}' reads those too",
            count(folders, "subfolder"),
            glob.display()
        ));
    }
    if let Some(example) = others.iter().filter(|path| !path.is_dir()).min() {
        let files = count(others.len() - folders, "file");
        say(format_args!(
            "skipping {files} of no known kind of picture, such as {}",
            example.display()
        ));
    }
    ensure!(
        !pictures.is_empty(),
        "cannot read {name}: there is no such file, or it has no pictures"
    );
    pictures.sort_by(|a, b| {
        natord::compare(&a.to_string_lossy(), &b.to_string_lossy()).then_with(|| a.cmp(b))
    });
    Ok(Some(pictures))
}

/// A broken link counts, so that it is reported. A named pipe does not, as reading it may block for good.
fn is_picture(path: &Path) -> bool {
    path.metadata().ok().is_none_or(|found| found.is_file()) && media::is_picture_file(path)
}

fn entries(input: &Path) -> Result<Option<Vec<PathBuf>>> {
    if input.is_dir() {
        return walk(input, 1).map(Some);
    }
    if input.symlink_metadata().is_ok() {
        return Ok(None);
    }
    if let Some(numbered) = Numbered::parse(&PathBuf::from_iter(input.components())) {
        let [before, after] = numbered.ends();
        let folder = Path::new(&format!("{before}0")).with_file_name("");
        let depth = Path::new(&format!("0{after}")).components().count();
        let mut paths = walk(&folder, depth)?;
        paths.retain(|path| numbered.matches(path));
        return Ok(Some(paths));
    }
    has_wildcard(input.as_os_str())
        .then(|| matches_of(input))
        .transpose()
}

fn has_wildcard(name: &OsStr) -> bool {
    name.to_string_lossy().contains(WILDCARDS)
}

/// The crate's own walk would skip the names that are not UTF-8.
fn matches_of(glob: &Path) -> Result<Vec<PathBuf>> {
    let mut folder = glob;
    while has_wildcard(folder.as_os_str()) && !folder.is_dir() {
        folder = folder.parent().unwrap_or(Path::new(""));
    }
    let below = glob.strip_prefix(folder)?;
    let pattern = Pattern::new(&below.to_string_lossy());
    let pattern = pattern.map_err(|error| {
        wrong_call(format_args!(
            "{} is no file and no glob: {}",
            glob.display(),
            error.msg
        ))
    })?;
    let depth = match below.iter().any(|part| part == "**") {
        true => usize::MAX,
        false => below.iter().count(),
    };
    let options = MatchOptions {
        require_literal_separator: true,
        ..MatchOptions::new()
    };
    let mut paths = walk(folder, depth)?;
    paths.retain(|path| {
        let below = path.strip_prefix(folder).unwrap_or(path);
        pattern.matches_with(&below.to_string_lossy(), options)
    });
    Ok(paths)
}

/// All that is not hidden, down to `depth` levels below `folder`. An empty path is the current folder.
/// Links to folders are followed, except those that lead back to a folder above them.
fn walk(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    let root = Path::new(".").join(folder);
    let entries = WalkDir::new(&root)
        .min_depth(1)
        .max_depth(depth)
        .follow_links(true)
        .into_iter()
        .filter_entry(|entry| !is_hidden(entry.path()));
    let mut paths = Vec::new();
    for entry in entries {
        let path = match entry {
            Ok(entry) => entry.into_path(),
            // Such a link is listed and not entered, and so is a broken one.
            Err(error) => match error.path().filter(|path| path.is_symlink()) {
                Some(link) if error.loop_ancestor().is_some() || !link.exists() => link.into(),
                _ => return Err(error).context("cannot list the input"),
            },
        };
        if !is_hidden(&path) {
            paths.push(folder.join(path.strip_prefix(&root)?));
        }
    }
    Ok(paths)
}

fn is_hidden(path: &Path) -> bool {
    (path.file_name()).is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}
