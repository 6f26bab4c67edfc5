//! Reading: from a container's packets to frames with their times.
//!
//! Packets pass from `input` through `demuxer`, `timeline` and `source`. Those of the video then go
//! through `decoding` and `cadence`, and the rest wait for the video in `others`. `decoding` has one
//! `video` decoder, or reads `ahead` for a `pool` of them. `indexed` gives that pool chosen frames.

mod ahead;
mod audio;
mod bitstream;
mod cadence;
mod decoder;
mod decoding;
mod demuxer;
mod download;
mod empties;
mod ending;
mod floats;
mod frame;
mod handover;
mod history;
mod indexed;
mod input;
mod item;
mod on_gpu;
mod open;
mod others;
mod patience;
mod picture;
mod pool;
mod rate;
mod repack;
mod seek;
mod selection;
mod source;
mod spool;
mod steps;
mod survey;
mod timeline;
mod track;
mod video;

pub(crate) use demuxer::Demuxer;
pub use download::Download;
pub use frame::Frame;
pub use indexed::{IndexedVideo, OpenRun, Recipient, VideoFile};
pub use item::Item;
pub use picture::PictureDecoder;
pub use pool::{DecoderLimits, Decoders};

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use cuda_core::Stream;
use cuda_filters::Ratio;

use self::cadence::Cadence;
use self::decoding::Decoding;
use self::frame::RawFrame;
use self::on_gpu::Dropped;
use self::others::Others;
use self::source::Source;
use crate::packet::Part;
use crate::{Error, Hdr, Result, Time};

/// How long a frame is shown if neither it nor its file says.
const USUAL_DURATION: Duration = Duration::from_millis(40);

/// An input, as an iterator over its [`Item`]s. It may move between threads.
///
/// It reads the best video: never cover art. Times count from the start of the input, whatever its
/// own clock says. Each call of `next` blocks. An error comes after all that could be read, and is
/// the last item.
pub struct Reader {
    source: Source,
    stream: Option<Stream>,
    dropped: Dropped<RawFrame>,
    /// It is opened with the first item.
    video: Option<Decoding>,
    /// Whether the video has given all the frames of its packets so far.
    needs_packet: bool,
    /// `Some` if several decoders may be used.
    limits: Option<DecoderLimits>,
    wanted: Option<Arc<dyn Fn(Time, Time) -> bool + Send + Sync>>,
    /// Each frame has the damage that was found in it.
    cadence: Cadence<(Frame, Option<String>)>,
    others: Others,
    ready: VecDeque<Item>,
    /// The error that ends the items.
    failure: Option<Error>,
    phase: Phase,
    /// The input's time that the user counts from. All other times here count from the input's start.
    origin: Time,
    part: Part,
    /// What the frames' times count.
    tick: Ratio,
    /// The time and duration of the last frame that was given or dropped.
    last: Option<[Time; 2]>,
    /// How many frames have been decoded since the last seek.
    decoded_frames: u64,
    /// The time of the video's last packet.
    position: Time,
    pub(crate) seen: Seen,
}

/// What the frames so far have shown.
#[derive(Default)]
pub(crate) struct Seen {
    /// The last frame's.
    hdr: Hdr,
    has_unknown_matrix: bool,
    has_fallen_back: bool,
    pub has_captions: bool,
    pub has_hdr10_plus: bool,
    /// FFmpeg's `AVStereo3D`, if the video's own stream says that it is 3D.
    pub stereo: Option<Vec<u8>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// The next step goes to a key frame before this time.
    Seeking(Time),
    /// That has been done for this time. The first frame will show whether it was early enough.
    Landing(Time),
    Reading,
    /// The video has reached the part's end, but the other streams may not have.
    PastEnd,
    /// Nothing more is read.
    Done,
}

impl Reader {
    fn new(demuxer: Demuxer) -> Self {
        let interval = demuxer
            .frame_rate()
            .map(|rate| Time::new(1, rate.inverse()));
        Self {
            tick: demuxer.video().tick(),
            source: Source::new(demuxer),
            stream: None,
            dropped: Dropped::default(),
            video: None,
            needs_packet: false,
            limits: None,
            wanted: None,
            cadence: Cadence::new(interval.unwrap_or(USUAL_DURATION.into())),
            others: Others::default(),
            ready: VecDeque::new(),
            failure: None,
            phase: Phase::Reading,
            origin: Time::ZERO.precise(),
            part: Part::default(),
            last: None,
            decoded_frames: 0,
            position: Time::ZERO,
            seen: Seen::default(),
        }
    }

    /// This reader, decoding on the NVDEC of `stream`'s GPU. The frames stay there, and are ordered
    /// on `stream`. A video that NVDEC cannot take is decoded in software, after one
    /// [`Warning::SoftwareDecoding`](crate::Warning::SoftwareDecoding). Call it before the first item.
    #[must_use]
    pub fn with_gpu(self, stream: &Stream) -> Self {
        Self {
            stream: Some(stream.clone()),
            ..self
        }
    }

    /// This reader, also giving the packets of the video's own audio, subtitles and captions, for a
    /// [`Writer`](crate::Writer). Audio and subtitles come after the first frame that is not earlier
    /// than they are. Call it before the first item.
    #[must_use]
    pub fn with_other_streams(mut self) -> Self {
        self.source.demuxer.want_others();
        self
    }

    /// This reader, cutting the video at its key frames and decoding the pieces at once where that is
    /// faster: on a GPU with several NVDEC units, or when frames are [skipped](Self::skip_frames). The
    /// items are the same, but each decoder has a stream of its own: use [`Frame::view_on`]. A pipe, and a stream that cannot be cut safely, keep one decoder.
    #[must_use]
    pub fn with_decoders(self, limits: DecoderLimits) -> Self {
        Self {
            limits: Some(limits),
            ..self
        }
    }

    /// Lets a reader [with several decoders](Self::with_decoders) leave out the frames that `is_wanted`
    /// refuses. That is given a frame's time and the next one's. Call it by the first frame.
    ///
    /// Other frames may come too, and the first and the last always do. A frame then lasts until the
    /// next that is given, and damage in what is not decoded goes unnoticed. A reader with other
    /// streams leaves out nothing.
    pub fn skip_frames(&mut self, is_wanted: impl Fn(Time, Time) -> bool + Send + Sync + 'static) {
        self.wanted = Some(Arc::new(is_wanted));
    }

    /// The usual frames a second, if the input says. Each frame has its own time all the same.
    pub fn frame_rate(&self) -> Option<Ratio> {
        self.demuxer().frame_rate()
    }

    /// When the input ends, if it says, or the part that was asked for.
    pub fn duration(&self) -> Option<Time> {
        let end = self.part.until(self.demuxer().duration()).end?;
        Some(end.precise() - self.origin)
    }

    /// FFmpeg's decoder and where it ran, such as "hevc on NVDEC", once a frame has been given.
    pub fn decoder(&self) -> Option<String> {
        self.last.and(self.video.as_ref()).map(Decoding::name)
    }

    /// Makes the next frame the first whose time is `time` or later. If `time` lies in a frame that is
    /// held for several intervals, that frame comes first, with this time. A pipe can only go
    /// forward, by decoding all that lies between.
    pub fn seek(&mut self, time: Time) -> Result<()> {
        let start = self.origin + time;
        if self.demuxer().input.can_seek() {
            self.ready.clear();
            (self.last, self.failure, self.phase) = (None, None, Phase::Seeking(start));
        } else if self
            .last
            .is_some_and(|[last, _]| last >= start.with_tick(self.tick))
            || self.phase != Phase::Reading
        {
            return Err(Error::CannotGoBack(time));
        }
        self.part.start = Some(start);
        Ok(())
    }

    /// As [`Self::seek`], and times then count from `time`, those of chapters too. Call it before the
    /// first item.
    pub fn start_at(&mut self, time: Time) -> Result<()> {
        self.origin = self.origin + time;
        // An AVI's tick is a whole frame, and rounding to that would put the audio out of step.
        let parts = (self.tick.value() * 1000.0).ceil() as u64;
        if self.origin.with_tick(self.tick) != self.origin {
            let seconds = self.tick.numerator().into();
            let ticks = u64::from(self.tick.denominator());
            self.tick = Ratio::new(seconds, ticks.saturating_mul(parts)).unwrap_or(self.tick);
        }
        self.seek(Time::ZERO)
    }

    /// Drops all frames and packets from `time` on, and stops reading there.
    pub fn end_at(&mut self, time: Time) {
        self.part.end = Some(self.origin + time);
    }

    pub(crate) fn demuxer(&self) -> &Demuxer {
        &self.source.demuxer
    }

    pub(crate) fn origin(&self) -> Time {
        self.origin
    }

    pub(crate) fn is_from_start(&self) -> bool {
        self.part.is_from_start()
    }

    /// The part that is read, by the user's times.
    pub(crate) fn part(&self) -> Part {
        Part {
            start: Some(self.part.start.unwrap_or(self.origin) - self.origin),
            end: self.part.end.map(|end| end - self.origin),
        }
    }
}

impl Iterator for Reader {
    type Item = Result<Item>;

    fn next(&mut self) -> Option<Result<Item>> {
        loop {
            if let Some(item) = self.ready.pop_front() {
                return Some(Ok(item));
            }
            match self.step() {
                Ok(true) => {}
                Ok(false) => return self.failure.take().map(Err),
                Err(error) => self.fail(error),
            }
        }
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader")
            .field("position", &self.position)
            .finish_non_exhaustive()
    }
}
