//! Chooses one output's frames by their times, and says where the output ends.

use std::ops::Range;

use av::Time;

use crate::pacer::Pacer;
use crate::route::Route;
use crate::source::Timing;

/// A frame that an output shows `count` times in a row, from `first` on.
#[derive(Clone, Copy)]
pub struct Showings {
    pub first: Timing,
    pub count: u64,
}

impl Showings {
    pub fn each(self) -> impl Iterator<Item = Timing> {
        (0..self.count).map(move |index| Timing {
            time: self.start_of(index),
            ..self.first
        })
    }

    fn start_of(self, index: u64) -> Time {
        let Timing { time, duration } = self.first;
        time + Time::new(index as i64 * duration.ticks, duration.tick)
    }
}

/// A frame that an output takes. With a pacer, that shows only once the next frame has come.
pub enum Due {
    Current(Showings),
    Previous(Showings),
}

/// This is the one place where an output's frames are counted.
pub struct Schedule {
    pacer: Option<Pacer>,
    limit: u64,
    pub frames: u64,
    /// When the output's last frame ends, once it has had all that it takes.
    pub end: Option<Time>,
}

impl Schedule {
    pub fn new(route: &Route) -> Self {
        let limit = route.frame_limit().unwrap_or(u64::MAX);
        Self {
            pacer: route.pacer(),
            limit,
            frames: 0,
            end: (limit == 0).then_some(Time::ZERO),
        }
    }

    /// Whether the output may still take the frame that was offered last.
    pub fn needs_previous(&self) -> bool {
        self.pacer.is_some() && self.end.is_none()
    }

    /// What is due now that the source has given a frame with this `timing`.
    pub fn offer(&mut self, timing: Timing) -> Option<Due> {
        match &mut self.pacer {
            Some(pacer) => {
                let intervals = pacer.offer(timing);
                self.count_paced(intervals).map(Due::Previous)
            }
            None => self.count(timing, 1).map(Due::Current),
        }
    }

    /// What is due of the last frame, now that the source has ended.
    pub fn finish(&mut self) -> Option<Showings> {
        let intervals = self.pacer.as_mut()?.finish();
        self.count_paced(intervals)
    }

    fn count_paced(&mut self, intervals: Range<i64>) -> Option<Showings> {
        let interval = self.pacer.as_ref()?.interval();
        let first = Timing {
            time: Time::new(intervals.start, interval),
            duration: Time::new(1, interval),
        };
        self.count(first, intervals.end.abs_diff(intervals.start))
    }

    fn count(&mut self, first: Timing, count: u64) -> Option<Showings> {
        let count = count.min(self.limit - self.frames);
        if count == 0 {
            return None;
        }
        let showings = Showings { first, count };
        self.frames += count;
        if self.frames == self.limit {
            self.end = Some(showings.start_of(count));
        }
        Some(showings)
    }
}
