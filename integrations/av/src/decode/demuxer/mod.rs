//! Takes the selected streams' packets out of a container, with times that count from its start.

mod facts;

use std::collections::{HashMap, VecDeque};
use std::ffi::c_int;

use av_sys::{
    AV_PKT_DATA_NEW_EXTRADATA, AV_PKT_FLAG_CORRUPT, AV_PKT_FLAG_KEY, AVERROR_EOF,
    AVERROR_INVALIDDATA, AVMEDIA_TYPE_AUDIO, AVMEDIA_TYPE_SUBTITLE, AVPacket, AVSEEK_FLAG_BYTE,
    AVStream,
};
use cuda_filters::{ColorTags, Ratio};

use super::empties::Empties;
use super::ending::{Ending, Signs, entries_past_end};
use super::handover::Handover;
use super::input::Input;
use super::selection::{Arrival, Selection};
use crate::channels::AudioFormat;
use crate::codec::Context;
use crate::library::av;
use crate::raw::Fields;
use crate::tags::tags_of_stream;
use crate::{Error, Packet, Result, Time, Warning, log};

/// After this many failures in a row, nothing more is to be had from the input.
const MOST_FAILURES: usize = 1000;

/// A longer step from one frame to the next counts as a gap.
const MOST_FRAMES_IN_A_STEP: i64 = 4;

/// Xvid packs a B-frame with the frame before it, and leaves a placeholder of at most this size.
const MOST_PLACEHOLDER_BYTES: usize = 19;

/// The containers that have no header which lists all their streams.
const HEADERLESS: [&str; 3] = ["mpegts", "mpeg", "flv"];

/// What comes next in the input.
pub(super) enum Read {
    Packet(Packet),
    Warning(Warning),
    /// It comes again and again. [`Demuxer::take_ending`] says more.
    End,
}

pub(crate) struct Demuxer {
    pub(super) input: Input,
    pub selection: Selection,
    /// Whether audio and subtitles are wanted for their own sake.
    pub has_others: bool,
    /// Whether a stream that turns up is still in time to be selected.
    pub(super) may_select_more: bool,
    /// Whether a gap in the video earns a warning where there is no log to tell of lost packets.
    pub(super) warns_of_gaps: bool,
    /// The colour tags in the container's header.
    pub(super) container_tags: ColorTags,
    /// The file's time that counts as zero.
    start: Time,
    /// A decoder that knows the rate and channels of each stream of audio that FFmpeg does not.
    pub(super) late_audio: HashMap<usize, Context>,
    /// The formats that each stream of audio has in its course, as far as they have been looked for.
    pub(super) audio_formats: HashMap<usize, Vec<AudioFormat>>,
    frame_rate: Option<Ratio>,
    /// The video's parameter sets, if they have changed since the header.
    extradata: Option<Vec<u8>>,
    /// Whether no packet has been given, and no seek made.
    is_untouched: bool,
    place: Place,
}

/// What holds only until the next seek.
#[derive(Default)]
struct Place {
    waiting: VecDeque<Read>,
    /// The time of the last packet.
    time: Option<Time>,
    /// When the video's last packet is decoded.
    video_time: Option<Time>,
    signs: Signs,
    handover: Handover,
    empties: Empties,
    /// The reads that have failed since the last packet.
    failures: usize,
    /// How many of those a cut-off file's index explains.
    missing: Option<usize>,
    ending: Option<Ending>,
}

impl Demuxer {
    pub(super) fn new(mut input: Input) -> Result<Self> {
        // Probing replaces the container's tags with a decoder's.
        let tags = Vec::from_iter(input.context.streams().into_iter().map(tags_of_stream));
        input.probe()?;
        let selection = select(&mut input)?;
        let mut demuxer = Self {
            container_tags: tags.get(selection.video).copied().unwrap_or_default(),
            input,
            selection,
            has_others: false,
            may_select_more: false,
            warns_of_gaps: true,
            start: Time::ZERO,
            late_audio: HashMap::new(),
            audio_formats: HashMap::new(),
            frame_rate: None,
            extradata: None,
            is_untouched: true,
            place: Place::default(),
        };
        demuxer.start = demuxer.own_start().unwrap_or(Time::ZERO).precise();
        demuxer.begin();
        demuxer.frame_rate = demuxer.find_frame_rate();
        Ok(demuxer)
    }

    /// Probing reads ahead, and so may already have met a fault.
    fn begin(&mut self) {
        self.selection.apply(&self.input, self.has_others);
        self.heed_complaint();
    }

    pub(super) fn want_others(&mut self) {
        self.has_others = true;
        self.selection.apply(&self.input, true);
    }

    pub(super) fn read(&mut self) -> Read {
        self.is_untouched = false;
        while self.place.waiting.is_empty() && self.place.ending.is_none() {
            self.read_ahead_or_end();
        }
        self.restore_late_audio();
        self.place.waiting.pop_front().unwrap_or(Read::End)
    }

    /// How the input ended, once it has.
    pub(super) fn take_ending(&mut self) -> Ending {
        let ending = self.place.ending.as_mut();
        ending.map_or(Ending::Whole, |ending| {
            std::mem::replace(ending, Ending::Whole)
        })
    }

    fn read_ahead_or_end(&mut self) {
        if let Err(error) = self.read_ahead() {
            self.place.ending = Some(Ending::Failed(error));
        }
    }

    fn read_ahead(&mut self) -> Result<()> {
        let status = match self.input.read()? {
            Ok(packet) => {
                self.place.failures = 0;
                self.heed_complaint();
                return self.accept(packet);
            }
            Err(status) => status,
        };
        self.place.failures += 1;
        let complaint = self.input.take_complaint();
        if status == AVERROR_EOF || self.input.is_at_last_byte() {
            self.place.signs.has_complained |= status != AVERROR_EOF || complaint.is_some();
            // An mp4 reports the end at each packet that is missing, though others may be there.
            let missing = *self
                .place
                .missing
                .get_or_insert_with(|| entries_past_end(&self.input));
            if self.place.failures > missing || !self.input.can_seek() {
                let is_cut_off = self.place.signs.is_cut_off(&self.input, self.video());
                self.place.ending = Some(if is_cut_off {
                    Ending::CutOff
                } else {
                    Ending::Whole
                });
            }
            return Ok(());
        }
        let reason = complaint.unwrap_or_else(|| log::describe(status));
        if ![AVERROR_INVALIDDATA, -libc::EAGAIN].contains(&status)
            || self.place.failures > MOST_FAILURES
        {
            return Err(Error::ffmpeg("read on", reason));
        }
        if status == AVERROR_INVALIDDATA {
            self.warn_of_damage(reason);
        }
        Ok(())
    }

    fn accept(&mut self, mut packet: Packet) -> Result<()> {
        packet.tick = self.stream(packet.stream()).tick();
        self.place.signs.note(&packet);
        let Some(index) = self.selected_stream_of(&packet)? else {
            return Ok(());
        };
        let kind = self.stream(index).kind();
        if kind == AVMEDIA_TYPE_AUDIO && self.input.is_one_of(&["ogg"]) {
            self.place.empties.mend(&mut packet);
        }
        // In Theora an empty packet holds the last frame. To a decoder it would be an error.
        if packet.data().is_empty() && kind != AVMEDIA_TYPE_SUBTITLE {
            return Ok(());
        }
        if self.place.handover.is_left_over(&packet, index) {
            let time = packet
                .time()
                .map_or(Time::ZERO, |time| self.since_start(time));
            let cause = format!("stream {index} loses a packet as it moves to another PID");
            self.place
                .waiting
                .push_back(Read::Warning(Warning::damage(time, cause)));
            return Ok(());
        }
        packet.set_stream(index);
        packet.retime(self.stream(index).tick(), Time::ZERO.precise() - self.start);
        self.place.time = packet.time().or(self.place.time);
        if packet.has_flag(AV_PKT_FLAG_CORRUPT) {
            self.warn_of_damage("a packet is incomplete".to_owned());
        }
        if self.is_video(&packet) {
            // A key frame's placeholder is flagged as a key frame too.
            if packet.data().len() <= MOST_PLACEHOLDER_BYTES && self.video().codec_name() == "mpeg4"
            {
                packet.set_flags(packet.raw.get(AVPacket::flags) & !AV_PKT_FLAG_KEY);
            }
            self.repeat_extradata(&mut packet)?;
            self.look_for_gap(&packet);
        }
        self.place.waiting.push_back(Read::Packet(packet));
        Ok(())
    }

    fn selected_stream_of(&mut self, packet: &Packet) -> Result<Option<usize>> {
        let index = packet.stream();
        let time = self.place.time.unwrap_or(Time::ZERO);
        match self.selection.meet(&self.input, index) {
            Arrival::Of(index) => {
                let is_other = [AVMEDIA_TYPE_AUDIO, AVMEDIA_TYPE_SUBTITLE]
                    .contains(&self.stream(index).kind());
                return Ok((is_other || index == self.selection.video).then_some(index));
            }
            Arrival::New if self.may_select_more => {
                self.selection.others.push(index);
                return Ok(Some(index));
            }
            Arrival::New if self.has_others => {
                let what = format!(
                    "{}, which starts after the output has begun",
                    self.stream(index).name()
                );
                self.place
                    .waiting
                    .push_back(Read::Warning(Warning::LeftOut { time, what }));
            }
            Arrival::OtherVideo => {
                let reason = format!("the video changes to {}", self.stream(index).codec_name());
                return Err(Error::ffmpeg("read on", reason));
            }
            Arrival::New | Arrival::Ignored => {}
        }
        Ok(None)
    }

    /// New parameter sets come with one packet only, which a seek may skip. So each key frame gets them.
    fn repeat_extradata(&mut self, packet: &mut Packet) -> Result<()> {
        match (packet.new_extradata().map(<[u8]>::to_vec), &self.extradata) {
            (Some(new), _) => self.extradata = Some(new),
            (None, Some(last)) if packet.is_key() => {
                packet.add_side_data(AV_PKT_DATA_NEW_EXTRADATA, last)?
            }
            (None, _) => {}
        }
        Ok(())
    }

    /// FFmpeg resets a late stream's rate and channels at each of its packets.
    pub(super) fn restore_late_audio(&mut self) {
        for (&index, decoder) in &self.late_audio {
            let stream = self.stream(index);
            if !stream.is_audio_known() {
                // SAFETY: both are alive, and no call into the demuxer is under way.
                unsafe {
                    (av().avcodec_parameters_from_context)(
                        stream.get(AVStream::codecpar),
                        decoder.raw(),
                    )
                };
            }
        }
    }

    /// A complaint at the last byte is about the end, and is kept until that is reached.
    fn heed_complaint(&mut self) {
        match self.input.take_complaint() {
            Some(_) if self.input.is_at_last_byte() => self.place.signs.has_complained = true,
            Some(complaint) => self.warn_of_damage(complaint),
            None => {}
        }
    }

    /// A playlist skips a missing segment, and Matroska a wiped stretch, and both say so only in the
    /// log. Without that, the one sign is a gap in the video, which a held frame leaves too.
    fn look_for_gap(&mut self, packet: &Packet) {
        if log::is_captured()
            || !self.warns_of_gaps
            || !(self.input.is_playlist() || self.input.is_one_of(&["matroska"]))
        {
            return;
        }
        let (Some(time), duration) = (packet.decoding_time(), packet.duration()) else {
            return;
        };
        let longest_step = Time::new(
            duration.ticks.saturating_mul(MOST_FRAMES_IN_A_STEP),
            duration.tick,
        );
        if let Some(last) = self.place.video_time.replace(time)
            && duration > Time::ZERO
            && time - last > longest_step
        {
            let cause = format!(
                "the video has no frame for {}, so some may be lost",
                time - last
            );
            self.place
                .waiting
                .push_back(Read::Warning(Warning::damage(last, cause)));
        }
    }

    fn warn_of_damage(&mut self, cause: String) {
        let warning = Warning::damage(self.place.time.unwrap_or(Time::ZERO), cause);
        self.place.waiting.push_back(Read::Warning(warning));
    }

    /// Goes to about `time` by the container's index, and says whether it could.
    pub(super) fn seek(&mut self, time: Time) -> Result<bool> {
        let target = (self.start + time).with_tick(self.video().tick()).ticks;
        let stream = self.selection.video as c_int;
        (self.is_untouched, self.place) = (false, Place::default());
        Ok(self.input.seek(stream, target, target, 0)?
            || self.input.seek(stream, target, i64::MAX, 0)?)
    }

    /// Goes to a place in a container that has no header, and says whether it could.
    pub(super) fn seek_to_byte(&mut self, place: i64) -> Result<bool> {
        (self.is_untouched, self.place) = (false, Place::default());
        self.input.seek(-1, place, place, AVSEEK_FLAG_BYTE)
    }

    /// Goes to the first packet. A seek would skip audio that starts before the video, so a
    /// container that has a header is opened again.
    pub(super) fn rewind(&mut self) -> Result<()> {
        if self.is_untouched {
            return Ok(());
        }
        (self.is_untouched, self.place, self.extradata) = (true, Place::default(), None);
        if self.is_headerless() && self.input.seek(-1, 0, 0, AVSEEK_FLAG_BYTE)? {
            return Ok(());
        }
        let mut input = self.input.reopen()?;
        input.probe()?;
        let last = self
            .selection
            .others
            .iter()
            .fold(self.selection.video, |last, &index| last.max(index));
        if input.context.streams().len() <= last {
            return Err(Error::ffmpeg(
                "go back to its start",
                "its streams have changed",
            ));
        }
        self.input = input;
        self.begin();
        Ok(())
    }
}

/// In a file with no header, the video may start later than probing looks.
fn select(input: &mut Input) -> Result<Selection> {
    if let Some(selection) = Selection::of(input) {
        // While it probes, FFmpeg never takes a stream off a programme's list. So it starts again.
        if input.is_local() && input.is_one_of(&["mpegts"]) {
            input.seek(-1, 0, 0, AVSEEK_FLAG_BYTE)?;
        }
        return Ok(selection);
    }
    while input.is_local() && input.is_one_of(&HEADERLESS) && input.read()?.is_ok() {
        if let Some(selection) = Selection::of(input) {
            input.seek(-1, 0, 0, AVSEEK_FLAG_BYTE)?;
            return Ok(selection);
        }
    }
    Err(Error::NoVideo)
}
