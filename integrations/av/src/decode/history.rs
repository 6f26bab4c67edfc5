//! The packets that NVDEC has had since a key frame, so that software can take over from it.

use std::collections::VecDeque;

use av_sys::AV_PKT_FLAG_DISCARD;

use crate::Packet;

/// More is not kept, and software can then take over only after the next key frame.
const MOST_BYTES: usize = 256 << 20;

#[derive(Default)]
pub(super) struct History {
    /// The GOP of the last frame that was given, and any later ones.
    gops: VecDeque<Vec<Packet>>,
    bytes: usize,
    /// How many frames of the first GOP have been given.
    given: usize,
    has_overflowed: bool,
}

impl History {
    /// How many of the packets should each give a frame.
    pub fn shown_count(&self) -> usize {
        let packets = self.gops.iter().flatten();
        packets
            .filter(|it| !it.has_flag(AV_PKT_FLAG_DISCARD))
            .count()
    }

    pub fn record(&mut self, packet: Packet) {
        if packet.is_key() || self.gops.is_empty() {
            self.gops.push_back(Vec::new());
        } else if self.has_overflowed && self.gops.len() == 1 {
            return;
        }
        self.bytes += packet.data().len();
        if let Some(gop) = self.gops.back_mut() {
            gop.push(packet);
        }
        if self.bytes > MOST_BYTES {
            self.has_overflowed = true;
            self.gops = VecDeque::from([Vec::new()]);
            self.bytes = 0;
        }
    }

    /// Says whether the frame that is shown at `ticks` is a key frame. If so, all before it is forgotten.
    pub fn reach(&mut self, ticks: i64) -> bool {
        let starts = |gop: &Vec<Packet>| {
            gop.first()
                .is_some_and(|it| it.is_key() && it.ticks()[0] == ticks)
        };
        let Some(index) = self.gops.iter().position(starts) else {
            return false;
        };
        let forgotten = self.gops.drain(..index).flatten();
        self.bytes -= forgotten.map(|packet| packet.data().len()).sum::<usize>();
        (self.given, self.has_overflowed) = (0, false);
        true
    }

    pub fn count_frame(&mut self) {
        self.given += 1;
    }

    /// The packets, and how many of their frames have been given. `None` if some were not kept.
    pub fn into_replay(self) -> Option<(VecDeque<Packet>, usize)> {
        (!self.has_overflowed).then(|| (self.gops.into_iter().flatten().collect(), self.given))
    }
}
