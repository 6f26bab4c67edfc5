//! Keeps each output off the input and off the other outputs, under any name.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use media::Kind;

use super::target;
use crate::identity::Identity;
use crate::numbered::Numbered;
use crate::report::wrong_call;

/// What the job reads and writes. Threads may share it.
pub struct Claims {
    inputs: HashSet<Identity>,
    outputs: Mutex<HashSet<Claim>>,
    /// Only then can a later picture meet an earlier one. Otherwise they are forgotten, to save memory.
    has_several_series: bool,
}

#[derive(PartialEq, Eq, Hash)]
pub enum Claim {
    /// A name with its links followed. It need not exist yet.
    Place(PathBuf),
    Existing(Identity),
}

impl Claims {
    /// Refuses outputs that clash. Of numbered pictures, it looks at the first.
    pub fn new(paths: &[&Path], kinds: &[Kind], inputs: HashSet<Identity>) -> Result<Self> {
        let outputs = paths.iter().zip(kinds);
        let series = Vec::from_iter(outputs.map(|(path, &kind)| Numbered::of(path, kind)));
        let claims = Self {
            inputs,
            outputs: Mutex::default(),
            has_several_series: series.iter().flatten().count() > 1,
        };
        for (path, series) in paths.iter().zip(series) {
            let path = series.map_or(path.to_path_buf(), |series| series.path(1));
            let name = path.display();
            let wanted = claims_of(&path).with_context(|| format!("cannot write {name}"))?;
            if let Some(clash) = claims.take(wanted, true) {
                return Err(wrong_call(format_args!("cannot write {name}: {clash}")));
            }
        }
        Ok(claims)
    }

    /// Refuses a numbered picture after the first, if it clashes.
    pub fn take_later(&self, path: &Path) -> Result<()> {
        match self.take(claims_of(path)?, self.has_several_series) {
            Some(clash) => bail!(clash),
            None => Ok(()),
        }
    }

    /// Says what is wrong, if something that is `wanted` is taken.
    fn take(&self, wanted: Vec<Claim>, is_remembered: bool) -> Option<&'static str> {
        let mut outputs = self.outputs.lock().unwrap_or_else(PoisonError::into_inner);
        if wanted
            .iter()
            .any(|claim| matches!(claim, Claim::Existing(file) if self.inputs.contains(file)))
        {
            return Some("it is the same file as the input, so choose another name");
        }
        if wanted.iter().any(|claim| outputs.contains(claim)) {
            return Some("it is given as an output twice, perhaps under another name");
        }
        if is_remembered {
            outputs.extend(wanted);
        }
        None
    }
}

pub fn claims_of(path: &Path) -> Result<Vec<Claim>> {
    let (place, identity) = if path.as_os_str() == "-" {
        let identity = Identity::of_file(&target::stdout()?);
        (Some(path.to_owned()), identity)
    } else if target::is_stream(path) {
        (None, Identity::of_path(path))
    } else {
        (Some(target::resolved(path)?), Identity::of_path(path))
    };
    // Any number of outputs may be thrown away.
    let null = Identity::of_path("/dev/null".as_ref()).ok();
    let identity = identity.ok().filter(|found| Some(found) != null.as_ref());
    let claims = [place.map(Claim::Place), identity.map(Claim::Existing)];
    Ok(claims.into_iter().flatten().collect())
}
