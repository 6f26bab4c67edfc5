//! Turns a list of packets into an index, once it is sure that each packet is one frame.

use std::sync::Arc;

use av_sys::AVFrame;

use super::index::{EntryPoint, Index, PacketEntry};
use super::packets::Packets;
use crate::decode::ahead::NEIGHBOURS;
use crate::decode::decoder::{Received, Setup};
use crate::decode::track::Track;
use crate::decode::video::{Picture, VideoDecoder};
use crate::raw::Fields;
use crate::{Error, Result, Time};

/// If a video has no entry point among so many packets, all of it is decoded to learn its frames.
const MOST_PACKETS_BEFORE_ENTRY: usize = 2000;

/// A video's packets, before it is known that each is one frame.
pub struct Listing {
    pub packets: Vec<PacketEntry>,
    pub entry_points: Vec<EntryPoint>,
    pub is_direct: bool,
    /// When the last frame ends, in the packets' own times.
    pub end: Time,
}

impl Listing {
    /// The index, or `None` if the packets do not tell the frames. Where the start of the video leaves
    /// doubt, that is decoded from the packets that `open` gives.
    pub fn into_index(
        mut self,
        track: &Arc<Track>,
        open: impl FnOnce(bool) -> Result<Packets>,
    ) -> Result<Option<Index>> {
        let Some(first) = self.entry_points.first().map(|it| it.packet) else {
            return Ok(None);
        };
        if first > MOST_PACKETS_BEFORE_ENTRY {
            return Ok(None);
        }
        let head = self.packets.len().min(first + 2 * NEIGHBOURS);
        // A recording may start in mid-GOP, or with frames that refer to a GOP that it lacks.
        let key_ticks = self.packets[first].ticks;
        let starts_cleanly = first == 0
            && self.packets[..head]
                .iter()
                .all(|it| !it.is_shown || it.ticks >= key_ticks);
        // Some muxers give a stream with B-frames its decoding times as those of showing.
        let are_times_believed =
            !track.may_reorder() || !self.packets.is_sorted_by_key(|it| it.ticks);
        // Each of a frame's two fields may have a packet of its own.
        let may_have_fields = track.codec == "h264" && track.is_interlaced();
        if !starts_cleanly || !are_times_believed || may_have_fields {
            let mut shown = Vec::new();
            let note = |picture: Picture| shown.push(picture.raw.get(AVFrame::pts) as usize);
            decode_start(
                track,
                &mut open(self.is_direct)?,
                &self.packets[..head],
                note,
            )?;
            if may_have_fields && 4 * shown.len() < 3 * (head - first) {
                return Ok(None);
            }
            shown.retain(|&packet| packet < head && self.packets[packet].is_shown);
            for (number, packet) in self.packets[..head].iter_mut().enumerate() {
                packet.is_shown &=
                    shown.contains(&number) || number >= first && packet.ticks >= key_ticks;
            }
            if !shown.is_sorted_by_key(|&packet| self.packets[packet].ticks) {
                return Ok(None);
            }
        }
        Ok(Index::new(
            self.packets,
            self.entry_points,
            self.is_direct,
            self.end,
        ))
    }
}

/// Decodes a video's first packets in software. Each frame has its packet's number as its time.
pub fn decode_start(
    track: &Arc<Track>,
    packets: &mut Packets,
    entries: &[PacketEntry],
    mut take: impl FnMut(Picture),
) -> Result<()> {
    let setup = Setup {
        software_threads: if entries.len() > 1 { 0 } else { 1 },
        ..Setup::ALONE
    };
    let mut decoder = VideoDecoder::new(track.clone(), None, setup)?;
    let mut numbers = 0..entries.len();
    loop {
        match decoder.receive()? {
            Received::Frame(picture) => take(picture),
            Received::NeedsPacket => {
                let packet = numbers.next().map(|number| {
                    let packet = packets.read(entries, number)?;
                    Ok::<_, Error>(super::packets::numbered(packet, number as i64))
                });
                decoder.send(packet.transpose()?)?;
            }
            Received::Failure(failure) if !failure.is_fatal => {}
            Received::Failure(_) | Received::End => return Ok(()),
        }
    }
}
