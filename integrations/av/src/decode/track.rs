//! All that decoding needs to know of a video, apart from its demuxer.

use std::ffi::c_int;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use av_sys::{
    AV_FIELD_PROGRESSIVE, AV_PKT_DATA_CONTENT_LIGHT_LEVEL, AV_PKT_DATA_DISPLAYMATRIX,
    AV_PKT_DATA_DOVI_CONF, AV_PKT_DATA_MASTERING_DISPLAY_METADATA, AVCodecParameters,
    AVFormatContext, AVFrame, AVRational, AVStream,
};
use cuda_filters::{ColorTags, FrameDesc, PixelFormat, Ratio};

use super::Demuxer;
use crate::hdr::check_dolby_vision;
use crate::library::av;
use crate::raw::{Borrowed, Fields, Owned, set_entries, slice_at};
use crate::tags::{format_of, tags_of_stream};
use crate::time::ratio;
use crate::{Error, Result, log, side_data};

/// The side data that a decoder copies from its stream to its frames.
const SIDE_DATA: [c_int; 3] = [
    AV_PKT_DATA_DISPLAYMATRIX,
    AV_PKT_DATA_MASTERING_DISPLAY_METADATA,
    AV_PKT_DATA_CONTENT_LIGHT_LEVEL,
];

/// The codecs whose standards fix every decoded sample, so that NVDEC and software give the same.
const BIT_EXACT: [&str; 4] = ["h264", "hevc", "vp9", "av1"];

/// A copy of a video's stream. Threads may share it.
pub(super) struct Track {
    /// It has the one stream, and no file.
    context: Owned<AVFormatContext>,
    pub codec: String,
    /// The colour tags in the container's header.
    pub container_tags: ColorTags,
    /// `None` if a decoder of this track can serve no other.
    configuration: Option<Configuration>,
    is_refused_by_nvdec: AtomicBool,
    is_taken_by_nvdec: AtomicBool,
}

// SAFETY: nothing changes the context or its stream once they are made.
unsafe impl Sync for Track {}

/// What a decoder keeps of its stream. With the same, it can go on to another file.
#[derive(PartialEq)]
struct Configuration {
    numbers: [c_int; 10],
    sample_aspect: Option<Ratio>,
    side_data: [Option<Vec<u8>>; 3],
    /// `None` for H.264, whose decoder takes new parameter sets without opening NVDEC again.
    extradata: Option<Vec<u8>>,
}

impl Track {
    pub fn new(demuxer: &Demuxer) -> Result<Self> {
        let video = demuxer.video();
        check_dolby_vision(side_data::of_stream(video, AV_PKT_DATA_DOVI_CONF))?;
        let mut track = Self {
            context: copy_of(video)?,
            codec: video.codec_name(),
            container_tags: demuxer.container_tags,
            configuration: None,
            is_refused_by_nvdec: AtomicBool::new(false),
            is_taken_by_nvdec: AtomicBool::new(false),
        };
        // A decoder keeps HDR metadata from one file to the next.
        let is_shared = track.is_bit_exact() && !track.is_hdr();
        track.configuration = is_shared.then(|| track.configuration());
        Ok(track)
    }

    fn configuration(&self) -> Configuration {
        let stream = self.stream();
        let numbers = [
            AVCodecParameters::codec_id,
            AVCodecParameters::width,
            AVCodecParameters::height,
            AVCodecParameters::format,
            AVCodecParameters::color_range,
            AVCodecParameters::color_space,
            AVCodecParameters::color_primaries,
            AVCodecParameters::color_trc,
            AVCodecParameters::chroma_location,
            AVCodecParameters::video_delay,
        ];
        let takes_new_sets = self.codec == "h264" && !self.extradata().is_empty();
        let parameters = stream.child(AVStream::codecpar);
        Configuration {
            numbers: numbers.map(|field| stream.parameter(field)),
            sample_aspect: parameters
                .and_then(|it| ratio(it.get(AVCodecParameters::sample_aspect_ratio))),
            side_data: SIDE_DATA
                .map(|kind| side_data::bytes_of_stream(stream, kind).map(<[u8]>::to_vec)),
            extradata: (!takes_new_sets).then(|| self.extradata().to_vec()),
        }
    }

    pub fn stream(&self) -> Borrowed<'_, AVStream> {
        self.context.streams()[0]
    }

    /// The codec's header, such as H.264's parameter sets.
    pub fn extradata(&self) -> &[u8] {
        let stream = self.stream();
        // SAFETY: the parameters own so many bytes, and live as long as this track.
        stream.child(AVStream::codecpar).map_or(&[], |it| unsafe {
            let length = it.get(AVCodecParameters::extradata_size) as usize;
            slice_at(it.get(AVCodecParameters::extradata), length)
        })
    }

    /// The shape of a frame's samples. The container's word counts first.
    pub fn sample_aspect(&self, frame: Option<&Owned<AVFrame>>) -> Option<Ratio> {
        let frame = frame.map_or(ptr::null_mut(), Fields::raw);
        // SAFETY: the stream is the context's, and the frame is alive or null.
        let aspect: AVRational = unsafe {
            (av().av_guess_sample_aspect_ratio)(self.context.raw(), self.stream().raw(), frame)
        };
        ratio(aspect)
    }

    /// The size and the format that the stream states.
    pub fn desc(&self) -> Result<FrameDesc> {
        let format = format_of(self.stream().parameter(AVCodecParameters::format));
        let [width, height] = self.stream().size().map(|side| side as u32);
        Ok(FrameDesc::new(
            format.unwrap_or(PixelFormat::YUV420P),
            width,
            height,
        )?)
    }

    pub fn frame_bytes(&self) -> usize {
        self.desc().map_or(1, |desc| desc.packed_bytes())
    }

    pub fn is_hdr(&self) -> bool {
        tags_of_stream(self.stream()).is_hdr() || self.container_tags.is_hdr()
    }

    pub fn is_interlaced(&self) -> bool {
        self.stream().parameter(AVCodecParameters::field_order) > AV_FIELD_PROGRESSIVE
    }

    /// Whether it says that its frames are not stored in the order in which they are shown.
    pub fn may_reorder(&self) -> bool {
        self.stream().parameter(AVCodecParameters::video_delay) > 0
    }

    pub fn is_bit_exact(&self) -> bool {
        BIT_EXACT.contains(&self.codec.as_str())
    }

    /// Whether a decoder that was opened for `other` can decode this track too.
    pub fn shares_decoders_with(&self, other: &Self) -> bool {
        ptr::eq(self, other)
            || self.configuration.is_some() && self.configuration == other.configuration
    }

    /// Whether NVDEC has refused it, and has never taken it. A lack of memory may pass.
    pub fn is_refused_by_nvdec(&self) -> bool {
        self.is_refused_by_nvdec.load(Relaxed) && !self.is_taken_by_nvdec.load(Relaxed)
    }

    /// Spares later decoders a try that would fail.
    pub fn note_try_on_nvdec(&self, is_taken: bool) {
        self.is_taken_by_nvdec.fetch_or(is_taken, Relaxed);
        self.is_refused_by_nvdec.fetch_or(!is_taken, Relaxed);
    }
}

/// A context whose only stream is like `video`.
fn copy_of(video: Borrowed<'_, AVStream>) -> Result<Owned<AVFormatContext>> {
    // SAFETY: the context and its stream are new, so these fields are ours to set. Closing frees a
    // context that has no file. The side data is FFmpeg's own.
    unsafe {
        let context = Owned::new((av().avformat_alloc_context)(), av().avformat_close_input)?;
        let copy = Borrowed::new((av().avformat_new_stream)(context.raw(), ptr::null()));
        let copy = copy.ok_or_else(Error::out_of_memory)?;
        log::call("copy a stream's parameters", || {
            let parameters = video.get(AVStream::codecpar);
            (av().avcodec_parameters_copy)(copy.get(AVStream::codecpar), parameters)
        })?;
        copy.set(AVStream::time_base, video.get(AVStream::time_base));
        let sample_aspect = video.get(AVStream::sample_aspect_ratio);
        copy.set(AVStream::sample_aspect_ratio, sample_aspect);
        set_entries(copy.place(AVStream::metadata), &video.metadata())?;
        // Before FFmpeg 6.1, side data is not among the parameters.
        for kind in SIDE_DATA {
            if let Some(bytes) = side_data::bytes_of_stream(video, kind)
                && side_data::bytes_of_stream(copy, kind).is_none()
            {
                side_data::add_to_stream(copy, kind, bytes)?;
            }
        }
        Ok(context)
    }
}
