//! A frame's description in FFmpeg's terms, both ways. Its colour enums have H.273's numbers.

use std::ffi::c_int;

use av_sys::{
    AV_FRAME_FLAG_INTERLACED, AV_FRAME_FLAG_TOP_FIELD_FIRST, AVCOL_RANGE_JPEG, AVCOL_RANGE_MPEG,
    AVCodecParameters, AVFrame, AVStream,
};
use cuda_filters::{
    ChromaSiting, CodePoints, ColorTags, FieldOrder, FrameDesc, PixelFormat, Range,
};

use crate::library::{av, major};
use crate::raw::{Borrowed, Fields, c_string, text};
use crate::time::rational;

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
    format_and_range(number).map(|(format, _)| format)
}

fn format_and_range(number: c_int) -> Option<(PixelFormat, Option<Range>)> {
    PixelFormat::parse_with_range(&format_name(number)).ok()
}

/// The number of a frame's matrix, if it has one that cuframe does not know.
pub(crate) fn unknown_matrix(frame: &impl Fields<AVFrame>) -> Option<c_int> {
    let numbers = Numbers::of_frame(frame);
    let is_unsupported = numbers.code_points().has_unsupported_matrix();
    is_unsupported.then_some(numbers.matrix)
}

pub(crate) fn tags_of(frame: &impl Fields<AVFrame>) -> ColorTags {
    let mut tags = ColorTags::from_h273(Numbers::of_frame(frame).code_points());
    let implied_range = || format_and_range(frame.get(AVFrame::format))?.1;
    tags.range = tags.range.or_else(implied_range);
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
    ColorTags::from_h273(numbers.code_points())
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
    tags.or(*container)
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
    fn of_frame(frame: &impl Fields<AVFrame>) -> Self {
        Self {
            range: frame.get(AVFrame::color_range),
            matrix: frame.get(AVFrame::colorspace),
            primaries: frame.get(AVFrame::color_primaries),
            transfer: frame.get(AVFrame::color_trc),
            siting: frame.get(AVFrame::chroma_location),
        }
    }

    fn code_points(&self) -> CodePoints {
        let byte = |number: c_int| u8::try_from(number).ok();
        CodePoints {
            primaries: byte(self.primaries).unwrap_or(CodePoints::UNSPECIFIED),
            transfer: byte(self.transfer).unwrap_or(CodePoints::UNSPECIFIED),
            // A matrix of FFmpeg's own, beyond H.273's, counts as unsupported and not as missing.
            matrix: byte(self.matrix).unwrap_or(u8::MAX),
            is_full_range: match self.range {
                AVCOL_RANGE_MPEG => Some(false),
                AVCOL_RANGE_JPEG => Some(true),
                _ => None,
            },
            // FFmpeg counts sitings from 1, and has 0 for "unknown".
            siting: byte(self.siting - 1),
        }
    }

    pub fn of(desc: &FrameDesc) -> Self {
        let points = desc.tags().to_h273(desc.format().family());
        Self {
            range: match points.is_full_range {
                Some(false) => AVCOL_RANGE_MPEG,
                Some(true) => AVCOL_RANGE_JPEG,
                None => 0,
            },
            matrix: points.matrix.into(),
            primaries: points.primaries.into(),
            transfer: points.transfer.into(),
            siting: points.siting.map_or(0, |siting| c_int::from(siting) + 1),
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
