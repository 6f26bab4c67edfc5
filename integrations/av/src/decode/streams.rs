//! What an input's streams are.

use std::ffi::c_int;

use av_sys::{
    AV_DISPOSITION_ATTACHED_PIC, AV_DISPOSITION_DEFAULT, AVCodecParameters, AVMEDIA_TYPE_VIDEO,
    AVStream,
};
use cuda_filters::Ratio;

use crate::library::av;
use crate::raw::{Borrowed, Fields, text};
use crate::time::ratio;

impl Borrowed<'_, AVStream> {
    /// One of FFmpeg's `AVMEDIA_TYPE`s.
    pub fn kind(self) -> c_int {
        self.parameter(AVCodecParameters::codec_type)
    }

    pub fn codec(self) -> c_int {
        self.parameter(AVCodecParameters::codec_id)
    }

    pub fn codec_name(self) -> String {
        // SAFETY: any number gives a constant C string.
        unsafe { text((av().avcodec_get_name)(self.codec())) }
    }

    pub fn height(self) -> c_int {
        self.parameter(AVCodecParameters::height)
    }

    pub fn index(self) -> usize {
        self.get(AVStream::index) as usize
    }

    pub fn tick(self) -> Ratio {
        ratio(self.get(AVStream::time_base)).unwrap_or(Ratio::ONE)
    }

    pub fn is_cover_art(self) -> bool {
        self.get(AVStream::disposition) & AV_DISPOSITION_ATTACHED_PIC != 0
    }

    fn parameter(self, field: av_sys::Field<AVCodecParameters, c_int>) -> c_int {
        self.child(AVStream::codecpar)
            .map_or(-1, |parameters| parameters.get(field))
    }
}

/// The index of the video that a player would show: the one marked as the default, or else the first.
pub(super) fn main_video(streams: &[Borrowed<'_, AVStream>]) -> Option<usize> {
    let videos = streams
        .iter()
        .filter(|stream| stream.kind() == AVMEDIA_TYPE_VIDEO && !stream.is_cover_art());
    let chosen =
        videos.min_by_key(|stream| stream.get(AVStream::disposition) & AV_DISPOSITION_DEFAULT == 0);
    chosen.map(|stream| stream.index())
}
