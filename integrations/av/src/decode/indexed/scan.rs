//! Learns a video's frames by reading it: its packets if they tell, and else the frames themselves.

use std::sync::Arc;

use av_sys::{AV_PKT_FLAG_DISCARD, AVPacket};

use super::index::{EntryPoint, PacketEntry};
use super::listing::Listing;
use crate::decode::bitstream::Bitstream;
use crate::decode::demuxer::Read;
use crate::decode::ending::Ending;
use crate::decode::source::Source;
use crate::raw::Fields;
use crate::time::UNKNOWN;
use crate::{Error, Item, Reader, Result, Time, Warning};

/// Is asked now and then whether the work should go on.
pub type Progress<'a> = &'a mut dyn FnMut() -> bool;

/// The frames of a plain decode.
pub struct Counted {
    pub times: Vec<Time>,
    /// When the last one ends.
    pub end: Time,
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
                    end: reached,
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
        reached = reached.max(Time::new(ticks, packet.tick) + packet.duration());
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
        packets.push(PacketEntry {
            place: packet.raw.get(AVPacket::pos),
            length: packet.data().len() as u32,
            ticks,
            is_shown: kind.has_frame && !packet.has_flag(AV_PKT_FLAG_DISCARD),
            is_damaged: std::mem::take(&mut is_damaged),
        });
    }
    Err(Error::Cancelled)
}

/// Decodes all of a video.
pub fn count(reader: Reader, goes_on: Progress<'_>) -> Result<Counted> {
    let mut times = Vec::new();
    let mut intra_frames = Vec::new();
    let mut warnings = Vec::new();
    let mut end = Time::ZERO;
    for item in reader {
        match item? {
            Item::Frame(frame) => {
                intra_frames.extend(frame.is_intra().then_some(times.len()));
                times.push(frame.time());
                end = frame.time() + frame.duration();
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
        end: end - first,
        times: times.into_iter().map(|time| time - first).collect(),
        damaged: damaged.into_iter().collect(),
    })
}
