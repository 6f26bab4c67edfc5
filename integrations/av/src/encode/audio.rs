//! Encodes audio that cannot be copied, in step with its times.

use std::time::Duration;

use av_sys::{AVCodecContext, AVFrame, AVStream};
use cuda_filters::Ratio;

use super::audio_format::open_encoder;
use super::samples::Samples;
use crate::channels::AudioFormat;
use crate::codec::{Codec, Context, Decoded};
use crate::packet::Part;
use crate::raw::{Borrowed, Fields, Owned};
use crate::time::{rational, tick_of_rate};
use crate::{Packet, Result, Time};

/// Audio may stray this far from its times before silence is put in, or samples are dropped. Some
/// containers' times are nearly that rough.
const MOST_DRIFT: Duration = Duration::from_millis(30);

/// No more silence than this fills one gap.
const MOST_SILENCE: Duration = Duration::from_secs(3600);

/// The samples in a frame, for an encoder that takes any number.
const USUAL_FRAME_SAMPLES: usize = 1024;

pub(super) struct AudioEncoder {
    decoder: Context,
    /// What the decoder's times count.
    tick: Ratio,
    pub encoder: Context,
    /// What waits for the encoder, and the number of its first sample once there is one.
    samples: Samples,
    position: Option<i64>,
    /// When the decoder's next frame should start.
    expected: Option<Time>,
    has_lost_packet: bool,
}

impl AudioEncoder {
    /// `formats` are those that the stream is known to have in its course. With `may_mix_down`, channels are merged if the encoder cannot keep them apart.
    pub fn new(
        stream: Borrowed<'_, AVStream>,
        formats: &[AudioFormat],
        codec: Codec,
        may_mix_down: bool,
    ) -> Result<Self> {
        let mut decoder = Codec::decoder_of(stream)?.context_for(stream)?;
        let tick = tick_of_rate(decoder.get(AVCodecContext::sample_rate)).unwrap_or(stream.tick());
        // SAFETY: this is the user's to set before the context is opened.
        unsafe { decoder.set(AVCodecContext::pkt_timebase, rational(tick)) };
        decoder.open("decode the sound", &[])?;
        let format = formats
            .iter()
            .copied()
            .fold(AudioFormat::of(&decoder), AudioFormat::widest);
        let encoder = open_encoder(codec, &decoder, format, may_mix_down)?;
        Ok(Self {
            samples: Samples::new(&encoder)?,
            decoder,
            tick,
            encoder,
            position: None,
            expected: None,
            has_lost_packet: false,
        })
    }

    /// Takes the next packet, or `None` at the end, and gives `write` those that are then ready.
    /// The reader has warned of any damage, and silence takes its place.
    pub fn convert(
        &mut self,
        packet: Option<&Packet>,
        part: Part,
        write: &mut dyn FnMut(Packet) -> Result<()>,
    ) -> Result<()> {
        let mut packet = packet.map(Packet::share).transpose()?;
        packet
            .iter_mut()
            .for_each(|packet| packet.retime(self.tick, Time::ZERO));
        let mut has_failed = self.decoder.send_packet(packet.as_ref()).is_err();
        while !has_failed {
            match self.decoder.receive_frame()? {
                Decoded::Frame(frame) => self.accept(frame, part, write)?,
                Decoded::Failure(_) => has_failed = true,
                Decoded::NeedsPacket | Decoded::End => break,
            }
        }
        self.has_lost_packet |= has_failed;
        if packet.is_some() {
            return Ok(());
        }
        self.samples.flush(&self.encoder)?;
        self.encode(part, true, write)?;
        // SAFETY: there is no frame.
        unsafe { self.encoder.send_frame(None) }?;
        self.write_ready(write)
    }

    /// Whether it has had packets, and no frame has come of them.
    pub fn is_undecodable(&self) -> bool {
        self.has_lost_packet && self.position.is_none()
    }

    fn accept(
        &mut self,
        mut frame: Owned<AVFrame>,
        part: Part,
        write: &mut dyn FnMut(Packet) -> Result<()>,
    ) -> Result<()> {
        let Some(tick) = tick_of_rate(frame.get(AVFrame::sample_rate)) else {
            return Ok(());
        };
        let stated = Time::known(frame.get(AVFrame::pts), self.tick);
        let mut time = self
            .expected
            .or(stated)
            .unwrap_or(Time::ZERO)
            .with_tick(tick);
        if self.position.is_none() {
            let start = self.in_samples(time.max(part.start.unwrap_or(time)));
            self.samples.skip((start - self.in_samples(time)) as usize);
            self.position = Some(start);
        }
        let tolerance = if std::mem::take(&mut self.has_lost_packet) {
            Time::ZERO
        } else {
            MOST_DRIFT.into()
        };
        if let Some(stated) = stated.filter(|stated| stated.distance(time) > tolerance) {
            let gap = (stated.precise() - time).min(MOST_SILENCE.into());
            self.close_gap(self.in_samples(gap), part, write)?;
            time = stated.with_tick(tick);
        }
        self.expected = Some(time + Time::new(frame.get(AVFrame::nb_samples).into(), tick));
        self.samples.push(&mut frame, &self.encoder)?;
        self.encode(part, false, write)
    }

    fn in_samples(&self, time: Time) -> i64 {
        time.with_tick(self.encoder.tick()).ticks
    }

    /// Puts in so many samples of silence, or drops as many to come if the gap is negative.
    fn close_gap(
        &mut self,
        gap: i64,
        part: Part,
        write: &mut dyn FnMut(Packet) -> Result<()>,
    ) -> Result<()> {
        let mut silence = usize::try_from(gap).unwrap_or(0);
        self.samples.skip(usize::try_from(-gap).unwrap_or(0));
        while silence > 0 {
            let count = silence.min(USUAL_FRAME_SAMPLES);
            self.samples.push_silence(count);
            silence -= count;
            self.encode(part, false, write)?;
        }
        Ok(())
    }

    /// Encodes the whole frames that wait, and with `is_last` the rest too.
    fn encode(
        &mut self,
        part: Part,
        is_last: bool,
        write: &mut dyn FnMut(Packet) -> Result<()>,
    ) -> Result<()> {
        let Some(mut position) = self.position else {
            return Ok(());
        };
        let size = match self.encoder.get(AVCodecContext::frame_size) {
            ..=0 => USUAL_FRAME_SAMPLES,
            size => size as usize,
        };
        if let Some(end) = part.end {
            self.samples
                .truncate((self.in_samples(end) - position).max(0) as usize);
        }
        while let Some(count) = Some(self.samples.len().min(size))
            .filter(|&count| count == size || is_last && count > 0)
        {
            let frame = self.samples.take(count, position, &self.encoder)?;
            position += count as i64;
            // SAFETY: the frame was made with the open encoder's format and channels.
            unsafe { self.encoder.send_frame(Some(&frame)) }?;
            self.write_ready(write)?;
        }
        self.position = Some(position);
        Ok(())
    }

    fn write_ready(&mut self, write: &mut dyn FnMut(Packet) -> Result<()>) -> Result<()> {
        while let Some(packet) = self.encoder.receive_packet()? {
            write(packet)?;
        }
        Ok(())
    }
}
