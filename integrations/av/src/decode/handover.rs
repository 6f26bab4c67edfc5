//! Finds the packets that FFmpeg gives too late when a broadcast moves to other PIDs.
//!
//! It gives a packet once the next one on that PID starts. So the last before a move come at the end
//! of the file, or when the broadcast moves back.

use std::collections::HashMap;
use std::time::Duration;

use crate::{Packet, Time};

/// A packet follows on from another if it is no further from it than this.
const MOST_STEP: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Handover {
    /// The time of each stream's last packet.
    last: HashMap<usize, Time>,
    /// For each selected stream, the one that carries it on just now.
    current: HashMap<usize, usize>,
}

impl Handover {
    /// Whether a packet, whose stream is or carries on `selected`, is left over from before a move.
    pub fn is_left_over(&mut self, packet: &Packet, selected: usize) -> bool {
        let (own, Some(time)) = (packet.stream(), packet.decoding_time()) else {
            return false;
        };
        let follows = |stream| {
            self.last
                .get(&stream)
                .is_some_and(|last| last.distance(time) <= MOST_STEP.into())
        };
        let current = self.current.entry(selected).or_insert(own);
        let is_left_over = *current != own && follows(own) && !follows(*current);
        if !is_left_over {
            *current = own;
        }
        self.last.insert(own, time);
        is_left_over
    }
}
