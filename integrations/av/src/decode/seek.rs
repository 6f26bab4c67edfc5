//! Finds the place in a container from which every stream can be read for a time.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use av_sys::{
    AVIndexEntry, AVMEDIA_TYPE_AUDIO, AVMEDIA_TYPE_SUBTITLE, AVSEEK_FLAG_ANY, AVSEEK_FLAG_BACKWARD,
    AVStream,
};

use super::demuxer::{Demuxer, Read};
use super::others::{PRE_ROLL, SUBTITLE_LEAD};
use crate::library::av;
use crate::raw::{Borrowed, Fields};
use crate::{Packet, Result, Time};

/// A stream that has no packet by the time that the video is this far past the goal may lie before it.
const MOST_LAG: Duration = Duration::from_secs(30);

/// The subtitles from before the place that a seek landed on.
#[derive(Default)]
pub(super) struct Landing {
    pub subtitles: VecDeque<Packet>,
    pub fetched_until: HashMap<usize, Time>,
}

/// Seeks to `goal` or earlier. `None` means that the input must be read from its start.
pub(super) fn by_index(demuxer: &mut Demuxer, goal: Time) -> Result<Option<Landing>> {
    // Only reading a transport stream shows where its clock jumps. And a file that goes on past its
    // stated end is two that are joined.
    if demuxer.is_discontinuous() && demuxer.input.is_local()
        || demuxer.duration().is_some_and(|end| goal >= end)
    {
        return Ok(None);
    }
    let has_subtitles = demuxer.wanted(AVMEDIA_TYPE_SUBTITLE).count() > 0;
    let lead = if has_subtitles {
        SUBTITLE_LEAD
    } else {
        Duration::ZERO
    };
    let mut margin = Duration::ZERO;
    let target = loop {
        let target = goal.precise() - (lead + margin).into();
        if target <= Time::ZERO || !demuxer.seek(target)? {
            return Ok(None);
        }
        if has_all_audio(demuxer, goal) {
            break target;
        }
        margin = margin * 2 + Duration::from_secs(1);
    };
    let landing = fetch_long_subtitles(demuxer, target)?;
    Ok(demuxer.seek(target)?.then_some(landing))
}

/// Reads on, to learn whether all audio for `goal` is still to come. A file may store its audio
/// seconds ahead of the video that goes with it.
fn has_all_audio(demuxer: &mut Demuxer, goal: Time) -> bool {
    let needed = goal.precise() - PRE_ROLL.into();
    let start_of =
        |stream: Borrowed<'_, AVStream>| stream.start().map(|start| demuxer.since_start(start));
    let audio = demuxer.wanted(AVMEDIA_TYPE_AUDIO);
    let mut awaited: HashMap<usize, Time> = audio
        .map(|stream| {
            (
                stream.index(),
                start_of(stream).map_or(needed, |start| start.max(needed)),
            )
        })
        .collect();
    while !awaited.is_empty() {
        let packet = match demuxer.read() {
            Read::Packet(packet) => packet,
            Read::Warning(_) => continue,
            Read::End => return false,
        };
        let latest = awaited
            .remove(&packet.stream())
            .unwrap_or(goal.precise() + MOST_LAG.into());
        if packet.time() > Some(latest) {
            return false;
        }
    }
    true
}

/// Fetches each stream's last subtitles before `target`, however long before, if Matroska's index
/// lists them. An mp4 gives them by itself.
fn fetch_long_subtitles(demuxer: &mut Demuxer, target: Time) -> Result<Landing> {
    let mut landing = Landing::default();
    if !demuxer.input.is_one_of(&["matroska"]) {
        return Ok(landing);
    }
    let streams = demuxer.wanted(AVMEDIA_TYPE_SUBTITLE);
    let last = Vec::from_iter(
        streams.filter_map(|it| Some((it.index(), last_indexed(demuxer, it, target)?))),
    );
    for (stream, time) in last {
        if !demuxer.seek(time)? {
            continue;
        }
        loop {
            match demuxer.read() {
                Read::Packet(packet) if packet.time() > Some(time + MOST_LAG.into()) => break,
                Read::Packet(packet)
                    if packet.stream() == stream && packet.time() <= Some(time) =>
                {
                    landing.subtitles.push_back(packet);
                    landing.fetched_until.insert(stream, time);
                }
                Read::Packet(_) | Read::Warning(_) => {}
                Read::End => break,
            }
        }
    }
    Ok(landing)
}

/// The time of a stream's last entry in the index, up to `time`.
fn last_indexed(demuxer: &Demuxer, stream: Borrowed<'_, AVStream>, time: Time) -> Option<Time> {
    let ticks = (time - demuxer.since_start(Time::ZERO.precise()))
        .with_tick(stream.tick())
        .ticks;
    // SAFETY: the stream is alive, and the entry is read before anything changes the index.
    let ticks = unsafe {
        let flags = AVSEEK_FLAG_BACKWARD | AVSEEK_FLAG_ANY;
        let entry = (av().avformat_index_get_entry_from_timestamp)(stream.raw(), ticks, flags);
        Borrowed::new(entry)?.get(AVIndexEntry::timestamp)
    };
    Some(demuxer.since_start(Time::new(ticks, stream.tick())))
}
