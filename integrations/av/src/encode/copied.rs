//! Streams whose packets are copied as they are.

use av_sys::{AV_PKT_DATA_NEW_EXTRADATA, AVCodecParameters, AVMEDIA_TYPE_ATTACHMENT, AVStream};

use super::interleaver::Role;
use super::muxer::Muxer;
use crate::library::av;
use crate::packet::{MOST_PRIMING, Part, data_of};
use crate::raw::{Borrowed, Fields, padded_copy, set_entries, slice_at};
use crate::time::tick_of_rate;
use crate::{Container, Error, Packet, Result, Time, log};

/// Adds a stream with the parameters of `original`.
pub(super) fn add_like<'a>(
    muxer: &'a mut Muxer,
    role: Role,
    original: Borrowed<'_, AVStream>,
) -> Result<Borrowed<'a, AVStream>> {
    let stream = muxer.add_stream(role)?;
    // SAFETY: the stream is new, and these fields are the user's to set before the header.
    unsafe {
        let parameters = original.get(AVStream::codecpar).cast_const();
        log::call("copy a stream", || {
            (av().avcodec_parameters_copy)(stream.get(AVStream::codecpar), parameters)
        })?;
        // Each container has its own tag for a codec.
        if let Some(parameters) = stream.child(AVStream::codecpar) {
            parameters.set(AVCodecParameters::codec_tag, 0);
        }
        stream.set(AVStream::time_base, original.get(AVStream::time_base));
    }
    Ok(stream)
}

/// Gives copied audio the number of samples that a player skips at its start. FFmpeg's number for
/// the input may count all that an edit list hides, and a later part has none to skip. Only Opus's
/// header always says.
pub(super) fn set_priming(audio: Borrowed<'_, AVStream>, is_from_start: bool) {
    let Some(parameters) = audio.child(AVStream::codecpar) else {
        return;
    };
    let stated = parameters.get(AVCodecParameters::initial_padding);
    let length = tick_of_rate(parameters.get(AVCodecParameters::sample_rate))
        .map(|tick| Time::new(stated.into(), tick));
    // SAFETY: the parameters own so many bytes, and the number is the user's to set before the header.
    unsafe {
        let size = parameters.get(AVCodecParameters::extradata_size);
        let samples = match slice_at(parameters.get(AVCodecParameters::extradata), size as usize) {
            [b'O', b'p', b'u', b's', _, _, _, _, _, _, low, high, ..] => {
                u16::from_le_bytes([*low, *high]).into()
            }
            _ if is_from_start && length <= Some(MOST_PRIMING.into()) => stated,
            _ => 0,
        };
        parameters.set(AVCodecParameters::initial_padding, samples);
    }
}

/// The picture of a stream of cover art.
pub(super) fn cover_of(cover: Borrowed<'_, AVStream>) -> Result<Packet> {
    let mut packet =
        Packet::with_data(data_of(&cover.member(AVStream::attached_pic)), cover.tick())?;
    packet.set_span(Time::ZERO..Time::ZERO);
    Ok(packet)
}

/// Matroska keeps cover art as an attached file, which FFmpeg takes from a stream's `extradata`.
pub(super) fn attach_cover<'a>(
    muxer: &'a mut Muxer,
    cover: Borrowed<'_, AVStream>,
) -> Result<Borrowed<'a, AVStream>> {
    let stream = muxer.add_stream(Role::Attachment)?;
    let picture = cover_of(cover)?;
    let kind = cover.codec_name().replace("mjpeg", "jpeg");
    let names = [
        (
            "filename".to_owned(),
            format!("cover.{}", kind.replace("jpeg", "jpg")),
        ),
        ("mimetype".to_owned(), format!("image/{kind}")),
    ];
    let parameters = stream
        .child(AVStream::codecpar)
        .ok_or_else(Error::out_of_memory)?;
    // SAFETY: the stream is new, and takes over the copy of the picture's bytes.
    unsafe {
        parameters.set(AVCodecParameters::codec_type, AVMEDIA_TYPE_ATTACHMENT);
        parameters.set(AVCodecParameters::extradata, padded_copy(picture.data())?);
        parameters.set(
            AVCodecParameters::extradata_size,
            picture.data().len() as i32,
        );
        set_entries(stream.place(AVStream::metadata), &names)?;
    }
    Ok(stream)
}

/// A subtitle, shortened to the part. `None` if it comes after that.
pub(super) fn cut_subtitle(packet: &Packet, part: Part) -> Result<Option<Packet>> {
    let Some(span) = packet
        .span()
        .map(|span| part.clip(span))
        .filter(|span| !part.is_past(span.start))
    else {
        return Ok(None);
    };
    // One with no duration lasts until the next, so it may have started before the part.
    let span = span.start..span.end.max(span.start);
    let mut packet = packet.share()?;
    packet.set_span(span);
    Ok(Some(packet))
}

/// Cuts copied audio to a part, as exactly as its codec and the container allow.
pub(super) struct AudioCutter {
    container: Container,
    /// The bytes for one sample of every channel, if a packet is just a row of those.
    pcm_bytes: Option<usize>,
    /// Whether it is AAC with a header on each packet. A muxer goes by the first packet that it gets.
    is_adts: bool,
    has_started: bool,
    /// The profile, rate and channels in the first such header, and how many packets in a row have
    /// had others. A few may be damage.
    adts_format: Option<[u8; 2]>,
    changed_packets: u32,
}

impl AudioCutter {
    pub fn new(stream: Borrowed<'_, AVStream>, container: Container) -> Self {
        let name = stream.codec_name();
        // The plain kinds are named as `pcm_s24le` is.
        let bits = name
            .strip_prefix("pcm_")
            .filter(|name| !name.ends_with("planar"));
        let bits =
            bits.and_then(|name| name.trim_matches(char::is_alphabetic).parse::<usize>().ok());
        Self {
            container,
            pcm_bytes: bits.map(|bits| bits / 8 * stream.channel_count() as usize),
            is_adts: name == "aac" && stream.parameter(AVCodecParameters::extradata_size) == 0,
            has_started: false,
            adts_format: None,
            changed_packets: 0,
        }
    }

    /// Whether the last packet has shown that the audio no longer fits the output's one header.
    pub fn has_just_changed(&self) -> bool {
        self.changed_packets == 5
    }

    /// As much of a packet as belongs to `part`, if anything.
    pub fn cut(&mut self, packet: &Packet, part: Part) -> Result<Option<Packet>> {
        let Some(span) = packet.span().filter(|span| !part.is_past(span.start)) else {
            return Ok(None);
        };
        let kept = part.clip(span.clone());
        if let Some(bytes) = self.pcm_bytes.filter(|_| kept != span) {
            let samples = packet.data().len() / bytes.max(1);
            let share =
                |time: Time| (time.precise() - span.start).seconds() / packet.duration().seconds();
            let [first, last] = [kept.start, kept.end]
                .map(|time| ((share(time) * samples as f64).round() as usize).min(samples));
            if first >= last {
                return Ok(None);
            }
            let mut cut =
                Packet::with_data(&packet.data()[first * bytes..last * bytes], packet.tick)?;
            cut.set_span(kept);
            return Ok(Some(cut));
        }
        // An edit list hides what comes before zero, while the decoder still gets it.
        let is_hidden = self.container.is_quicktime() && part.start == Some(Time::ZERO);
        let is_early = span.start < kept.start && !is_hidden && !packet.is_priming;
        let has_sync_word = matches!(packet.data(), [0xff, 0xf0..=0xff, ..]);
        if is_early || !self.has_started && (!packet.is_key() || self.is_adts && !has_sync_word) {
            return Ok(None);
        }
        self.has_started = true;
        if let [0xff, _, first, second, ..] = *packet.data()
            && self.is_adts
            && self.container != Container::Ts
        {
            let format = [first & 0xfd, second & 0xc0];
            let has_changed = *self.adts_format.get_or_insert(format) != format;
            self.changed_packets = if has_changed {
                self.changed_packets.saturating_add(1)
            } else {
                0
            };
        }
        // An FLV may repeat its header, which would make FFmpeg 5.1 spoil a Matroska file.
        let has_header = packet
            .side_data()
            .any(|(kind, _)| kind == AV_PKT_DATA_NEW_EXTRADATA);
        let mut packet = if has_header {
            Packet::with_data(packet.data(), packet.tick)?
        } else {
            packet.share()?
        };
        packet.set_span(span.start..kept.end);
        Ok(Some(packet))
    }
}
