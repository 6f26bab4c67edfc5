//! Compressed data.

use std::ffi::c_int;
use std::fmt;
use std::ops::Range;
use std::time::Duration;

use av_sys::{AV_PKT_DATA_NEW_EXTRADATA, AV_PKT_FLAG_KEY, AVPacket, AVPacketSideData};
use cuda_filters::Ratio;

use crate::library::{av, major};
use crate::raw::{Borrowed, Fields, Owned, slice_at};
use crate::time::UNKNOWN;
use crate::{Error, Result, Time, log};

/// An encoder's silence before the first real sample lasts no longer. Apple's AAC has most.
pub(crate) const MOST_PRIMING: Duration = Duration::from_millis(50);

/// The times that are wanted: from `start` on, and before `end`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Part {
    pub start: Option<Time>,
    pub end: Option<Time>,
}

impl Part {
    pub fn is_from_start(self) -> bool {
        self.start.is_none_or(|start| start <= Time::ZERO)
    }

    pub fn is_past(self, time: Time) -> bool {
        self.end.is_some_and(|end| time >= end)
    }

    /// This part, ending at `end` if that is earlier.
    pub fn until(self, end: Option<Time>) -> Self {
        let end = self.end.into_iter().chain(end).min();
        Self { end, ..self }
    }

    /// As much of `span` as lies in the part. It is empty if none does.
    pub fn clip(self, span: Range<Time>) -> Range<Time> {
        span.start.max(self.start.unwrap_or(span.start))..span.end.min(self.end.unwrap_or(span.end))
    }
}

/// A packet of audio, subtitles or captions, on its way from a [`Reader`](crate::Reader) to a
/// [`Writer`](crate::Writer). Threads may share it.
pub struct Packet {
    pub(crate) raw: Owned<AVPacket>,
    /// What its times count.
    pub(crate) tick: Ratio,
    /// The part that is being read. A writer cuts the packet's audio to it.
    pub(crate) part: Part,
    /// Whether it lies before the part only because its encoder began with a few silent samples.
    pub(crate) is_priming: bool,
    /// Whether a decoder may skip its frame, if no other frame refers to that one.
    pub(crate) may_be_skipped: bool,
    /// Whether its frame is not wanted, and need not be fetched from NVDEC.
    pub(crate) may_stay_on_nvdec: bool,
    /// Whether a decoder starts with it, though it is only a recovery point of H.264.
    pub(crate) starts_at_recovery_point: bool,
}

// SAFETY: a shared packet is only read, and cloned, which counts references atomically.
unsafe impl Sync for Packet {}

impl Packet {
    pub(crate) fn empty(tick: Ratio) -> Result<Self> {
        // SAFETY: the packet is new, and that function frees it.
        let raw = unsafe { Owned::new((av().av_packet_alloc)(), av().av_packet_free) }?;
        Ok(Self {
            raw,
            tick,
            part: Part::default(),
            is_priming: false,
            may_be_skipped: false,
            may_stay_on_nvdec: false,
            starts_at_recovery_point: false,
        })
    }

    /// A packet with a copy of `bytes`, and no times.
    pub(crate) fn with_data(bytes: &[u8], tick: Ratio) -> Result<Self> {
        let packet = Self::empty(tick)?;
        let size = c_int::try_from(bytes.len()).map_err(|_| Error::out_of_memory())?;
        // SAFETY: the packet is empty, and gets room for just these bytes.
        unsafe {
            log::call("make a packet", || {
                (av().av_new_packet)(packet.raw.raw(), size)
            })?;
            let data = packet.raw.get(AVPacket::data);
            data.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        Ok(packet)
    }

    /// Another packet with the same data and times.
    pub(crate) fn share(&self) -> Result<Self> {
        // SAFETY: the packet is alive, the clone is new, and that function frees it.
        let raw =
            unsafe { Owned::new((av().av_packet_clone)(self.raw.raw()), av().av_packet_free) }?;
        Ok(Self { raw, ..*self })
    }

    /// A packet like this one, whose data starts with `prefix`.
    pub(crate) fn with_prefix(self, prefix: &[u8]) -> Result<Self> {
        if prefix.is_empty() {
            return Ok(self);
        }
        let mut longer = Self::with_data(&[prefix, self.data()].concat(), self.tick)?;
        longer.set_ticks(self.ticks());
        longer.set_flags(self.raw.get(AVPacket::flags));
        for (kind, bytes) in self.side_data() {
            longer.add_side_data(kind, bytes)?;
        }
        Ok(longer)
    }

    /// The index of its stream in the input. Captions belong to the video's stream.
    pub fn stream(&self) -> usize {
        self.raw.get(AVPacket::stream_index) as usize
    }

    /// When it is played, if that is known. Audio may start a little before the part that is read,
    /// since its decoder needs that.
    pub fn time(&self) -> Option<Time> {
        Time::known(self.raw.get(AVPacket::pts), self.tick).or(self.decoding_time())
    }

    pub(crate) fn decoding_time(&self) -> Option<Time> {
        Time::known(self.raw.get(AVPacket::dts), self.tick)
    }

    pub(crate) fn duration(&self) -> Time {
        Time::new(self.raw.get(AVPacket::duration).max(0), self.tick)
    }

    /// When it starts and ends, if that is known.
    pub(crate) fn span(&self) -> Option<Range<Time>> {
        self.time().map(|time| time..time + self.duration())
    }

    pub(crate) fn has_flag(&self, flag: c_int) -> bool {
        self.raw.get(AVPacket::flags) & flag != 0
    }

    pub(crate) fn is_key(&self) -> bool {
        self.has_flag(AV_PKT_FLAG_KEY)
    }

    pub(crate) fn data(&self) -> &[u8] {
        data_of(&self.raw)
    }

    /// The codec's new parameter sets, if they change with this packet.
    pub(crate) fn new_extradata(&self) -> Option<&[u8]> {
        let mut side_data = self.side_data();
        let found = side_data.find(|(kind, _)| *kind == AV_PKT_DATA_NEW_EXTRADATA);
        found.map(|(_, bytes)| bytes)
    }

    /// Each kind of its side data, with the bytes.
    pub(crate) fn side_data(&self) -> impl Iterator<Item = (c_int, &[u8])> {
        let first = self.raw.get(AVPacket::side_data);
        // SAFETY: the packet owns an array of so many entries, and their bytes.
        (0..self.raw.get(AVPacket::side_data_elems) as usize).filter_map(move |index| unsafe {
            let entry = Borrowed::new(first.byte_add(index * AVPacketSideData::SIZE.at(major())))?;
            let bytes = slice_at(
                entry.get(AVPacketSideData::data),
                entry.get(AVPacketSideData::size),
            );
            Some((entry.get(AVPacketSideData::type_), bytes))
        })
    }

    pub(crate) fn add_side_data(&mut self, kind: c_int, bytes: &[u8]) -> Result<()> {
        // SAFETY: the packet is our own, and FFmpeg makes room of that size.
        unsafe {
            let room = (av().av_packet_new_side_data)(self.raw.raw(), kind, bytes.len());
            if room.is_null() {
                return Err(Error::out_of_memory());
            }
            room.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        }
        Ok(())
    }

    pub(crate) fn set_stream(&mut self, index: usize) {
        // SAFETY: a muxer checks the index, and a decoder does not read it.
        unsafe { self.raw.set(AVPacket::stream_index, index as c_int) }
    }

    pub(crate) fn set_flags(&mut self, flags: c_int) {
        // SAFETY: a packet's flags say nothing about its memory.
        unsafe { self.raw.set(AVPacket::flags, flags) }
    }

    /// Its presentation time, decoding time and duration, in its own ticks.
    pub(crate) fn ticks(&self) -> [i64; 3] {
        [AVPacket::pts, AVPacket::dts, AVPacket::duration].map(|field| self.raw.get(field))
    }

    pub(crate) fn set_ticks(&mut self, [shown, decoded, duration]: [i64; 3]) {
        // SAFETY: a packet's times may be anything.
        unsafe {
            self.raw.set(AVPacket::pts, shown);
            self.raw.set(AVPacket::dts, decoded);
            self.raw.set(AVPacket::duration, duration);
        }
    }

    /// Sets the times of a packet that is decoded when it is played.
    pub(crate) fn set_span(&mut self, span: Range<Time>) {
        let [start, end] = [span.start, span.end].map(|time| time.with_tick(self.tick).ticks);
        self.set_ticks([start, start, end.saturating_sub(start)]);
    }

    /// Adds `shift` to each of its two times that is known. The results count in `tick`.
    pub(crate) fn retime(&mut self, tick: Ratio, shift: Time) {
        let [shown, decoded, _] = self.ticks();
        let [shown, decoded] = [shown, decoded].map(|ticks| {
            let time = Time::known(ticks, self.tick);
            time.map_or(UNKNOWN, |time| (time.with_tick(tick) + shift).ticks)
        });
        self.set_ticks([shown, decoded, self.duration().with_tick(tick).ticks]);
        self.tick = tick;
    }
}

pub(crate) fn data_of(packet: &impl Fields<AVPacket>) -> &[u8] {
    // SAFETY: a packet owns so many bytes.
    unsafe {
        slice_at(
            packet.get(AVPacket::data),
            packet.get(AVPacket::size) as usize,
        )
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
