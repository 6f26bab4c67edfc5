//! Reads a video's packets by their numbers.

use av_sys::{AV_PKT_FLAG_DISCARD, AVPacket};
use cuda_filters::Ratio;

use super::file::{Bytes, VideoFile};
use super::index::PacketEntry;
use super::mp4;
use crate::decode::demuxer::{Demuxer, Read};
use crate::raw::Fields;
use crate::time::UNKNOWN;
use crate::{Error, Packet, Result, Time};

/// After a seek by bytes, a parser needs a few packets to find its feet.
const LEAD_PACKETS: usize = 3;

pub enum Packets {
    /// An mp4's packets are the bytes at their places.
    Direct(Bytes, Ratio),
    Demuxed {
        demuxer: Box<Demuxer>,
        /// The number of the packet that it gives next.
        next: usize,
    },
}

impl Packets {
    pub fn open(file: &VideoFile, tick: Ratio, is_direct: bool) -> Result<Self> {
        Ok(match is_direct {
            true => Self::Direct(file.bytes()?, tick),
            false => Self::Demuxed {
                demuxer: Box::new(file.reader()?.source.demuxer),
                next: 0,
            },
        })
    }

    /// The packet after the last, for a video that has no index.
    pub fn read_next(&mut self) -> Option<Packet> {
        match self {
            Self::Direct(..) => None,
            Self::Demuxed { demuxer, .. } => next_of_video(demuxer),
        }
    }

    pub fn read(&mut self, entries: &[PacketEntry], number: usize) -> Result<Packet> {
        let (demuxer, next) = match self {
            Self::Direct(bytes, tick) => return mp4::read_packet(bytes, &entries[number], *tick),
            Self::Demuxed { demuxer, next } => (demuxer, next),
        };
        let is_it = |packet: &Packet| is_entry(packet, &entries[number]);
        let mut packet = match std::mem::replace(next, number + 1) == number {
            true => next_of_video(demuxer).filter(is_it),
            false => seek(demuxer, entries, number)?.filter(is_it),
        };
        if packet.is_none() {
            demuxer.rewind()?;
            packet = (0..=number)
                .map_while(|_| next_of_video(demuxer))
                .nth(number)
                .filter(is_it);
        }
        packet.ok_or(Error::Changed)
    }
}

/// A packet with `number` as its time, and none of its container's.
pub fn numbered(mut packet: Packet, number: i64) -> Packet {
    packet.set_ticks([number, UNKNOWN, 0]);
    packet.set_flags(packet.raw.get(AVPacket::flags) & !AV_PKT_FLAG_DISCARD);
    packet
}

fn is_entry(packet: &Packet, entry: &PacketEntry) -> bool {
    packet.raw.get(AVPacket::pos) == entry.place && packet.data().len() == entry.length as usize
}

fn next_of_video(demuxer: &mut Demuxer) -> Option<Packet> {
    loop {
        match demuxer.read() {
            Read::Packet(packet) if demuxer.is_video(&packet) => return Some(packet),
            Read::Packet(_) | Read::Warning(_) => {}
            Read::End => return None,
        }
    }
}

/// Seeks, and reads on to where that packet should be.
fn seek(demuxer: &mut Demuxer, entries: &[PacketEntry], number: usize) -> Result<Option<Packet>> {
    // A packet that shares its place with the one before, or has none, is counted from an earlier one.
    let has_own_place = |&it: &usize| {
        entries[it].place >= 0 && (it == 0 || entries[it - 1].place != entries[it].place)
    };
    let mut with_places = (0..=number).rev().filter(has_own_place);
    // The places in a playlist's segments are not unique.
    let Some(anchor) = with_places.next().filter(|_| !demuxer.input.is_playlist()) else {
        return Ok(None);
    };
    let entry = &entries[anchor];
    let has_moved = match demuxer.is_discontinuous() {
        true => {
            let earlier = with_places
                .nth(LEAD_PACKETS)
                .map_or(0, |it| entries[it].place);
            demuxer.seek_to_byte(earlier)?
        }
        false => demuxer.seek(Time::new(entry.ticks, demuxer.video().tick()))?,
    };
    if !has_moved {
        return Ok(None);
    }
    let packets = std::iter::from_fn(|| next_of_video(demuxer));
    let mut packets = packets.skip_while(|packet| packet.raw.get(AVPacket::pos) < entry.place);
    let found = packets.next().filter(|packet| is_entry(packet, entry));
    Ok(found.and_then(|found| std::iter::once(found).chain(packets).nth(number - anchor)))
}
