//! One of FFmpeg's video encoders, opened.

use std::ffi::c_int;
use std::{fmt, ptr};

use av_sys::{
    AV_CODEC_FLAG_GLOBAL_HEADER, AV_CODEC_FLAG_INTERLACED_DCT, AV_CODEC_FLAG_INTERLACED_ME,
    AV_FIELD_BT, AV_FIELD_PROGRESSIVE, AV_FIELD_TB, AVCodecContext, AVMEDIA_TYPE_VIDEO,
};
use cuda_filters::{Convert, FieldOrder, FrameDesc, Op, PixelFormat, Ratio};

use super::audio_format;
use super::canvas::{Canvas, Marks};
use super::choice;
use super::format::{DEVICE_FORMATS, Fitting, Offer, is_for_delivery};
use super::timing::{KeyFrames, Timing};
use super::{Audio, Settings, Video};
use crate::codec::{Codec, Context};
use crate::device::Device;
use crate::raw::{Fields, lookup};
use crate::tags::{NO_FORMAT, Numbers, format_name, format_number, format_of};
use crate::time::rational;
use crate::{Container, Error, Ffmpeg, Hdr, Packet, Result, Time, Warning, side_data};

/// An encoder that is ready for a [`Writer`](crate::Writer). It may move between threads.
pub struct Encoder {
    pub(super) context: Context,
    pub(super) canvas: Canvas,
    pub(super) container: Container,
    pub(super) video: Video,
    pub(super) settings: Settings,
    /// Whether it puts captions into its own stream.
    pub(super) takes_captions: bool,
    name: String,
    fitting: Fitting,
    takes_device_frames: bool,
    timing: Timing,
    /// Why there is a GPU and yet it encodes in software.
    fallback_reason: Option<String>,
}

impl Encoder {
    /// Chooses and opens an encoder. Blocks.
    pub fn new(container: Container, video: &Video, settings: &Settings) -> Result<Self> {
        Ffmpeg::load()?;
        choice::check_parameters(&settings.options)?;
        if let Audio::Encoder(name) = &settings.audio {
            audio_format::find_encoder(name).ok_or_else(|| Error::NoAudioEncoder(name.clone()))?;
        }
        let open = |names: &[&str]| {
            let codec = names
                .iter()
                .find_map(|name| Codec::encoder(name, AVMEDIA_TYPE_VIDEO));
            Self::open(
                codec.ok_or_else(|| Error::NoEncoder(names.join(" or ")))?,
                container,
                video,
                settings,
            )
        };
        if let Some(name) = &settings.encoder {
            return open(&[name]);
        }
        let (nvenc, in_software) = choice::usual_encoders(container, video.desc.format());
        if settings.stream.is_none() {
            return open(in_software);
        }
        let on_gpu = match choice::loss_on_nvenc(container, video) {
            Some(loss) => Err(Error::ffmpeg(format!("use {nvenc}"), loss)),
            None => open(&[nvenc]),
        };
        on_gpu.or_else(|on_gpu| Self::after_nvenc(on_gpu, open(in_software)))
    }

    /// The outcome `in_software`, with the reason why NVENC was not taken. A card that has no NVENC
    /// needs none.
    fn after_nvenc(on_gpu: Error, in_software: Result<Self>) -> Result<Self> {
        let reason = on_gpu.to_string();
        if reason.contains("unsupported device") {
            return in_software;
        }
        match in_software {
            Ok(encoder) => Ok(Self {
                fallback_reason: Some(reason),
                ..encoder
            }),
            Err(in_software) => Err(Error::BothEncoders {
                on_gpu: on_gpu.into(),
                in_software: in_software.into(),
            }),
        }
    }

    fn open(
        codec: Codec,
        container: Container,
        video: &Video,
        settings: &Settings,
    ) -> Result<Self> {
        let numbers = codec.pixel_formats();
        let offer = Offer {
            name: codec.name(),
            standard: codec.standard(),
            formats: numbers.iter().copied().filter_map(format_of).collect(),
        };
        let fitting = offer.fit(container, video, settings)?;
        let desc = fitting.desc;
        let name = offer.name.as_str();
        let video = video.with_hdr(if fitting.tone_maps {
            Hdr::default()
        } else {
            video.hdr
        });

        // FFmpeg's pools are laid out for even sides. With no pool, the frames are in host memory.
        let suits_pool = DEVICE_FORMATS.contains(&desc.format())
            && (desc.size().width | desc.size().height) % 2 == 0;
        let takes_cuda = numbers.iter().any(|&number| format_name(number) == "cuda");
        let stream = settings
            .stream
            .as_ref()
            .filter(|_| suits_pool || takes_cuda);
        let device = stream.and_then(|stream| Device::new(stream).ok());
        let number = number_of(desc.format(), &numbers);
        let canvas = Canvas::new(
            &desc,
            number,
            video.hdr.side_data(),
            device.as_ref().filter(|_| suits_pool),
        )?;

        let options = choice::options(name, &offer.standard, &desc, &video, settings);
        let mut context = codec.context()?;
        // SAFETY: the context is new and not yet open. It takes over the reference to the pool or the
        // device, and the side data is FFmpeg's own structs.
        let takes_device_frames = unsafe {
            describe(&context, &desc, &video, container);
            context.set(
                AVCodecContext::time_base,
                rational(tick_for(&offer.standard, &video)),
            );
            for data in video.hdr.side_data() {
                side_data::add_to_encoder(&context, data.in_frame, &data.bytes)?;
            }
            let pool = takes_cuda.then(|| canvas.share_pool()).flatten();
            context.set(
                AVCodecContext::pix_fmt,
                pool.and(format_number("cuda")).unwrap_or(number),
            );
            context.set(
                AVCodecContext::hw_frames_ctx,
                pool.unwrap_or(ptr::null_mut()),
            );
            // With neither a pool nor a device, NVENC would make a context of its own on the first GPU.
            if let Some(device) = device.filter(|_| takes_cuda && pool.is_none()) {
                context.set(AVCodecContext::hw_device_ctx, device.share());
            }
            pool.is_some()
        };
        let shape = shape_of(&context);
        let opened = context.open(&format!("encode {desc} with {name}"), &options);
        if let Some(index) = shape
            .iter()
            .zip(shape_of(&context))
            .position(|(set, now)| *set != now)
        {
            return Err(Error::ReshapingOption(
                ["video_size", "video_size", "pixel_format"][index].to_owned(),
            ));
        }
        let unknown = opened?;
        if let Some(option) = unknown
            .iter()
            .find(|key| lookup(&settings.options, key).is_some())
        {
            return Err(Error::UnknownOption {
                encoder: offer.name,
                option: option.clone(),
            });
        }
        Ok(Self {
            timing: timing_of(&context, &offer, &video, settings),
            takes_captions: container != Container::WebM
                && !unknown.iter().any(|key| key == "a53cc"),
            context,
            canvas,
            container,
            video,
            settings: settings.clone(),
            name: offer.name,
            fitting,
            takes_device_frames,
            fallback_reason: None,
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

    /// The operation that must come before [`Self::conversion`] if the [`Video`] is interlaced, and
    /// the codec cannot say so.
    pub fn deinterlacing(&self) -> Option<Op> {
        self.fitting.deinterlaces.then_some(Op::Deinterlace)
    }

    /// The operation that turns the [`Video`]'s frames into those that it takes.
    pub fn conversion(&self) -> Op {
        let format = self.desc().format();
        let mut convert = if self.fitting.tone_maps {
            Convert::hdr_to_sdr(format)
        } else {
            Convert::to(format)
        };
        let tags = self.desc().tags();
        (convert.range, convert.matrix, convert.siting) = (tags.range, tags.matrix, tags.siting);
        Op::Convert(convert)
    }

    /// Why it is not NVENC, if it was given a GPU that has one.
    pub fn warning(&self) -> Option<Warning> {
        let reason = self.fallback_reason.clone()?;
        Some(Warning::SoftwareEncoding { reason })
    }

    /// Gives it the canvas's frame, with these A/53 captions.
    pub(super) fn send(&mut self, time: Time, duration: Time, captions: &[u8]) -> Result<()> {
        let (ticks, is_key) = self.timing.send(time, duration);
        let marks = Marks {
            ticks,
            is_key,
            captions,
        };
        // SAFETY: the canvas has the size and format that the context was seen to keep when it opened.
        self.canvas
            .lend(marks, self.takes_device_frames, |frame| unsafe {
                self.context.send_frame(Some(frame))
            })
    }

    /// Tells it that there are no more frames.
    pub(super) fn flush(&mut self) -> Result<()> {
        self.timing.flush();
        // SAFETY: there is no frame.
        unsafe { self.context.send_frame(None) }
    }

    /// The next packet, if one is ready.
    pub(super) fn receive(&mut self) -> Result<Option<Packet>> {
        let mut packet = self.context.receive_packet()?;
        if let Some(packet) = &mut packet {
            packet.set_ticks(self.timing.receive(packet.ticks()));
        }
        Ok(packet)
    }
}

/// The one of an encoder's `numbers` under which it takes `format`. JPEG's has only the `yuvj` ones.
fn number_of(format: PixelFormat, numbers: &[c_int]) -> c_int {
    let same = numbers
        .iter()
        .copied()
        .filter(|&number| format_of(number) == Some(format));
    let listed = same.min_by_key(|&number| format_name(number) != format.name());
    listed
        .or_else(|| format_number(format.name()))
        .unwrap_or(NO_FORMAT)
}

/// What an encoder takes its frames' memory to be. The generic options can change it.
fn shape_of(context: &Context) -> [c_int; 3] {
    [
        AVCodecContext::width,
        AVCodecContext::height,
        AVCodecContext::pix_fmt,
    ]
    .map(|field| context.get(field))
}

fn tick_for(standard: &str, video: &Video) -> Ratio {
    let own = match standard {
        // These count in frames.
        "mpeg1video" | "mpeg2video" => video.frame_rate.map(Ratio::inverse),
        // MPEG-4 Part 2 counts at most 65,535 ticks to a second.
        "mpeg4" if video.tick.denominator() > u16::MAX.into() => Ratio::new(1, 60_000),
        _ => None,
    };
    own.unwrap_or(video.tick)
}

fn timing_of(context: &Context, offer: &Offer, video: &Video, settings: &Settings) -> Timing {
    let sets_own_gop = settings
        .options
        .iter()
        .any(|(_, value)| value.contains("keyint="));
    let key_frames = match lookup(&settings.options, "g") {
        _ if !settings.aligns_key_frames || sets_own_gop || !is_for_delivery(&offer.standard) => {
            KeyFrames::AsTheEncoderLikes
        }
        Some(frames) => frames
            .parse()
            .ok()
            .filter(|&frames| frames > 0)
            .map_or(KeyFrames::AsTheEncoderLikes, KeyFrames::EveryFrames),
        None => KeyFrames::usual(video.frame_rate),
    };
    // Before FFmpeg 7.1, NVENC's decoding times are right only if a tick is a frame.
    let delay = (choice::is_nvenc(&offer.name) && offer.standard != "av1").then(|| {
        let reordered = context
            .get(AVCodecContext::has_b_frames)
            .max(context.get(AVCodecContext::max_b_frames));
        reordered.max(0) as usize
    });
    Timing::new(context.tick(), video.frame_rate, key_frames, delay)
}

/// Tells a context that is not yet open what it is to encode.
unsafe fn describe(context: &Context, desc: &FrameDesc, video: &Video, container: Container) {
    let numbers = Numbers::of(desc);
    let field_order = match desc.field_order() {
        FieldOrder::Progressive => AV_FIELD_PROGRESSIVE,
        FieldOrder::TopFirst => AV_FIELD_TB,
        _ => AV_FIELD_BT,
    };
    let mut flags = context.get(AVCodecContext::flags);
    if field_order != AV_FIELD_PROGRESSIVE {
        flags |= AV_CODEC_FLAG_INTERLACED_DCT | AV_CODEC_FLAG_INTERLACED_ME;
    }
    // A transport stream has no header, so its key frames repeat the parameters.
    if container != Container::Ts {
        flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    }
    // SAFETY: these fields are the user's to set before the context is opened.
    unsafe {
        context.set(AVCodecContext::width, desc.size().width as c_int);
        context.set(AVCodecContext::height, desc.size().height as c_int);
        context.set(
            AVCodecContext::sample_aspect_ratio,
            rational(desc.sample_aspect()),
        );
        context.set(AVCodecContext::framerate, rational(video.frame_rate));
        context.set(AVCodecContext::color_range, numbers.range);
        context.set(AVCodecContext::colorspace, numbers.matrix);
        context.set(AVCodecContext::color_primaries, numbers.primaries);
        context.set(AVCodecContext::color_trc, numbers.transfer);
        context.set(AVCodecContext::chroma_sample_location, numbers.siting);
        context.set(AVCodecContext::field_order, field_order);
        context.set(AVCodecContext::flags, flags);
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
