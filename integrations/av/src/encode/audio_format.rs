//! The rate, sample format and channels that an audio encoder is opened with.

use std::ffi::c_int;

use av_sys::{AV_CODEC_FLAG_GLOBAL_HEADER, AVCodecContext, AVMEDIA_TYPE_AUDIO};

use crate::channels::AudioFormat;
use crate::codec::{Codec, Context};
use crate::library::av;
use crate::raw::Fields;
use crate::time::{rational, tick_of_rate};
use crate::{Error, Result};

/// FFmpeg's audio encoder of that name. Three codecs' names stand for their usual encoders.
pub(super) fn find_encoder(name: &str) -> Option<Codec> {
    let name = match name {
        "mp3" => "libmp3lame",
        "opus" => "libopus",
        "vorbis" => "libvorbis",
        name => name,
    };
    Codec::encoder(name, AVMEDIA_TYPE_AUDIO)
}

/// Opens `codec` for audio of this format from an open decoder, keeping as much of it as the codec can.
pub(super) fn open_encoder(
    codec: Codec,
    decoder: &Context,
    format: AudioFormat,
    may_mix_down: bool,
) -> Result<Context> {
    let mut first_failure = None;
    for layout in format.layout.choices(&codec.standard(), may_mix_down) {
        match open_with(codec, decoder, AudioFormat { layout, ..format }) {
            Ok(encoder) => return Ok(encoder),
            Err(error) => _ = first_failure.get_or_insert(error),
        }
    }
    Err(first_failure.unwrap_or_else(Error::out_of_memory))
}

fn open_with(
    codec: Codec,
    decoder: &Context,
    AudioFormat { rate, layout }: AudioFormat,
) -> Result<Context> {
    let is_opus = codec.standard() == "opus";
    // Opus is always played at 48 kHz.
    let rate = if is_opus { 48_000 } else { rate };
    let rate = least_that_holds(rate, &codec.sample_rates(), |rate| rate);
    // SAFETY: the function takes any number.
    let bytes_of = |format| unsafe { (av().av_get_bytes_per_sample)(format) };
    let format = least_that_holds(
        decoder.get(AVCodecContext::sample_fmt),
        &codec.sample_formats(),
        bytes_of,
    );
    let mut encoder = codec.context()?;
    // SAFETY: the context is new, and these fields are its user's to set before it is opened.
    unsafe {
        encoder.set(AVCodecContext::sample_rate, rate);
        encoder.set(AVCodecContext::sample_fmt, format);
        encoder.set(AVCodecContext::time_base, rational(tick_of_rate(rate)));
        encoder.set(AVCodecContext::flags, AV_CODEC_FLAG_GLOBAL_HEADER);
        layout.write_to(encoder.member(AVCodecContext::ch_layout));
    }
    // In Opus, family 255 is any number of channels with no places.

    let family =
        (is_opus && !layout.is_usual()).then(|| ("mapping_family".to_owned(), "255".to_owned()));
    encoder.open(
        &format!("encode it with {}", codec.name()),
        family.as_slice(),
    )?;
    Ok(encoder)
}

/// `wanted` if it is among `choices` or there are none, or else the smallest that is as large, or
/// else the largest.
fn least_that_holds(wanted: c_int, choices: &[c_int], size: impl Fn(c_int) -> c_int) -> c_int {
    let rank = |&choice: &c_int| {
        (
            choice != wanted,
            size(choice) < size(wanted),
            size(choice).abs_diff(size(wanted)),
        )
    };
    choices.iter().copied().min_by_key(rank).unwrap_or(wanted)
}
