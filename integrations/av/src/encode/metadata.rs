//! Carries over what an input says of itself: its tags, its timecode, and its 360° and 3D layout.

use std::ffi::c_char;
use std::ptr;

use av_sys::{
    AV_DISPOSITION_DEFAULT, AV_FRAME_DATA_STEREO3D, AV_PKT_DATA_DOVI_CONF, AV_PKT_DATA_SPHERICAL,
    AV_PKT_DATA_STEREO3D, AVFormatContext, AVStream, AVTimecode,
};
use cuda_filters::Ratio;

use super::muxer::Muxer;
use super::{Encoder, Metadata, choice};
use crate::library::{av, major};
use crate::raw::{Borrowed, Fields, c_string, lookup, set_entries, text};
use crate::side_data::{self, SideData};
use crate::time::rational;
use crate::{Container, Reader, Result, log};

/// The tags that tell how the input was stored, and so are untrue of an output. Matroska may add a
/// language to a name, as in `BPS-eng`.
const STALE: &str = "alpha_mode bps compatible_brands duration encoder id major_brand minor_version \
    number_of_bytes number_of_frames rotate stereo_mode timecode variant_bitrate vendor_id";

/// What a stream needs even with no metadata.
const NEEDED: [&str; 3] = ["language", "filename", "mimetype"];

/// The most bytes of a transport stream's title and its provider's name together.
const MOST_SERVICE_BYTES: usize = 248;

type Tags = Vec<(String, String)>;

fn is_location(key: &str) -> bool {
    ["location", "gps", "xyz", "latitude", "longitude"]
        .iter()
        .any(|word| key.contains(word))
}

fn kept(mut tags: Tags, rule: Metadata) -> Tags {
    tags.retain(|(key, _)| {
        let key = key.to_lowercase();
        let name = key.split('-').next().unwrap_or_default();
        let is_stale =
            STALE.split_whitespace().any(|stale| stale == name) || key.starts_with("_statistics");
        match rule {
            Metadata::All => !is_stale,
            Metadata::NoLocation => !is_stale && !is_location(&key),
            Metadata::None => NEEDED.contains(&name),
        }
    });
    tags
}

/// Gives an output's new stream the tags of the input's `original`.
pub(super) fn tag_stream(
    stream: Borrowed<'_, AVStream>,
    original: Borrowed<'_, AVStream>,
    rule: Metadata,
) -> Result<()> {
    // SAFETY: the stream is new, and its dictionary is the user's to fill before the header.
    unsafe {
        set_entries(
            stream.place(AVStream::metadata),
            &kept(original.metadata(), rule),
        )
    }
}

/// Gives an output the metadata of the input and of its video. Says what it leaves out, and why.
pub(super) fn carry(
    muxer: &mut Muxer,
    encoder: &mut Encoder,
    reader: &Reader,
) -> Result<Vec<String>> {
    let input = reader.demuxer();
    let container = muxer.container;
    let rule = encoder.settings.metadata;
    let mut left_out = Vec::new();
    let mut tags = kept(input.context().metadata(), rule);
    if container == Container::Ts {
        let length = |key| lookup(&tags, key).map(str::len);
        let name = length("service_name").or(length("title")).unwrap_or(0);
        if name + length("service_provider").unwrap_or("FFmpeg".len()) > MOST_SERVICE_BYTES {
            tags.retain(|(key, _)| {
                !["title", "service_name", "service_provider"]
                    .contains(&key.to_lowercase().as_str())
            });
            left_out.push("the title: it is too long for ts".to_owned());
        }
    }
    // FFmpeg 9 joins the two copies that a phone's file has, and its muxers then read no date.
    for (_, date) in tags.iter_mut().filter(|(key, _)| key == "creation_time") {
        date.truncate(date.find(';').unwrap_or(date.len()));
    }
    let has_cover = input.others().any(|stream| stream.is_cover_art());
    muxer.has_named_tags = !has_cover && tags.iter().any(|(key, _)| key.starts_with("com."));
    tag_stream(muxer.stream(0), input.video(), rule)?;
    let mut timecode = Vec::from_iter(
        timecode(reader, encoder)
            .filter(|_| rule != Metadata::None)
            .map(|code| ("timecode".to_owned(), code)),
    );
    if container == Container::Ts && timecode.pop().is_some() {
        left_out.push("the timecode: ts cannot hold it".to_owned());
    }
    // SAFETY: the disposition and both dictionaries are the user's to set before the header.
    unsafe {
        muxer.stream(0).set(
            AVStream::disposition,
            input.video().get(AVStream::disposition) & AV_DISPOSITION_DEFAULT,
        );
        set_entries(muxer.context.place(AVFormatContext::metadata), &tags)?;
        set_entries(muxer.stream(0).place(AVStream::metadata), &timecode)?;
    }
    if !encoder.video.is_reframed {
        left_out.extend(carry_layout(muxer, encoder, reader)?);
    }
    let is_dolby_vision =
        side_data::bytes_of_stream(input.video(), AV_PKT_DATA_DOVI_CONF).is_some();
    if encoder.desc().tags().is_hdr() && (is_dolby_vision || reader.seen.has_hdr10_plus) {
        left_out
            .push("the dynamic HDR metadata: it was measured on the input's own pixels".to_owned());
    }
    Ok(left_out)
}

/// Says so, if HDR10's metadata has no place in an output.
pub(super) fn lost_hdr(encoder: &Encoder) -> Option<String> {
    let is_lost = encoder.container == Container::Ts
        && !encoder.video.hdr.is_empty()
        && !choice::writes_hdr_metadata(encoder.name(), major().number());
    is_lost.then(|| {
        format!(
            "the HDR metadata: ts cannot hold it, and this FFmpeg's {} does not write it",
            encoder.name()
        )
    })
}

/// Carries the tags of 360° and of 3D video. Says what it leaves out.
fn carry_layout(muxer: &mut Muxer, encoder: &mut Encoder, reader: &Reader) -> Result<Vec<String>> {
    let video = reader.demuxer().video();
    let container = muxer.container;
    let has_place = container == Container::Mp4 || container.is_matroska();
    let mut left_out = Vec::new();
    let sphere = side_data::bytes_of_stream(video, AV_PKT_DATA_SPHERICAL);
    // The first member of FFmpeg's struct is zero for ordinary 2D.
    let stereo = reader
        .seen
        .stereo
        .as_deref()
        .or(side_data::bytes_of_stream(video, AV_PKT_DATA_STEREO3D));
    let stereo = stereo.filter(|bytes| !bytes.starts_with(&[0; 4]));
    let is_in_stream = encoder.name() == "libx264";
    for (name, kind, bytes, is_held) in [
        ("360°", AV_PKT_DATA_SPHERICAL, sphere, has_place),
        (
            "3D",
            AV_PKT_DATA_STEREO3D,
            stereo,
            has_place || is_in_stream,
        ),
    ] {
        let Some(bytes) = bytes else { continue };
        if !is_held {
            left_out.push(format!("the {name} tag: {container} cannot hold it"));
            continue;
        }
        // SAFETY: the header is not yet written, and the bytes are this FFmpeg's own.
        unsafe { side_data::add_to_stream(muxer.stream(0), kind, bytes) }?;
    }
    encoder
        .canvas
        .side_data
        .extend(stereo.filter(|_| is_in_stream).map(|bytes| SideData {
            in_frame: AV_FRAME_DATA_STEREO3D,
            in_stream: AV_PKT_DATA_STEREO3D,
            bytes: bytes.to_vec(),
        }));
    Ok(left_out)
}

/// The timecode of the output's first frame.
fn timecode(reader: &Reader, encoder: &Encoder) -> Option<String> {
    let input = reader.demuxer();
    let all = [input.video().metadata(), input.context().metadata()]
        .into_iter()
        .chain(input.others().map(|it| it.metadata()));
    let first = all
        .filter_map(|tags| lookup(&tags, "timecode").map(str::to_owned))
        .next()?;
    let rate = input.frame_rate()?;
    let skipped = reader.origin().with_tick(rate.inverse());
    let skipped = skipped.ticks + i64::from(skipped < reader.origin());
    let code = later_timecode(&first, rate, skipped.try_into().ok()?)?;
    Some(match encoder.video.frame_rate.filter(|&new| new != rate) {
        Some(new) => timecode_at_rate(&code, rate, new)?,
        None => code,
    })
}

fn later_timecode(code: &str, rate: Ratio, frames: i32) -> Option<String> {
    let code = c_string(code).ok()?;
    let mut parsed = AVTimecode::default();
    let mut later: [c_char; 32] = [0; 32];
    // SAFETY: the code is a C string, and FFmpeg writes one of at most 23 bytes.
    unsafe {
        let parse = || {
            (av().av_timecode_init_from_string)(
                &mut parsed,
                rational(rate),
                code.as_ptr(),
                ptr::null_mut(),
            )
        };
        log::call("read the timecode", parse).ok()?;
        Some(text((av().av_timecode_make_string)(
            &parsed,
            later.as_mut_ptr(),
            frames,
        )))
    }
}

/// The same moment, counted in other frames. Only 29.97 and its multiples drop numbers, which a `;` marks.
fn timecode_at_rate(code: &str, old: Ratio, new: Ratio) -> Option<String> {
    let (clock, frames) = code.rsplit_once([':', ';'])?;
    let frames = (frames.parse::<f64>().ok()? * new.value().round() / old.value().round()).floor();
    let drops =
        code.contains(';') && new.denominator() == 1001 && new.numerator().is_multiple_of(30_000);
    Some(format!(
        "{clock}{}{frames:02}",
        if drops { ';' } else { ':' }
    ))
}
