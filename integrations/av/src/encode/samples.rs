//! Decoded audio, converted for an encoder and waiting to fill its frames.

use std::ffi::c_int;
use std::ptr;

use av_sys::{AV_CHANNEL_ORDER_UNSPEC, AVChannelLayout, AVCodecContext, AVFrame, SwrContext};

use crate::channels::Layout;
use crate::codec::Context;
use crate::device::new_frame;
use crate::library::av;
use crate::raw::{Fields, Owned, slice_at};
use crate::{Result, log};

/// Every method's `encoder` is the open one that this was made for.
pub(super) struct Samples {
    resampler: Owned<SwrContext>,
    /// The rate, format and layout that the resampler is set up for.
    input: Option<(c_int, c_int, Layout)>,
    /// One for each channel, or one for all.
    planes: Vec<Vec<u8>>,
    /// The bytes that a sample takes in a plane, and the value of each of them in silence.
    step_bytes: usize,
    silence: u8,
    /// How many of the next samples are dropped.
    skipped: usize,
}

impl Samples {
    pub fn new(encoder: &Context) -> Result<Self> {
        let format = encoder.get(AVCodecContext::sample_fmt);
        let channels = encoder
            .member(AVCodecContext::ch_layout)
            .get(AVChannelLayout::nb_channels) as usize;
        // SAFETY: the resampler is new, and that function frees it. The others take any number.
        let (resampler, bytes, is_planar) = unsafe {
            let resampler = Owned::new((av().swr_alloc)(), av().swr_free)?;
            // Channels that are mixed are then made quiet enough not to clip.
            (av().av_opt_set)(
                resampler.raw().cast(),
                c"rematrix_maxval".as_ptr(),
                c"1".as_ptr(),
                0,
            );
            (
                resampler,
                (av().av_get_bytes_per_sample)(format) as usize,
                (av().av_sample_fmt_is_planar)(format) != 0,
            )
        };
        let planes = if is_planar { channels } else { 1 };
        Ok(Self {
            resampler,
            input: None,
            planes: vec![Vec::new(); planes],
            step_bytes: bytes * channels / planes,
            // Only samples of one byte are unsigned.
            silence: if bytes == 1 { 0x80 } else { 0 },
            skipped: 0,
        })
    }

    pub fn len(&self) -> usize {
        self.planes[0].len() / self.step_bytes
    }

    pub fn skip(&mut self, count: usize) {
        self.skipped += count;
    }

    pub fn truncate(&mut self, count: usize) {
        let bytes = count.saturating_mul(self.step_bytes);
        self.planes
            .iter_mut()
            .for_each(|plane| plane.truncate(bytes));
    }

    pub fn push_silence(&mut self, count: usize) {
        let bytes = (self.len() + count - self.take_skipped(count)) * self.step_bytes;
        self.planes
            .iter_mut()
            .for_each(|plane| plane.resize(bytes, self.silence));
    }

    /// How many of `count` new samples are dropped.
    fn take_skipped(&mut self, count: usize) -> usize {
        let skipped = self.skipped.min(count);
        self.skipped -= skipped;
        skipped
    }

    /// Adds a decoder's frame. Its rate, format and channels may differ from the last one's.
    pub fn push(&mut self, frame: &mut Owned<AVFrame>, encoder: &Context) -> Result<()> {
        let channels = frame.member(AVFrame::ch_layout);
        let layout = Layout::of(channels);
        if channels.get(AVChannelLayout::order) == AV_CHANNEL_ORDER_UNSPEC {
            // SAFETY: such a layout owns no memory, and the new one has as many channels.
            unsafe { layout.write_to(channels) };
        }
        let input = Some((
            frame.get(AVFrame::sample_rate),
            frame.get(AVFrame::format),
            layout,
        ));
        if input != self.input {
            self.flush(encoder)?;
            self.input = input;
        }
        self.resample(Some(frame), encoder)
    }

    /// Adds the last samples that the resampler holds, and resets it.
    pub fn flush(&mut self, encoder: &Context) -> Result<()> {
        if self.input.take().is_some() {
            self.resample(None, encoder)?;
            // SAFETY: the resampler is alive, and sets itself up again from the next frame.
            unsafe { (av().swr_close)(self.resampler.raw()) };
        }
        Ok(())
    }

    fn resample(&mut self, frame: Option<&Owned<AVFrame>>, encoder: &Context) -> Result<()> {
        let converted = frame_for(encoder)?;
        let frame = frame.map_or(ptr::null_mut(), Fields::raw);
        // SAFETY: all three are alive or null, and FFmpeg makes the output's buffers.
        let convert =
            || unsafe { (av().swr_convert_frame)(self.resampler.raw(), converted.raw(), frame) };
        log::call("convert the sound", convert)?;
        let count = converted.get(AVFrame::nb_samples) as usize;
        let skipped = self.take_skipped(count);
        for (index, plane) in self.planes.iter_mut().enumerate() {
            // SAFETY: the frame has the encoder's planes, each with so many samples.
            let bytes = unsafe {
                slice_at(
                    *converted.get(AVFrame::extended_data).add(index),
                    count * self.step_bytes,
                )
            };
            plane.extend(bytes.iter().skip(skipped * self.step_bytes));
        }
        Ok(())
    }

    /// The first `count` samples, as a frame that starts at sample `position`.
    pub fn take(
        &mut self,
        count: usize,
        position: i64,
        encoder: &Context,
    ) -> Result<Owned<AVFrame>> {
        let frame = frame_for(encoder)?;
        let bytes = count * self.step_bytes;
        // SAFETY: the frame is new, and gets the encoder's planes, each with room for so many samples.
        unsafe {
            frame.set(AVFrame::nb_samples, count as c_int);
            frame.set(AVFrame::pts, position);
            log::call("make a frame of sound", || {
                (av().av_frame_get_buffer)(frame.raw(), 0)
            })?;
            for (index, plane) in self.planes.iter_mut().enumerate() {
                let taken = plane.drain(..bytes);
                (*frame.get(AVFrame::extended_data).add(index))
                    .copy_from_nonoverlapping(taken.as_slice().as_ptr(), bytes);
            }
        }
        Ok(frame)
    }
}

/// A frame with no samples yet, of the kind that `encoder` takes.
fn frame_for(encoder: &Context) -> Result<Owned<AVFrame>> {
    let frame = new_frame()?;
    // SAFETY: the frame is new, and the encoder's layout is alive.
    unsafe {
        frame.set(AVFrame::format, encoder.get(AVCodecContext::sample_fmt));
        frame.set(
            AVFrame::sample_rate,
            encoder.get(AVCodecContext::sample_rate),
        );
        let layout = encoder.place(AVCodecContext::ch_layout).cast_const();
        log::call("make a frame of sound", || {
            (av().av_channel_layout_copy)(frame.place(AVFrame::ch_layout), layout)
        })?;
    }
    Ok(frame)
}
