//! Carries an input's other streams, cover art, chapters and titles over to an output.

use std::collections::HashMap;
use std::ffi::c_int;

use av_sys::{
    AV_INPUT_BUFFER_PADDING_SIZE, AVChapter, AVCodecParameters, AVDictionary, AVFormatContext,
    AVMEDIA_TYPE_ATTACHMENT, AVPacket, AVStream,
};

use super::Encoder;
use super::muxer::Muxer;
use crate::io::Channel;
use crate::library::{av, major};
use crate::raw::{Borrowed, Fields, entries, set_entry, text};
use crate::time::ratio;
use crate::{Container, Error, Packet, Reader, Result, Time, log};

/// What was taken from the input.
#[derive(Default)]
pub(super) struct Copied {
    /// The output's stream for each of the input's whose packets are copied.
    pub streams: HashMap<usize, usize>,
    /// Cover art, with its stream in the output. It is written after the header.
    pub covers: Vec<(usize, Packet)>,
    pub left_out: Vec<String>,
}

impl Copied {
    /// Adds all that `muxer`'s container can hold. Its header must not have been written.
    pub fn add(muxer: &mut Muxer, encoder: &Encoder, reader: &Reader) -> Result<Self> {
        let (mut copied, input, container) = (Self::default(), reader.demuxer(), muxer.container);
        let has_chapters = input.context().get(AVFormatContext::nb_chapters) > 0;
        // The video's other entries describe how it was encoded before.
        let is_title = |key: &str| ["language", "title"].contains(&key.to_lowercase().as_str());
        // SAFETY: the dictionaries are alive, and the header is not yet written.
        unsafe {
            let file = (
                input.context().get(AVFormatContext::metadata),
                muxer.context.place(AVFormatContext::metadata),
            );
            copy_entries(file.0, file.1, |key| {
                !["duration", "encoder"].contains(&key.to_lowercase().as_str())
                    && !key.contains("_brand")
            })?;
            copy_entries(
                input.video().get(AVStream::metadata),
                muxer.stream(0).place(AVStream::metadata),
                is_title,
            )?;
        }
        for stream in input
            .streams()
            .into_iter()
            .filter(|stream| stream.index() != input.video().index())
        {
            let is_attachment = stream.kind() == AVMEDIA_TYPE_ATTACHMENT;
            if stream.is_cover_art() && container == Container::Mp4 {
                copied.covers.push((
                    add_copy(muxer, stream)?,
                    Packet::sharing(&picture_of(stream)?, stream.tick())?,
                ));
            } else if stream.is_cover_art() && container == Container::Matroska {
                attach_cover(muxer, stream)?;
            } else if is_attachment && container == Container::Matroska {
                add_copy(muxer, stream)?;
            } else if input.copied().contains(&stream.index()) && can_hold(encoder, stream)? {
                copied
                    .streams
                    .insert(stream.index(), add_copy(muxer, stream)?);
            } else if !(has_chapters && stream.codec_name() == "bin_data") {
                // An mp4's chapters also show as such a stream of data.
                copied.left_out.push(name_of(stream));
            }
        }
        if has_chapters && container == Container::Ts {
            copied.left_out.push("chapters".to_owned());
        } else {
            add_chapters(muxer, reader)?;
        }
        Ok(copied)
    }
}

/// FFmpeg's tables do not tell for every muxer, so this writes a trial header and discards it.
fn can_hold(encoder: &Encoder, stream: Borrowed<'_, AVStream>) -> Result<bool> {
    if encoder.container.hides(&stream.codec_name()) {
        return Ok(false);
    }
    let mut trial = Muxer::new(Channel::Sink, encoder)?;
    add_copy(&mut trial, stream)?;
    Ok(trial.write_header().is_ok())
}

fn name_of(stream: Borrowed<'_, AVStream>) -> String {
    // SAFETY: any number gives a constant C string, or null.
    let kind = unsafe { text((av().av_get_media_type_string)(stream.kind())) };
    let kind = if stream.is_cover_art() {
        "cover art"
    } else {
        &kind
    };
    format!(
        "stream {} ({kind}, {})",
        stream.index(),
        stream.codec_name()
    )
}

/// Adds a stream like `original`, and gives its index.
fn add_copy(muxer: &mut Muxer, original: Borrowed<'_, AVStream>) -> Result<usize> {
    let stream = muxer.add_stream()?;
    // SAFETY: the stream is new, and these fields are the user's to set before the header.
    unsafe {
        let copy = || {
            (av().avcodec_parameters_copy)(
                stream.get(AVStream::codecpar),
                original.get(AVStream::codecpar).cast_const(),
            )
        };
        log::call("copy a stream", copy)?;
        // Each container has its own tag for a codec.
        if let Some(parameters) = stream.child(AVStream::codecpar) {
            parameters.set(AVCodecParameters::codec_tag, 0);
        }
        stream.set(AVStream::time_base, original.get(AVStream::time_base));
        stream.set(AVStream::disposition, original.get(AVStream::disposition));
        copy_entries(
            original.get(AVStream::metadata),
            stream.place(AVStream::metadata),
            |_| true,
        )?;
    }
    Ok(stream.index())
}

fn picture_of(stream: Borrowed<'_, AVStream>) -> Result<Borrowed<'_, AVPacket>> {
    // SAFETY: the packet is part of the stream.
    unsafe { Borrowed::new(stream.place(AVStream::attached_pic)) }.ok_or_else(Error::out_of_memory)
}

/// Matroska keeps cover art as an attached file, which FFmpeg takes from a stream's `extradata`.
fn attach_cover(muxer: &mut Muxer, cover: Borrowed<'_, AVStream>) -> Result<()> {
    let (stream, picture) = (muxer.add_stream()?, picture_of(cover)?);
    let (kind, size) = (
        cover.codec_name().replace("mjpeg", "jpeg"),
        picture.get(AVPacket::size),
    );
    let parameters = stream
        .child(AVStream::codecpar)
        .ok_or_else(Error::out_of_memory)?;
    // SAFETY: the stream is new, and takes over a padded copy of the picture's bytes.
    unsafe {
        let bytes =
            (av().av_mallocz)(size as usize + AV_INPUT_BUFFER_PADDING_SIZE as usize).cast::<u8>();
        if bytes.is_null() {
            return Err(Error::out_of_memory());
        }
        bytes.copy_from_nonoverlapping(picture.get(AVPacket::data).cast_const(), size as usize);
        parameters.set(AVCodecParameters::codec_type, AVMEDIA_TYPE_ATTACHMENT);
        parameters.set(AVCodecParameters::extradata, bytes);
        parameters.set(AVCodecParameters::extradata_size, size);
        let metadata = stream.place(AVStream::metadata);
        set_entry(
            metadata,
            "filename",
            &format!("cover.{}", kind.replace("jpeg", "jpg")),
        )?;
        set_entry(metadata, "mimetype", &format!("image/{kind}"))?;
        copy_entries(cover.get(AVStream::metadata), metadata, |_| true)
    }
}

/// Adds the chapters that lie in the part that is read, with its times.
fn add_chapters(muxer: &Muxer, reader: &Reader) -> Result<()> {
    let (input, output) = (reader.demuxer().context(), &muxer.context);
    // SAFETY: the input owns its chapters.
    let chapters = unsafe {
        Borrowed::list(
            input.get(AVFormatContext::chapters),
            input.get(AVFormatContext::nb_chapters),
        )
    };
    for original in chapters {
        let Some(tick) = ratio(original.get(AVChapter::time_base)) else {
            continue;
        };
        let [start, end] = [AVChapter::start, AVChapter::end].map(|field| {
            let time =
                (Time::new(original.get(field), tick) - reader.demuxer().origin).max(Time::ZERO);
            time.min(reader.end().unwrap_or(time)).with_tick(tick).ticks
        });
        if start >= end {
            continue;
        }
        // SAFETY: FFmpeg has no function that makes a chapter, but frees those in the list. A zeroed
        // one is valid, and the header is not yet written.
        unsafe {
            let memory = (av().av_mallocz)(AVChapter::SIZE.at(major()));
            let chapter =
                Borrowed::new(memory.cast::<AVChapter>()).ok_or_else(Error::out_of_memory)?;
            let (list, count) = (
                output.place(AVFormatContext::chapters),
                output.place(AVFormatContext::nb_chapters),
            );
            log::call("copy a chapter", || {
                (av().av_dynarray_add_nofree)(list.cast(), count.cast::<c_int>(), memory)
            })
            .inspect_err(|_| (av().av_free)(memory))?;
            chapter.set(AVChapter::id, original.get(AVChapter::id));
            chapter.set(AVChapter::time_base, original.get(AVChapter::time_base));
            chapter.set(AVChapter::start, start);
            chapter.set(AVChapter::end, end);
            copy_entries(
                original.get(AVChapter::metadata),
                chapter.place(AVChapter::metadata),
                |_| true,
            )?;
        }
    }
    Ok(())
}

/// `from` must be a live dictionary or null, and `to` as for [`set_entry`].
unsafe fn copy_entries(
    from: *mut AVDictionary,
    to: *mut *mut AVDictionary,
    is_kept: impl Fn(&str) -> bool,
) -> Result<()> {
    // SAFETY: the caller vouches for both.
    unsafe {
        let mut kept = entries(from).into_iter().filter(|(key, _)| is_kept(key));
        kept.try_for_each(|(key, value)| set_entry(to, &key, &value))
    }
}
