//! The outputs: each turns frames into the bytes of one kind of file.

mod kind;
mod npy;
mod still;
mod target;

pub use kind::Kind;

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use cuda_filters::{ChromaSiting, FrameDesc};

use self::target::Draft;
use crate::input::Input;
use crate::report::{frame_count, say, wrong_call};
use crate::y4m::{self, Header};

pub struct Output {
    name: String,
    kind: Kind,
    desc: FrameDesc,
    icc_profile: Option<Vec<u8>>,
    file: File,
    /// Missing for a stream, and once a file is finished or has failed.
    draft: Option<Draft>,
    frames: u64,
}

/// Refuses outputs that would overwrite the input or each other.
pub fn check_distinct(paths: &[&Path], input: &Input) -> Result<()> {
    let mut taken = Vec::new();
    for &path in paths {
        let name = path.display();
        if input
            .file
            .as_ref()
            .is_some_and(|file| target::is_same_file(path, file))
        {
            return Err(wrong_call(format_args!(
                "the output {name} is the same file as the input: choose another name"
            )));
        }
        if path.as_os_str() != "-" && target::is_stream(path) {
            continue;
        }
        let place = target::resolved(path).with_context(|| format!("cannot write {name}"))?;
        if taken.contains(&place) {
            return Err(wrong_call(format_args!(
                "{name} is given as an output twice"
            )));
        }
        taken.push(place);
    }
    Ok(())
}

impl Output {
    /// Opens the output and writes its header.
    pub fn create(path: &Path, kind: Kind, desc: &FrameDesc, input: &Input) -> Result<Self> {
        let name = if path.as_os_str() == "-" {
            "standard output".to_owned()
        } else {
            path.display().to_string()
        };
        let header = match kind {
            Kind::Y4m => y4m_header(
                &name,
                Header {
                    desc: *desc,
                    ..input.header
                },
            )?,
            Kind::Npy => npy::header(desc, 0)?,
            Kind::Raw | Kind::Png | Kind::Jpeg => Vec::new(),
        };
        let (file, draft) = target::open(path).with_context(|| format!("cannot write {name}"))?;
        let mut output = Self {
            name,
            kind,
            desc: *desc,
            icc_profile: input.icc_profile.clone(),
            file,
            draft,
            frames: 0,
        };
        output.attempt(|output| Ok(output.file.write_all(&header)?))?;
        Ok(output)
    }

    pub fn is_regular_file(&self) -> bool {
        self.draft.is_some()
    }

    /// Appends a frame. A picture takes the first, and no more.
    pub fn write(&mut self, frame: &[u8]) -> Result<()> {
        if self.kind.is_still() && self.frames > 0 {
            return Ok(());
        }
        self.attempt(
            |Self {
                 kind,
                 desc,
                 icc_profile,
                 file,
                 ..
             }| {
                match kind {
                    Kind::Y4m => file
                        .write_all(y4m::FRAME_LINE)
                        .and_then(|()| file.write_all(frame)),
                    Kind::Raw | Kind::Npy => file.write_all(frame),
                    Kind::Png | Kind::Jpeg => {
                        file.write_all(&still::encode(*kind, desc, frame, icc_profile.as_deref())?)
                    }
                }?;
                Ok(())
            },
        )?;
        self.frames += 1;
        Ok(())
    }

    /// Ends an output that has had all the input's frames.
    pub fn finish(&mut self) -> Result<()> {
        self.attempt(|output| {
            ensure!(
                output.frames > 0 || !output.kind.is_still(),
                "the input has no frames"
            );
            output.write_frame_count()?;
            output.draft.take().map_or(Ok(()), Draft::publish)
        })
    }

    /// Ends an output early. Its whole frames are kept, and so is any old file.
    pub fn abandon(&mut self) {
        let Some(draft) = self.draft.take().filter(|_| self.frames > 0) else {
            return;
        };
        let count = frame_count(self.frames);
        match self.attempt(|output| output.write_frame_count().and_then(|()| draft.set_aside())) {
            Ok(path) => say(format_args!(
                "kept {count} for {} in {}",
                self.name,
                path.display()
            )),
            Err(error) => say(format_args!("{error:#}")),
        }
    }

    fn write_frame_count(&mut self) -> Result<()> {
        if self.kind == Kind::Npy {
            self.file.rewind()?;
            self.file
                .write_all(&npy::header(&self.desc, self.frames)?)?;
        }
        Ok(())
    }

    /// A failure may leave part of a frame, so it deletes the draft.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        work(self).map_err(|error| {
            self.draft = None;
            error.context(format!("cannot write {}", self.name))
        })
    }
}

fn y4m_header(name: &str, header: Header) -> Result<Vec<u8>> {
    let line = header.line()?;
    let read_back = Header::read(&mut line.as_bytes())?;
    let [meant, tagged] =
        [header, read_back].map(|header| header.desc.tags().siting.unwrap_or(ChromaSiting::Left));
    let format = header.desc.format();
    if format.subsampling() != [1, 1] && meant != tagged {
        say(format_args!(
            "warning: y4m has no tag for {format} with chroma siting {meant:?}, so {name} will \
             be read as {tagged:?}: out_chroma_loc=left avoids that"
        ));
    }
    Ok(line.into_bytes())
}
