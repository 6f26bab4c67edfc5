//! Lists an mp4's packets from the file's own tables, without reading the packets.
//!
//! FFmpeg's index has each packet's place, length and decoding time, with the edit list applied. It
//! lacks only the offsets to the times of showing, which are read here (ISO/IEC 14496-12, 8.6.1.3).

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use av_sys::{AV_PKT_FLAG_KEY, AVINDEX_DISCARD_FRAME, AVINDEX_KEYFRAME, AVIndexEntry, AVStream};
use cuda_filters::Ratio;

use super::file::Bytes;
use super::index::{EntryPoint, PacketEntry};
use super::listing::Listing;
use crate::decode::bitstream::Bitstream;
use crate::decode::demuxer::{Demuxer, Read};
use crate::library::av;
use crate::raw::{Borrowed, Fields};
use crate::{Packet, Result, Time};

/// No more boxes than this are looked at in one parent.
const MOST_BOXES: usize = 1000;

/// `None` if the file is no mp4, or must be scanned all the same. It takes a packet from `demuxer`.
pub fn list(
    demuxer: &mut Demuxer,
    bytes: &Bytes,
    length: u64,
    bitstream: &Bitstream,
) -> Option<Listing> {
    // Only the packets show which of VP8's have no frame.
    if !demuxer.input.is_one_of(&["mp4"]) || matches!(bitstream, Bitstream::Vp8) {
        return None;
    }
    let (mut packets, keys) = entries_of(demuxer.video());
    let offsets = time_offsets(bytes, length, demuxer.selection.video, packets.len())?;
    for (packet, offset) in packets.iter_mut().zip(offsets) {
        packet.ticks = packet.ticks.saturating_add(offset.into());
    }
    // An edit list of several parts repeats packets, and a file that is cut off lacks some.
    let end_of = |packet: &PacketEntry| packet.place.saturating_add(packet.length.into());
    let are_in_order = packets
        .windows(2)
        .all(|pair| end_of(&pair[0]) <= pair[1].place);
    let are_there = packets
        .iter()
        .all(|it| it.place >= 0 && it.length > 0 && end_of(it) as u64 <= length);
    if !are_in_order || !are_there {
        return None;
    }
    // Packets that are encrypted, or lie in another file, are not the bytes at their places.
    let tick = demuxer.video().tick();
    let Read::Packet(first) = demuxer.read() else {
        return None;
    };
    let is_plain = first.side_data().next().is_none()
        && read_packet(bytes, packets.first()?, tick).ok()?.data() == first.data();
    let mut bitstream = bitstream.clone();
    if !is_plain || !bitstream.read(&first).is_entry_point {
        return None;
    }
    // An encoder that refreshes gradually marks each refresh as a key frame.
    if let Some(&second) = keys.get(1) {
        let second = read_packet(bytes, &packets[second], tick).ok()?;
        bitstream.read(&second).is_entry_point.then_some(())?;
    }
    let prefix: Arc<[u8]> = bitstream.prefix().into();
    let entry_point = |packet| EntryPoint {
        packet,
        prefix: if packet == 0 {
            Arc::default()
        } else {
            prefix.clone()
        },
    };
    let first_ticks = packets
        .iter()
        .filter(|it| it.is_shown)
        .map(|it| it.ticks)
        .min()?;
    let duration = demuxer.video().get(AVStream::duration).max(0);
    Some(Listing {
        end: Time::new(first_ticks.saturating_add(duration), tick),
        packets,
        entry_points: keys.into_iter().map(entry_point).collect(),
        is_direct: true,
    })
}

/// The packet at an entry's place. It is flagged as a key frame, for its own bytes to confirm.
pub fn read_packet(bytes: &Bytes, entry: &PacketEntry, tick: Ratio) -> Result<Packet> {
    let data = bytes.read(entry.place as u64, entry.length as usize)?;
    let mut packet = Packet::with_data(&data, tick)?;
    packet.set_flags(AV_PKT_FLAG_KEY);
    Ok(packet)
}

/// FFmpeg's index of a stream, with decoding times, and the numbers of its key frames.
fn entries_of(video: Borrowed<'_, AVStream>) -> (Vec<PacketEntry>, Vec<usize>) {
    let mut packets = Vec::new();
    let mut keys = Vec::new();
    // SAFETY: the stream is alive, and each entry is read before anything changes the index. In every
    // version the time is followed by a word with two bits of flags and thirty of length.
    unsafe {
        for number in 0..(av().avformat_index_get_entries_count)(video.raw()) {
            let Some(entry) = Borrowed::new((av().avformat_index_get_entry)(video.raw(), number))
            else {
                break;
            };
            let word = *entry.place(AVIndexEntry::timestamp).add(1).cast::<u32>();
            let has_flag = |flag: i32| word & flag as u32 != 0;
            keys.extend(has_flag(AVINDEX_KEYFRAME).then_some(packets.len()));
            packets.push(PacketEntry {
                place: entry.get(AVIndexEntry::pos),
                length: word >> 2,
                ticks: entry.get(AVIndexEntry::timestamp),
                is_shown: !has_flag(AVINDEX_DISCARD_FRAME),
                is_damaged: false,
            });
        }
    }
    (packets, keys)
}

/// The offset of each sample of a track, if it has just `count` samples and one description of them,
/// and the file has no fragments.
fn time_offsets(bytes: &Bytes, length: u64, track: usize, count: usize) -> Option<Vec<i32>> {
    let child = |parent: &Range<u64>, name: &[u8; 4]| boxes(bytes, parent.clone(), *name).next();
    let word = |table: &Range<u64>, number: u64| {
        let word = bytes.read(table.start + 4 * number, 4).ok()?;
        Some(u32::from_be_bytes(word.try_into().ok()?) as usize)
    };
    let movie = child(&(0..length), b"moov")?;
    let track = boxes(bytes, movie.clone(), *b"trak").nth(track)?;
    let tables = [b"mdia", b"minf", b"stbl"]
        .into_iter()
        .try_fold(track, |it, name| child(&it, name))?;
    if child(&movie, b"mvex").is_some()
        || word(&child(&tables, b"stsd")?, 1)? != 1
        || word(&child(&tables, b"stsz")?, 2)? != count
    {
        return None;
    }
    let Some(table) = child(&tables, b"ctts") else {
        return Some(vec![0; count]);
    };
    let rows = word(&table, 1).filter(|&rows| rows <= count)?;
    let rows = bytes.read(table.start + 8, 8 * rows).ok()?;
    let offsets = rows
        .as_chunks()
        .0
        .as_chunks()
        .0
        .iter()
        .flat_map(|&[samples, offset]| {
            iter::repeat_n(
                i32::from_be_bytes(offset),
                u32::from_be_bytes(samples) as usize,
            )
        });
    Some(Vec::from_iter(offsets.take(count + 1))).filter(|offsets| offsets.len() == count)
}

/// The bodies of the boxes of one name in a part of the file.
fn boxes(bytes: &Bytes, mut rest: Range<u64>, wanted: [u8; 4]) -> impl Iterator<Item = Range<u64>> {
    let next = move || {
        let header: [u8; 8] = bytes.read(rest.start, 8).ok()?.try_into().ok()?;
        let (header_bytes, length) = match u32::from_be_bytes(*header.first_chunk()?) {
            0 => (8, rest.end - rest.start),
            1 => (
                16,
                u64::from_be_bytes(bytes.read(rest.start + 8, 8).ok()?.try_into().ok()?),
            ),
            length => (8, length.into()),
        };
        let end = rest.start.checked_add(length)?;
        let body =
            Some(rest.start + header_bytes..end).filter(|it| it.start <= end && end <= rest.end)?;
        rest.start = end;
        Some((header[4..] == wanted).then_some(body))
    };
    iter::from_fn(next).take(MOST_BOXES).flatten()
}
