//! Compressed data.

use std::fmt;

use av_sys::AVPacket;
use cuda_filters::Ratio;

use crate::library::av;
use crate::raw::{Fields, Owned};
use crate::time::UNKNOWN;
use crate::{Result, Time};

/// A packet of sound or subtitles, on its way from a [`Reader`](crate::Reader) to a
/// [`Writer`](crate::Writer). Threads may share it.
pub struct Packet {
    pub(crate) raw: Owned<AVPacket>,
    /// What its times count.
    pub(crate) tick: Ratio,
}

// SAFETY: a shared packet is only read, and cloned, which counts references atomically.
unsafe impl Sync for Packet {}

impl Packet {
    pub(crate) fn empty(tick: Ratio) -> Result<Self> {
        // SAFETY: the packet is new, and that function frees it.
        let raw = unsafe { Owned::new((av().av_packet_alloc)(), av().av_packet_free) }?;
        Ok(Self { raw, tick })
    }

    /// Another packet with the same data as `packet`.
    pub(crate) fn sharing(packet: &impl Fields<AVPacket>, tick: Ratio) -> Result<Self> {
        // SAFETY: the packet is alive, the clone is new, and that function frees it.
        let raw = unsafe { Owned::new((av().av_packet_clone)(packet.raw()), av().av_packet_free) }?;
        Ok(Self { raw, tick })
    }

    /// The index of its stream in the input.
    pub fn stream(&self) -> usize {
        self.raw.get(AVPacket::stream_index) as usize
    }

    /// When it is played, if that is known.
    pub fn time(&self) -> Option<Time> {
        Time::known(self.raw.get(AVPacket::pts), self.tick).or(self.decoding_time())
    }

    pub(crate) fn decoding_time(&self) -> Option<Time> {
        Time::known(self.raw.get(AVPacket::dts), self.tick)
    }

    pub(crate) fn duration(&self) -> Time {
        Time::new(self.raw.get(AVPacket::duration).max(0), self.tick)
    }

    pub(crate) fn has_flag(&self, flag: i32) -> bool {
        self.raw.get(AVPacket::flags) & flag != 0
    }

    /// Shortens a subtitle that is on show at `start` or at `end`, so that it lies between them.
    pub(crate) fn clip(&mut self, start: Option<Time>, end: Option<Time>) {
        let Some((shown, hidden)) = self.time().map(|shown| (shown, shown + self.duration()))
        else {
            return;
        };
        let [first, last] = [
            shown.max(start.unwrap_or(shown)),
            hidden.min(end.unwrap_or(hidden)),
        ]
        .map(|time| time.with_tick(self.tick).ticks);
        if first < last {
            // SAFETY: a packet's times may be anything.
            unsafe {
                self.raw.set(AVPacket::pts, first);
                self.raw.set(AVPacket::dts, first);
                self.raw.set(AVPacket::duration, last.saturating_sub(first));
            }
        }
    }

    /// Changes each of its two times that is known. The results count in `tick`.
    pub(crate) fn retime(&mut self, tick: Ratio, change: impl Fn(Time) -> Time) {
        let changed = |ticks| {
            Time::known(ticks, self.tick).map_or(UNKNOWN, |time| change(time).with_tick(tick).ticks)
        };
        // SAFETY: a packet's times may be anything.
        unsafe {
            self.raw
                .set(AVPacket::pts, changed(self.raw.get(AVPacket::pts)));
            self.raw
                .set(AVPacket::dts, changed(self.raw.get(AVPacket::dts)));
            self.raw
                .set(AVPacket::duration, self.duration().with_tick(tick).ticks);
        }
        self.tick = tick;
    }
}

impl fmt::Debug for Packet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Packet")
            .field("stream", &self.stream())
            .field("time", &self.time())
            .finish_non_exhaustive()
    }
}
