//! Decides what becomes of each of an input's other streams, and takes their packets to the muxer.

use std::collections::BTreeMap;

use av_sys::{
    AVMEDIA_TYPE_ATTACHMENT, AVMEDIA_TYPE_AUDIO, AVMEDIA_TYPE_SUBTITLE, AVMEDIA_TYPE_VIDEO,
    AVStream,
};

use super::audio::AudioEncoder;
use super::audio_format::find_encoder;
use super::captions::Captions;
use super::copied::{self, AudioCutter};
use super::interleaver::Role;
use super::metadata::tag_stream;
use super::muxer::Muxer;
use super::text::TextConverter;
use super::{Audio, Encoder, Metadata};
use crate::channels::AudioFormat;
use crate::codec::{Codec, Context};
use crate::packet::Part;
use crate::raw::{Borrowed, Fields, lookup};
use crate::{Container, Error, Packet, Reader, Result, Time, Warning};

enum Track {
    CopiedAudio(AudioCutter),
    EncodedAudio(Box<AudioEncoder>),
    CopiedSubtitles,
    ConvertedText(TextConverter),
    /// Cover art that is written after the header, or an attachment that is part of it.
    Attachment(Option<Packet>),
}

/// A track and its stream in the output, or else why there is none.
type Added = Result<(Track, usize), String>;

#[derive(Default)]
pub(super) struct Tracks {
    /// By the index of the input's stream.
    tracks: BTreeMap<usize, (Track, usize)>,
    /// The input's video stream, which captions come as.
    video: Option<usize>,
    /// `Some` if they go into the output's video stream.
    pub captions: Option<Captions>,
    /// Whether the user knows of any captions that are lost.
    has_told_of_captions: bool,
    /// That of the last packet.
    part: Part,
    pub left_out: Vec<String>,
}

impl Tracks {
    /// Adds all that `muxer`'s container can hold. Its header must not have been written.
    pub fn add(muxer: &mut Muxer, encoder: &Encoder, reader: &Reader) -> Result<Self> {
        // If the container refuses the video, no other stream must get the blame.
        Muxer::try_out(encoder, |_| Ok(()))?;
        let input = reader.demuxer();
        let settings = &encoder.settings;
        let mut tracks = Self::default();
        let mut lost_audio = None;
        for stream in input.others() {
            let added = match stream.kind() {
                _ if stream.is_cover_art() && settings.metadata == Metadata::None => continue,
                _ if stream.is_cover_art() || stream.kind() == AVMEDIA_TYPE_ATTACHMENT => {
                    add_attachment(muxer, encoder, stream)?
                }
                AVMEDIA_TYPE_AUDIO if settings.audio == Audio::None => continue,
                AVMEDIA_TYPE_AUDIO | AVMEDIA_TYPE_SUBTITLE if !input.has_others => {
                    Err("it is not being read".to_owned())
                }
                AVMEDIA_TYPE_AUDIO if !stream.is_audio_known() => {
                    Err("no sound was found in it".to_owned())
                }
                AVMEDIA_TYPE_AUDIO => add_audio(
                    muxer,
                    encoder,
                    stream,
                    input.formats_of_audio(stream.index()),
                )?
                .inspect_err(|cause| {
                    lost_audio.get_or_insert(Error::AudioLost {
                        stream: stream.name(),
                        cause: cause.clone(),
                    });
                }),
                AVMEDIA_TYPE_SUBTITLE => add_subtitles(muxer, encoder, stream)?,
                AVMEDIA_TYPE_VIDEO => Err("only one video is read".to_owned()),
                _ if is_structure(stream, reader) => continue,
                _ => Err("streams of data are not carried over".to_owned()),
            };
            match added {
                Ok((track, index)) => {
                    if matches!(track, Track::CopiedAudio(_)) {
                        copied::set_priming(muxer.stream(index), reader.is_from_start());
                    }
                    tag_stream(muxer.stream(index), stream, settings.metadata)?;
                    // SAFETY: this is the user's to set before the header.
                    unsafe {
                        muxer
                            .stream(index)
                            .set(AVStream::disposition, stream.get(AVStream::disposition))
                    };
                    tracks.tracks.insert(stream.index(), (track, index));
                }
                Err(cause) => tracks.left_out.push(format!("{}: {cause}", stream.name())),
            }
        }
        // A phone may store its audio twice, once in a codec that FFmpeg lacks.

        if let Some(error) =
            lost_audio.filter(|_| !tracks.has_audio() || settings.audio != Audio::Auto)
        {
            return Err(error);
        }
        tracks.add_captions(muxer, encoder, reader)?;
        Ok(tracks)
    }

    fn has_audio(&self) -> bool {
        self.tracks.values().any(|(track, _)| match track {
            Track::EncodedAudio(encoder) => !encoder.is_undecodable(),
            track => matches!(track, Track::CopiedAudio(_)),
        })
    }

    /// Captions stay inside the video if its codec has a place for them, and else become subtitles.
    fn add_captions(
        &mut self,
        muxer: &mut Muxer,
        encoder: &Encoder,
        reader: &Reader,
    ) -> Result<()> {
        let video = reader.demuxer().video().index();
        self.video = Some(video);
        if encoder.takes_captions {
            self.captions = Some(Captions::default());
        } else if reader.seen.has_captions && reader.demuxer().has_others {
            let decoder = Codec::decoder("cc_dec").map(Codec::context).transpose()?;
            match decoder.map_or(Ok(Err("FFmpeg cannot decode them".to_owned())), |it| {
                add_converted(muxer, it)
            })? {
                Ok(added) => _ = self.tracks.insert(video, added),
                Err(cause) => self.left_out.push(format!(
                    "the captions: {} cannot hold them, and {cause}",
                    encoder.name()
                )),
            }
            self.has_told_of_captions = true;
        }
        Ok(())
    }

    /// Writes what comes straight after the header.
    pub fn start(&mut self, muxer: &mut Muxer) -> Result<()> {
        for (track, index) in self.tracks.values_mut() {
            if let Track::Attachment(cover) = track
                && let Some(mut cover) = cover.take()
            {
                cover.set_stream(*index);
                muxer.write_now(cover)?;
            }
        }
        Ok(())
    }

    /// Takes a packet from the reader, as far as it comes before `end`.
    pub fn accept(&mut self, packet: &Packet, end: Option<Time>, muxer: &mut Muxer) -> Result<()> {
        self.part = packet.part;
        let part = packet.part.until(end);
        let time = packet.time().unwrap_or(Time::ZERO);
        if part.is_past(time) {
            return Ok(());
        }
        let Some((track, index)) = self.tracks.get_mut(&packet.stream()) else {
            if Some(packet.stream()) == self.video {
                self.accept_captions(packet, time, muxer);
            }
            return Ok(());
        };
        let mut write = |packet| muxer.write(*index, packet);
        match track {
            Track::CopiedAudio(cutter) => {
                cutter.cut(packet, part)?.map_or(Ok(()), write)?;
                if cutter.has_just_changed() {
                    let what = format!(
                        "the sound of stream {}, which changes its rate or channels, and plays only if it is encoded",
                        packet.stream()
                    );
                    muxer.warn(Warning::LeftOut { time, what });
                }
                Ok(())
            }
            Track::EncodedAudio(encoder) => encoder.convert(Some(packet), part, &mut write),
            Track::CopiedSubtitles => copied::cut_subtitle(packet, part)?.map_or(Ok(()), write),
            Track::ConvertedText(converter) => {
                write_text(converter.convert(Some(packet), part), *index, time, muxer)
            }
            Track::Attachment(_) => Ok(()),
        }
    }

    fn accept_captions(&mut self, packet: &Packet, time: Time, muxer: &mut Muxer) {
        match &mut self.captions {
            Some(captions) => {
                captions.push(packet);
                if captions.has_overflowed
                    && !std::mem::replace(&mut self.has_told_of_captions, true)
                {
                    let what = "some captions, since so few frames cannot hold them all".to_owned();
                    muxer.warn(Warning::LeftOut { time, what });
                }
            }
            None if std::mem::replace(&mut self.has_told_of_captions, true) => {}
            None => {
                let what = "the captions, which start after the output has begun".to_owned();
                muxer.warn(Warning::LeftOut { time, what });
            }
        }
    }

    /// Writes the subtitles that have ended by `time`, so that they do not wait for the next.
    pub fn reach(&mut self, time: Time, muxer: &mut Muxer) -> Result<()> {
        for (track, index) in self.tracks.values_mut() {
            if let Track::ConvertedText(converter) = track
                && let Some(end) = converter.waits_until().filter(|&end| end <= time)
            {
                write_text(converter.advance(end), *index, end, muxer)?;
            }
        }
        Ok(())
    }

    /// Writes all that the encoders still hold, as far as `end`.
    pub fn finish(&mut self, end: Option<Time>, muxer: &mut Muxer) -> Result<()> {
        let part = self.part.until(end);
        let mut undecodable = Vec::new();
        for (&stream, (track, index)) in &mut self.tracks {
            match track {
                Track::EncodedAudio(encoder) => {
                    encoder.convert(None, part, &mut |packet| muxer.write(*index, packet))?;
                    undecodable
                        .extend(encoder.is_undecodable().then(|| format!("stream {stream}")));
                }
                Track::ConvertedText(converter) => {
                    let time = part.end.unwrap_or(Time::ZERO);
                    write_text(converter.convert(None, part), *index, time, muxer)?;
                    if let Some(last) = part.until(converter.waits_until()).end {
                        write_text(converter.advance(last), *index, time, muxer)?;
                    }
                }
                _ => {}
            }
        }
        for stream in undecodable {
            let cause = "none of its packets can be decoded".to_owned();
            if !self.has_audio() {
                return Err(Error::AudioLost { stream, cause });
            }
            muxer.warn(Warning::LeftOut {
                time: Time::ZERO,
                what: format!("{stream}: {cause}"),
            });
        }
        Ok(())
    }
}

/// A subtitle that cannot be converted is damage at `time`.
fn write_text(
    converted: Result<Vec<Packet>>,
    index: usize,
    time: Time,
    muxer: &mut Muxer,
) -> Result<()> {
    let packets = converted.unwrap_or_else(|error| {
        muxer.warn(Warning::damage(time, error.to_string()));
        Vec::new()
    });
    packets
        .into_iter()
        .try_for_each(|packet| muxer.write(index, packet))
}

/// Whether a stream of data is only an mp4's timecode or chapters, which are carried over as such, or
/// a DVD's index.
fn is_structure(stream: Borrowed<'_, AVStream>, reader: &Reader) -> bool {
    let has_chapters = reader
        .demuxer()
        .context()
        .get(av_sys::AVFormatContext::nb_chapters)
        > 0;
    lookup(&stream.metadata(), "timecode").is_some()
        || has_chapters && stream.codec_name() == "bin_data"
        || stream.codec_name() == "dvd_nav_packet"
}

fn cannot_hold(container: Container) -> String {
    format!("{container} cannot hold it")
}

/// Adds a stream like `stream` and gives its index, if the container can hold it.
fn add_copy(
    muxer: &mut Muxer,
    encoder: &Encoder,
    role: Role,
    stream: Borrowed<'_, AVStream>,
) -> Result<Option<usize>> {
    let add = |muxer: &mut Muxer| {
        let copy = copied::add_like(muxer, role, stream)?;
        // A muxer tells cover art by its disposition, and needs an attachment's name.
        // SAFETY: this is the user's to set before the header.
        unsafe { copy.set(AVStream::disposition, stream.get(AVStream::disposition)) };
        tag_stream(copy, stream, Metadata::None).map(|()| copy.index())
    };
    let is_held =
        !muxer.container.hides(&stream.codec_name()) && Muxer::try_out(encoder, add).is_ok();
    is_held.then(|| add(muxer)).transpose()
}

fn add_attachment(
    muxer: &mut Muxer,
    encoder: &Encoder,
    stream: Borrowed<'_, AVStream>,
) -> Result<Added> {
    let mut cover = None;
    let container = muxer.container;
    let index = match (container, stream.is_cover_art()) {
        (Container::Matroska, true) => Some(copied::attach_cover(muxer, stream)?.index()),
        (Container::Matroska, false) => add_copy(muxer, encoder, Role::Attachment, stream)?,
        (Container::Mp4, true) => {
            cover = Some(copied::cover_of(stream)?);
            add_copy(muxer, encoder, Role::Attachment, stream)?
        }
        _ => None,
    };
    Ok(index
        .map(|index| (Track::Attachment(cover), index))
        .ok_or_else(|| cannot_hold(container)))
}

/// `formats` are those that the stream is known to have in its course.
fn add_audio(
    muxer: &mut Muxer,
    encoder: &Encoder,
    stream: Borrowed<'_, AVStream>,
    formats: &[AudioFormat],
) -> Result<Added> {
    let container = muxer.container;
    let audio = &encoder.settings.audio;
    // A broadcast may change between stereo and 5.1, and other containers have one header for all AAC.
    let outgrows_header =
        formats.len() > 1 && stream.codec_name() == "aac" && container != Container::Ts;
    let plays = container.plays_audio(&stream.codec_name()) && !outgrows_header;
    let is_copied = *audio == Audio::Copy || *audio == Audio::Auto && plays;
    if is_copied && let Some(index) = add_copy(muxer, encoder, Role::Audio, stream)? {
        return Ok(Ok((
            Track::CopiedAudio(AudioCutter::new(stream, container)),
            index,
        )));
    }
    let names = match audio {
        Audio::Copy => return Ok(Err(cannot_hold(container) + " unless it is encoded")),
        Audio::Encoder(name) => vec![name.as_str()],
        _ if container == Container::WebM => vec!["libopus", "libvorbis"],
        // Opus takes more channels than AAC.
        _ => vec!["aac", "libopus"],
    };
    let mut first_cause = None;
    for codec in names.iter().filter_map(|name| find_encoder(name)) {
        let cause = match AudioEncoder::new(stream, formats, codec, *audio != Audio::Auto) {
            Ok(audio) => {
                let add =
                    |muxer: &mut Muxer| Ok(muxer.add_encoded(Role::Audio, &audio.encoder)?.index());
                if !container.hides(&codec.standard()) && Muxer::try_out(encoder, add).is_ok() {
                    let index = add(muxer)?;
                    return Ok(Ok((Track::EncodedAudio(Box::new(audio)), index)));
                }
                format!("{container} cannot hold {}", codec.standard())
            }
            Err(error) => error.to_string(),
        };
        first_cause.get_or_insert(cause);
    }
    Ok(Err(first_cause.unwrap_or_else(|| {
        Error::NoAudioEncoder(names.join(" or ")).to_string()
    })))
}

fn add_subtitles(
    muxer: &mut Muxer,
    encoder: &Encoder,
    stream: Borrowed<'_, AVStream>,
) -> Result<Added> {
    if let Some(index) = add_copy(muxer, encoder, Role::Subtitles, stream)? {
        return Ok(Ok((Track::CopiedSubtitles, index)));
    }
    if !stream.is_text() {
        return Ok(Err(format!(
            "{}, and it is not text",
            cannot_hold(muxer.container)
        )));
    }
    match Codec::decoder_of(stream).and_then(|codec| codec.context_for(stream)) {
        Ok(decoder) => add_converted(muxer, decoder),
        Err(error) => Ok(Err(error.to_string())),
    }
}

fn add_converted(muxer: &mut Muxer, decoder: Context) -> Result<Added> {
    let Some(name) = muxer.container.text_encoder() else {
        return Ok(Err(format!("{} holds no text subtitles", muxer.container)));
    };
    Ok(match TextConverter::new(decoder, name) {
        Ok(converter) => {
            let index = muxer
                .add_encoded(Role::Subtitles, &converter.encoder)?
                .index();
            Ok((Track::ConvertedText(converter), index))
        }
        Err(error) => Err(error.to_string()),
    })
}
