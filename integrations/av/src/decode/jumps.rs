//! A transport stream's clock may jump, as where two recordings are joined. Players go straight on.

use std::collections::HashMap;
use std::time::Duration;

use crate::{Packet, Time};

/// A packet is past a jump if it is this much earlier than its own stream has reached, or this much
/// later than any has. A gap in one stream alone is real.
const MOST_EARLY: Duration = Duration::from_millis(500);
const MOST_LATE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Jumps {
    /// What is added to every time. All streams share it, so that they stay in step.
    shift: Option<Time>,
    /// When each stream's next packet should be decoded.
    expected: HashMap<usize, Time>,
}

impl Jumps {
    /// Moves a packet's times so that they follow those before it. A stream that `is_sparse` has long
    /// gaps of its own, so it shows no jump.
    pub fn close(&mut self, packet: &mut Packet, is_sparse: bool) {
        if let Some(stored) = packet.decoding_time().filter(|_| !is_sparse) {
            let mut time = stored + self.shift.unwrap_or(Time::ZERO);
            let latest = self.expected.values().max().copied().unwrap_or(time);
            if let Some(&expected) = self.expected.get(&packet.stream())
                && (time < expected - MOST_EARLY.into() || time > latest + MOST_LATE.into())
            {
                (self.shift, time) = (Some(expected - stored), expected);
            }
            self.expected
                .insert(packet.stream(), time + packet.duration());
        }
        if let Some(shift) = self.shift {
            packet.retime(packet.tick, |time| time + shift);
        }
    }
}
