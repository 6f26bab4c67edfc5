//! What a file's streams are.

use std::ffi::c_int;

use av_sys::{
    AV_CODEC_PROP_TEXT_SUB, AV_DISPOSITION_ATTACHED_PIC, AVChannelLayout, AVCodecDescriptor,
    AVCodecParameters, AVFormatContext, AVStream, Field,
};
use cuda_filters::Ratio;

use crate::Time;
use crate::library::av;
use crate::raw::{Borrowed, Fields, Owned, entries, text};
use crate::time::ratio;

impl Owned<AVFormatContext> {
    pub fn streams(&self) -> Vec<Borrowed<'_, AVStream>> {
        let count = self.get(AVFormatContext::nb_streams);
        // SAFETY: the context owns its streams.
        unsafe { Borrowed::list(self.get(AVFormatContext::streams), count) }
    }

    pub fn metadata(&self) -> Vec<(String, String)> {
        // SAFETY: the context owns its dictionary.
        unsafe { entries(self.get(AVFormatContext::metadata).cast_const()) }
    }
}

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

    /// Its name in a message, such as "stream 2 (subtitle, subrip)".
    pub fn name(self) -> String {
        let kind = if self.is_cover_art() {
            "cover art".to_owned()
        } else {
            // SAFETY: any number gives a constant C string, or null.
            unsafe { text((av().av_get_media_type_string)(self.kind())) }
        };
        format!("stream {} ({kind}, {})", self.index(), self.codec_name())
    }

    /// The width and height of a video. They are zero if they are not known.
    pub fn size(self) -> [c_int; 2] {
        [AVCodecParameters::width, AVCodecParameters::height].map(|side| self.parameter(side))
    }

    pub fn channel_count(self) -> c_int {
        self.child(AVStream::codecpar).map_or(0, |parameters| {
            parameters
                .member(AVCodecParameters::ch_layout)
                .get(AVChannelLayout::nb_channels)
        })
    }

    /// Whether FFmpeg knows the rate and the channels of its audio, which takes a packet of it.
    pub fn is_audio_known(self) -> bool {
        self.parameter(AVCodecParameters::sample_rate) > 0 && self.channel_count() > 0
    }

    pub fn is_text(self) -> bool {
        self.has_property(AV_CODEC_PROP_TEXT_SUB)
    }

    /// Whether its codec has one of FFmpeg's `AV_CODEC_PROP`s.
    pub fn has_property(self, property: c_int) -> bool {
        // SAFETY: any number gives a constant, or null.
        let descriptor = unsafe { Borrowed::new((av().avcodec_descriptor_get)(self.codec())) };
        descriptor.is_some_and(|it| it.get(AVCodecDescriptor::props) & property != 0)
    }

    pub fn index(self) -> usize {
        self.get(AVStream::index) as usize
    }

    pub fn tick(self) -> Ratio {
        ratio(self.get(AVStream::time_base)).unwrap_or(Ratio::ONE)
    }

    /// When it starts by the file's own clock, if that is known.
    pub fn start(self) -> Option<Time> {
        Time::known(self.get(AVStream::start_time), self.tick())
    }

    pub fn is_cover_art(self) -> bool {
        self.get(AVStream::disposition) & AV_DISPOSITION_ATTACHED_PIC != 0
    }

    pub fn metadata(self) -> Vec<(String, String)> {
        // SAFETY: the stream owns its dictionary.
        unsafe { entries(self.get(AVStream::metadata).cast_const()) }
    }

    pub fn parameter(self, field: Field<AVCodecParameters, c_int>) -> c_int {
        self.child(AVStream::codecpar)
            .map_or(-1, |parameters| parameters.get(field))
    }
}
