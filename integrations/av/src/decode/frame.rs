//! A decoded frame, with all that its file says about it.

use std::fmt;
use std::sync::Arc;

use av_sys::{
    AV_FRAME_DATA_A53_CC, AV_FRAME_DATA_CONTENT_LIGHT_LEVEL, AV_FRAME_DATA_DISPLAYMATRIX,
    AV_FRAME_DATA_ICC_PROFILE, AV_FRAME_DATA_MASTERING_DISPLAY_METADATA, AV_PICTURE_TYPE_I,
    AV_PKT_DATA_CONTENT_LIGHT_LEVEL, AV_PKT_DATA_DISPLAYMATRIX, AV_PKT_DATA_FRAME_CROPPING,
    AV_PKT_DATA_MASTERING_DISPLAY_METADATA, AVFrame, AVStream,
};
use bytemuck::Pod;
use cuda_core::Stream;
use cuda_filters::pipeline::SourceFrame;
use cuda_filters::{AlphaMode, FrameDesc, FrameRef, PixelFormat, Rect, Turn};

use super::on_gpu::{Dropped, OnGpu};
use super::track::Track;
use super::video::Picture;
use crate::device::{self, format_on_device};
use crate::library::major;
use crate::raw::{Borrowed, Fields, Owned};
use crate::tags::{completed, field_order_of, format_name, format_of, tags_of};
use crate::{Error, Hdr, Result, Time, side_data};

/// A decoded frame, in host memory or on the GPU. Threads may share it, and it may outlive its reader.
///
/// A frame that is on the GPU may be dropped as soon as the work on it is queued: its memory is kept
/// until that work is done. The drop waits only if eight earlier frames are still unread, or if it is
/// the last of a reader that is gone.
pub struct Frame {
    raw: Arc<RawFrame>,
    desc: FrameDesc,
    on_gpu: Option<OnGpu<RawFrame>>,
    coded_format: PixelFormat,
    time: Time,
    duration: Time,
    turn: Option<Turn>,
    hdr: Hdr,
}

pub(super) struct RawFrame(Owned<AVFrame>);

// SAFETY: a shared frame is only read.
unsafe impl Sync for RawFrame {}

impl Frame {
    /// `earlier_hdr` is the last frame's. Some decoders give it only with key frames.
    pub(super) fn new(
        picture: Picture,
        track: &Track,
        dropped: &Dropped<RawFrame>,
        earlier_hdr: Hdr,
    ) -> Result<Self> {
        let raw = picture.raw;
        let video = track.stream();
        let on_device = format_on_device(&raw);
        let number = on_device.unwrap_or(raw.get(AVFrame::format));
        let unknown = || {
            Error::ffmpeg(
                "decode it",
                format!("cuframe has no format {}", format_name(number)),
            )
        };
        let format = format_of(number).ok_or_else(unknown)?;
        let desc = FrameDesc::new(
            format,
            raw.get(AVFrame::width) as u32,
            raw.get(AVFrame::height) as u32,
        )?;
        let matrix = either(
            &raw,
            AV_FRAME_DATA_DISPLAYMATRIX,
            video,
            AV_PKT_DATA_DISPLAYMATRIX,
        );
        let mut tags = completed(tags_of(&raw), &track.container_tags);
        let hdr = Hdr::from_raw(
            either(
                &raw,
                AV_FRAME_DATA_MASTERING_DISPLAY_METADATA,
                video,
                AV_PKT_DATA_MASTERING_DISPLAY_METADATA,
            ),
            either(
                &raw,
                AV_FRAME_DATA_CONTENT_LIGHT_LEVEL,
                video,
                AV_PKT_DATA_CONTENT_LIGHT_LEVEL,
            ),
        );
        let hdr = if tags.is_hdr() {
            hdr.or(earlier_hdr)
        } else {
            hdr
        };
        tags.peak_nits = hdr.peak_nits().filter(|_| tags.is_hdr());
        // That is FFmpeg's convention.
        tags.alpha = format.has_alpha().then_some(AlphaMode::Straight);
        let desc = cropped(desc, margins_of(&raw), video)
            .with_tags(tags)
            .with_sample_aspect(track.sample_aspect(Some(&raw)))
            .with_field_order(field_order_of(&raw));
        let raw = Arc::new(RawFrame(raw));
        let on_gpu = on_device
            .and(picture.stream.as_ref())
            .map(|stream| OnGpu::new(raw.clone(), stream, dropped));
        Ok(Self {
            desc,
            on_gpu: on_gpu.transpose()?,
            coded_format: on_device.and(picture.software_format).unwrap_or(format),
            time: Time::ZERO,
            duration: Time::ZERO,
            turn: matrix.and_then(turn_of),
            hdr,
            raw,
        })
    }

    pub(super) fn set_times(&mut self, time: Time, duration: Time) {
        self.time = time;
        self.duration = duration;
    }

    /// Whether it refers to no other frame.
    pub(super) fn is_intra(&self) -> bool {
        self.raw.0.get(AVFrame::pict_type) == AV_PICTURE_TYPE_I
    }

    /// Its closed captions, as the triplets of ATSC A/53.
    pub(super) fn captions(&self) -> Option<&[u8]> {
        side_data::bytes_of_frame(&self.raw.0, AV_FRAME_DATA_A53_CC)
    }

    /// Its format, size, crop rectangle and tags, as it is stored. They may change from frame to frame.
    pub fn desc(&self) -> &FrameDesc {
        &self.desc
    }

    /// Its samples, with no copy. On the GPU, the view is bound to its decoder's stream: the reader's,
    /// unless that has several decoders.
    pub fn view(&self) -> Result<FrameRef<'_>> {
        Ok(self.view_for(None)?)
    }

    /// As [`Self::view`], but on the GPU the view is bound to `stream`, which may be any stream of the
    /// reader's context. That stream waits, on the GPU, until this frame is decoded. Does not block.
    pub fn view_on<'a>(&'a self, stream: &'a Stream) -> Result<FrameRef<'a>> {
        Ok(self.view_for(Some(stream))?)
    }

    /// Whether NVDEC decoded it, so that it is in device memory.
    pub fn is_on_gpu(&self) -> bool {
        self.on_gpu.is_some()
    }

    /// The format that it has when it is decoded in software. NVDEC stores the same samples in
    /// another way, such as `nv12` for `yuv420p`.
    pub fn coded_format(&self) -> PixelFormat {
        self.coded_format
    }

    /// When it is shown, from the start of the input. Each frame is later than the one before it.
    pub fn time(&self) -> Time {
        self.time
    }

    /// How long it is shown: until the next frame.
    pub fn duration(&self) -> Time {
        self.duration
    }

    /// The turn that sets it upright, as for a phone that was held that way.
    pub fn turn(&self) -> Option<Turn> {
        self.turn
    }

    /// Its HDR metadata, from the video's stream or else from the container.
    pub fn hdr(&self) -> Hdr {
        self.hdr
    }

    /// Its ICC profile, as a WebP or a TIFF may have. The profile has not been applied.
    pub fn icc_profile(&self) -> Option<&[u8]> {
        side_data::bytes_of_frame(&self.raw.0, AV_FRAME_DATA_ICC_PROFILE)
    }
}

impl SourceFrame for Frame {
    fn view_for<'a>(&'a self, stream: Option<&'a Stream>) -> cuda_filters::Result<FrameRef<'a>> {
        let mut bound_to = None;
        if let Some(on_gpu) = &self.on_gpu {
            on_gpu.add_reader(bound_to.insert(stream.unwrap_or(&on_gpu.stream)))?;
        }
        // SAFETY: the description is the frame's own, and its planes are as a `Picture`'s are. The
        // stream now follows their decoding, and `on_gpu` keeps them until the view's work is done.
        unsafe { device::view(&self.raw.0, &self.desc, bound_to) }
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Frame")
            .field("desc", &self.desc)
            .field("time", &self.time)
            .finish_non_exhaustive()
    }
}

fn either<T: Pod>(
    frame: &Owned<AVFrame>,
    in_frame: i32,
    stream: Borrowed<'_, AVStream>,
    in_stream: i32,
) -> Option<T> {
    side_data::of_frame(frame, in_frame).or_else(|| side_data::of_stream(stream, in_stream))
}

/// A frame's size, crop rectangle, sample shape and turn, as its stream states them.
pub(super) fn stated_desc(track: &Track) -> Result<FrameDesc> {
    let video = track.stream();
    let matrix = side_data::of_stream(video, AV_PKT_DATA_DISPLAYMATRIX);
    Ok(cropped(track.desc()?, [0; 4], video)
        .with_sample_aspect(track.sample_aspect(None))
        .with_turn(matrix.and_then(turn_of)))
}

/// The margins that the decoder has left: top, bottom, left and right.
fn margins_of(frame: &Owned<AVFrame>) -> [u32; 4] {
    [
        AVFrame::crop_top,
        AVFrame::crop_bottom,
        AVFrame::crop_left,
        AVFrame::crop_right,
    ]
    .map(|field| frame.get(field) as u32)
}

/// `desc` without a frame's `own` margins, and those that the container asks for.
/// Margins that would leave nothing are ignored, as players do.
fn cropped(desc: FrameDesc, own: [u32; 4], stream: Borrowed<'_, AVStream>) -> FrameDesc {
    let kind = AV_PKT_DATA_FRAME_CROPPING.at(major());
    let asked: [u32; 4] = kind
        .and_then(|kind| side_data::of_stream(stream, kind))
        .unwrap_or_default();
    let [top, bottom, left, right] =
        [0, 1, 2, 3].map(|side| own[side].saturating_add(u32::from_le(asked[side])));
    let kept = |side: u32, first, second| side.saturating_sub(first).saturating_sub(second);
    let crop = Rect::new(
        left,
        top,
        kept(desc.size().width, left, right),
        kept(desc.size().height, top, bottom),
    );
    desc.with_crop(crop).unwrap_or(desc)
}

/// The nearest turn to a display matrix, which takes (x, y) to (ax + cy, bx + dy).
fn turn_of([a, b, _, c, d, ..]: [i32; 9]) -> Option<Turn> {
    if b.unsigned_abs() > a.unsigned_abs() {
        return Some(match (c < 0, b < 0) {
            (false, false) => Turn::CclockFlip,
            (true, false) => Turn::Clock,
            (false, true) => Turn::Cclock,
            (true, true) => Turn::ClockFlip,
        });
    }
    match (a < 0, d < 0) {
        (false, false) => None,
        (true, false) => Some(Turn::Hflip),
        (false, true) => Some(Turn::Vflip),
        (true, true) => Some(Turn::Reversal),
    }
}
