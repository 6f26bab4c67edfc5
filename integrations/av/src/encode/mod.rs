//! Writing: from frames with their times to a video file.

mod audio;
mod audio_format;
mod canvas;
mod captions;
mod chapters;
mod choice;
mod copied;
mod encoder;
mod format;
mod interleaver;
mod metadata;
mod muxer;
mod samples;
mod settings;
mod text;
mod timing;
mod tracks;

pub use encoder::Encoder;
pub use settings::{Audio, Metadata, Settings, Video};

use std::fs::File;
use std::{fmt, mem};

use cuda_filters::FrameMut;

use self::chapters::Chapter;
use self::muxer::Muxer;
use self::tracks::Tracks;
use crate::io::Channel;
use crate::packet::Part;
use crate::{Container, Packet, Reader, Result, Time, Warning};

/// A video file that is being written. It may move between threads, and every call blocks.
///
/// Only [`Self::finish`] makes the file whole: a writer that is dropped leaves it as it stands. It
/// may be finished after any error but one of the file itself, and then has all that came before.
pub struct Writer {
    muxer: Muxer,
    encoder: Encoder,
    tracks: Tracks,
    /// Those that are written at the end, when the length is known.
    chapters: Vec<Chapter>,
    end: Option<Time>,
    /// When the latest frame or packet ends.
    reached: Time,
    /// The time of the last frame. A reader has given all subtitles up to there.
    last_time: Time,
    is_flushed: bool,
}

impl Writer {
    /// Starts a file that holds just the encoder's video. An mp4 or a mov gets its index at the
    /// front. `file` may be a pipe, and those are then written in fragments.
    pub fn new(file: File, encoder: Encoder) -> Result<Self> {
        Self::start(file, encoder, None)
    }

    /// As [`Self::new`], with the metadata, chapters and cover art of `reader`, which should have
    /// given its first frame. If that was made [`with_other_streams`](Reader::with_other_streams), the
    /// file also has its audio, subtitles and captions, whose packets go to [`Self::copy`].
    pub fn copying(file: File, encoder: Encoder, reader: &Reader) -> Result<Self> {
        Self::start(file, encoder, Some(reader))
    }

    fn start(file: File, mut encoder: Encoder, reader: Option<&Reader>) -> Result<Self> {
        let mut muxer = Muxer::new(Channel::File(file), &encoder)?;
        let mut tracks = Tracks::default();
        let mut chapters = Vec::new();
        if let Some(reader) = reader {
            tracks = Tracks::add(&mut muxer, &encoder, reader)?;
            tracks
                .left_out
                .extend(metadata::carry(&mut muxer, &mut encoder, reader)?);
            if encoder.settings.metadata != Metadata::None {
                chapters = chapters::read(reader);
            }
        }
        tracks.left_out.extend(metadata::lost_hdr(&encoder));
        if muxer.container == Container::Ts && !mem::take(&mut chapters).is_empty() {
            tracks
                .left_out
                .push("the chapters: ts cannot hold them".to_owned());
        }
        if !muxer.can_seek() {
            chapters::write(&mut muxer, mem::take(&mut chapters), None)?;
        }
        muxer.write_header()?;
        tracks.start(&mut muxer)?;
        Ok(Self {
            muxer,
            encoder,
            tracks,
            chapters,
            end: None,
            reached: Time::ZERO,
            last_time: Time::ZERO,
            is_flushed: false,
        })
    }

    /// What the reader has and this file does not, each with its cause, such as
    /// "stream 2 (subtitle, subrip): ts holds no text subtitles".
    pub fn left_out(&self) -> &[String] {
        &self.tracks.left_out
    }

    /// What has gone wrong with audio or subtitles since the last call. Writing has gone on.
    pub fn take_warnings(&mut self) -> Vec<Warning> {
        mem::take(&mut self.muxer.warnings)
    }

    /// The next frame, for a converter to write whole. It is as [`Encoder::desc`] says, and may be
    /// in device memory if the encoder has a GPU.
    pub fn frame(&mut self) -> Result<FrameMut<'_>> {
        self.encoder.canvas.view_mut()
    }

    /// Encodes what was last written to [`Self::frame`], to be shown from `time` on. Calling it again
    /// repeats that frame.
    pub fn write(&mut self, time: Time, duration: Time) -> Result<()> {
        let end = time + duration;
        let captions = self
            .tracks
            .captions
            .as_mut()
            .map(|captions| captions.take(end));
        self.encoder
            .send(time, duration, &captions.unwrap_or_default())?;
        self.reached = self.reached.max(end);
        self.tracks
            .reach(mem::replace(&mut self.last_time, time), &mut self.muxer)?;
        self.write_ready_packets()
    }

    /// Writes a packet from the reader, unless its stream is [left out](Self::left_out). It is
    /// converted if the container needs that.
    pub fn copy(&mut self, packet: &Packet) -> Result<()> {
        self.reached = self
            .reached
            .max(packet.span().map_or(Time::ZERO, |span| span.end));
        self.tracks.accept(packet, self.end, &mut self.muxer)
    }

    /// Cuts the audio, subtitles and chapters at `time`, for a file that ends before its reader does.
    pub fn end_at(&mut self, time: Time) {
        self.end = Some(time);
        self.muxer
            .interleaver
            .cut_subtitles(Part::default().until(self.end));
    }

    /// Writes what the encoders still hold, after which it takes no more frames or packets. Call it
    /// before [`Self::finish`] to get the last [warnings](Self::take_warnings).
    pub fn flush(&mut self) -> Result<()> {
        if mem::replace(&mut self.is_flushed, true) {
            return Ok(());
        }
        // Each step is taken even if the last one failed, so that the file keeps all it can.
        let video = self
            .encoder
            .flush()
            .and_then(|()| self.write_ready_packets());
        let others = self.tracks.finish(self.end, &mut self.muxer);
        video.and(others).and(self.muxer.flush())
    }

    /// Writes what the encoders still hold, and the file's index.
    pub fn finish(mut self) -> Result<()> {
        let flushed = self.flush();
        chapters::write(
            &mut self.muxer,
            self.chapters,
            self.end.or(Some(self.reached)),
        )?;
        flushed.and(self.muxer.finish())
    }

    fn write_ready_packets(&mut self) -> Result<()> {
        while let Some(packet) = self.encoder.receive()? {
            self.muxer.write(0, packet)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer")
            .field("encoder", &self.encoder)
            .finish_non_exhaustive()
    }
}
