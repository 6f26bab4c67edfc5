//! Which packet holds each frame of a video, and where decoding can start.

use std::sync::Arc;

use crate::Time;
use crate::decode::ahead::NEIGHBOURS;

/// One of the video's packets.
#[derive(Clone)]
pub struct PacketEntry {
    /// Its place in the file, or -1, and its length. These tell it from the others.
    pub place: i64,
    pub length: u32,
    /// When it is shown, in the stream's ticks.
    pub ticks: i64,
    pub is_shown: bool,
    /// Whether the container has lost something at or just before it.
    pub is_damaged: bool,
}

/// A packet that decoding can start at.
#[derive(Clone)]
pub struct EntryPoint {
    pub packet: usize,
    /// The parameter sets that must be put before it.
    pub prefix: Arc<[u8]>,
}

pub struct Index {
    pub packets: Vec<PacketEntry>,
    /// The first packet counts as one, whatever it is.
    entry_points: Vec<EntryPoint>,
    /// Each frame's packet, and each packet's frame.
    packet_of: Vec<u32>,
    frame_of: Vec<Option<u32>>,
    /// Whether it is an mp4's own. The packets are then read from their places, and the entry points
    /// are only those that the file claims.
    pub is_direct: bool,
    end: Time,
}

impl Index {
    /// `None` if the packets' times cannot be those of their frames.
    pub fn new(
        packets: Vec<PacketEntry>,
        mut entry_points: Vec<EntryPoint>,
        is_direct: bool,
        end: Time,
    ) -> Option<Self> {
        let count = u32::try_from(packets.len()).ok()?;
        let stored = Vec::from_iter((0..count).filter(|&packet| packets[packet as usize].is_shown));
        let ticks = |packet: u32| packets[packet as usize].ticks;
        let mut shown = Vec::from_iter(stored.iter().copied().enumerate());
        shown.sort_by_key(|&(_, packet)| ticks(packet));
        let rise = shown
            .windows(2)
            .all(|pair| ticks(pair[0].1) < ticks(pair[1].1));
        let mut moves = shown
            .iter()
            .enumerate()
            .map(|(frame, (place, _))| frame.abs_diff(*place));
        if !rise || moves.any(|distance| distance > NEIGHBOURS) {
            return None;
        }
        let packet_of = Vec::from_iter(shown.into_iter().map(|(_, packet)| packet));
        let mut frame_of = vec![None; packets.len()];
        for (frame, &packet) in packet_of.iter().enumerate() {
            frame_of[packet as usize] = Some(frame as u32);
        }
        if entry_points.first().is_none_or(|first| first.packet > 0) {
            let prefix = Arc::default();
            entry_points.insert(0, EntryPoint { packet: 0, prefix });
        }
        Some(Self {
            packets,
            entry_points,
            packet_of,
            frame_of,
            is_direct,
            end,
        })
    }

    pub fn frame_count(&self) -> usize {
        self.packet_of.len()
    }

    pub fn packet_of(&self, frame: usize) -> usize {
        self.packet_of[frame] as usize
    }

    pub fn frame_of(&self, packet: usize) -> Option<usize> {
        Some((*self.frame_of.get(packet)?)? as usize)
    }

    /// Each frame's time and the last one's end, from the first one's time.
    pub fn times(&self, tick: cuda_filters::Ratio) -> (Vec<Time>, Time) {
        let time = |frame| Time::new(self.packets[self.packet_of(frame)].ticks, tick);
        let first = if self.frame_count() > 0 {
            time(0)
        } else {
            Time::ZERO
        };
        let times = (0..self.frame_count()).map(|frame| time(frame) - first);
        (times.collect(), self.end.with_tick(tick) - first)
    }

    /// Where decoding starts for a frame. A frame of an open GOP that is shown before its key frame
    /// refers to the GOP before.
    pub fn entry_point_for(&self, frame: usize) -> &EntryPoint {
        let last = self.entry_point_by(self.packet_of(frame));
        match self.frame_of(last.packet).is_some_and(|key| frame < key) {
            true => self.entry_point_by(last.packet.saturating_sub(1)),
            false => last,
        }
    }

    /// The last entry point that is not after `packet`.
    pub fn entry_point_by(&self, packet: usize) -> &EntryPoint {
        let count = self.entry_points.partition_point(|it| it.packet <= packet);
        &self.entry_points[count - 1]
    }
}
