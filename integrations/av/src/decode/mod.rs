//! Reading: from a container's packets to frames with their times.

mod decoder;
mod demuxer;
mod frame;
mod item;
mod jumps;
mod open;
mod repack;
mod streams;
mod video;

pub(crate) use demuxer::Demuxer;
pub use frame::Frame;
pub use item::{Item, Warning};

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use av_sys::{AV_FRAME_FLAG_CORRUPT, AVFrame, AVMEDIA_TYPE_SUBTITLE};
use cuda_core::Stream;
use cuda_filters::Ratio;

use self::decoder::{Failure, Received};
use self::demuxer::Read;
use self::video::VideoDecoder;
use crate::raw::{Fields, Owned};
use crate::{Error, Hdr, Packet, Result, Time, tags};

/// How far a file's sound may lie behind its video. So much more is read past the end of a part.
const MOST_LAG: Duration = Duration::from_secs(2);

/// How long a frame is shown if neither it nor its file says.
const USUAL_DURATION: Duration = Duration::from_millis(40);

/// An input, as an iterator over its [`Item`]s. It may move between threads.
///
/// It reads the main video: never cover art. Times count from the start of the input, whatever its
/// own clock says. Each call of `next` blocks. After an error there are no more items.
pub struct Reader {
    demuxer: Demuxer,
    stream: Option<Stream>,
    /// It is opened with the first item.
    video: Option<VideoDecoder>,
    ready: VecDeque<Item>,
    /// What comes before `start`, or from `end` on, is dropped.
    start: Option<Time>,
    end: Option<Time>,
    /// The last frame's time and duration, even if it was dropped.
    last: Option<[Time; 2]>,
    /// The time of the last packet that was read.
    position: Time,
    phase: Phase,
    /// The last frame's.
    hdr: Hdr,
    has_warned_of_matrix: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Reading,
    /// The decoder has had its last packet.
    Draining {
        is_cut_off: bool,
    },
    /// The video has reached `end`, but the other streams may not have.
    PastEnd,
    Done,
}

impl Reader {
    fn new(demuxer: Demuxer) -> Self {
        Self {
            demuxer,
            stream: None,
            video: None,
            ready: VecDeque::new(),
            start: None,
            end: None,
            last: None,
            hdr: Hdr::default(),
            position: Time::ZERO,
            phase: Phase::Reading,
            has_warned_of_matrix: false,
        }
    }

    /// This reader, decoding on the NVDEC of `stream`'s GPU. The frames stay there, and are ordered
    /// on `stream`. A video that NVDEC cannot take is decoded in software, after one
    /// [`Warning::SoftwareDecoding`]. Call it before the first item.
    #[must_use]
    pub fn with_gpu(self, stream: &Stream) -> Self {
        Self {
            stream: Some(stream.clone()),
            ..self
        }
    }

    /// This reader, also giving the packets of sound and subtitles, for a [`Writer`](crate::Writer)
    /// to copy. Call it before the first item.
    #[must_use]
    pub fn with_other_streams(mut self) -> Self {
        self.demuxer.select(true);
        self
    }

    /// The usual frames a second, if the input says. Each frame has its own time all the same.
    pub fn frame_rate(&self) -> Option<Ratio> {
        self.demuxer.frame_rate()
    }

    /// When the input ends, if it says, or the part that was asked for.
    pub fn duration(&self) -> Option<Time> {
        self.demuxer.end().into_iter().chain(self.end).min()
    }

    /// FFmpeg's decoder and where it ran, such as "hevc on NVDEC", once a frame has been given.
    pub fn decoder(&self) -> Option<String> {
        self.last.and(self.video.as_ref()).map(VideoDecoder::name)
    }

    /// Makes the next frame the first whose time is `time` or later. A pipe can only go forward, by
    /// decoding all that lies between.
    pub fn seek(&mut self, time: Time) -> Result<()> {
        let has_passed =
            self.last.is_some_and(|[last, _]| last >= time) || self.phase != Phase::Reading;
        if self.demuxer.seek(time)? || has_passed && self.demuxer.rewind()? {
            self.video.iter_mut().for_each(VideoDecoder::reset);
            self.ready.clear();
            (self.last, self.position, self.phase) = (None, time, Phase::Reading);
        } else if has_passed {
            return Err(Error::CannotGoBack(time));
        }
        self.start = Some(time);
        Ok(())
    }

    /// As [`Self::seek`], and times then count from `time`, those of chapters too. Call it before the
    /// first item.
    pub fn start_at(&mut self, time: Time) -> Result<()> {
        self.demuxer.origin = self.demuxer.origin + time;
        self.seek(Time::ZERO)
    }

    /// Drops all frames and packets from `time` on, and stops reading there.
    pub fn end_at(&mut self, time: Time) {
        self.end = Some(time);
    }

    pub(crate) fn demuxer(&self) -> &Demuxer {
        &self.demuxer
    }

    pub(crate) fn end(&self) -> Option<Time> {
        self.end
    }

    /// Does a little work, which may make items ready.
    fn advance(&mut self) -> Result<()> {
        if self.phase == Phase::PastEnd {
            return self.read_past_end();
        }
        let mut video = match self.video.take() {
            Some(video) => video,
            None => VideoDecoder::new(&self.demuxer, self.stream.as_ref())?,
        };
        let outcome = match video.receive(&self.demuxer) {
            Ok(Received::Frame(frame)) => self.accept_frame(&mut video, frame),
            Ok(Received::NeedsPacket) => self.feed(&mut video),
            Ok(Received::Failure(failure)) => self.accept_failure(failure),
            Ok(Received::End) => self.finish(&video),
            Err(error) => Err(error),
        };
        self.video = Some(video);
        outcome
    }

    fn feed(&mut self, video: &mut VideoDecoder) -> Result<()> {
        let packet = match self.demuxer.read()? {
            Read::Packet(packet) if self.demuxer.is_video(&packet) => {
                self.position = packet.time().unwrap_or(self.position);
                Some(packet)
            }
            Read::Packet(packet) => {
                self.accept_packet(packet);
                return Ok(());
            }
            Read::Damage(cause) => {
                self.warn_of_damage(self.position, cause);
                return Ok(());
            }
            Read::End { is_cut_off } => {
                self.phase = Phase::Draining { is_cut_off };
                None
            }
        };
        video
            .send(&self.demuxer, packet)?
            .map_or(Ok(()), |failure| self.accept_failure(failure))
    }

    fn read_past_end(&mut self) -> Result<()> {
        let last = self.end.unwrap_or(Time::ZERO).with_tick(self.position.tick) + MOST_LAG.into();
        match self.demuxer.read()? {
            Read::Packet(packet) if packet.time().is_none_or(|time| time > last) => {
                self.phase = Phase::Done
            }
            Read::Packet(packet) if !self.demuxer.is_video(&packet) => self.accept_packet(packet),
            Read::End { .. } => self.phase = Phase::Done,
            Read::Packet(_) | Read::Damage(_) => {}
        }
        Ok(())
    }

    fn finish(&mut self, video: &VideoDecoder) -> Result<()> {
        let reached = self
            .last
            .map_or(self.position, |[time, duration]| time + duration);
        if self.phase == (Phase::Draining { is_cut_off: true })
            && self.end.is_none_or(|end| reached < end)
        {
            return Err(Error::CutOff(reached));
        }
        if let Some(cause) = video.take_complaint() {
            self.warn_of_damage(reached, cause);
        }
        self.phase = Phase::Done;
        Ok(())
    }

    fn accept_frame(&mut self, video: &mut VideoDecoder, raw: Owned<AVFrame>) -> Result<()> {
        let times @ [time, _] = self.times_of(&raw);
        self.last = Some(times);
        self.ready.extend(video.take_excuse().map(Item::Warning));
        // A decoder that starts in mid-stream may complain about frames that are dropped anyway.
        let complaint = video.take_complaint();
        if self.end.is_some_and(|end| time >= end) {
            self.phase = if self.demuxer.copied().is_empty() {
                Phase::Done
            } else {
                Phase::PastEnd
            };
        }
        if !self.is_wanted(time) {
            return Ok(());
        }
        let is_patched = raw.get(AVFrame::decode_error_flags) != 0
            || raw.get(AVFrame::flags) & AV_FRAME_FLAG_CORRUPT != 0;
        if let Some(cause) =
            complaint.or_else(|| is_patched.then(|| "part of a frame is made up".to_owned()))
        {
            self.warn_of_damage(time, cause);
        }
        if let Some(number) = tags::unknown_matrix(&raw).filter(|_| !self.has_warned_of_matrix) {
            self.ready
                .push_back(Item::Warning(Warning::UnknownMatrix(number)));
            self.has_warned_of_matrix = true;
        }
        // SAFETY: the frame is as `VideoDecoder::receive` promises, and that is its device's stream.
        let frame = unsafe {
            Frame::new(
                raw,
                &self.demuxer,
                video.stream(),
                video.software_format(),
                times,
                self.hdr,
            )
        }?;
        self.hdr = frame.hdr();
        self.ready.push_back(Item::Frame(frame));
        Ok(())
    }

    /// A frame's time and duration. A bare stream has no times, and a damaged one may go back.
    fn times_of(&self, frame: &Owned<AVFrame>) -> [Time; 2] {
        let tick = self.demuxer.video().tick();
        let stated = frame
            .try_get(AVFrame::duration)
            .or(frame.try_get(AVFrame::pkt_duration));
        let duration = match stated.filter(|&ticks| ticks > 0) {
            Some(ticks) => Time::new(ticks, tick),
            None => self
                .frame_rate()
                .map_or(USUAL_DURATION.into(), |rate| Time::new(1, rate.inverse())),
        };
        let time = match (
            Time::known(frame.get(AVFrame::best_effort_timestamp), tick),
            self.last,
        ) {
            (Some(time), Some([last, _])) => time.max(last + Time::new(1, tick)),
            (Some(time), None) => time,
            (None, Some([last, duration])) => last + duration,
            (None, None) => self.demuxer.start().with_tick(tick),
        };
        [time, duration.with_tick(tick).max(Time::new(1, tick))]
    }

    fn accept_packet(&mut self, mut packet: Packet) {
        if self.demuxer.streams()[packet.stream()].kind() == AVMEDIA_TYPE_SUBTITLE {
            packet.clip(self.start, self.end);
        }
        if packet.time().is_none_or(|time| self.is_wanted(time)) {
            self.ready.push_back(Item::Packet(packet));
        }
    }

    fn accept_failure(&mut self, failure: Failure) -> Result<()> {
        if failure.is_fatal {
            return Err(Error::ffmpeg(
                format!("decode it at {}", self.position),
                failure.reason,
            ));
        }
        self.warn_of_damage(self.position, failure.reason);
        Ok(())
    }

    fn warn_of_damage(&mut self, time: Time, cause: String) {
        self.ready
            .push_back(Item::Warning(Warning::Damage { time, cause }));
    }

    fn is_wanted(&self, time: Time) -> bool {
        self.start.is_none_or(|start| time >= start) && self.end.is_none_or(|end| time < end)
    }
}

impl Iterator for Reader {
    type Item = Result<Item>;

    fn next(&mut self) -> Option<Result<Item>> {
        while self.ready.is_empty() && self.phase != Phase::Done {
            if let Err(error) = self.advance() {
                self.phase = Phase::Done;
                self.ready.clear();
                return Some(Err(error));
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader")
            .field("position", &self.position)
            .finish_non_exhaustive()
    }
}
