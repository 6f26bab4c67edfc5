//! One of FFmpeg's video encoders, opened.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::{fmt, ptr};

use av_sys::{
    AV_CODEC_FLAG_GLOBAL_HEADER, AV_CODEC_FLAG_INTERLACED_DCT, AV_CODEC_FLAG_INTERLACED_ME,
    AV_FIELD_BT, AV_FIELD_PROGRESSIVE, AV_FIELD_TB, AVCodecContext, AVERROR_EOF, AVFrame, AVPacket,
};
use cuda_filters::{Convert, FieldOrder, FrameDesc, Op, PixelFormat, Plan, Range, Ratio};

use super::canvas::Canvas;
use super::choice::{self, Codec};
use super::{Settings, Video};
use crate::device::Device;
use crate::library::av;
use crate::raw::{Dictionary, Fields, Owned};
use crate::tags::{NO_FORMAT, Numbers, format_name, format_number};
use crate::time::{ratio, rational};
use crate::{Container, Error, Ffmpeg, Packet, Result, Time, log};

/// The formats that a GPU's encoder takes from device memory.
const DEVICE_FORMATS: [PixelFormat; 2] = [PixelFormat::NV12, PixelFormat::P010LE];

/// An encoder that is ready for a [`Writer`](crate::Writer). It may move between threads.
pub struct Encoder {
    pub(super) context: Owned<AVCodecContext>,
    pub(super) canvas: Canvas,
    pub(super) container: Container,
    pub(super) video: Video,
    name: String,
    takes_device_frames: bool,
    last_ticks: Option<i64>,
    /// The duration of each frame that is inside it, by its time. Most encoders do not pass it on.
    durations: BTreeMap<i64, i64>,
}

impl Encoder {
    /// Chooses and opens an encoder. Blocks.
    pub fn new(container: Container, video: &Video, settings: &Settings) -> Result<Self> {
        Ffmpeg::load()?;
        let open = |codec| Self::open(codec, container, video, settings);
        if let Some(name) = &settings.encoder {
            return open(choice::find(name).ok_or_else(|| Error::NoEncoder(name.clone()))?);
        }
        let (nvenc, in_software) = choice::usual_encoders(container, video.desc.format());
        let nvenc = settings.stream.as_ref().and_then(|_| choice::find(nvenc));
        if let Some(Ok(encoder)) = nvenc.map(open) {
            return Ok(encoder);
        }
        let codec = in_software.iter().find_map(|name| choice::find(name));
        open(codec.ok_or_else(|| Error::NoEncoder(in_software.join(" or ")))?)
    }

    fn open(
        codec: Codec,
        container: Container,
        video: &Video,
        settings: &Settings,
    ) -> Result<Self> {
        let (name, formats) = (codec.name(), codec.formats());
        // Of two formats that hold the same, one that can stay on the GPU comes first.
        let preferred = DEVICE_FORMATS
            .into_iter()
            .filter(|format| settings.stream.is_some() && formats.contains(format));
        let format = video
            .desc
            .format()
            .nearest_of(preferred.chain(formats.iter().copied()));
        let number = codec
            .number_of(format)
            .or_else(|| format_number(format.name()))
            .unwrap_or(NO_FORMAT);
        let mut convert = Convert::to(format);
        if name == "mjpeg" || format_name(number).starts_with("yuvj") {
            convert = convert.with_range(Range::Full);
        }
        let desc = *Plan::new(&video.desc, &[Op::Convert(convert)])?.output();

        // FFmpeg's pools are laid out for even sides. With no pool, the frames are in host memory.
        let suits_pool =
            DEVICE_FORMATS.contains(&format) && (desc.size().width | desc.size().height) % 2 == 0;
        let device = settings
            .stream
            .as_ref()
            .filter(|_| suits_pool)
            .and_then(|stream| Device::new(stream).ok());
        let canvas = Canvas::new(&desc, number, video.hdr, device.as_ref())?;
        let pool = codec
            .takes_device_frames()
            .then(|| canvas.share_pool())
            .flatten();

        let options = choice::options(&name, &settings.options, &video.hdr);
        let mut options = Dictionary::new(
            options
                .iter()
                .map(|(key, value)| (key.as_str(), value.as_str())),
        )?;
        // SAFETY: the context is new and not yet open. It takes over the reference to the pool.
        let context = unsafe {
            let context = Owned::new(
                (av().avcodec_alloc_context3)(codec.raw()),
                av().avcodec_free_context,
            )?;
            describe(&context, &desc, video, container);
            // MPEG-4 Part 2 counts at most 65,535 ticks to a second.
            if name == "mpeg4" && video.tick.denominator() > u16::MAX.into() {
                context.set(AVCodecContext::time_base, rational(Ratio::new(1, 60_000)));
            }
            context.set(
                AVCodecContext::pix_fmt,
                pool.and_then(|_| format_number("cuda")).unwrap_or(number),
            );
            context.set(
                AVCodecContext::hw_frames_ctx,
                pool.unwrap_or(ptr::null_mut()),
            );
            let open = || (av().avcodec_open2)(context.raw(), codec.raw(), &mut options.0);
            log::call(&format!("encode {desc} with {name}"), open)?;
            context
        };
        // FFmpeg leaves the options that it does not know in the dictionary.
        let is_given = |key: &String| settings.options.iter().any(|(given, _)| given == key);
        if let Some(option) = options
            .entries()
            .into_iter()
            .map(|(key, _)| key)
            .find(is_given)
        {
            return Err(Error::UnknownOption {
                encoder: name,
                option,
            });
        }
        Ok(Self {
            context,
            canvas,
            container,
            video: *video,
            name,
            takes_device_frames: pool.is_some(),
            last_ticks: None,
            durations: BTreeMap::new(),
        })
    }

    /// FFmpeg's name for it, such as `libx264`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The frames that it takes.
    pub fn desc(&self) -> &FrameDesc {
        &self.canvas.desc
    }

    /// The operation that turns the [`Video`]'s frames into those that it takes.
    pub fn conversion(&self) -> Op {
        Op::convert_to(self.desc())
    }

    pub(super) fn tick(&self) -> Ratio {
        ratio(self.context.get(AVCodecContext::time_base)).unwrap_or(self.video.tick)
    }

    /// Gives it the canvas's frame. A time that is no later than the last is moved on.
    pub(super) fn send(&mut self, time: Time, duration: Time) -> Result<()> {
        let ticks = time.with_tick(self.tick()).ticks;
        let ticks = self
            .last_ticks
            .map_or(ticks, |last| ticks.max(last.saturating_add(1)));
        self.last_ticks = Some(ticks);
        self.durations
            .insert(ticks, duration.with_tick(self.tick()).ticks);
        let context = &self.context;
        self.canvas.lend(ticks, self.takes_device_frames, |frame| {
            send(context, frame.raw())
        })
    }

    /// Tells it that there are no more frames.
    pub(super) fn flush(&mut self) -> Result<()> {
        send(&self.context, ptr::null())
    }

    /// The next packet, if one is ready.
    pub(super) fn receive(&mut self) -> Result<Option<Packet>> {
        let (packet, mut is_ready) = (Packet::empty(self.tick())?, true);
        log::call("encode a frame", || {
            // SAFETY: the context is open, and the packet is empty.
            let status =
                unsafe { (av().avcodec_receive_packet)(self.context.raw(), packet.raw.raw()) };
            is_ready = status != AVERROR_EOF && status != -libc::EAGAIN;
            if is_ready { status } else { 0 }
        })?;
        if let Some(duration) = self.durations.remove(&packet.raw.get(AVPacket::pts)) {
            // SAFETY: a packet's times may be anything.
            unsafe { packet.raw.set(AVPacket::duration, duration) };
        }
        Ok(is_ready.then_some(packet))
    }
}

fn send(context: &Owned<AVCodecContext>, frame: *const AVFrame) -> Result<()> {
    // SAFETY: the context is open, and the frame is null or as it was opened for.
    log::call("encode a frame", || unsafe {
        (av().avcodec_send_frame)(context.raw(), frame)
    })
    .map(drop)
}

/// Tells a context that is not yet open what it is to encode.
unsafe fn describe(
    context: &Owned<AVCodecContext>,
    desc: &FrameDesc,
    video: &Video,
    container: Container,
) {
    let numbers = Numbers::of(desc);
    let (field_order, interlacing) = match desc.field_order() {
        FieldOrder::Progressive => (AV_FIELD_PROGRESSIVE, 0),
        order => {
            let order = if order == FieldOrder::TopFirst {
                AV_FIELD_TB
            } else {
                AV_FIELD_BT
            };
            (
                order,
                AV_CODEC_FLAG_INTERLACED_DCT | AV_CODEC_FLAG_INTERLACED_ME,
            )
        }
    };
    // A transport stream has no header, so its key frames repeat the parameters.
    let header = if container == Container::Ts {
        0
    } else {
        AV_CODEC_FLAG_GLOBAL_HEADER
    };
    // SAFETY: these fields are the user's to set before the context is opened.
    unsafe {
        context.set(AVCodecContext::width, desc.size().width as c_int);
        context.set(AVCodecContext::height, desc.size().height as c_int);
        context.set(
            AVCodecContext::sample_aspect_ratio,
            rational(desc.sample_aspect()),
        );
        context.set(AVCodecContext::time_base, rational(video.tick));
        context.set(AVCodecContext::framerate, rational(video.frame_rate));
        context.set(AVCodecContext::color_range, numbers.range);
        context.set(AVCodecContext::colorspace, numbers.matrix);
        context.set(AVCodecContext::color_primaries, numbers.primaries);
        context.set(AVCodecContext::color_trc, numbers.transfer);
        context.set(AVCodecContext::chroma_sample_location, numbers.siting);
        context.set(AVCodecContext::field_order, field_order);
        context.set(
            AVCodecContext::flags,
            context.get(AVCodecContext::flags) | interlacing | header,
        );
        // Zero is a thread for each core.
        context.set(AVCodecContext::thread_count, 0);
    }
}

impl fmt::Debug for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Encoder")
            .field("name", &self.name)
            .field("desc", self.desc())
            .finish_non_exhaustive()
    }
}
