//! Learns a video's frames by reading it: its packets if they tell, and else the frames themselves.

use std::sync::Arc;

use av_sys::{AV_PKT_FLAG_DISCARD, AVFrame, AVPacket};

use super::index::{Entry, EntryPoint, Index};
use super::packets::Packets;
use crate::decode::ahead::NEIGHBOURS;
use crate::decode::bitstream::Bitstream;
use crate::decode::decoder::{Received, Setup};
use crate::decode::demuxer::Read;
use crate::decode::ending::Ending;
use crate::decode::source::Source;
use crate::decode::track::Track;
use crate::decode::video::{Picture, VideoDecoder};
use crate::raw::Fields;
use crate::time::UNKNOWN;
use crate::{Error, Item, Reader, Result, Time, Warning};

/// If a video has no entry point among so many packets, all of it is decoded to learn its frames.
const MOST_PACKETS_BEFORE_ENTRY: usize = 2000;

/// Is asked now and then whether the work should go on.
pub type Progress<'a> = &'a mut dyn FnMut() -> bool;

/// A video's packets, before it is known that each is one frame.
pub struct Listing {
    pub packets: Vec<Entry>,
    pub entry_points: Vec<EntryPoint>,
    pub is_direct: bool,
}

/// The frames of a plain decode.
pub struct Counted {
    pub times: Vec<Time>,
    /// The frames that are damaged or follow damage, in their order, with the cause.
    pub damaged: Vec<(usize, Arc<str>)>,
}

/// Reads all packets. `None` if one has no time.
pub fn list(
    source: &mut Source,
    mut bitstream: Bitstream,
    goes_on: Progress<'_>,
) -> Result<Option<Listing>> {
    let mut packets = Vec::new();
    let mut entry_points: Vec<EntryPoint> = Vec::new();
    let mut is_damaged = false;
    let mut reached = Time::ZERO;
    while goes_on() {
        let packet = match source.read()? {
            Read::Packet(packet) if source.demuxer.is_video(&packet) => packet,
            Read::Packet(_) => continue,
            Read::Warning(warning) => {
                is_damaged |= matches!(warning, Warning::Damage { .. });
                continue;
            }
            Read::End => {
                let listing = Listing {
                    packets,
                    entry_points,
                    is_direct: false,
                };
                return match source.demuxer.take_ending() {
                    Ending::Whole => Ok(Some(listing)),
                    Ending::CutOff => Err(Error::CutOff(reached)),
                    Ending::Failed(error) => Err(error),
                };
            }
        };
        let [ticks, ..] = packet.ticks();
        if ticks == UNKNOWN {
            return Ok(None);
        }
        reached = reached.max(Time::new(ticks, packet.tick));
        let kind = bitstream.read(&packet);
        if kind.is_entry_point {
            let prefix = bitstream.prefix();
            let same = entry_points.last().filter(|last| *last.prefix == prefix);
            let prefix = same.map_or_else(|| prefix.into(), |last| last.prefix.clone());
            entry_points.push(EntryPoint {
                packet: packets.len(),
                prefix,
            });
        }
        packets.push(Entry {
            place: packet.raw.get(AVPacket::pos),
            length: packet.data().len() as u32,
            ticks,
            is_shown: kind.has_frame && !packet.has_flag(AV_PKT_FLAG_DISCARD),
            is_damaged: std::mem::take(&mut is_damaged),
        });
    }
    Err(Error::Cancelled)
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
        if !starts_cleanly || !are_times_believed {
            let mut shown = Vec::new();
            let note = |picture: Picture| shown.push(picture.raw.get(AVFrame::pts) as usize);
            decode_start(
                track,
                &mut open(self.is_direct)?,
                &self.packets[..head],
                note,
            )?;
            shown.retain(|&packet| packet < head && self.packets[packet].is_shown);
            for (number, packet) in self.packets[..head].iter_mut().enumerate() {
                packet.is_shown &=
                    shown.contains(&number) || number >= first && packet.ticks >= key_ticks;
            }
            if !shown.is_sorted_by_key(|&packet| self.packets[packet].ticks) {
                return Ok(None);
            }
        }
        Ok(Index::new(self.packets, self.entry_points, self.is_direct))
    }
}

/// Decodes a video's first packets in software. Each frame has its packet's number as its time.
pub fn decode_start(
    track: &Arc<Track>,
    packets: &mut Packets,
    entries: &[Entry],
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

/// Decodes all of a video.
pub fn count(reader: Reader, goes_on: Progress<'_>) -> Result<Counted> {
    let mut times = Vec::new();
    let mut intra_frames = Vec::new();
    let mut warnings = Vec::new();
    for item in reader {
        match item? {
            Item::Frame(frame) => {
                intra_frames.extend(frame.is_intra().then_some(times.len()));
                times.push(frame.time());
            }
            // A recording that starts in mid-GOP earns warnings before its first frame.
            Item::Warning(Warning::Damage { time, cause }) if !times.is_empty() => {
                warnings.push((time, Arc::<str>::from(cause)));
            }
            _ => {}
        }
        if !goes_on() {
            return Err(Error::Cancelled);
        }
    }
    let mut damaged = std::collections::BTreeMap::new();
    for (time, cause) in warnings {
        let first = times.partition_point(|&other| other < time);
        let healed = intra_frames.get(intra_frames.partition_point(|&frame| frame <= first));
        let end = healed.copied().unwrap_or(times.len());
        let new = (first..end)
            .take_while(|frame| !damaged.contains_key(frame))
            .count();
        damaged.extend((first..first + new).map(|frame| (frame, cause.clone())));
    }
    let first = times.first().copied().unwrap_or(Time::ZERO);
    Ok(Counted {
        times: times.into_iter().map(|time| time - first).collect(),
        damaged: damaged.into_iter().collect(),
    })
}
