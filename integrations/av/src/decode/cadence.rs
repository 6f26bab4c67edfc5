//! Gives decoded frames times that rise, and durations that reach to the next frame.

use std::collections::VecDeque;

use crate::Time;

/// A frame is held if it is shown for more than this many of the usual intervals.
const HELD_INTERVALS: f64 = 1.5;

/// A time that is off by more than this many intervals is damage.
const DAMAGE_INTERVALS: f64 = 4.0;

#[derive(Debug, PartialEq)]
pub(super) struct Timed<F> {
    pub frame: F,
    pub time: Time,
    pub duration: Time,
    /// Whether its time was far off, and has been replaced.
    pub was_mended: bool,
}

/// It keeps one frame back, and a second while a step in time looks wrong.
pub(super) struct Cadence<F> {
    /// The usual time from one frame to the next.
    interval: Time,
    frames: VecDeque<Timed<F>>,
    /// The time of the last frame that has left.
    last: Option<Time>,
}

impl<F> Cadence<F> {
    pub fn new(interval: Time) -> Self {
        Self {
            interval,
            frames: VecDeque::new(),
            last: None,
        }
    }

    pub fn interval(&self) -> Time {
        self.interval
    }

    pub fn is_held(&self, duration: Time) -> bool {
        duration > self.interval.times(HELD_INTERVALS)
    }

    /// When the latest frame ends, going by the duration that it states.
    pub fn end(&self) -> Option<Time> {
        self.frames.back().map(|last| last.time + last.duration)
    }

    /// The time of the frame that leaves next, if one has left and so settled it.
    pub fn next_time(&self) -> Option<Time> {
        self.last.and(self.frames.front()).map(|next| next.time)
    }

    /// Lengthens the latest frame so that it ends at `end`, if that is later.
    pub fn hold_last_until(&mut self, end: Time) {
        if let Some(last) = self.frames.back_mut() {
            last.duration = last.duration.max(end.with_tick(last.time.tick) - last.time);
        }
    }

    pub fn push(&mut self, frame: F, time: Time, duration: Time) {
        self.frames.push_back(Timed {
            frame,
            time,
            duration,
            was_mended: false,
        });
    }

    /// The next frame, if its duration is known. With `is_last`, no more will be pushed.
    pub fn pop(&mut self, is_last: bool) -> Option<Timed<F>> {
        let [first, second, third] =
            [0, 1, 2].map(|index| self.frames.get(index).map(|it| it.time));
        let Some((mut first, second)) = first.zip(second) else {
            return is_last.then(|| self.frames.pop_front()).flatten();
        };
        if (second <= first || self.is_held(second - first)) && third.is_none() && !is_last {
            return None;
        }
        // The very first frame has no earlier one that vouches for it.
        if self.last.is_none() && second < first && third.is_some_and(|third| third <= first) {
            first = self.mend(0, second - self.frames[0].duration);
        }
        let least = first + Time::new(1, first.tick);
        let mended = match third {
            Some(third) if third > least && (second <= first || second > third) => {
                (first + (third - first).times(0.5)).max(least)
            }
            _ => second.max(least),
        };
        self.frames[0].duration = self.mend(1, mended) - first;
        self.last = Some(first);
        self.frames.pop_front()
    }

    fn mend(&mut self, index: usize, time: Time) -> Time {
        let frame = &mut self.frames[index];
        frame.was_mended |= frame.time.distance(time) > self.interval.times(DAMAGE_INTERVALS);
        frame.time = time;
        time
    }
}

#[cfg(test)]
mod tests {
    use cuda_filters::Ratio;

    use super::*;

    #[test]
    fn a_stray_time_is_mended_and_a_held_frame_is_kept() {
        let time = |ticks| Time::new(ticks, Ratio::new(1, 1000).unwrap());
        for (given, times, mended) in [
            ([0, 40, 80, 120], [0, 40, 80, 120], None),
            ([0, 40, 3000, 3040], [0, 40, 3000, 3040], None),
            ([0, 16_424, 80, 120], [0, 40, 80, 120], Some(1)),
            ([1000, 1040, 56, 1120], [1000, 1040, 1080, 1120], Some(2)),
            ([16_384, 40, 80, 120], [0, 40, 80, 120], Some(0)),
            ([0, 40, 40, 40], [0, 40, 41, 42], None),
        ] {
            let mut cadence = Cadence::new(time(40));
            let mut frames = Vec::new();
            for (number, ticks) in given.into_iter().enumerate() {
                cadence.push(number, time(ticks), time(40));
                frames.extend(std::iter::from_fn(|| cadence.pop(number == 3)));
            }
            assert_eq!(Vec::from_iter(frames.iter().map(|it| it.time.ticks)), times);
            assert_eq!(
                frames.iter().position(|it| it.was_mended),
                mended,
                "{given:?}"
            );
            assert!(
                frames
                    .windows(2)
                    .all(|pair| pair[0].time + pair[0].duration == pair[1].time)
            );
            assert_eq!(frames[3].duration, time(40));
        }
    }
}
