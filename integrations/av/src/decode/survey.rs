//! Learns what a stream of audio is like from its packets, where the header does not say it all.

use av_sys::AVStream;

use super::audio::AudioCheck;
use crate::channels::AudioFormat;
use crate::codec::Context;
use crate::raw::Borrowed;
use crate::{Packet, Result};

/// Once a stream's format is known, one packet of so many is decoded to see whether it changes.
const SAMPLING: usize = 8;

pub(super) struct AudioSurvey {
    check: AudioCheck,
    packet_count: usize,
    last: Option<AudioFormat>,
    /// Each format that two samples in a row have had. One alone may be damage.
    pub formats: Vec<AudioFormat>,
}

impl AudioSurvey {
    pub fn new(stream: Borrowed<'_, AVStream>) -> Self {
        Self {
            check: AudioCheck::new(stream),
            packet_count: 0,
            last: None,
            formats: Vec::new(),
        }
    }

    /// Takes the stream's next packet. If FFmpeg does not know the stream's rate and channels, this
    /// gives a decoder that does, as soon as there is one.
    pub fn note(
        &mut self,
        packet: &Packet,
        stream: Borrowed<'_, AVStream>,
    ) -> Result<Option<Context>> {
        self.packet_count += 1;
        if stream.is_audio_known() && !self.packet_count.is_multiple_of(SAMPLING) {
            return Ok(None);
        }
        self.check.check(&mut packet.share()?)?;
        let format = self.check.format();
        let is_confirmed = std::mem::replace(&mut self.last, format) == format;
        self.formats
            .extend(format.filter(|format| is_confirmed && !self.formats.contains(format)));
        if stream.is_audio_known() || format.is_none() {
            return Ok(None);
        }
        Ok(std::mem::replace(&mut self.check, AudioCheck::new(stream)).into_decoder())
    }
}
