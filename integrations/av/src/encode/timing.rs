//! The times of an encoder's frames and packets, and which of its frames are key frames.

use std::collections::{BTreeMap, VecDeque};

use cuda_filters::Ratio;

use crate::Time;
use crate::time::UNKNOWN;

/// Where key frames are forced.
#[derive(Clone, Copy)]
pub(super) enum KeyFrames {
    AsTheEncoderLikes,
    EveryFrames(u64),
    EverySeconds(Ratio),
}

impl KeyFrames {
    /// Two seconds apart, or 2.002 at NTSC's rates, so that this is a whole number of frames.
    pub fn usual(frame_rate: Option<Ratio>) -> Self {
        let is_ntsc = frame_rate.is_some_and(|rate| rate.denominator() % 1001 == 0);
        Ratio::new(if is_ntsc { 2002 } else { 2000 }, 1000)
            .map_or(Self::AsTheEncoderLikes, Self::EverySeconds)
    }
}

pub(super) struct Timing {
    tick: Ratio,
    /// The usual ticks from one frame to the next.
    interval: i64,
    key_frames: KeyFrames,
    /// If the encoder's decoding times are not to be trusted, how many frames it may reorder.
    delay: Option<usize>,
    /// The times of the first frame and of the last.
    span: Option<[i64; 2]>,
    frame_count: u64,
    /// The duration of each frame that is inside the encoder, by its time. Most do not pass it on.
    durations: BTreeMap<i64, i64>,
    /// The decoding times of the packets to come, if there is a `delay`.
    decoding_times: VecDeque<i64>,
    is_flushed: bool,
}

impl Timing {
    pub fn new(
        tick: Ratio,
        frame_rate: Option<Ratio>,
        key_frames: KeyFrames,
        delay: Option<usize>,
    ) -> Self {
        let interval =
            frame_rate.map_or(1, |rate| Time::new(1, rate.inverse()).with_tick(tick).ticks);
        Self {
            tick,
            interval: interval.max(1),
            key_frames,
            delay,
            span: None,
            frame_count: 0,
            durations: BTreeMap::new(),
            decoding_times: VecDeque::new(),
            is_flushed: false,
        }
    }

    /// Notes the next frame. Gives its time in ticks, and whether it must be a key frame. A time that
    /// is no later than the last is moved on.
    pub fn send(&mut self, time: Time, duration: Time) -> (i64, bool) {
        let ticks = time.with_tick(self.tick).ticks;
        let ticks = self
            .span
            .map_or(ticks, |[_, last]| ticks.max(last.saturating_add(1)));
        let [first, last] = self.span.unwrap_or([ticks; 2]);
        let is_key = match self.key_frames {
            KeyFrames::AsTheEncoderLikes => false,
            KeyFrames::EveryFrames(count) => self.frame_count.is_multiple_of(count),
            KeyFrames::EverySeconds(seconds) => {
                // Half a frame is added, so that the nearest frame is taken whatever the rounding.
                let period = |ticks: i64| {
                    let since_first =
                        Time::new(ticks.saturating_sub(first) + self.interval / 2, self.tick);
                    (since_first.seconds() / seconds.value() + 1e-9).floor()
                };
                period(ticks) > period(last)
            }
        };
        if let Some(delay) = self.delay {
            // The first packets are decoded before any frame is shown.
            let lead = if self.span.is_none() { delay as i64 } else { 0 };
            self.decoding_times.extend(
                (0..=lead)
                    .rev()
                    .map(|frames| ticks - frames * self.interval),
            );
        }
        self.durations
            .insert(ticks, duration.with_tick(self.tick).ticks);
        self.span = Some([first, ticks]);
        self.frame_count += 1;
        (ticks, is_key)
    }

    pub fn flush(&mut self) {
        self.is_flushed = true;
    }

    /// The right presentation time, decoding time and duration for the next packet, which has these.
    pub fn receive(&mut self, [shown, decoded, duration]: [i64; 3]) -> [i64; 3] {
        // x265 makes up the decoding times of a clip that is too short to be reordered.
        let is_all_of_short_clip = self.is_flushed && self.frame_count <= 2;
        let decoded = match self.decoding_times.pop_front() {
            Some(own) => own,
            None if decoded == UNKNOWN || is_all_of_short_clip => shown,
            None => decoded,
        };
        [
            shown,
            decoded,
            self.durations.remove(&shown).unwrap_or(duration),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn timing(rate: [u64; 2], delay: Option<usize>) -> Timing {
        let rate = Ratio::new(rate[0], rate[1]);
        Timing::new(
            Ratio::new(1, 1000).unwrap(),
            rate,
            KeyFrames::usual(rate),
            delay,
        )
    }

    #[test]
    fn nvencs_decoding_times_are_replaced() {
        // Before FFmpeg 7.1, they are the input's times less three ticks, or less 100 s in 5.1.
        for theirs in [
            [-3, 37, 77, 117, 157],
            [-100_100, -100_060, -100_020, -99_980, -99_940],
        ] {
            let mut timing = timing([25, 1], Some(2));
            for frame in 0..5 {
                timing.send(
                    Time::new(40 * frame, timing.tick),
                    Time::new(40, timing.tick),
                );
            }
            let packets = [0, 160, 80, 40, 120].into_iter().zip(theirs);
            let mended =
                Vec::from_iter(packets.map(|(shown, decoded)| timing.receive([shown, decoded, 0])));
            assert_eq!(
                mended,
                [
                    [0, -80, 40],
                    [160, -40, 40],
                    [80, 0, 40],
                    [40, 40, 40],
                    [120, 80, 40]
                ]
            );
        }
    }

    #[test]
    fn rungs_of_two_ntsc_rates_keep_their_key_frames_together() {
        let keys = |rate: [u64; 2]| {
            let mut timing = timing(rate, None);
            let tick = Ratio::new(rate[1], rate[0]).unwrap();
            let frames = (0..(600 * rate[0] / 1000) as i64)
                .map(|frame| timing.send(Time::new(frame, tick), Time::new(1, tick)));
            Vec::from_iter(frames.filter_map(|(ticks, is_key)| is_key.then_some(ticks)))
        };
        assert_eq!(
            keys([60_000, 1001]),
            Vec::from_iter((1..300).map(|count| 2002 * count))
        );
        assert_eq!(keys([60_000, 1001]), keys([15_000, 1001]));
    }
}
