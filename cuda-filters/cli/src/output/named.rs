//! The outputs of a job in which each picture has its own. None is an input, and none is written twice.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use media::{Route, Sink};

use super::claims::{Claim, claims_of};
use super::{target, template};
use crate::identity::Identity;
use crate::report::{WrongCall, wrong_call};
use crate::signals;

/// Threads may share it.
pub struct NamedOutputs {
    /// For each picture: its outputs, or why it cannot have them.
    paths: Vec<Result<Vec<PathBuf>, String>>,
    /// A file system that ignores case shows that `A.jpg` is `a.jpg` only once one of them exists.
    written: Mutex<HashSet<Identity>>,
}

impl NamedOutputs {
    /// Refuses a job that would overwrite an input or an overlay, and makes the outputs' folders. Of pictures
    /// that have the same output, the first gets it.
    pub fn new<'a>(
        templates: &[&Path],
        pictures: &'a [PathBuf],
        overlays: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<Self> {
        let inputs = Inputs::of(pictures, overlays);
        refuse_inputs(templates, pictures, &inputs)?;
        let mut owners = HashMap::new();
        let mut paths = Vec::new();
        for picture in pictures {
            paths.push(match claim(templates, picture, &inputs, &mut owners) {
                Err(error) if error.is::<WrongCall>() => return Err(error),
                outcome => outcome.map_err(|error| format!("{error:#}")),
            });
        }
        // A name such as `new/../in.jpg` leads to a file only now that its folders exist.
        refuse_inputs(templates, pictures, &inputs)?;
        let written = Mutex::default();
        Ok(Self { paths, written })
    }

    /// The outputs of the picture at `index`.
    pub fn of(&self, index: usize) -> Result<&[PathBuf]> {
        match &self.paths[index] {
            Ok(paths) => Ok(paths),
            Err(cause) => bail!("{cause}"),
        }
    }

    /// Writes one frame's file, which takes the place of an old one only once it is whole.
    pub fn write(&self, path: &Path, route: &Route, frame: &[u8], jpeg_quality: u8) -> Result<()> {
        let write = || {
            let (file, temporary) = target::open(path)?;
            let mut sink = Sink::new(file, route)?.with_jpeg_quality(jpeg_quality);
            sink.write(frame)?;
            sink.finish()?;
            let Some(temporary) = temporary else {
                return Ok(());
            };
            let mut written = self.written.lock().unwrap_or_else(PoisonError::into_inner);
            let is_taken = Identity::of_path(path).is_ok_and(|old| written.contains(&old));
            ensure!(
                !is_taken,
                "it is another picture's output, under another name"
            );
            temporary.publish()?;
            written.extend(Identity::of_path(path));
            Ok(())
        };
        // A pipe may block for good, and no signal must wait for that.
        let outcome = match target::is_stream(path) {
            true => write(),
            false => signals::guard_picture(write),
        };
        outcome.with_context(|| format!("cannot write {}", path.display()))
    }
}

struct Inputs<'a> {
    files: HashMap<Identity, &'a PathBuf>,
    /// The folders that the pictures lie in, with their links followed.
    folders: HashSet<PathBuf>,
}

impl<'a> Inputs<'a> {
    fn of(pictures: &'a [PathBuf], overlays: impl Iterator<Item = &'a PathBuf>) -> Self {
        let files = pictures
            .iter()
            .chain(overlays)
            .filter_map(|path| Some((Identity::of_input_path(path)?, path)));
        let parents: HashSet<_> = pictures.iter().filter_map(|path| path.parent()).collect();
        Self {
            files: files.collect(),
            folders: parents.into_iter().filter_map(real_folder).collect(),
        }
    }

    /// Whether `path` is a file among them, such as an `a.jpg` that a glob of PNGs has left out.
    fn lie_beside(&self, path: &Path) -> bool {
        let folder = || path.parent().and_then(real_folder);
        path.is_file() && folder().is_some_and(|folder| self.folders.contains(&folder))
    }
}

/// An empty path is the current folder.
fn real_folder(folder: &Path) -> Option<PathBuf> {
    Path::new(".").join(folder).canonicalize().ok()
}

fn refuse_inputs(templates: &[&Path], pictures: &[PathBuf], inputs: &Inputs<'_>) -> Result<()> {
    for picture in pictures {
        for template in templates {
            let path = template::filled(template, picture);
            if let Some(input) =
                Identity::of_input_path(&path).and_then(|file| inputs.files.get(&file))
            {
                return Err(wrong_call(format_args!(
                    "cannot write {}: it is the same file as the input {}, so choose a folder outside the input",
                    path.display(),
                    input.display()
                )));
            }
        }
    }
    Ok(())
}

/// Makes `picture` the owner of its outputs, if they are free.
fn claim<'a>(
    templates: &[&Path],
    picture: &'a Path,
    inputs: &Inputs<'_>,
    owners: &mut HashMap<Claim, &'a Path>,
) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for template in templates {
        let path = template::filled(template, picture);
        let name = path.display();
        template::make_folder(&path)?;
        ensure!(
            !inputs.lie_beside(&path),
            "{name} lies beside the inputs and may be an original: remove it, or choose another folder"
        );
        for claim in claims_of(&path).with_context(|| format!("cannot write {name}"))? {
            match owners.get(&claim) {
                Some(&owner) if owner == picture => {
                    return Err(wrong_call(format_args!(
                        "cannot write {name}: it is given as an output twice, perhaps under another name"
                    )));
                }
                Some(owner) => bail!("{name} is meant for {} already", owner.display()),
                None => owners.insert(claim, picture),
            };
        }
        paths.push(path);
    }
    Ok(paths)
}
