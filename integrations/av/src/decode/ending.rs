//! Tells an input that is cut off from one that is whole. FFmpeg reports both as the end of the file.

use std::time::Duration;

use av_sys::{AV_PKT_FLAG_CORRUPT, AVFormatContext, AVIndexEntry, AVStream};

use super::input::Input;
use crate::io::Edges;
use crate::library::av;
use crate::raw::{Borrowed, Fields};
use crate::{Error, Packet, Time, log};

/// The packets may end this long before the header says that they do.
const MOST_SHORTFALL: Duration = Duration::from_secs(1);

/// So many zeros at the end of a file are taken for padding.
const PADDING_BYTES: usize = 208;

/// A GIF's trailer is looked for this far from the end.
const GIF_END_BYTES: usize = 512;

/// The start of the identifier of ASF's object that has the file's length.
const ASF_PROPERTIES: [u8; 8] = [0xa1, 0xdc, 0xab, 0x8c, 0x47, 0xa9, 0xcf, 0x11];

/// The identifier of the element that holds all of a Matroska file but its header.
const MATROSKA_SEGMENT: [u8; 4] = [0x18, 0x53, 0x80, 0x67];

/// How an input ended.
pub(super) enum Ending {
    Whole,
    CutOff,
    Failed(Error),
}

/// What the packets so far say about the end.
#[derive(Default)]
pub(super) struct Signs {
    /// Whether FFmpeg complained once it had reached the last byte.
    pub has_complained: bool,
    /// How many packets have come since one that was incomplete, if any was.
    since_incomplete: Option<usize>,
    /// When the latest packet ends, by the file's own clock.
    reached: Option<Time>,
}

impl Signs {
    pub fn note(&mut self, packet: &Packet) {
        let is_incomplete = packet.has_flag(AV_PKT_FLAG_CORRUPT);
        self.since_incomplete = if is_incomplete {
            Some(0)
        } else {
            self.since_incomplete.map(|count| count + 1)
        };
        self.reached = self.reached.max(packet.span().map(|span| span.end));
    }

    /// Whether an input that has ended is cut off.
    pub fn is_cut_off(&self, input: &Input, video: Borrowed<'_, AVStream>) -> bool {
        let is_short = self.is_shorter_than_stated(input, video);
        // Padding after a whole FLV earns a complaint too.
        let is_padded =
            is_short == Some(false) && input.edges().tail.ends_with(&[0; PADDING_BYTES]);
        // At the end, each stream's parser gives up what it holds.
        let last_packets = 2 * input.context.streams().len();
        self.has_complained && !is_padded
            || self
                .since_incomplete
                .is_some_and(|count| count <= last_packets)
            || is_short == Some(true)
            || input.has_broken_off()
            || entries_past_end(input) > 0
            || has_wrong_edges(input)
    }

    /// These containers lose their index with their end, but state their length at the start.
    fn is_shorter_than_stated(&self, input: &Input, video: Borrowed<'_, AVStream>) -> Option<bool> {
        let stated = if input.is_one_of(&["avi"]) {
            // An AVI that was written down a pipe has a huge count in place of the true one.
            let frames = Some(video.get(AVStream::nb_frames)).filter(|&frames| frames < 1 << 30);
            frames.map(|frames| Time::new(frames, video.tick()))
        } else if input.is_one_of(&["flv", "mxf"]) {
            Time::from_file_ticks(input.context.get(AVFormatContext::duration))
        } else {
            None
        };
        let shortfall = stated
            .zip(self.reached)
            .map(|(stated, reached)| stated - reached);
        shortfall.map(|shortfall| shortfall > MOST_SHORTFALL.into())
    }
}

/// Whether the first or last bytes show a cut, in the containers whose demuxers do not look.
fn has_wrong_edges(input: &Input) -> bool {
    let (Edges { head, tail }, Some(length)) = (input.edges(), input.length_bytes()) else {
        return false;
    };
    if tail.is_empty() {
        false
    } else if input.is_one_of(&["mpegts"]) {
        !ends_with_transport_packets(&tail) && !tail.ends_with(&[0; PADDING_BYTES])
    } else if input.is_one_of(&["ogg"]) {
        !ends_with_last_page(&tail)
    } else if input.is_one_of(&["matroska"]) {
        // The log tells more exactly whether any packet is lost.
        !log::is_captured() && matroska_length(&head).is_some_and(|stated| stated > length)
    } else if input.is_one_of(&["gif"]) {
        // The last block ends with a zero. Some files lack the trailer after it, and some have more bytes.
        let end = &tail[tail.len().saturating_sub(GIF_END_BYTES)..];
        !end.ends_with(&[0]) && !end.windows(2).any(|pair| pair == b"\0;")
    } else if input.is_one_of(&["asf"]) {
        asf_length(&head).is_some_and(|stated| stated > length)
    } else {
        // Every kind of DV frame is a whole number of these sequences.
        input.is_one_of(&["dv"]) && length % 12_000 != 0
    }
}

/// A packet has 188 bytes from its sync byte on. Blu-ray puts 4 before each, and DVB may put 16 after.
fn ends_with_transport_packets(tail: &[u8]) -> bool {
    [(188, 0), (192, 4), (204, 0)]
        .into_iter()
        .any(|(size, sync)| {
            tail.rchunks_exact(size)
                .take(3)
                .all(|packet| packet[sync] == 0x47)
        })
}

/// Whether the last page of Ogg is whole, and is marked as a stream's last.
fn ends_with_last_page(tail: &[u8]) -> bool {
    let page = tail
        .windows(5)
        .rposition(|start| start == b"OggS\0")
        .map_or(&[][..], |start| &tail[start..]);
    let Some((header, rest)) = page.split_first_chunk::<27>() else {
        return false;
    };
    let Some((lengths, body)) = rest.split_at_checked(header[26].into()) else {
        return false;
    };
    header[5] & 4 != 0 && body.len() >= lengths.iter().map(|&length| usize::from(length)).sum()
}

/// The length that a Matroska file's segment states, unless that is unknown, as in a live stream.
fn matroska_length(head: &[u8]) -> Option<i64> {
    let start = head.windows(4).position(|id| id == MATROSKA_SEGMENT)? + MATROSKA_SEGMENT.len();
    // The leading zeros of a size count its further bytes, and a one ends them (RFC 8794, 4.1).
    let size_bytes = head
        .get(start)
        .filter(|&&first| first != 0)?
        .leading_zeros() as usize
        + 1;
    let unknown = (1 << (7 * size_bytes)) - 1;
    let bytes = head.get(start..start + size_bytes)?.iter();
    let size = bytes.fold(0, |high, &low| high << 8 | i64::from(low)) & unknown;
    (size != unknown).then_some((start + size_bytes) as i64 + size)
}

/// The length in an ASF's header, unless that says that it is a live stream's.
fn asf_length(head: &[u8]) -> Option<i64> {
    let properties = &head[head.windows(8).position(|start| start == ASF_PROPERTIES)?..];
    let is_live = properties.get(88)? & 1 != 0;
    Some(i64::from_le_bytes(*properties[40..].first_chunk()?)).filter(|_| !is_live)
}

/// How many packets the index lists beyond the last byte.
pub(super) fn entries_past_end(input: &Input) -> usize {
    let Some(length) = input.length_bytes().filter(|_| !input.is_playlist()) else {
        return 0;
    };
    // SAFETY: the context is open, and each entry is read before anything changes the index.
    let past_end = |stream: Borrowed<'_, AVStream>| unsafe {
        let from_last = (0..(av().avformat_index_get_entries_count)(stream.raw())).rev();
        from_last
            .filter_map(|number| {
                Borrowed::new((av().avformat_index_get_entry)(stream.raw(), number))
            })
            .take_while(|entry| entry.get(AVIndexEntry::pos) >= length)
            .count()
    };
    input.context.streams().into_iter().map(past_end).sum()
}
