//! Mends the times of Ogg's audio after packets that have no bytes.
//!
//! Some screen recorders write thousands of those. FFmpeg counts each as a block of audio, and so
//! gives its neighbours times that are seconds off. Audio in Ogg has no gaps, so each packet can
//! simply follow the last.

use std::collections::HashMap;

use crate::{Packet, Time};

/// For each stream that has had an empty packet, when its audio since then ends.
#[derive(Default)]
pub(super) struct Empties(HashMap<usize, Option<Time>>);

impl Empties {
    pub fn mend(&mut self, packet: &mut Packet) {
        if packet.data().is_empty() {
            self.0.entry(packet.stream()).or_default();
        } else if let Some(end) = self.0.get_mut(&packet.stream()) {
            let time = end
                .or(packet.time())
                .unwrap_or(Time::ZERO)
                .max(Time::ZERO)
                .with_tick(packet.tick);
            packet.set_span(time..*end.insert(time + packet.duration()));
        }
    }
}
