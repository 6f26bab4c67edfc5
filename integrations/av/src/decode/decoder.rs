//! One of FFmpeg's video decoders, in software or on NVDEC.

use std::ffi::c_int;

use av_sys::{
    AV_CODEC_FLAG_UNALIGNED, AV_CODEC_FLAG2_SHOW_ALL, AV_CODEC_HW_CONFIG_METHOD_HW_DEVICE_CTX,
    AV_FRAME_FLAG_CORRUPT, AV_HWDEVICE_TYPE_CUDA, AVCodecContext, AVCodecHWConfig,
    AVCodecParameters, AVDISCARD_DEFAULT, AVDISCARD_NONREF, AVERROR_EXTERNAL, AVFrame, AVStream,
};

use crate::codec::{Codec, Context, Decoded};
use crate::device::{Device, FramePool};
use crate::library::{av, major};
use crate::log::{self, Watch};
use crate::raw::{Borrowed, Fields, Owned, lookup};
use crate::tags::format_of;
use crate::{Error, Packet, Result};

/// A decoder that goes on to other files has so many spare surfaces, for their further references.
const SPARE_SURFACES: c_int = 6;

/// After this many failures with no frame between them, there is no use in going on.
const MOST_FAILURES: u32 = 1000;

/// These decoders pass over damage with no status and no flag, unless they are told to stop at it.
const SILENT_DECODERS: [&str; 4] = ["hevc", "mjpeg", "prores", "dnxhd"];

/// What decoders say of a frame that they lack.
const MISSING_REFERENCE: [&str; 5] = [
    "mmco: unref short failure",
    "Missing reference picture",
    "reference picture missing",
    "co located POCs unavailable",
    "Could not find ref with POC",
];

/// After a start in mid-stream, so many frames may name others from before it. H.264 keeps at most
/// 16, and each thread of a decoder may be one further on.
pub(super) const SETTLING_FRAMES: u64 = 32;

/// How a decoder is opened.
#[derive(Clone, Copy)]
pub(super) struct Setup {
    /// Zero is a thread for each core.
    pub software_threads: c_int,
    /// These do no decoding, but each keeps one more picture in the engine's queue, and so takes one
    /// of its 32 surfaces.
    pub nvdec_threads: c_int,
    /// Whether it may go on to other files.
    pub is_shared: bool,
    /// Whether, with no log to read, any codec in software reports damage and makes no frame of it.
    pub stops_at_damage: bool,
}

impl Setup {
    /// For a decoder that must be as fast as it can by itself.
    pub const ALONE: Self = Self {
        software_threads: 0,
        nvdec_threads: 3,
        is_shared: false,
        stops_at_damage: false,
    };
}

/// What a decoder has to offer.
pub(super) enum Received<F = Owned<AVFrame>> {
    Frame(F),
    NeedsPacket,
    End,
    Failure(Failure),
}

pub(super) struct Failure {
    pub reason: String,
    /// Whether there is no use in going on, as when the GPU has failed.
    pub is_fatal: bool,
}

pub(super) struct Decoder {
    watch: Watch,
    context: Context,
    pub name: String,
    has_nvdec: bool,
    /// The failures since the last frame.
    failures: u32,
    /// For copies of NVDEC's surfaces.
    copies: FramePool,
}

impl Decoder {
    pub fn in_software(stream: Borrowed<'_, AVStream>, setup: Setup) -> Result<Self> {
        // FFmpeg's own decoders of VP8 and VP9 ignore alpha.
        let codec = match stream.codec_name().as_str() {
            "vp8" if has_alpha(stream) => Codec::decoder("libvpx"),
            "vp9" if has_alpha(stream) => Codec::decoder("libvpx-vp9"),
            _ => Some(Codec::decoder_of(stream)?),
        };
        let missing = || Error::ffmpeg("decode its alpha", "this build has no libvpx");
        Self::open(codec.ok_or_else(missing)?, stream, None, setup)
    }

    /// Whether NVDEC takes the video's profile and size shows only with the first frame.
    pub fn on_nvdec(
        stream: Borrowed<'_, AVStream>,
        device: &Device,
        setup: Setup,
    ) -> Result<Option<Self>> {
        // FFmpeg's own decoder is named after the codec. For AV1 it is not the default one.
        let codec = Codec::decoder(&stream.codec_name());
        // NVDEC would turn any JPEG into 4:2:0.
        let codec = codec.filter(|&codec| takes_cuda(codec) && stream.codec_name() != "mjpeg");
        codec
            .map(|codec| Self::open(codec, stream, Some(device), setup))
            .transpose()
    }

    fn open(
        codec: Codec,
        stream: Borrowed<'_, AVStream>,
        device: Option<&Device>,
        setup: Setup,
    ) -> Result<Self> {
        let mut context = codec.context_for(stream)?;
        // SAFETY: these fields are the user's to set before the context is opened. It takes over the
        // reference to the device.
        unsafe {
            context.set(AVCodecContext::opaque, context.raw().cast());
            // Without this, a crop on the left is rounded so that the rows stay aligned.
            context.set(
                AVCodecContext::flags,
                context.get(AVCodecContext::flags) | AV_CODEC_FLAG_UNALIGNED,
            );
            context.set(
                AVCodecContext::thread_count,
                device.map_or(setup.software_threads, |_| setup.nvdec_threads),
            );
            if let Some(device) = device {
                context.set(AVCodecContext::hw_device_ctx, device.share());
                if setup.is_shared && stream.codec_name() == "h264" {
                    context.set(AVCodecContext::extra_hw_frames, SPARE_SURFACES);
                }
            }
        }
        let watch = Watch::new(context.raw());
        let stops_at_damage = !log::is_captured()
            && (SILENT_DECODERS.contains(&codec.name().as_str())
                || setup.stops_at_damage && device.is_none());
        let options = stops_at_damage.then(|| ("err_detect".to_owned(), "explode".to_owned()));
        context.open(
            &format!("open the decoder {}", codec.name()),
            options.as_slice(),
        )?;
        Ok(Self {
            watch,
            context,
            name: codec.name(),
            has_nvdec: device.is_some(),
            failures: 0,
            copies: FramePool::default(),
        })
    }

    /// Gives it a packet when it [needs one](Received::NeedsPacket), or `None` at the end.
    pub fn send(&mut self, packet: Option<&Packet>) -> Option<Failure> {
        let skipped = match packet.is_some_and(|packet| packet.may_be_skipped) {
            true => AVDISCARD_NONREF,
            false => AVDISCARD_DEFAULT,
        };
        // SAFETY: the user may change this between packets.
        unsafe { self.context.set(AVCodecContext::skip_frame, skipped) };
        // Before version 7, FFmpeg takes the frames after a recovery point for whole only once that has
        // come out, and drops them if the packets end sooner.
        if packet.is_some_and(|packet| packet.starts_at_recovery_point) {
            self.show_all(true);
        }
        let status = self.context.send_packet(packet).err()?;
        Some(self.failure(status))
    }

    pub fn receive(&mut self) -> Result<Received> {
        Ok(match self.context.receive_frame()? {
            Decoded::Frame(frame) => {
                self.failures = 0;
                // With `show_all`, this flag is set on whole frames after the recovery point. Real
                // damage shows in `decode_error_flags`.
                if self.context.get(AVCodecContext::flags2) & AV_CODEC_FLAG2_SHOW_ALL != 0 {
                    let flags = frame.get(AVFrame::flags) & !AV_FRAME_FLAG_CORRUPT;
                    // SAFETY: the frame is ours, and no pointer or size depends on this flag.
                    unsafe { frame.set(AVFrame::flags, flags) };
                }
                Received::Frame(frame)
            }
            Decoded::NeedsPacket => Received::NeedsPacket,
            Decoded::End => Received::End,
            Decoded::Failure(status) => Received::Failure(self.failure(status)),
        })
    }

    /// A frame from NVDEC that may be held for any time. FFmpeg 5.1 gives out NVDEC's own surfaces,
    /// which would run out, so they are copied as later versions copy them.
    pub fn release_surface(
        &self,
        frame: Owned<AVFrame>,
        device: &Device,
    ) -> Result<Owned<AVFrame>> {
        match major().number() {
            59 => self.copies.copy(&frame, device),
            _ => Ok(frame),
        }
    }

    /// Forgets all packets and frames, after a seek.
    pub fn reset(&mut self) {
        // SAFETY: the context is open.
        log::catching(|| unsafe { (av().avcodec_flush_buffers)(self.context.raw()) });
        self.watch.take();
        self.failures = 0;
        self.show_all(false);
    }

    fn show_all(&mut self, shows_all: bool) {
        let flags = if shows_all {
            AV_CODEC_FLAG2_SHOW_ALL
        } else {
            0
        };
        // SAFETY: the user may change this between packets.
        unsafe { self.context.set(AVCodecContext::flags2, flags) };
    }

    /// What it has logged since the last call. Many decoders hide damage, and say so only there.
    pub fn take_complaint(&self) -> Option<String> {
        self.watch.take()
    }

    /// The format that the latest frame would have if it were decoded in software.
    pub fn software_format(&self) -> c_int {
        self.context.get(AVCodecContext::sw_pix_fmt)
    }

    fn failure(&mut self, status: c_int) -> Failure {
        self.failures += 1;
        // A decoder in software also gives these for damaged data, which may ask for anything.
        let is_nvdecs =
            self.has_nvdec && [AVERROR_EXTERNAL, -libc::ENOMEM, -libc::ENOSYS].contains(&status);
        Failure {
            reason: self.watch.take().unwrap_or_else(|| log::describe(status)),
            is_fatal: is_nvdecs || self.failures > MOST_FAILURES,
        }
    }
}

/// Whether a decoder's complaint is only that a frame names one that it has not had.
pub(super) fn is_about_references(complaint: &str) -> bool {
    MISSING_REFERENCE
        .iter()
        .any(|start| complaint.starts_with(start))
}

/// Whether a video has alpha. Matroska stores that of VP8 and VP9 beside the frames.
pub(super) fn has_alpha(stream: Borrowed<'_, AVStream>) -> bool {
    let format = format_of(stream.parameter(AVCodecParameters::format));
    format.is_some_and(|format| format.has_alpha())
        || lookup(&stream.metadata(), "alpha_mode") == Some("1")
}

fn takes_cuda(codec: Codec) -> bool {
    // SAFETY: any index gives a constant, or null past the end.
    let mut configs = (0..).map_while(|index| unsafe {
        Borrowed::new((av().avcodec_get_hw_config)(codec.raw(), index))
    });
    configs.any(|config| {
        config.get(AVCodecHWConfig::device_type) == AV_HWDEVICE_TYPE_CUDA
            && config.get(AVCodecHWConfig::methods) & AV_CODEC_HW_CONFIG_METHOD_HW_DEVICE_CTX != 0
    })
}
