//! Puts the packets of several streams in order of time, in bounded memory.
//!
//! FFmpeg's own queue is bounded only in time. Ten seconds of uncompressed video are gigabytes, and
//! it waits for VP9 without any limit.

use std::collections::VecDeque;
use std::time::Duration;

use crate::packet::Part;
use crate::{Container, Packet, Time};

/// With more than this in the queues, packets are given out of order.
const MOST_BYTES: usize = 16 << 20;

/// About what a packet takes besides its data.
const PACKET_BYTES: usize = 512;

/// The reader of a pipe is kept waiting no longer than this for a stream that has stopped.
const MOST_LIVE_DELAY: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Video,
    Audio,
    /// It has gaps, so no other stream waits for it.
    Subtitles,
    /// Cover art, or an attached file.
    Attachment,
}

pub(super) struct Interleaver {
    queues: Vec<(Role, VecDeque<Packet>)>,
    bytes: usize,
    container: Container,
    is_live: bool,
    /// The latest time of any video or audio so far.
    reached: Time,
}

impl Interleaver {
    pub fn new(container: Container, is_live: bool) -> Self {
        Self {
            queues: Vec::new(),
            bytes: 0,
            container,
            is_live,
            reached: Time::ZERO,
        }
    }

    pub fn add_stream(&mut self, role: Role) {
        self.queues.push((role, VecDeque::new()));
    }

    pub fn role(&self, stream: usize) -> Role {
        self.queues[stream].0
    }

    pub fn push(&mut self, packet: Packet) {
        if self.role(packet.stream()) != Role::Subtitles {
            self.reached = self.reached.max(self.time_of(&packet));
        }
        self.bytes += packet.data().len() + PACKET_BYTES;
        self.queues[packet.stream()].1.push_back(packet);
    }

    /// Shortens the subtitles that wait, so that they end with `part`.
    pub fn cut_subtitles(&mut self, part: Part) {
        let subtitles = self
            .queues
            .iter_mut()
            .filter(|(role, _)| *role == Role::Subtitles);
        for packet in subtitles.flat_map(|(_, queue)| queue) {
            if let Some(span) = packet
                .span()
                .map(|span| part.clip(span))
                .filter(|span| !span.is_empty())
            {
                packet.set_span(span);
            }
        }
    }

    /// The earliest packet, if no earlier one can still come. With `is_last`, none can.
    pub fn pop(&mut self, is_last: bool) -> Option<Packet> {
        let fronts = self.queues.iter().filter_map(|(_, queue)| queue.front());
        let first = fronts.min_by_key(|packet| self.time_of(packet))?;
        let is_awaited = |(role, queue): &(Role, VecDeque<Packet>)| {
            queue.is_empty() && matches!(role, Role::Video | Role::Audio)
        };
        // A subtitle waits until it has ended, in case the output ends first.
        let may_be_cut = self.role(first.stream()) == Role::Subtitles
            && !self.is_live
            && first.span().is_some_and(|span| span.end > self.reached);
        let is_overdue =
            self.is_live && self.reached.precise() - self.time_of(first) > MOST_LIVE_DELAY.into();
        let must_go = is_last || is_overdue || self.bytes > MOST_BYTES;
        if !must_go && (may_be_cut || self.queues.iter().any(is_awaited)) {
            return None;
        }
        let stream = first.stream();
        let packet = self.queues[stream].1.pop_front()?;
        self.bytes -= packet.data().len() + PACKET_BYTES;
        Some(packet)
    }

    /// A container with no negative times moves all streams by what its first packet needs. Matroska
    /// has no decoding times, so there that must not be the video's.
    pub fn time_of(&self, packet: &Packet) -> Time {
        let time = packet.decoding_time().unwrap_or(Time::ZERO);
        match self.role(packet.stream()) {
            Role::Video if self.container.is_matroska() => time.max(Time::ZERO),
            _ => time,
        }
    }
}
