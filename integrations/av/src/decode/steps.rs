//! The steps that make a reader's items ready.

use std::time::Duration;

use av_sys::{
    AV_FRAME_DATA_A53_CC, AV_FRAME_DATA_DYNAMIC_HDR_PLUS, AV_FRAME_DATA_STEREO3D,
    AV_PICTURE_TYPE_I, AV_PICTURE_TYPE_NONE, AVFrame, AVMEDIA_TYPE_AUDIO, AVMEDIA_TYPE_SUBTITLE,
};

use super::ahead::{Request, Shown, Wanted};
use super::cadence::{Cadence, Timed};
use super::decoder::{Failure, Received, SETTLING_FRAMES, is_about_references};
use super::decoding::Decoding;
use super::demuxer::Read;
use super::ending::Ending;
use super::others::Others;
use super::source::Entry;
use super::video::Picture;
use super::{Frame, Item, Phase, Reader};
use crate::raw::{Fields, Owned};
use crate::{Error, Packet, Result, Time, Warning, side_data, tags};

/// Past the end of a part, a pipe or a URL is read this much further for audio that lags behind.
/// A file is read for as long as it takes.
const MOST_AUDIO_LAG: Duration = Duration::from_secs(60);

/// Subtitles have gaps, so they count as complete once the video is this far past the end.
const MOST_SUBTITLE_LAG: Duration = Duration::from_secs(2);

impl Reader {
    /// Does a little work, and says whether there was any.
    pub(super) fn step(&mut self) -> Result<bool> {
        if self.give_due_packet()? {
            return Ok(true);
        }
        if self.phase == Phase::Done {
            return Ok(false);
        }
        let mut video = self.video.take().map_or_else(|| self.begin(), Ok)?;
        let needs_packet = std::mem::take(&mut self.needs_packet);
        if needs_packet {
            video = self.spread(video);
        }
        let outcome = match self.phase {
            Phase::Seeking(goal) => self.go_before(goal, &mut video),
            Phase::PastEnd => self.read_past_end(&mut video),
            _ if self
                .cadence
                .next_time()
                .is_some_and(|time| self.is_past_end(time)) =>
            {
                self.pass_end();
                Ok(())
            }
            _ if needs_packet => self.feed(&mut video),
            _ => self.decode(&mut video),
        };
        if outcome.is_err() || matches!(self.phase, Phase::PastEnd | Phase::Done) {
            video.stop();
        }
        self.video = Some(video);
        outcome.map(|()| true)
    }

    /// Ends the reading. The frames and packets that were read before `error` are still given.
    pub(super) fn fail(&mut self, error: Error) {
        if self.phase == Phase::Done {
            self.others = Others::default();
        }
        // The first error is the cause of any other.
        let _ = self.give_frames(true);
        self.failure.get_or_insert(error);
        self.phase = Phase::Done;
    }

    fn begin(&mut self) -> Result<Decoding> {
        let video = Decoding::new(&self.source, self.stream.as_ref())?;
        if self.demuxer().has_others {
            self.source.find_late_streams(self.part.end)?;
        }
        Ok(video)
    }

    fn go_before(&mut self, goal: Time, video: &mut Decoding) -> Result<()> {
        video.reset(&self.source, self.stream.as_ref())?;
        self.decoded_frames = 0;
        self.cadence = Cadence::new(self.cadence.interval());
        self.others = Others::default();
        (self.position, self.phase) = (goal, Phase::Landing(goal));
        self.source.go_before(goal)
    }

    /// After a seek, goes further back unless the first frame is a good start. `None` is no frame.
    /// Says whether it did.
    fn seek_again(&mut self, first: Option<&Owned<AVFrame>>) -> bool {
        let (Phase::Landing(goal), Some(start)) = (self.phase, self.part.start) else {
            return false;
        };
        let key = match self.source.entry {
            Entry::Start => {
                self.phase = Phase::Reading;
                return false;
            }
            Entry::Key(key) => Some(key.precise()),
            Entry::Anywhere => None,
        };
        let is_good = first
            .zip(key)
            .is_some_and(|(frame, key)| is_good_start(frame, self.time_of(frame), key, start));
        // Each try goes over twice as far back as the last.
        let reached = key.map_or(goal, |key| key.min(goal));
        let further = reached - (start - reached) - Duration::from_secs(1).into();
        self.phase = if is_good {
            Phase::Reading
        } else {
            Phase::Seeking(further)
        };
        !is_good
    }

    /// Hands the video over to several decoders, if that has been asked for. One decoder has by now
    /// found the place to start at, and whether NVDEC takes the video.
    fn spread(&self, video: Decoding) -> Decoding {
        let has_begun = self.phase == Phase::Reading
            && self
                .last
                .is_some_and(|[time, _]| Some(time) >= self.part.start);
        let Some(limits) = self.limits.filter(|_| has_begun && video.may_spread()) else {
            return video;
        };
        // Captions lie in the frames, and a frame's two fields may each have a packet.
        let may_skip = !self.demuxer().has_others && !video.track.is_interlaced();
        let wanted = self.wanted.clone().filter(|_| may_skip).map(|wanted| {
            let tick = self.tick;
            let origin = self.origin;
            let own = move |time: Time| time.with_tick(tick) - origin;
            Box::new(move |time, next| wanted(own(time), own(next))) as Wanted
        });
        let skips_frames = wanted.is_some();
        video.spread(
            &Request {
                limits,
                skips_frames,
            },
            self.stream.as_ref(),
            wanted,
        )
    }

    fn decode(&mut self, video: &mut Decoding) -> Result<()> {
        match video.receive(&mut self.source, self.part.end)? {
            Received::Frame(mut picture) => {
                // Each of several decoders may give NVDEC up, and the user is told once.
                let fallback = picture
                    .fallback
                    .take()
                    .filter(|_| !self.seen.has_fallen_back);
                self.seen.has_fallen_back |= fallback.is_some();
                self.ready.extend(fallback.map(Item::Warning));
                match self.seek_again(Some(&picture.raw)) {
                    true => Ok(()),
                    false => self.accept_frame(video, picture),
                }
            }
            Received::NeedsPacket => {
                self.needs_packet = true;
                Ok(())
            }
            Received::Failure(failure) => self.accept_failure(failure),
            Received::End if self.seek_again(None) => Ok(()),
            Received::End => self.finish(video),
        }
    }

    fn feed(&mut self, video: &mut Decoding) -> Result<()> {
        match video.feed(&mut self.source, self.part.end)? {
            Shown::Video(time) => self.position = time.unwrap_or(self.position),
            Shown::Other(Read::Packet(packet)) => self.accept_packet(packet)?,
            Shown::Other(Read::Warning(warning)) => self.warn(warning),
            Shown::Other(Read::End) => {}
        }
        Ok(())
    }

    fn accept_packet(&mut self, packet: Packet) -> Result<()> {
        let demuxer = &self.source.demuxer;
        if !demuxer.has_others {
            return Ok(());
        }
        let stream = demuxer.stream(packet.stream());
        self.others.accept(packet, stream, self.part)
    }

    fn accept_failure(&mut self, failure: Failure) -> Result<()> {
        if failure.is_fatal {
            let action = format!("decode it at {}", self.position.precise() - self.origin);
            return Err(Error::ffmpeg(action, failure.reason));
        }
        // A decoder that starts in mid-stream may fail on frames that are dropped anyway.
        if !matches!(self.phase, Phase::Landing(_)) || self.source.entry == Entry::Start {
            self.warn(Warning::damage(self.position, failure.reason));
        }
        Ok(())
    }

    fn time_of(&self, frame: &Owned<AVFrame>) -> Option<Time> {
        let time = Time::known(
            frame.get(AVFrame::best_effort_timestamp),
            self.demuxer().video().tick(),
        );
        time.map(|time| time.with_tick(self.tick))
    }

    fn accept_frame(&mut self, video: &Decoding, mut picture: Picture) -> Result<()> {
        let raw = &picture.raw;
        // A bare stream has no times.
        let time = self
            .time_of(raw)
            .or(self.cadence.end())
            .unwrap_or(Time::new(0, self.tick));
        let stated = raw
            .try_get(AVFrame::duration)
            .or(raw.try_get(AVFrame::pkt_duration));
        let stated = stated
            .filter(|&ticks| ticks > 0)
            .map(|ticks| Time::new(ticks, self.demuxer().video().tick()));
        let duration = stated
            .unwrap_or(self.cadence.interval())
            .with_tick(self.tick);

        self.decoded_frames += 1;
        let is_settling =
            self.source.entry != Entry::Start && self.decoded_frames <= SETTLING_FRAMES;
        (picture.complaint).take_if(|complaint| is_settling && is_about_references(complaint));
        let damage = picture.take_damage();
        self.note(&picture.raw);
        let frame = Frame::new(picture, &video.track, &self.dropped, self.seen.hdr)?;
        self.seen.hdr = frame.hdr();
        self.cadence
            .push((frame, damage), time, duration.max(Time::new(1, self.tick)));
        self.give_frames(false)
    }

    /// Notes what a frame says of the whole video.
    fn note(&mut self, frame: &Owned<AVFrame>) {
        if let Some(number) = tags::unknown_matrix(frame).filter(|_| !self.seen.has_unknown_matrix)
        {
            self.warn(Warning::UnknownMatrix(number));
            self.seen.has_unknown_matrix = true;
        }
        self.seen.has_captions |= side_data::bytes_of_frame(frame, AV_FRAME_DATA_A53_CC).is_some();
        self.seen.has_hdr10_plus |=
            side_data::bytes_of_frame(frame, AV_FRAME_DATA_DYNAMIC_HDR_PLUS).is_some();
        if self.seen.stereo.is_none() {
            self.seen.stereo =
                side_data::bytes_of_frame(frame, AV_FRAME_DATA_STEREO3D).map(<[u8]>::to_vec);
        }
    }

    /// Whether a frame's time is past the part, to the nearest of its ticks.
    fn is_past_end(&self, time: Time) -> bool {
        let is_fine = self.tick.value() <= 0.001;
        self.part.end.is_some_and(|end| {
            time >= if is_fine {
                end.with_tick(self.tick)
            } else {
                end
            }
        })
    }

    /// Gives the frames whose durations are known, or with `is_last` all of them.
    fn give_frames(&mut self, is_last: bool) -> Result<()> {
        while let Some(timed) = self.cadence.pop(is_last) {
            if self.is_past_end(timed.time) {
                self.pass_end();
                break;
            }
            self.last = Some([timed.time, timed.duration]);
            self.give_frame(timed)?;
        }
        Ok(())
    }

    /// Gives a frame, with its captions and its damage, unless it comes before the part.
    fn give_frame(&mut self, timed: Timed<(Frame, Option<String>)>) -> Result<()> {
        let (mut frame, damage) = timed.frame;
        let mut time = timed.time;
        let mut until = timed.time + timed.duration;
        let is_held = self.cadence.is_held(timed.duration);
        if let Some(start) = self
            .part
            .start
            .map(|start| start.with_tick(self.tick))
            .filter(|&start| time < start)
        {
            if !is_held || until <= start || self.is_past_end(start) {
                return Ok(());
            }
            time = start;
        }
        if let Some(end) = self.part.end.filter(|_| is_held) {
            until = until.min(end.max(time + self.cadence.interval()).with_tick(self.tick));
        }
        if let Some(cause) = damage.or_else(|| {
            timed
                .was_mended
                .then(|| "a frame has a wrong time".to_owned())
        }) {
            self.warn(Warning::damage(time, cause));
        }
        if let Some(captions) = frame.captions().filter(|_| self.demuxer().has_others) {
            let mut packet = Packet::with_data(captions, self.tick)?;
            packet.set_stream(self.demuxer().selection.video);
            packet.set_span(time..until);
            self.give_packet(packet);
        }
        frame.set_times(time - self.origin, until - time);
        self.ready.push_back(Item::Frame(frame));
        Ok(())
    }

    /// Gives one packet that the video has reached, and says whether there was one.
    fn give_due_packet(&mut self) -> Result<bool> {
        let horizon = match (self.phase, self.last) {
            (Phase::PastEnd | Phase::Done, _) => None,
            (Phase::Reading, Some([time, _])) if Some(time) >= self.part.start => Some(time),
            _ => return Ok(false),
        };
        let Some((packet, damage)) = self.others.take_due(horizon, self.part)? else {
            return Ok(false);
        };
        damage.into_iter().for_each(|damage| self.warn(damage));
        self.give_packet(packet);
        Ok(true)
    }

    fn give_packet(&mut self, mut packet: Packet) {
        packet.retime(packet.tick, Time::ZERO.precise() - self.origin);
        packet.part = self.part();
        self.ready.push_back(Item::Packet(packet));
    }

    fn warn(&mut self, warning: Warning) {
        let warning = warning.shifted(Time::ZERO.precise() - self.origin);
        self.ready.push_back(Item::Warning(warning));
    }

    /// The video has ended before any end of the part.
    fn finish(&mut self, video: &Decoding) -> Result<()> {
        if let Some(end) = self.demuxer().end_of_still_scene() {
            self.cadence.hold_last_until(end);
        }
        self.give_frames(true)?;
        let reached = self
            .last
            .map_or(self.position, |[time, duration]| time + duration);
        if self.phase != Phase::Reading || self.is_past_end(reached) {
            self.pass_end();
            return Ok(());
        }
        self.end_input(reached)?;
        if let Some(cause) = video.take_complaint() {
            self.warn(Warning::damage(reached, cause));
        }
        Ok(())
    }

    /// The input has ended at `time`, while more of it was wanted.
    fn end_input(&mut self, time: Time) -> Result<()> {
        match self.source.demuxer.take_ending() {
            Ending::Whole => self.phase = Phase::Done,
            Ending::CutOff if self.last.is_none() && self.demuxer().has_passed_its_packets() => {
                let reason = "its index is at the end, and it cannot go back from there";
                return Err(Error::ffmpeg("read it", reason));
            }
            Ending::CutOff => {
                return Err(Error::CutOff(
                    (time.precise() - self.origin).max(Time::ZERO),
                ));
            }
            Ending::Failed(error) => return Err(error),
        }
        Ok(())
    }

    fn pass_end(&mut self) {
        self.cadence = Cadence::new(self.cadence.interval());
        let has_subtitles = self.demuxer().wanted(AVMEDIA_TYPE_SUBTITLE).count() > 0;
        let needs_more = has_subtitles || self.lagging_audio().is_some();
        self.phase = if needs_more {
            Phase::PastEnd
        } else {
            Phase::Done
        };
    }

    /// The name of a stream of audio that has not reached the part's end.
    fn lagging_audio(&self) -> Option<String> {
        let end = self.part.end?;
        let mut audio = self
            .demuxer()
            .wanted(AVMEDIA_TYPE_AUDIO)
            .filter(|it| it.is_audio_known());
        audio
            .find(|it| !self.others.has_reached(it.index(), end))
            .map(|it| it.name())
    }

    fn read_past_end(&mut self, video: &mut Decoding) -> Result<()> {
        let end = self.part.end.unwrap_or(self.position);
        let (time, is_video) = match video.skip(&mut self.source)? {
            Shown::Video(time) => (time, true),
            Shown::Other(Read::Packet(packet)) => {
                let time = packet.time();
                self.accept_packet(packet)?;
                (time, false)
            }
            Shown::Other(Read::Warning(_)) => return Ok(()),
            Shown::Other(Read::End) if self.lagging_audio().is_some() => {
                return self.end_input(end);
            }
            Shown::Other(Read::End) => {
                self.phase = Phase::Done;
                return Ok(());
            }
        };
        let lag = time.map_or(Time::ZERO, |time| time.precise() - end);
        let is_long_past = lag > MOST_AUDIO_LAG.into();
        let has_subtitles = self.demuxer().wanted(AVMEDIA_TYPE_SUBTITLE).count() > 0;
        match self.lagging_audio() {
            Some(stream) if is_long_past && !self.demuxer().input.is_local() => {
                let what =
                    format!("any sound of {stream} that lies over a minute behind its video");
                self.warn(Warning::LeftOut { time: end, what });
            }
            None if !has_subtitles
                || is_long_past
                || is_video && lag > MOST_SUBTITLE_LAG.into() => {}
            _ => return Ok(()),
        }
        self.phase = Phase::Done;
        Ok(())
    }
}

/// Whether decoding from the key frame at `key` gives right frames from `start` on, if this is its
/// first frame.
fn is_good_start(first: &Owned<AVFrame>, time: Option<Time>, key: Time, start: Time) -> bool {
    let Some(time) = time else {
        return false;
    };
    if [AV_PICTURE_TYPE_I, AV_PICTURE_TYPE_NONE].contains(&first.get(AVFrame::pict_type)) {
        return time <= start.with_tick(time.tick);
    }
    // With gradual refresh, the decoder keeps frames back until it takes the picture to be whole.
    // That may be too soon, so it gets as long again.
    time > key && time.precise() + (time.precise() - key) <= start
}
