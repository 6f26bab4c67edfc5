//! The files that `-o` names: where each sink's bytes go, and what becomes of them after a failure.

mod claims;
mod named;
mod target;
pub mod template;

pub use claims::Claims;
pub use named::NamedOutputs;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use av::Encoder;
use media::{Kind, Route, Sink, Source};

use self::target::TemporaryFile;
use crate::input::is_url;
use crate::messages;
use crate::numbered::Numbered;
use crate::report::{MOST_DAMAGE_WARNINGS, frame_count, warn, wrong_call};
use crate::signals::{self, Abandon};

/// An output that is locked while a frame is written, so that a signal finds only whole frames.
pub type SharedOutput = Arc<Mutex<Output>>;

pub fn lock(output: &SharedOutput) -> MutexGuard<'_, Output> {
    output.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Output {
    name: String,
    body: Body,
    /// Missing for a pipe and for numbered pictures, and once a file is in place or has failed.
    temporary: Option<TemporaryFile>,
    /// How many warnings its sink has had.
    warning_count: u64,
}

enum Body {
    OneFile(Sink),
    Numbered(NumberedPictures),
}

struct NumberedPictures {
    pattern: Numbered,
    claims: Arc<Claims>,
    jpeg_quality: u8,
    written: u64,
}

/// What messages call an output.
pub fn name(path: &Path) -> String {
    match path.as_os_str() == "-" {
        true => "standard output".to_owned(),
        false => path.display().to_string(),
    }
}

/// The kind that the extension names. A pipe or a device with none gets `kind_of_pipes`.
pub fn kind_of(path: &Path, kind_of_pipes: Kind) -> Result<Kind> {
    let fault = match Kind::from_path(path) {
        Some(Kind::Npy) if target::is_stream(path) => {
            "npy must be a regular file, as its header counts the frames"
        }
        Some(kind) => return Ok(kind),
        None if target::is_stream(path) => return Ok(kind_of_pipes),
        None => {
            "the extensions are .mp4, .mov, .mkv, .webm, .ts, .y4m, .png, .jpg, .npy, .raw and .yuv. \
             Encode anything else with FFmpeg:\n  cuframe ... -o - | ffmpeg -i - FILE"
        }
    };
    Err(wrong_call(format_args!(
        "cannot write {}: {fault}",
        path.display()
    )))
}

/// A URL would otherwise be taken for folders that are to be made.
pub fn refuse_url(path: &Path) -> Result<()> {
    let name = path.to_string_lossy();
    if is_url(&name) {
        return Err(wrong_call(format_args!(
            "cannot write {name}: an output is a file or a pipe, not a URL"
        )));
    }
    Ok(())
}

/// Whether an output holds just one frame.
pub fn is_one_picture(path: &Path, kind: Kind) -> bool {
    kind.is_still() && Numbered::of(path, kind).is_none()
}

/// Makes the folder of the first picture of each numbered output, if there is none.
pub fn make_numbered_folders(paths: &[&Path], kinds: &[Kind]) -> Result<()> {
    let outputs = paths.iter().zip(kinds);
    outputs
        .filter_map(|(path, &kind)| Numbered::of(path, kind))
        .try_for_each(|pattern| template::make_folder(&pattern.path(1)))
}

impl Output {
    /// Opens the output and writes its header. One that is encoded comes with its `encoder`.
    pub fn create(
        path: &Path,
        route: &Route,
        encoder: Option<Encoder>,
        source: &Source,
        jpeg_quality: u8,
        claims: &Arc<Claims>,
    ) -> Result<SharedOutput> {
        let name = name(path);
        let share = |body, temporary| {
            Arc::new(Mutex::new(Self {
                name: name.clone(),
                body,
                temporary,
                warning_count: 0,
            }))
        };
        if let Some(pattern) = Numbered::of(path, route.kind()) {
            let pictures = NumberedPictures {
                pattern,
                claims: claims.clone(),
                jpeg_quality,
                written: 0,
            };
            return Ok(share(Body::Numbered(pictures), None));
        }
        let open = || {
            let (file, temporary) = target::open(path)?;
            let sink = match encoder {
                Some(encoder) => Sink::video(file, encoder, source),
                None => Sink::new(file, route),
            };
            let sink = sink.map_err(messages::of_starting)?;
            for what in sink.left_out() {
                warn(format_args!("{name} leaves out {what}"));
            }
            Ok(share(
                Body::OneFile(sink.with_jpeg_quality(jpeg_quality)),
                temporary,
            ))
        };
        // Opening a pipe may block for good, and no signal must wait for that.
        let output = match target::is_stream(path) {
            true => open(),
            false => signals::guard(open),
        };
        output.with_context(|| format!("cannot write {name}"))
    }

    /// Lends `work` the sink of the next frame, which has come along `route`. Gives what has gone
    /// wrong with the audio or the subtitles meanwhile.
    pub fn with_sink(
        &mut self,
        route: &Route,
        work: impl FnOnce(&mut Sink) -> media::Result<()>,
    ) -> Result<Vec<String>> {
        let outcome = match &mut self.body {
            Body::OneFile(sink) => work(sink)
                .map(|()| sink.take_warnings())
                .map_err(Into::into),
            Body::Numbered(pictures) => pictures.write_next(route, work).map(|()| Vec::new()),
        };
        self.conclude(outcome)
    }

    /// Ends an output that has had all the input's frames. It is not in its place yet. Gives its last
    /// warnings.
    pub fn finish(&mut self) -> Result<Vec<String>> {
        let outcome = match &mut self.body {
            Body::OneFile(sink) => sink.finish(),
            Body::Numbered(pictures) if pictures.written == 0 => Err(media::Error::NothingWritten),
            Body::Numbered(_) => Ok(Vec::new()),
        };
        self.conclude(outcome.map_err(Into::into))
    }

    /// Puts a finished output in the place of any old file.
    pub fn publish(&mut self) -> Result<()> {
        let published = self.temporary.take().map_or(Ok(()), TemporaryFile::publish);
        published.with_context(|| format!("cannot write {}", self.name))
    }

    /// Names this output in the warnings of its sink, up to a limit in all, or else in the error.
    ///
    /// A failure of the file may leave part of a frame, so it deletes the temporary file. After a
    /// failure of the encoder, the file can still be finished.
    fn conclude(&mut self, outcome: Result<Vec<av::Warning>>) -> Result<Vec<String>> {
        let mut warnings = outcome.map_err(|error| {
            if matches!(error.downcast_ref(), Some(media::Error::Io(_))) {
                self.temporary = None;
            }
            error.context(format!("cannot write {}", self.name))
        })?;
        warnings.truncate((MOST_DAMAGE_WARNINGS - self.warning_count) as usize);
        self.warning_count += warnings.len() as u64;
        Ok(Vec::from_iter(
            warnings
                .iter()
                .map(|warning| format!("{}: {warning}", self.name)),
        ))
    }
}

impl Abandon for Output {
    fn abandon(&mut self) -> Option<String> {
        let Body::OneFile(sink) = &mut self.body else {
            return None;
        };
        let temporary = self.temporary.take().filter(|_| sink.frames() > 0)?;
        let count = frame_count(sink.frames());
        let finished = sink.finish().map_err(anyhow::Error::from);
        Some(match finished.and_then(|_| temporary.set_aside()) {
            Ok(path) => format!("kept {count} for {} in {}", self.name, path.display()),
            Err(error) => format!("cannot write {}: {error:#}", self.name),
        })
    }
}

impl NumberedPictures {
    /// Has `work` write one picture, which takes the place of an old one only once it is whole.
    fn write_next(
        &mut self,
        route: &Route,
        work: impl FnOnce(&mut Sink) -> media::Result<()>,
    ) -> Result<()> {
        let path = self.pattern.path(self.written + 1);
        let write = || {
            if self.written > 0 {
                // The number may be in the folder's name.
                template::make_folder(&path)?;
                self.claims.take_later(&path)?;
            }
            let (file, temporary) = target::open(&path)?;
            let mut sink = Sink::new(file, route)?.with_jpeg_quality(self.jpeg_quality);
            work(&mut sink)?;
            sink.finish()?;
            temporary.map_or(Ok(()), TemporaryFile::publish)
        };
        // A pipe may block for good, and no signal must wait for that.
        let written = match target::is_stream(&path) {
            true => write(),
            false => signals::guard_picture(write),
        };
        written.with_context(|| path.display().to_string())?;
        self.written += 1;
        Ok(())
    }
}
