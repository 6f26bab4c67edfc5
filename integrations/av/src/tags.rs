//! A frame's description in FFmpeg's terms, both ways. Its colour enums have H.273's numbers.

use std::ffi::c_int;

use av_sys::{
    AV_FRAME_FLAG_INTERLACED, AV_FRAME_FLAG_TOP_FIELD_FIRST, AVCOL_RANGE_JPEG, AVCOL_RANGE_MPEG,
    AVCodecParameters, AVFrame, AVStream,
};
use cuda_filters::{
    ChromaSiting, ColorTags, Family, FieldOrder, FrameDesc, Matrix, PixelFormat, Primaries, Range,
    Transfer,
};

use crate::library::{av, major};
use crate::raw::{Borrowed, Fields, c_string, text};
use crate::time::rational;

/// H.273's numbers for a tag that is left out, and for the matrix of RGB.
const UNSPECIFIED: c_int = 2;
const IDENTITY: c_int = 0;

/// The number that ends FFmpeg's lists of pixel formats.
pub(crate) const NO_FORMAT: c_int = -1;

pub(crate) fn format_name(number: c_int) -> String {
    // SAFETY: any number gives a constant C string, or null.
    unsafe { text((av().av_get_pix_fmt_name)(number)) }
}

/// `None` if this FFmpeg has no such format.
pub(crate) fn format_number(name: &str) -> Option<c_int> {
    // SAFETY: the name is a C string.
    let number = unsafe { (av().av_get_pix_fmt)(c_string(name).ok()?.as_ptr()) };
    (number != NO_FORMAT).then_some(number)
}

/// `None` if cuframe has no such format. The `yuvj` formats are plain ones in full range.
pub(crate) fn format_of(number: c_int) -> Option<PixelFormat> {
    format_name(number).replace("yuvj", "yuv").parse().ok()
}

/// The number of a frame's matrix, if it has one that cuframe does not know.
pub(crate) fn unknown_matrix(frame: &impl Fields<AVFrame>) -> Option<c_int> {
    let number = frame.get(AVFrame::colorspace);
    (![IDENTITY, UNSPECIFIED].contains(&number) && tags_of(frame).matrix.is_none())
        .then_some(number)
}

pub(crate) fn tags_of(frame: &impl Fields<AVFrame>) -> ColorTags {
    let numbers = Numbers {
        range: frame.get(AVFrame::color_range),
        matrix: frame.get(AVFrame::colorspace),
        primaries: frame.get(AVFrame::color_primaries),
        transfer: frame.get(AVFrame::color_trc),
        siting: frame.get(AVFrame::chroma_location),
    };
    let mut tags = numbers.tags();
    let is_jpeg = format_name(frame.get(AVFrame::format)).starts_with("yuvj");
    tags.range = tags.range.or(is_jpeg.then_some(Range::Full));
    tags
}

pub(crate) fn tags_of_stream(stream: Borrowed<'_, AVStream>) -> ColorTags {
    let numbers = Numbers {
        range: stream.parameter(AVCodecParameters::color_range),
        matrix: stream.parameter(AVCodecParameters::color_space),
        primaries: stream.parameter(AVCodecParameters::color_primaries),
        transfer: stream.parameter(AVCodecParameters::color_trc),
        siting: stream.parameter(AVCodecParameters::chroma_location),
    };
    numbers.tags()
}

/// A decoder's `tags`, with those that the stream lacks taken from its `container`.
pub(crate) fn completed(mut tags: ColorTags, container: &ColorTags) -> ColorTags {
    // For a stream with no tags at all, decoders report limited range and left chroma.
    if (tags.matrix, tags.primaries, tags.transfer) == (None, None, None) {
        tags.range = tags
            .range
            .filter(|&range| range == Range::Full)
            .or(container.range)
            .or(tags.range);
        tags.siting = tags
            .siting
            .filter(|&siting| siting != ChromaSiting::Left)
            .or(container.siting)
            .or(tags.siting);
    }
    tags.range = tags.range.or(container.range);
    tags.siting = tags.siting.or(container.siting);
    tags.matrix = tags.matrix.or(container.matrix);
    tags.primaries = tags.primaries.or(container.primaries);
    tags.transfer = tags.transfer.or(container.transfer);
    tags
}

/// Up to FFmpeg 7 these are two fields, and from 6.1 on they are flags.
pub(crate) fn field_order_of(frame: &impl Fields<AVFrame>) -> FieldOrder {
    let has = |field, flag: av_sys::ByMajor<Option<c_int>>| {
        let flagged = frame.get(AVFrame::flags) & flag.at(major()).unwrap_or(0);
        frame.try_get(field).unwrap_or(flagged) != 0
    };
    if !has(AVFrame::interlaced_frame, AV_FRAME_FLAG_INTERLACED) {
        FieldOrder::Progressive
    } else if has(AVFrame::top_field_first, AV_FRAME_FLAG_TOP_FIELD_FIRST) {
        FieldOrder::TopFirst
    } else {
        FieldOrder::BottomFirst
    }
}

/// Colour tags as FFmpeg's numbers.
pub(crate) struct Numbers {
    pub range: c_int,
    pub matrix: c_int,
    pub primaries: c_int,
    pub transfer: c_int,
    pub siting: c_int,
}

impl Numbers {
    fn tags(&self) -> ColorTags {
        let byte = |number: c_int| u8::try_from(number).ok();
        let mut tags = ColorTags::default();
        tags.range = match self.range {
            AVCOL_RANGE_MPEG => Some(Range::Limited),
            AVCOL_RANGE_JPEG => Some(Range::Full),
            _ => None,
        };
        tags.matrix = byte(self.matrix).and_then(Matrix::from_h273);
        tags.primaries = byte(self.primaries).and_then(Primaries::from_h273);
        tags.transfer = byte(self.transfer).and_then(Transfer::from_h273);
        // FFmpeg counts sitings from 1, and has 0 for "unknown".
        tags.siting = byte(self.siting - 1).and_then(ChromaSiting::from_h273);
        tags
    }

    pub fn of(desc: &FrameDesc) -> Self {
        let tags = desc.tags();
        let is_rgb = desc.format().family() == Family::Rgb;
        let untagged_matrix = if is_rgb { IDENTITY } else { UNSPECIFIED };
        Self {
            range: tags.range.map_or(0, |range| match range {
                Range::Limited => AVCOL_RANGE_MPEG,
                Range::Full => AVCOL_RANGE_JPEG,
            }),
            matrix: tags
                .matrix
                .map_or(untagged_matrix, |matrix| matrix.h273(tags.primaries).into()),
            primaries: tags
                .primaries
                .map_or(UNSPECIFIED, |primaries| primaries.0.into()),
            transfer: tags
                .transfer
                .map_or(UNSPECIFIED, |transfer| transfer.0.into()),
            siting: tags
                .siting
                .map_or(0, |siting| c_int::from(siting.h273()) + 1),
        }
    }
}

/// Gives a frame the tags, aspect and field order of `desc`. Nothing else may be using the frame.
pub(crate) unsafe fn tag(frame: &impl Fields<AVFrame>, desc: &FrameDesc) {
    let numbers = Numbers::of(desc);
    let is_interlaced = desc.field_order() != FieldOrder::Progressive;
    let is_top_first = desc.field_order() == FieldOrder::TopFirst;
    let flags = [
        (is_interlaced, AV_FRAME_FLAG_INTERLACED),
        (is_top_first, AV_FRAME_FLAG_TOP_FIELD_FIRST),
    ];
    let flags = flags
        .into_iter()
        .filter_map(|(is_set, flag)| flag.at(major()).filter(|_| is_set));
    // SAFETY: the caller has the frame alone, and none of these says anything about its memory.
    unsafe {
        frame.set(AVFrame::color_range, numbers.range);
        frame.set(AVFrame::colorspace, numbers.matrix);
        frame.set(AVFrame::color_primaries, numbers.primaries);
        frame.set(AVFrame::color_trc, numbers.transfer);
        frame.set(AVFrame::chroma_location, numbers.siting);
        frame.set(AVFrame::sample_aspect_ratio, rational(desc.sample_aspect()));
        frame.set(AVFrame::flags, flags.sum());
        frame.try_set(AVFrame::interlaced_frame, is_interlaced.into());
        frame.try_set(AVFrame::top_field_first, is_top_first.into());
    }
}
