//! Closes up the jumps of an input's clock, as where two recordings are joined.
//!
//! All streams move by the same amount, so that they stay in step. The packets after a jump are read
//! ahead to learn that amount, and to tell a jump from one stray time or from a gap in one stream.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use av_sys::{AV_PKT_FLAG_DISCARD, AVMEDIA_TYPE_SUBTITLE};

use super::demuxer::{Demuxer, Read};
use crate::{Packet, Time, Warning};

/// A stream jumps if a packet is this much earlier than the last, or this much later than its end.
const MOST_EARLY: Duration = Duration::from_millis(500);
const MOST_LATE: Duration = Duration::from_secs(10);

/// A packet that is this late may have a stray time.
const SUSPECT_LATE: Duration = Duration::from_millis(100);

/// The limits of reading ahead.
const MOST_AHEAD: Duration = Duration::from_secs(30);
const MOST_AHEAD_BYTES: usize = 32 << 20;
const MOST_AHEAD_READS: usize = 50_000;

#[derive(Default)]
pub(super) struct Timeline {
    ahead: VecDeque<Read>,
    ahead_bytes: usize,
    /// Those of the video and the audio. Subtitles have long gaps of their own, and follow the video.
    clocks: BTreeMap<usize, Clock>,
    /// It is given after the packet that caused it.
    warning: Option<Warning>,
}

/// How far one stream has come, by the input's own times.
#[derive(Clone, Copy)]
struct Clock {
    /// When its last packet is decoded, and when the next should be.
    last: Time,
    next: Time,
    /// When its frames or its audio so far end.
    shown_until: Time,
    /// What is added to its times.
    shift: Time,
    /// How far another stream has been shifted at a jump that this one has yet to reach.
    coming: Option<Time>,
}

impl Clock {
    fn starting_at(time: Time, shift: Time) -> Self {
        let time = time.precise();
        Self {
            last: time,
            next: time,
            shown_until: time,
            shift,
            coming: None,
        }
    }

    fn advance(&mut self, packet: &Packet, time: Time) {
        self.last = time.precise();
        self.next = self.last + packet.duration();
        let end = packet.span().map_or(self.next, |span| span.end.precise());
        // Starting afresh at each key frame forgets any stray time before it.
        self.shown_until = if packet.is_key() {
            end
        } else {
            self.shown_until.max(end)
        };
    }

    fn goes_back(&self, time: Time) -> bool {
        time < self.last - MOST_EARLY.into()
    }

    fn jumps(&self, time: Time) -> bool {
        self.goes_back(time) || time > self.next + MOST_LATE.into()
    }

    /// What must be added for `packet` to follow straight on.
    fn closing(&self, packet: &Packet) -> Time {
        self.shown_until - packet.time().unwrap_or(self.shown_until)
    }
}

/// When a packet is decoded. One that an edit list hides has a time that means nothing.
fn time_of(packet: &Packet) -> Option<Time> {
    packet
        .decoding_time()
        .filter(|_| !packet.has_flag(AV_PKT_FLAG_DISCARD))
}

impl Timeline {
    pub fn read(&mut self, demuxer: &mut Demuxer) -> Read {
        if let Some(warning) = self.warning.take() {
            return Read::Warning(warning);
        }
        let next = self
            .ahead
            .pop_front()
            .inspect(|read| self.ahead_bytes -= bytes_of(read));
        match next.unwrap_or_else(|| demuxer.read()) {
            Read::Packet(mut packet) => {
                if demuxer.stream(packet.stream()).kind() != AVMEDIA_TYPE_SUBTITLE {
                    self.follow(&mut packet, demuxer);
                }
                packet.retime(packet.tick, self.shift_of(packet.stream(), demuxer));
                Read::Packet(packet)
            }
            Read::Warning(warning) => {
                Read::Warning(warning.shifted(self.shift_of(demuxer.selection.video, demuxer)))
            }
            Read::End => Read::End,
        }
    }

    fn shift_of(&self, stream: usize, demuxer: &Demuxer) -> Time {
        let clock = self
            .clocks
            .get(&stream)
            .or(self.clocks.get(&demuxer.selection.video));
        clock.map_or(Time::ZERO.precise(), |clock| clock.shift)
    }

    /// Moves the clock of a packet's stream on to that packet.
    fn follow(&mut self, packet: &mut Packet, demuxer: &mut Demuxer) {
        let (stream, Some(mut time)) = (packet.stream(), time_of(packet)) else {
            return;
        };
        let first = Clock::starting_at(time, self.shift_of(stream, demuxer));
        let mut clock = self.clocks.get(&stream).copied().unwrap_or(first);
        if self.is_stray(stream, time, &clock, demuxer) {
            // A frame's time is mended after decoding, when the frames are in order.
            if demuxer.is_video(packet) {
                return;
            }
            time = clock.next;
            packet.set_span(time..time + packet.duration());
            let cause = "a packet of sound has a wrong time";
            self.warning = Some(Warning::damage(time + clock.shift, cause));
        } else if clock.jumps(time) {
            let closing = clock
                .coming
                .or_else(|| self.close(packet, time, &clock, demuxer));
            clock = Clock::starting_at(time, clock.shift + closing.unwrap_or(Time::ZERO));
        }
        clock.advance(packet, time);
        self.clocks.insert(stream, clock);
    }

    /// Whether `time` is out of line, and the stream's next packet is back in line.
    fn is_stray(
        &mut self,
        stream: usize,
        time: Time,
        clock: &Clock,
        demuxer: &mut Demuxer,
    ) -> bool {
        let is_late = time > clock.next + SUSPECT_LATE.into();
        if !is_late && !clock.goes_back(time) {
            return false;
        }
        let mut index = 0;
        while let Some(read) = self.look(index, demuxer) {
            if let Read::Packet(packet) = read
                && let Some(after) = time_of(packet).filter(|_| packet.stream() == stream)
            {
                return after > clock.last && (!is_late || after < time);
            }
            index += 1;
        }
        false
    }

    /// Decides what to add to the times from `packet` on, which is the first after a jump. It is
    /// `None` for a gap that is real.
    fn close(
        &mut self,
        packet: &Packet,
        time: Time,
        clock: &Clock,
        demuxer: &mut Demuxer,
    ) -> Option<Time> {
        let goes_back = clock.goes_back(time);
        let is_wide = |closing: Time| closing < Time::ZERO.precise() - MOST_LATE.into();
        // What has been read of the other streams may already fill the gap.
        let filled = |other: &Clock| other.closing(packet) + other.shift - clock.shift;
        if !goes_back && !self.clocks.values().map(filled).all(is_wide) {
            return None;
        }
        let (jumped, steady) = self.look_for_jumps(packet.stream(), time, demuxer);
        // The stream that needs most sets the amount, so that none overlaps itself.
        let mut closing = jumped
            .values()
            .copied()
            .fold(clock.closing(packet), Time::max);
        if !goes_back {
            closing = steady.values().map(filled).fold(closing, Time::max);
            // With no audio to go by, a long gap is a frame that is held, unless clocks jump here.
            if !is_wide(closing) || jumped.is_empty() && !demuxer.is_discontinuous() {
                return None;
            }
        }
        for (stream, other) in &mut self.clocks {
            match steady.get(stream) {
                // A stream with no packets just now starts afresh.
                Some(ahead) if ahead.last == other.last => {
                    *other = Clock::starting_at(time, clock.shift + closing)
                }
                Some(_) if goes_back => {}
                _ => other.coming = other.coming.or(Some(closing)),
            }
        }
        self.warning = Some(Warning::Jump {
            time: clock.shown_until + clock.shift,
            by: Time::ZERO.precise() - closing,
        });
        Some(closing)
    }

    /// Reads ahead of a jump to `time` in `stream`. Gives what closes up each other stream that jumps
    /// too, and how far the rest have come.
    fn look_for_jumps(
        &mut self,
        stream: usize,
        time: Time,
        demuxer: &mut Demuxer,
    ) -> (BTreeMap<usize, Time>, BTreeMap<usize, Clock>) {
        let mut jumped = BTreeMap::new();
        let mut steady = self.clocks.clone();
        steady.remove(&stream);
        let last = time.precise() + MOST_AHEAD.into();
        for index in 0.. {
            let packet = match (!steady.is_empty())
                .then(|| self.look(index, demuxer))
                .flatten()
            {
                Some(Read::Packet(packet)) => packet,
                Some(_) => continue,
                None => break,
            };
            match (time_of(packet), steady.get_mut(&packet.stream())) {
                (Some(time), Some(clock)) if clock.jumps(time) => {
                    jumped.insert(packet.stream(), clock.closing(packet));
                    steady.remove(&packet.stream());
                }
                (Some(time), Some(clock)) => clock.advance(packet, time),
                (Some(time), None) if packet.stream() == stream && time > last => break,
                _ => {}
            }
        }
        (jumped, steady)
    }

    /// What comes `index` reads from now. `None` is the end, or too far ahead.
    fn look(&mut self, index: usize, demuxer: &mut Demuxer) -> Option<&Read> {
        if index == self.ahead.len()
            && index < MOST_AHEAD_READS
            && self.ahead_bytes < MOST_AHEAD_BYTES
        {
            let read = Some(demuxer.read()).filter(|read| !matches!(read, Read::End))?;
            self.ahead_bytes += bytes_of(&read);
            self.ahead.push_back(read);
        }
        self.ahead.get(index)
    }
}

fn bytes_of(read: &Read) -> usize {
    match read {
        Read::Packet(packet) => packet.data().len(),
        Read::Warning(_) | Read::End => 0,
    }
}
