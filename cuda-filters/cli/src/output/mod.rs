//! The outputs: each turns frames into the bytes of one kind of file.

mod claims;
mod kind;
mod losses;
mod npy;
mod numbered;
mod still;
mod target;

pub use claims::Claims;
pub use kind::{Kind, container_of};
pub use losses::check_later_frame;

use std::fs::File;
use std::io::{Seek, Write};
use std::mem;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use av::{Encoder, Packet, Time, Writer};
use cuda_filters::FrameDesc;

use self::numbered::Numbered;
use self::still::Pictures;
use self::target::Draft;
use crate::input::Input;
use crate::report::{MOST_DAMAGE_WARNINGS, frame_count, warn};
use crate::route::Route;
use crate::y4m::{self, Header};

pub struct Output {
    name: String,
    body: Body,
    /// Missing for a stream and for numbered pictures, and once a file is in place or has failed.
    draft: Option<Draft>,
    frames: u64,
    /// How many warnings its writer has had.
    warning_count: u64,
}

enum Body {
    Y4m(File),
    Raw(File),
    Npy(File, FrameDesc),
    Picture(File, Pictures),
    Numbered(Numbered, Pictures, Arc<Claims>),
    Video(Box<Writer>),
    Closed,
}

/// Whether an output holds just one frame.
pub fn is_one_picture(path: &Path, kind: Kind) -> bool {
    kind.is_still() && Numbered::of(path, kind).is_none()
}

/// Whether an output is one regular file, which is written as a draft.
pub fn is_one_file(path: &Path, kind: Kind) -> bool {
    !target::is_stream(path) && Numbered::of(path, kind).is_none()
}

impl Output {
    /// Opens the output and writes its header. One that is encoded comes with its `encoder`.
    pub fn create(
        path: &Path,
        kind: Kind,
        route: &Route,
        encoder: Option<Encoder>,
        input: &Input,
        jpeg_quality: u8,
        claims: &Arc<Claims>,
    ) -> Result<Self> {
        let name = if path.as_os_str() == "-" {
            "standard output".to_owned()
        } else {
            path.display().to_string()
        };
        let (desc, pictures) = (*route.plan.output(), Pictures::new(route, jpeg_quality));
        if kind == Kind::Jpeg && pictures.metadata.icc_profile.is_none() {
            losses::warn_of_untagged_light(&name, &desc);
        }
        let mut output = Self {
            name,
            body: Body::Closed,
            draft: None,
            frames: 0,
            warning_count: 0,
        };
        output.attempt(|output| {
            if let Some(numbered) = Numbered::of(path, kind) {
                output.body = Body::Numbered(numbered, pictures, claims.clone());
                return Ok(());
            }
            let header = match kind {
                Kind::Y4m => {
                    let is_paced = route.rate != input.rate();
                    let rate = if is_paced {
                        [
                            route.rate.numerator().into(),
                            route.rate.denominator().into(),
                        ]
                    } else {
                        input.stated_rate
                    };
                    y4m_header(&output.name, Header { desc, rate })?
                }
                Kind::Npy => npy::header(&desc, 0)?,
                _ => Vec::new(),
            };
            let mut file;
            (file, output.draft) = target::open(path)?;
            file.write_all(&header)?;
            output.body = match (kind, encoder) {
                (_, Some(encoder)) => {
                    Body::Video(Box::new(start_video(&output.name, file, encoder, input)?))
                }
                (Kind::Y4m, _) => Body::Y4m(file),
                (Kind::Npy, _) => Body::Npy(file, desc),
                (Kind::Png | Kind::Jpeg, _) => Body::Picture(file, pictures),
                (Kind::Raw | Kind::Video(_), _) => Body::Raw(file),
            };
            Ok(())
        })?;
        Ok(output)
    }

    /// The writer of an output that is encoded.
    pub fn writer(&mut self) -> Option<&mut Writer> {
        match &mut self.body {
            Body::Video(writer) => Some(writer),
            _ => None,
        }
    }

    /// Makes the numbered pictures from now on those of this `route`.
    pub fn follow(&mut self, route: &Route) {
        if let Body::Numbered(_, pictures, _) = &mut self.body {
            *pictures = Pictures::new(route, pictures.jpeg_quality);
        }
    }

    /// Appends a packed frame. A picture takes the first, and no more.
    pub fn write(&mut self, frame: &[u8]) -> Result<()> {
        if matches!(self.body, Body::Picture(..)) && self.frames > 0 {
            return Ok(());
        }
        self.attempt(|output| {
            match &mut output.body {
                Body::Y4m(file) => file
                    .write_all(y4m::FRAME_LINE)
                    .and_then(|()| file.write_all(frame))?,
                Body::Raw(file) | Body::Npy(file, _) => file.write_all(frame)?,
                Body::Picture(file, pictures) => pictures.write(frame, file)?,
                Body::Numbered(numbered, pictures, claims) => {
                    numbered.write(output.frames + 1, frame, pictures, claims)?
                }
                Body::Video(_) | Body::Closed => bail!("it takes no packed frames"),
            }
            Ok(())
        })?;
        self.frames += 1;
        Ok(())
    }

    /// Appends the frame that its [writer](Self::writer) has been given.
    pub fn encode(&mut self, time: Time, duration: Time) -> Result<()> {
        self.attempt(|output| {
            Ok(output
                .writer()
                .context("it has no encoder")?
                .write(time, duration)?)
        })?;
        self.frames += 1;
        Ok(())
    }

    /// Appends a packet of another stream, if the output holds that stream.
    pub fn copy(&mut self, packet: &Packet) -> Result<()> {
        self.attempt(|output| {
            Ok(output
                .writer()
                .map_or(Ok(()), |writer| writer.copy(packet))?)
        })
    }

    /// What has gone wrong with its sound or subtitles since the last call, up to a limit in all.
    pub fn take_warnings(&mut self) -> Vec<String> {
        let mut warnings = self.writer().map(Writer::take_warnings).unwrap_or_default();
        warnings.truncate((MOST_DAMAGE_WARNINGS - self.warning_count) as usize);
        self.warning_count += warnings.len() as u64;
        warnings
            .iter()
            .map(|warning| format!("{}: {warning}", self.name))
            .collect()
    }

    /// Ends an output that has had all the input's frames. It is not in its place yet. Gives its last
    /// warnings.
    pub fn finish(&mut self) -> Result<Vec<String>> {
        self.attempt(|output| {
            let may_be_empty = matches!(output.body, Body::Y4m(_) | Body::Raw(_) | Body::Npy(..));
            ensure!(output.frames > 0 || may_be_empty, "the input has no frames");
            output.writer().map_or(Ok(()), Writer::flush)?;
            let warnings = output.take_warnings();
            output.close().map(|()| warnings)
        })
    }

    /// Puts a finished output in the place of any old file.
    pub fn publish(&mut self) -> Result<()> {
        self.attempt(|output| output.draft.take().map_or(Ok(()), Draft::publish))
    }

    /// Ends an output early. Its whole frames are kept, and so is any old file. Gives what the user
    /// must be told.
    #[must_use]
    pub fn abandon(&mut self) -> Option<String> {
        let draft = self.draft.take().filter(|_| self.frames > 0)?;
        let count = frame_count(self.frames);
        let kept = self.attempt(|output| output.close().and_then(|()| draft.set_aside()));
        Some(match kept {
            Ok(path) => format!("kept {count} for {} in {}", self.name, path.display()),
            Err(error) => format!("{error:#}"),
        })
    }

    /// Writes what the file needs to be whole.
    fn close(&mut self) -> Result<()> {
        match mem::replace(&mut self.body, Body::Closed) {
            Body::Npy(mut file, desc) => {
                file.rewind()?;
                Ok(file.write_all(&npy::header(&desc, self.frames)?)?)
            }
            Body::Video(writer) => Ok(writer.finish()?),
            _ => Ok(()),
        }
    }

    /// A failure of the file may leave part of a frame, so it deletes the draft. After that of an
    /// encoder, the file can still be finished.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        work(self).map_err(|error| {
            if error
                .downcast_ref()
                .is_none_or(|error| matches!(error, av::Error::Io(_)))
            {
                self.draft = None;
            }
            error.context(format!("cannot write {}", self.name))
        })
    }
}

fn start_video(name: &str, file: File, encoder: Encoder, input: &Input) -> Result<Writer> {
    let writer = match input.reader() {
        Some(reader) => Writer::copying(file, encoder, reader).map_err(|error| match error {
            av::Error::SoundLost { .. } => anyhow!("{error}; --audio none leaves the sound out"),
            error => error.into(),
        })?,
        None => Writer::new(file, encoder)?,
    };
    for what in writer.left_out() {
        warn(format_args!("{name} leaves out {what}"));
    }
    Ok(writer)
}

fn y4m_header(name: &str, header: Header) -> Result<Vec<u8>> {
    let line = header.line()?;
    let read_back = Header::read(&mut line.as_bytes())?;
    losses::warn_of_y4m(name, &header.desc, &read_back.desc)?;
    Ok(line.into_bytes())
}
