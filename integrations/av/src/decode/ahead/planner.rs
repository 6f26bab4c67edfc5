//! Decides for each packet of a video whether a run starts there, and whether its frame is wanted.
//!
//! Both depend on the times of the packets round it. Where those are missing or cannot be trusted,
//! nothing is cut and every frame is wanted.

use std::collections::VecDeque;

use av_sys::{AV_PKT_FLAG_CORRUPT, AV_PKT_FLAG_DISCARD};

use crate::decode::track::Track;
use crate::{Packet, Time};

/// A packet lies at most so far from its frame's place in the order of showing. H.264 allows 16.
pub const NEIGHBOURS: usize = 32;

/// While every frame is wanted, a shorter run would cost more to start than it gains.
const LEAST_RUN: usize = 8;

/// Whether the frame that is shown from the first time until the second is wanted.
pub type Wanted = Box<dyn Fn(Time, Time) -> bool + Send>;

pub struct Decision {
    pub is_wanted: bool,
    /// `Some` if a run starts here.
    pub cut: Option<Cut>,
}

/// The start of a run. In an open GOP, some frames that are stored after the entry point are shown
/// before it. They refer to the earlier GOP, so they belong to the earlier run.
#[derive(Clone, Copy)]
pub struct Cut {
    pub time: Time,
    /// How many packets follow the entry point, up to the last such frame.
    pub overlap: usize,
}

pub struct Planner {
    /// The times of the latest packets that are decided, and of those that are not.
    past: VecDeque<Option<Time>>,
    coming: VecDeque<Option<Time>>,
    /// Some muxers give a stream with B-frames its decoding times as those of showing. So the times of
    /// a stream that may reorder count only once they have shown that it does.
    are_times_believed: bool,
    run_length: usize,
    wanted: Option<Wanted>,
}

impl Planner {
    pub fn new(track: &Track, wanted: Option<Wanted>) -> Self {
        Self {
            past: VecDeque::new(),
            coming: VecDeque::new(),
            are_times_believed: !track.may_reorder(),
            run_length: 0,
            wanted,
        }
    }

    /// Takes note of the packet after the last.
    pub fn look_at(&mut self, packet: &Packet) {
        let is_regular = !packet.has_flag(AV_PKT_FLAG_DISCARD | AV_PKT_FLAG_CORRUPT);
        let time = Time::known(packet.ticks()[0], packet.tick).filter(|_| is_regular);
        if let (Some(time), Some(&Some(last))) = (time, self.coming.back()) {
            self.are_times_believed |= time < last;
        }
        self.coming.push_back(time);
    }

    pub fn has_looked_far_enough(&self) -> bool {
        self.coming.len() > NEIGHBOURS
    }

    /// Decides on the first packet that has been looked at. The part that is read ends at `end`.
    pub fn decide(&mut self, may_cut: bool, end: Option<Time>) -> Decision {
        let own = self.coming.pop_front().flatten();
        let mut neighbours = self.past.iter().chain(&self.coming);
        let is_regular = self.are_times_believed && neighbours.all(|&it| it.is_some() && it != own);
        let time = own.filter(|_| is_regular);
        let may_cut = may_cut && (self.run_length >= LEAST_RUN || self.wanted.is_some());
        let decision = Decision {
            is_wanted: time.is_none_or(|time| self.is_wanted(time, end)),
            cut: time.filter(|_| may_cut).and_then(|time| self.cut_at(time)),
        };
        self.run_length = if decision.cut.is_some() {
            1
        } else {
            self.run_length + 1
        };
        self.past.push_back(own);
        if self.past.len() > NEIGHBOURS {
            self.past.pop_front();
        }
        decision
    }

    /// The last frame of the part is wanted, and so is the next, which gives it its duration.
    fn is_wanted(&self, time: Time, end: Option<Time>) -> bool {
        let neighbours = self.past.iter().chain(&self.coming).flatten();
        let next = neighbours.copied().filter(|&other| other > time).min();
        // The reader rounds the end to a tick.
        let is_inside = |next: &Time| end.is_none_or(|end| *next + Time::new(1, next.tick) < end);
        match (&self.wanted, next.filter(is_inside)) {
            (Some(wanted), Some(next)) => wanted(time, next),
            _ => true,
        }
    }

    /// Every frame from here on must be shown after all earlier ones.
    fn cut_at(&self, time: Time) -> Option<Cut> {
        let latest = self.past.iter().copied().max().flatten();
        let is_later = |other: &Option<Time>| *other > latest;
        let last_leading = self.coming.iter().rposition(|&other| other < Some(time));
        let overlap = last_leading.map_or(0, |place| place + 1);
        let is_clean = is_later(&Some(time)) && self.coming.iter().all(is_later);
        (is_clean && overlap <= NEIGHBOURS / 2).then_some(Cut { time, overlap })
    }
}
