//! Writing: from frames with their times to a video file.

mod canvas;
mod choice;
mod copied;
mod encoder;
mod muxer;
mod settings;

pub use encoder::Encoder;
pub use settings::{Settings, Video};

use std::fs::File;
use std::{fmt, mem};

use cuda_filters::FrameMut;

use self::copied::Copied;
use self::muxer::Muxer;
use crate::io::Channel;
use crate::{Packet, Reader, Result, Time};

/// A video file that is being written. It may move between threads, and every call blocks.
///
/// Only [`Self::finish`] makes the file whole: a writer that is dropped leaves it as it stands.
pub struct Writer {
    muxer: Muxer,
    encoder: Encoder,
    copied: Copied,
}

impl Writer {
    /// Starts a file that holds just the encoder's video. `file` may be a pipe, and an mp4 or a mov
    /// is then written in fragments.
    pub fn new(file: File, encoder: Encoder) -> Result<Self> {
        Self::start(file, encoder, None)
    }

    /// As [`Self::new`], with the titles, chapters and cover art of `reader`. If that was made
    /// [`with_other_streams`](Reader::with_other_streams), the file also has its sound and subtitles,
    /// whose packets go to [`Self::copy`].
    pub fn copying(file: File, encoder: Encoder, reader: &Reader) -> Result<Self> {
        Self::start(file, encoder, Some(reader))
    }

    fn start(file: File, encoder: Encoder, reader: Option<&Reader>) -> Result<Self> {
        let mut muxer = Muxer::new(Channel::File(file), &encoder)?;
        let copied = reader.map(|reader| Copied::add(&mut muxer, &encoder, reader));
        let mut copied = copied.transpose()?.unwrap_or_default();
        muxer.write_header()?;
        for (index, cover) in mem::take(&mut copied.covers) {
            muxer.write(index, cover)?;
        }
        Ok(Self {
            muxer,
            encoder,
            copied,
        })
    }

    /// What the reader has and this file does not, such as "stream 2 (subtitle, subrip)".
    pub fn left_out(&self) -> &[String] {
        &self.copied.left_out
    }

    /// The next frame, for a converter to write whole. It is as [`Encoder::desc`] says, and may be
    /// in device memory if the encoder has a GPU.
    pub fn frame(&mut self) -> Result<FrameMut<'_>> {
        self.encoder.canvas.view_mut()
    }

    /// Encodes what was last written to [`Self::frame`], to be shown from `time` on. Calling it again
    /// repeats that frame.
    pub fn write(&mut self, time: Time, duration: Time) -> Result<()> {
        self.encoder.send(time, duration)?;
        self.write_ready_packets()
    }

    /// Writes a packet from the reader, unless its stream is [left out](Self::left_out).
    pub fn copy(&mut self, packet: &Packet) -> Result<()> {
        match self.copied.streams.get(&packet.stream()) {
            Some(&index) => self
                .muxer
                .write(index, Packet::sharing(&packet.raw, packet.tick)?),
            None => Ok(()),
        }
    }

    /// Writes the frames that the encoder still holds, and the file's index.
    pub fn finish(mut self) -> Result<()> {
        self.encoder.flush()?;
        self.write_ready_packets()?;
        self.muxer.finish()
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
