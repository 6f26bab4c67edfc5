//! Shares closed captions out among an output's frames, whose rate may differ from the input's.

use std::collections::VecDeque;
use std::time::Duration;

use crate::{Packet, Time};

/// ATSC A/53 counts a frame's triplets in five bits.
const MOST_TRIPLETS: usize = 31;

/// Captions that would be this late are dropped.
const MOST_DELAY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Captions {
    /// Each has the time of the input's frame that had it.
    triplets: VecDeque<(Time, [u8; 3])>,
    /// Whether any have been dropped.
    pub has_overflowed: bool,
}

impl Captions {
    pub fn push(&mut self, packet: &Packet) {
        let time = packet.time().unwrap_or(Time::ZERO);
        self.triplets.extend(
            packet
                .data()
                .as_chunks()
                .0
                .iter()
                .map(|&triplet| (time, triplet)),
        );
    }

    /// The bytes for a frame that is shown until `end`.
    pub fn take(&mut self, end: Time) -> Vec<u8> {
        let due =
            |queue: &VecDeque<(Time, _)>| queue.iter().take_while(|(time, _)| *time < end).count();
        if due(&self.triplets) > MOST_TRIPLETS {
            self.triplets
                .retain(|&(time, triplet)| time >= end || !is_padding(triplet));
        }
        let count = due(&self.triplets).min(MOST_TRIPLETS);
        let mut triplets = Vec::from_iter(self.triplets.drain(..count).map(|(_, triplet)| triplet));
        let before = self.triplets.len();
        self.triplets
            .retain(|&(time, _)| time.precise() + MOST_DELAY.into() >= end);
        self.has_overflowed |= self.triplets.len() < before;
        // Those of CEA-608 must come before those of CEA-708.
        triplets.sort_by_key(|&triplet| is_708(triplet));
        triplets.into_flattened()
    }
}

fn is_708([flags, ..]: [u8; 3]) -> bool {
    flags & 0b10 != 0
}

fn is_padding(triplet @ [flags, first, second]: [u8; 3]) -> bool {
    let is_valid = flags & 0b100 != 0;
    !is_valid || !is_708(triplet) && (first | second) & 0x7f == 0
}
