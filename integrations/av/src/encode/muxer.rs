//! Puts packets into a container.

use std::ffi::c_int;
use std::ptr;

use av_sys::{
    AV_PKT_DATA_CONTENT_LIGHT_LEVEL, AV_PKT_DATA_MASTERING_DISPLAY_METADATA, AVCodecContext,
    AVCodecParameters, AVFormatContext, AVPacket, AVStream,
};

use super::Encoder;
use crate::io::{Channel, Io};
use crate::library::av;
use crate::raw::{Borrowed, Dictionary, Fields, Owned};
use crate::time::{UNKNOWN, rational};
use crate::{Container, Error, Packet, Result, log, side_data};

pub(super) struct Muxer {
    // The context uses `io`, so it is dropped first.
    pub context: Owned<AVFormatContext>,
    io: Io,
    pub container: Container,
    /// For each stream, the last packet's decoding time and duration, in its ticks.
    last: Vec<Option<[i64; 2]>>,
}

impl Muxer {
    /// A muxer whose first stream is `encoder`'s.
    pub fn new(channel: Channel, encoder: &Encoder) -> Result<Self> {
        let (io, container) = (Io::writing(channel)?, encoder.container);
        // SAFETY: the context is new, `free_context` frees it, and `io` outlives it.
        let context = unsafe {
            let (mut context, name) = (ptr::null_mut(), container.muxer().as_ptr());
            let new = || {
                (av().avformat_alloc_output_context2)(&mut context, ptr::null(), name, ptr::null())
            };
            log::call(&format!("write {container}"), new)?;
            let context = Owned::new(context, free_context)?;
            context.set(AVFormatContext::pb, io.raw());
            context
        };
        let mut muxer = Self {
            context,
            io,
            container,
            last: Vec::new(),
        };
        muxer.add_video(encoder)?;
        let codec = muxer.stream(0).codec_name();
        if container.hides(&codec) {
            return Err(Error::ffmpeg(
                "write it",
                format!("{container} cannot hold {codec}"),
            ));
        }
        Ok(muxer)
    }

    /// Adds an empty stream. The header must not have been written.
    pub fn add_stream(&mut self) -> Result<Borrowed<'_, AVStream>> {
        self.last.push(None);
        // SAFETY: the context owns the new stream.
        unsafe { Borrowed::new((av().avformat_new_stream)(self.context.raw(), ptr::null())) }
            .ok_or_else(Error::out_of_memory)
    }

    pub fn stream(&self, index: usize) -> Borrowed<'_, AVStream> {
        // SAFETY: the context owns its streams.
        let streams = unsafe {
            Borrowed::list(
                self.context.get(AVFormatContext::streams),
                self.context.get(AVFormatContext::nb_streams),
            )
        };
        streams[index]
    }

    fn add_video(&mut self, encoder: &Encoder) -> Result<()> {
        let is_quicktime = matches!(self.container, Container::Mp4 | Container::Mov);
        let (stream, codec, hdr) = (self.add_stream()?, &encoder.context, encoder.video.hdr);
        // SAFETY: the stream is new, and these fields are the user's to set before the header.
        unsafe {
            let copy = || {
                (av().avcodec_parameters_from_context)(stream.get(AVStream::codecpar), codec.raw())
            };
            log::call("add the video", copy)?;
            stream.set(AVStream::time_base, rational(encoder.tick()));
            stream.set(AVStream::avg_frame_rate, rational(encoder.video.frame_rate));
            stream.set(
                AVStream::sample_aspect_ratio,
                codec.get(AVCodecContext::sample_aspect_ratio),
            );
            // Apple's players refuse HEVC under FFmpeg's default tag.
            if let Some(parameters) = stream
                .child(AVStream::codecpar)
                .filter(|_| is_quicktime && stream.codec_name() == "hevc")
            {
                parameters.set(AVCodecParameters::codec_tag, u32::from_le_bytes(*b"hvc1"));
            }
            if let Some(display) = hdr.raw_display() {
                side_data::add_to_stream(stream, AV_PKT_DATA_MASTERING_DISPLAY_METADATA, &display)?;
            }
            if let Some(light) = hdr.raw_light() {
                side_data::add_to_stream(stream, AV_PKT_DATA_CONTENT_LIGHT_LEVEL, &light)?;
            }
        }
        Ok(())
    }

    pub fn write_header(&mut self) -> Result<()> {
        // An mp4's index is written last, at a place that a pipe has long passed.
        let fragments = (!self.io.can_seek())
            .then_some(("movflags", "frag_keyframe+delay_moov+default_base_moof"));
        let mut options = Dictionary::new(fragments)?;
        // SAFETY: the context has its streams and its `io`.
        self.call(|context| unsafe { (av().avformat_write_header)(context, &mut options.0) })
    }

    /// Writes a packet to stream `index`. A muxer refuses times that are missing or that go back, so
    /// those are mended.
    pub fn write(&mut self, index: usize, mut packet: Packet) -> Result<()> {
        packet.retime(self.stream(index).tick(), |time| time);
        let (shown, duration) = (packet.raw.get(AVPacket::pts), packet.duration().ticks);
        let stated = [packet.raw.get(AVPacket::dts), shown]
            .into_iter()
            .find(|&ticks| ticks != UNKNOWN);
        let decoded = match (stated, self.last[index]) {
            (Some(ticks), Some([last, _])) => ticks.max(last.saturating_add(1)),
            (None, Some([last, duration])) => last.saturating_add(duration.max(1)),
            (stated, None) => stated.unwrap_or(0),
        };
        self.last[index] = Some([decoded, duration]);
        // SAFETY: the packet is our own, the stream exists, and the header is written.
        self.call(|context| unsafe {
            packet.raw.set(AVPacket::stream_index, index as c_int);
            packet.raw.set(AVPacket::dts, decoded);
            packet.raw.set(AVPacket::pts, shown.max(decoded));
            (av().av_interleaved_write_frame)(context, packet.raw.raw())
        })
    }

    /// Writes what is still queued, and the index. The header must have been written.
    pub fn finish(mut self) -> Result<()> {
        // SAFETY: the header is written, and this is the last call.
        self.call(|context| unsafe { (av().av_write_trailer)(context) })
    }

    fn call(&mut self, work: impl FnOnce(*mut AVFormatContext) -> c_int) -> Result<()> {
        let outcome = log::call("write it", || work(self.context.raw()));
        self.io.explain(outcome).map(drop)
    }
}

unsafe extern "C" fn free_context(context: *mut *mut AVFormatContext) {
    // SAFETY: the caller gives up a live context.
    unsafe { (av().avformat_free_context)(*context) }
}
