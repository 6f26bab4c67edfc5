//! One of FFmpeg's video decoders, in software or on NVDEC.

use std::ffi::c_int;
use std::ptr;

use av_sys::{
    AV_CODEC_FLAG_UNALIGNED, AV_CODEC_HW_CONFIG_METHOD_HW_DEVICE_CTX, AV_HWDEVICE_TYPE_CUDA,
    AVCodec, AVCodecContext, AVCodecHWConfig, AVERROR_EOF, AVERROR_EXTERNAL, AVFrame, AVStream,
};

use crate::device::{Device, new_frame};
use crate::library::{av, major};
use crate::log::{self, Watch};
use crate::raw::{Borrowed, Fields, Owned, text};
use crate::{Error, Packet, Result};

/// With NVDEC the threads do no decoding, but each keeps one more picture in the engine's queue.
/// Each also takes one of its 32 surfaces, and H.264 may need 23 of those.
const NVDEC_THREADS: c_int = 3;

/// FFmpeg 5.1 gives out NVDEC's own surfaces, so it needs spare ones for the frames that are held.
const SPARE_SURFACES: c_int = 6;

/// After this many failures with no frame between them, there is no use in going on.
const MOST_FAILURES: u32 = 1000;

/// What a decoder has to offer.
pub(super) enum Received {
    Frame(Owned<AVFrame>),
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
    context: Owned<AVCodecContext>,
    pub name: String,
    has_nvdec: bool,
    /// The failures since the last frame.
    failures: u32,
}

impl Decoder {
    pub fn in_software(stream: Borrowed<'_, AVStream>) -> Result<Self> {
        // SAFETY: any number gives a constant codec, or null.
        let codec = unsafe { Borrowed::new((av().avcodec_find_decoder)(stream.codec())) };
        let missing = || {
            Error::ffmpeg(
                format!("decode {}", stream.codec_name()),
                "this build has no decoder for it",
            )
        };
        Self::open(codec.ok_or_else(missing)?, stream, None)
    }

    /// Whether NVDEC takes the video's profile and size shows only with the first frame.
    pub fn on_nvdec(stream: Borrowed<'_, AVStream>, device: &Device) -> Result<Option<Self>> {
        // FFmpeg's own decoder is named after the codec. For AV1 it is not the default one.
        // SAFETY: both functions take anything, and give a constant or null.
        let codec = unsafe {
            Borrowed::new((av().avcodec_find_decoder_by_name)(
                (av().avcodec_get_name)(stream.codec()),
            ))
        };
        // NVDEC would turn any JPEG into 4:2:0.
        let codec = codec.filter(|&codec| takes_cuda(codec) && stream.codec_name() != "mjpeg");
        codec
            .map(|codec| Self::open(codec, stream, Some(device)))
            .transpose()
    }

    fn open(
        codec: Borrowed<'_, AVCodec>,
        stream: Borrowed<'_, AVStream>,
        device: Option<&Device>,
    ) -> Result<Self> {
        // SAFETY: the context is new, and these fields are its user's to set before it is opened. It
        // takes over the reference to the device.
        unsafe {
            let name = text(codec.get(AVCodec::name));
            let action = &format!("open the decoder {name}");
            let context = Owned::new(
                (av().avcodec_alloc_context3)(codec.raw()),
                av().avcodec_free_context,
            )?;
            log::call(action, || {
                (av().avcodec_parameters_to_context)(
                    context.raw(),
                    stream.get(AVStream::codecpar).cast_const(),
                )
            })?;
            context.set(AVCodecContext::opaque, context.raw().cast());
            context.set(
                AVCodecContext::pkt_timebase,
                stream.get(AVStream::time_base),
            );
            // Without this, a crop on the left is rounded so that the rows stay aligned.
            context.set(
                AVCodecContext::flags,
                context.get(AVCodecContext::flags) | AV_CODEC_FLAG_UNALIGNED,
            );
            // Zero is a thread for each core.
            context.set(
                AVCodecContext::thread_count,
                device.map_or(0, |_| NVDEC_THREADS),
            );
            if let Some(device) = device {
                context.set(AVCodecContext::hw_device_ctx, device.share());
                if major().number() == 59 {
                    context.set(AVCodecContext::extra_hw_frames, SPARE_SURFACES);
                }
            }
            let watch = Watch::new(context.raw());
            log::call(action, || {
                (av().avcodec_open2)(context.raw(), codec.raw(), ptr::null_mut())
            })?;
            Ok(Self {
                watch,
                context,
                name,
                has_nvdec: device.is_some(),
                failures: 0,
            })
        }
    }

    /// Gives it a packet when it [needs one](Received::NeedsPacket), or `None` at the end.
    pub fn send(&mut self, packet: Option<&Packet>) -> Option<Failure> {
        let packet = packet.map_or(ptr::null_mut(), |packet| packet.raw.raw());
        // SAFETY: the context is open, and takes a reference of its own to the packet's data.
        let (status, _) =
            log::catching(|| unsafe { (av().avcodec_send_packet)(self.context.raw(), packet) });
        (status < 0 && status != AVERROR_EOF).then(|| self.failure(status))
    }

    pub fn receive(&mut self) -> Result<Received> {
        let frame = new_frame()?;
        // SAFETY: the context is open, and the frame is empty.
        let (status, _) = log::catching(|| unsafe {
            (av().avcodec_receive_frame)(self.context.raw(), frame.raw())
        });
        Ok(match status {
            0.. => {
                self.failures = 0;
                Received::Frame(frame)
            }
            AVERROR_EOF => Received::End,
            _ if status == -libc::EAGAIN => Received::NeedsPacket,
            _ => Received::Failure(self.failure(status)),
        })
    }

    /// Forgets all packets and frames, after a seek.
    pub fn reset(&mut self) {
        // SAFETY: the context is open.
        log::catching(|| unsafe { (av().avcodec_flush_buffers)(self.context.raw()) });
        self.watch.take();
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

fn takes_cuda(codec: Borrowed<'_, AVCodec>) -> bool {
    // SAFETY: any index gives a constant, or null past the end.
    let mut configs = (0..).map_while(|index| unsafe {
        Borrowed::new((av().avcodec_get_hw_config)(codec.raw(), index))
    });
    configs.any(|config| {
        config.get(AVCodecHWConfig::device_type) == AV_HWDEVICE_TYPE_CUDA
            && config.get(AVCodecHWConfig::methods) & AV_CODEC_HW_CONFIG_METHOD_HW_DEVICE_CTX != 0
    })
}
