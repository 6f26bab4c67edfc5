//! Decodes audio that may only be copied, to find its damage and the true lengths of its packets.

use std::time::Duration;

use av_sys::{AV_CODEC_FLAG2_SKIP_MANUAL, AVCodecContext, AVFrame, AVStream};

use crate::channels::AudioFormat;
use crate::codec::{Codec, Context, Decoded};
use crate::log::{self, Watch};
use crate::raw::{Borrowed, Fields};
use crate::time::tick_of_rate;
use crate::{Packet, Result, Time};

/// The most that a packet is moved to undo its container's rounding.
const MOST_ROUNDING: Duration = Duration::from_millis(2);

pub(super) struct AudioCheck {
    /// `None` if FFmpeg cannot decode the stream. It may still be copied.
    decoder: Option<(Watch, Context)>,
    /// Failures before the first frame are no damage: the decoder may lack a feature of the codec,
    /// or the packets before a seek.
    has_worked: bool,
    /// When the last packet ends, to the sample.
    next: Option<Time>,
}

impl AudioCheck {
    pub fn new(stream: Borrowed<'_, AVStream>) -> Self {
        Self {
            decoder: open(stream).ok(),
            has_worked: false,
            next: None,
        }
    }

    /// That of the last frame, if there has been one.
    pub fn format(&self) -> Option<AudioFormat> {
        self.decoder
            .as_ref()
            .filter(|_| self.has_worked)
            .map(|(_, decoder)| AudioFormat::of(decoder))
    }

    pub fn into_decoder(self) -> Option<Context> {
        self.decoder.map(|(_, decoder)| decoder)
    }

    /// Gives the stream's next packet its times in samples, and says what is wrong with it, if anything.
    pub fn check(&mut self, packet: &mut Packet) -> Result<Option<String>> {
        let Some((watch, decoder)) = &mut self.decoder else {
            return Ok(None);
        };
        let mut failure = decoder.send_packet(Some(packet)).err();
        let mut length: Option<Time> = None;
        while failure.is_none() {
            match decoder.receive_frame()? {
                Decoded::Frame(frame) => {
                    let tick = tick_of_rate(frame.get(AVFrame::sample_rate));
                    let samples =
                        tick.map(|tick| Time::new(frame.get(AVFrame::nb_samples).into(), tick));
                    length = samples.map(|samples| samples + length.unwrap_or(Time::ZERO));
                }
                Decoded::Failure(status) => failure = Some(status),
                Decoded::NeedsPacket | Decoded::End => break,
            }
        }
        let complaint = watch.take();
        let damage = failure.map(|status| complaint.unwrap_or_else(|| log::describe(status)));
        let damage = damage.filter(|_| self.has_worked);
        self.has_worked |= length.is_some();
        self.next = length.and_then(|length| undo_rounding(packet, length, self.next));
        Ok(damage)
    }
}

fn open(stream: Borrowed<'_, AVStream>) -> Result<(Watch, Context)> {
    let mut decoder = Codec::decoder_of(stream)?.context_for(stream)?;
    // SAFETY: these fields are the user's to set before the context is opened.
    unsafe {
        decoder.set(AVCodecContext::opaque, decoder.raw().cast());
        // Each frame then has all its packet's samples, even those that a player would skip.
        decoder.set(AVCodecContext::flags2, AV_CODEC_FLAG2_SKIP_MANUAL);
    }
    decoder.open("decode the sound", &[])?;
    Ok((Watch::new(decoder.raw()), decoder))
}

/// Matroska rounds times to milliseconds, and an mp4 would store the uneven steps as the packets'
/// lengths. So a packet that starts about when it is `expected`, and lasts about `length`, gets
/// just those. Gives its end.
fn undo_rounding(packet: &mut Packet, length: Time, expected: Option<Time>) -> Option<Time> {
    let tolerance = Time::new(2, packet.tick).min(MOST_ROUNDING.into());
    let time = packet.time()?;
    let stated = packet.duration();
    let time = expected
        .filter(|expected| expected.distance(time) <= tolerance)
        .unwrap_or(time);
    // A file's last packet may be meant to stop early.
    let is_trimmed = stated > Time::ZERO && length.precise() - stated > tolerance;
    let start = time.with_tick(length.tick);
    packet.tick = length.tick;
    packet.set_span(start..start + if is_trimmed { stated } else { length });
    Some(start + length)
}
