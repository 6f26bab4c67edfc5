//! Turns frames into the bytes of one file.

use std::fs::File;
use std::io::{Seek, Write};
use std::{fmt, mem};

use av::{Encoder, Packet, Time, Writer};
use cuda_filters::{FrameDesc, FrameMut};

use crate::error::{Error, Result, ensure};
use crate::formats::{npy, still, y4m};
use crate::route::{Kind, Route};
use crate::source::{Source, Timing};

const DEFAULT_JPEG_QUALITY: u8 = 90;

/// A file that is being written. It may move between threads, and every call blocks.
///
/// Only [`Self::finish`] makes the file whole. After [`Error::Io`] the file may end in part of a
/// frame. After any other error it can still be finished, and then has all that came before.
pub struct Sink {
    body: Body,
    desc: FrameDesc,
    jpeg_quality: u8,
    frames: u64,
}

enum Body {
    Y4m(File),
    Raw(File),
    Npy(File),
    Png(File, still::Header),
    Jpeg(File, still::Header),
    Video(Box<Writer>),
    Finished,
}

impl Sink {
    /// Starts any kind of file but a video, for the frames of `route`. `file` may be a pipe, unless
    /// the kind is npy, whose header counts the frames.
    pub fn new(mut file: File, route: &Route) -> Result<Self> {
        let desc = *route.plan().output();
        let picture_header = || still::Header {
            desc: route.picture_desc(),
            metadata: route.kept_metadata(),
        };
        let body = match route.kind() {
            Kind::Y4m => {
                file.write_all(route.y4m_header().line()?.as_bytes())?;
                Body::Y4m(file)
            }
            Kind::Npy => {
                file.write_all(&npy::header(&desc, 0)?)?;
                Body::Npy(file)
            }
            Kind::Raw => Body::Raw(file),
            Kind::Png => Body::Png(file, picture_header()),
            Kind::Jpeg => Body::Jpeg(file, picture_header()),
            Kind::Video(_) => return Err(Error::Misuse("a video's sink needs its encoder")),
        };
        Ok(Self::with_body(body, desc))
    }

    /// Starts a video, with the [encoder of its route](Route::open_encoder). It gets the metadata of
    /// `source`, and its audio and subtitles if that [gives them](crate::SourceOptions::with_other_streams).
    pub fn video(file: File, encoder: Encoder, source: &Source) -> Result<Self> {
        let desc = *encoder.desc();
        let writer = match source.video_reader() {
            Some(reader) => Writer::copying(file, encoder, reader)?,
            None => Writer::new(file, encoder)?,
        };
        Ok(Self::with_body(Body::Video(Box::new(writer)), desc))
    }

    fn with_body(body: Body, desc: FrameDesc) -> Self {
        Self {
            body,
            desc,
            jpeg_quality: DEFAULT_JPEG_QUALITY,
            frames: 0,
        }
    }

    /// This sink with another quality than 90 for a JPEG, from 1 to 100.
    #[must_use]
    pub fn with_jpeg_quality(self, jpeg_quality: u8) -> Self {
        Self {
            jpeg_quality,
            ..self
        }
    }

    /// How many frames it has had.
    pub fn frames(&self) -> u64 {
        self.frames
    }

    /// Appends a packed frame to anything but a video. A PNG or a JPEG holds only one.
    pub fn write(&mut self, frame: &[u8]) -> Result<()> {
        let given = frame.len();
        let needed = self.desc.packed_bytes();
        ensure!(
            given == needed,
            cuda_filters::Error::PackedLength { given, needed }
        );
        match &mut self.body {
            Body::Y4m(file) => {
                file.write_all(y4m::FRAME_LINE)?;
                file.write_all(frame)?;
            }
            Body::Raw(file) | Body::Npy(file) => file.write_all(frame)?,
            Body::Png(..) | Body::Jpeg(..) if self.frames > 0 => {
                return Err(Error::Misuse(
                    "a PNG or a JPEG holds only one frame: give its route a frame limit of 1",
                ));
            }
            Body::Png(file, header) => header.write_png(frame, file)?,
            Body::Jpeg(file, header) => header.write_jpeg(frame, self.jpeg_quality, file)?,
            Body::Video(_) => return Err(Error::Misuse("a video takes no packed frames")),
            Body::Finished => return Err(Error::Misuse("the file is already finished")),
        }
        self.frames += 1;
        Ok(())
    }

    /// The next frame of a video, for a converter to write whole. It may be in device memory.
    pub fn encoder_frame(&mut self) -> Result<FrameMut<'_>> {
        Ok(self.require_writer()?.frame()?)
    }

    /// Appends what was last written to [`Self::encoder_frame`]. Calling it again repeats that frame.
    pub fn encode(&mut self, timing: Timing) -> Result<()> {
        self.require_writer()?.write(timing.time, timing.duration)?;
        self.frames += 1;
        Ok(())
    }

    /// Appends a packet of audio or subtitles, if the file holds that stream.
    pub fn copy(&mut self, packet: &Packet) -> Result<()> {
        Ok(self.writer().map_or(Ok(()), |writer| writer.copy(packet))?)
    }

    /// Cuts the audio, the subtitles and the chapters at `time`, for a video that ends before its source.
    pub fn end_at(&mut self, time: Time) {
        if let Some(writer) = self.writer() {
            writer.end_at(time);
        }
    }

    /// What a video's source has and this file does not, each with its cause.
    pub fn left_out(&self) -> &[String] {
        match &self.body {
            Body::Video(writer) => writer.left_out(),
            _ => &[],
        }
    }

    /// What has gone wrong with the audio or the subtitles since the last call. Writing has gone on.
    pub fn take_warnings(&mut self) -> Vec<av::Warning> {
        self.writer().map(Writer::take_warnings).unwrap_or_default()
    }

    /// Writes what the file needs to be whole, closes it, and gives the last warnings. A second call
    /// does nothing.
    pub fn finish(&mut self) -> Result<Vec<av::Warning>> {
        match mem::replace(&mut self.body, Body::Finished) {
            Body::Png(..) | Body::Jpeg(..) | Body::Video(_) if self.frames == 0 => {
                Err(Error::NothingWritten)
            }
            Body::Npy(mut file) => {
                file.rewind()?;
                file.write_all(&npy::header(&self.desc, self.frames)?)?;
                Ok(Vec::new())
            }
            Body::Video(mut writer) => {
                let flushed = writer.flush();
                let warnings = writer.take_warnings();
                match (flushed, writer.finish()) {
                    // The caller must learn of a failure of the file, even after one of the encoder.
                    (_, Err(av::Error::Io(error))) => Err(error.into()),
                    (flushed, finished) => Ok(flushed.and(finished).map(|()| warnings)?),
                }
            }
            _ => Ok(Vec::new()),
        }
    }

    fn writer(&mut self) -> Option<&mut Writer> {
        match &mut self.body {
            Body::Video(writer) => Some(writer),
            _ => None,
        }
    }

    fn require_writer(&mut self) -> Result<&mut Writer> {
        self.writer()
            .ok_or(Error::Misuse("the file has no open encoder"))
    }
}

impl fmt::Debug for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sink")
            .field("desc", &self.desc)
            .field("frames", &self.frames)
            .finish_non_exhaustive()
    }
}
