//! Deals a video's packets out to runs, and collects the runs' events in order.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError, channel};

use super::planner::{Cut, Planner};
use super::run_decoder::{Event, Role, RunDecoder, Step};
use crate::decode::bitstream::{Bitstream, PacketKind};
use crate::decode::pool::{Decoders, Lease, Run};
use crate::decode::track::Track;
use crate::decode::video::VideoDecoder;
use crate::device::FramePool;
use crate::{Error, Packet, Result, Time};

/// Packets that are held back are decoded after all once they have this many bytes.
const MOST_HELD_BYTES: usize = 32 << 20;

/// What has become of a packet.
pub struct Dealt {
    /// `Some` if its frame is wanted. The reader may then wait until that number is decoded.
    pub awaited: Option<u64>,
    pub is_wanted: bool,
    /// The bytes of the packets that have gone to decoders with it.
    pub sent_bytes: usize,
}

/// A run that is still being given packets.
#[derive(Default)]
struct GrowingRun {
    /// It is started with its first wanted packet.
    run: Option<Run<RunDecoder>>,
    /// The packets since the last wanted one. If no other follows, they are never decoded.
    held: Vec<Step>,
    held_bytes: usize,
}

pub struct Runs {
    /// The events of each run that has started and has not been read to its end. Once these are
    /// dropped, the runs stop.
    events: VecDeque<Receiver<Event>>,
    current: GrowingRun,
    /// The run before it, while packets still follow that are shown before the cut.
    previous: Option<(GrowingRun, Cut)>,
    packet_count: u64,
    bitstream: Bitstream,
    frames: Arc<FramePool>,
    track: Arc<Track>,
    decoders: Decoders,
}

impl Runs {
    /// The first run goes on with `decoder`, from wherever that is.
    pub fn new(decoders: Decoders, decoder: VideoDecoder, bitstream: Bitstream) -> Self {
        let track = decoder.track.clone();
        let frames = Arc::default();
        let (sender, receiver) = channel();
        let work = RunDecoder::new(sender, &frames);
        let run = Run::paused(&decoders, work, Lease::adopt(&decoders, decoder));
        Self {
            events: VecDeque::from([receiver]),
            current: GrowingRun {
                run: Some(run),
                ..GrowingRun::default()
            },
            previous: None,
            packet_count: 0,
            bitstream,
            frames,
            track,
            decoders,
        }
    }

    /// Deals out the first packet that `planner` has looked at.
    pub fn deal(
        &mut self,
        packet: Packet,
        planner: &mut Planner,
        end: Option<Time>,
    ) -> Result<Dealt> {
        let kind = self.bitstream.read(&packet);
        let decision = planner.decide(kind.is_entry_point && self.previous.is_none(), end);
        self.packet_count += 1;
        if let Some(cut) = decision.cut {
            self.previous = Some((mem::take(&mut self.current), cut));
        }
        let mut role = if decision.is_wanted {
            Role::Wanted
        } else {
            Role::Reference
        };
        let mut is_awaited = decision.is_wanted;
        let mut sent_bytes = 0;
        let is_in_overlap = self.previous.is_some();
        if let Some((mut previous, mut cut)) = self.previous.take() {
            let is_leading = packet.time() < Some(cut.time);
            let earlier_role = if is_leading { role } else { Role::Reference };
            sent_bytes += self.add(&mut previous, packet.share()?, kind, earlier_role);
            if is_leading {
                role = Role::Leading;
            }
            if cut.overlap > 0 {
                // The new run's events come after all of the earlier one's.
                is_awaited &= is_leading;
                cut.overlap -= 1;
                self.previous = Some((previous, cut));
            }
        }
        let packet = match decision.cut {
            Some(_) => {
                (self.bitstream).first_packet(packet, &self.bitstream.prefix(), &self.track)?
            }
            None => packet,
        };
        let mut current = mem::take(&mut self.current);
        sent_bytes += self.add(&mut current, packet, kind, role);
        self.current = current;
        // Unwanted packets that have gone to a decoder count against the bound until they are decoded.
        is_awaited |= sent_bytes > 0 && !is_in_overlap;
        Ok(Dealt {
            awaited: is_awaited.then_some(self.packet_count),
            is_wanted: decision.is_wanted,
            sent_bytes,
        })
    }

    /// Adds a packet to a run, and counts the bytes that then go to its decoder.
    fn add(
        &mut self,
        open: &mut GrowingRun,
        mut packet: Packet,
        kind: PacketKind,
        role: Role,
    ) -> usize {
        if role != Role::Wanted {
            self.bitstream.mark_unwanted(&mut packet, kind);
        }
        open.held_bytes += packet.data().len();
        open.held.push(Step {
            packet,
            number: self.packet_count,
            role,
        });
        if role != Role::Wanted && open.held_bytes < MOST_HELD_BYTES {
            return 0;
        }
        let steps = mem::take(&mut open.held);
        if let Some(run) = &open.run {
            // A run ends early only after a failure, which is among its events.
            let _ = run.push(steps);
        } else {
            let (sender, receiver) = channel();
            let work = RunDecoder::new(sender, &self.frames);
            open.run = Run::start_all(&self.decoders, &self.track, [(work, steps)]);
            // The earlier of two runs that overlap may be the later to start.
            let is_overtaken = self.current.run.is_some();
            self.events
                .insert(self.events.len() - usize::from(is_overtaken), receiver);
        }
        mem::take(&mut open.held_bytes)
    }

    /// Says that no more packets will come.
    pub fn end(&mut self) {
        self.previous = None;
        self.current = GrowingRun::default();
    }

    pub fn have_ended(&self) -> bool {
        self.events.is_empty()
    }

    /// The next event, if it has come. With `waits`, it blocks until then.
    pub fn next_event(&mut self, waits: bool) -> Result<Option<Event>> {
        let lost = || Error::ffmpeg("decode it", "a decoder's thread has failed");
        let events = self.events.front().ok_or_else(lost)?;
        let event = match events.try_recv() {
            Err(TryRecvError::Empty) if waits => events.recv().ok(),
            Err(TryRecvError::Empty) => return Ok(None),
            event => event.ok(),
        };
        if let Some(Event::End(_)) = event {
            self.events.pop_front();
        }
        event.map(Some).ok_or_else(lost)
    }
}
