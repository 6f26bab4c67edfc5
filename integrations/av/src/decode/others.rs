//! Holds audio and subtitles back until the video has reached them.
//!
//! So they come in the same order however the file is interleaved, and a part that ends with any
//! frame has had nothing from after that frame.

use std::collections::BTreeMap;
use std::time::Duration;

use av_sys::{AV_PKT_FLAG_DISCARD, AVMEDIA_TYPE_AUDIO, AVStream};

use super::audio::AudioCheck;
use super::spool::Spool;
use crate::packet::{MOST_PRIMING, Part};
use crate::raw::Borrowed;
use crate::{Packet, Result, Time, Warning};

/// How much audio a decoder needs before its output is right. Opus needs most.
pub(super) const PRE_ROLL: Duration = Duration::from_millis(80);

/// After a seek, subtitles are read from this much earlier, for those that are still on screen.
pub(super) const SUBTITLE_LEAD: Duration = Duration::from_secs(30);

/// The memory for each stream's packets. More go to a temporary file.
const HELD_BYTES: usize = 2 << 20;

#[derive(Default)]
pub(super) struct Others(BTreeMap<usize, Held>);

struct Held {
    packets: Spool,
    /// `None` for subtitles.
    audio: Option<AudioCheck>,
    /// When its first packet starts, and when its last so far ends.
    seen: Option<[Time; 2]>,
}

impl Others {
    /// Takes a packet of `stream`, and keeps it if `part` needs it.
    pub fn accept(
        &mut self,
        mut packet: Packet,
        stream: Borrowed<'_, AVStream>,
        part: Part,
    ) -> Result<()> {
        let held = self.0.entry(packet.stream()).or_insert_with(|| Held {
            packets: Spool::new(HELD_BYTES),
            audio: (stream.kind() == AVMEDIA_TYPE_AUDIO).then(|| AudioCheck::new(stream)),
            seen: None,
        });
        let span = packet.span().unwrap_or_else(|| {
            let time = held
                .seen
                .map_or(Time::ZERO, |[_, reached]| reached)
                .precise();
            time..time + packet.duration()
        });
        packet.set_span(span.clone());
        held.seen = Some([held.seen.map_or(span.start, |[first, _]| first), span.end]);

        let start = part.start.unwrap_or(Time::ZERO).precise();
        let is_needed = match held.audio {
            // An edit list may hide audio in mid-file too.
            Some(_) if packet.has_flag(AV_PKT_FLAG_DISCARD) && span.start >= Time::ZERO => false,
            Some(_) => span.end > start - PRE_ROLL.into(),
            // These have no durations. Each lasts until the next, and may build on those before it.
            None if ["hdmv_pgs_subtitle", "dvb_subtitle"]
                .contains(&stream.codec_name().as_str()) =>
            {
                span.end >= start - SUBTITLE_LEAD.into()
            }
            None => span.end > start || span.start >= start,
        };
        if is_needed && !part.is_past(span.start) {
            held.packets.push(packet)?;
        }
        Ok(())
    }

    /// Whether a stream's packets have reached `time`.
    pub fn has_reached(&self, stream: usize, time: Time) -> bool {
        let seen = self.0.get(&stream).and_then(|held| held.seen);
        seen.is_some_and(|[_, reached]| reached >= time)
    }

    /// The earliest packet that is due once the video has reached `horizon`, with any damage in it.
    /// With no horizon, all are due.
    pub fn take_due(
        &mut self,
        horizon: Option<Time>,
        part: Part,
    ) -> Result<Option<(Packet, Option<Warning>)>> {
        let due = self.0.values_mut().filter_map(|held| {
            let span = held.packets.front()?.span()?;
            let due = if held.audio.is_some() {
                span.end
            } else {
                span.start
            };
            let is_due = horizon.is_none_or(|horizon| due <= horizon) && !part.is_past(span.start);
            is_due.then_some((span.start, held))
        });
        let Some((time, held)) = due.min_by_key(|(time, _)| *time) else {
            return Ok(None);
        };
        let Some(mut packet) = held.packets.pop()? else {
            return Ok(None);
        };
        let Some(audio) = &mut held.audio else {
            return Ok(Some((packet, None)));
        };
        let earliest = Time::ZERO.precise() - MOST_PRIMING.into();
        packet.is_priming =
            part.is_from_start() && held.seen.is_some_and(|[first, _]| first >= earliest);
        let stream = packet.stream();
        let warn = |cause| Warning::damage(time, format!("the sound of stream {stream}: {cause}"));
        let damage = audio.check(&mut packet)?.map(warn);
        Ok(Some((packet, damage)))
    }
}
