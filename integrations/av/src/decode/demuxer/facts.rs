//! What an input says of its streams, its clock and its frame rate.

use std::ffi::c_int;
use std::ptr;

use av_sys::{AVFormatContext, AVMEDIA_TYPE_AUDIO, AVStream};
use cuda_filters::Ratio;

use super::{Demuxer, HEADERLESS, Read};
use crate::channels::AudioFormat;
use crate::decode::ending::entries_past_end;
use crate::decode::rate;
use crate::library::av;
use crate::raw::{Borrowed, Fields, Owned};
use crate::time::{UNKNOWN, ratio};
use crate::{Packet, Time};

/// So many packets are read ahead at most, to measure the frame rate.
const MOST_MEASURED_PACKETS: usize = 500;

impl Demuxer {
    pub fn context(&self) -> &Owned<AVFormatContext> {
        &self.input.context
    }

    pub fn stream(&self, index: usize) -> Borrowed<'_, AVStream> {
        self.context().streams()[index]
    }

    pub fn video(&self) -> Borrowed<'_, AVStream> {
        self.stream(self.selection.video)
    }

    pub fn is_video(&self, packet: &Packet) -> bool {
        packet.stream() == self.selection.video
    }

    /// The other streams of the video's programme.
    pub fn others(&self) -> impl Iterator<Item = Borrowed<'_, AVStream>> {
        self.selection
            .others
            .iter()
            .map(|&index| self.stream(index))
    }

    /// The streams of one `AVMEDIA_TYPE` whose packets the user gets.
    pub fn wanted(&self, kind: c_int) -> impl Iterator<Item = Borrowed<'_, AVStream>> {
        self.others()
            .filter(move |stream| self.has_others && stream.kind() == kind)
    }

    pub fn formats_of_audio(&self, stream: usize) -> &[AudioFormat] {
        self.audio_formats.get(&stream).map_or(&[], Vec::as_slice)
    }

    pub fn frame_rate(&self) -> Option<Ratio> {
        self.frame_rate
    }

    pub(super) fn find_frame_rate(&mut self) -> Option<Ratio> {
        // SAFETY: the stream is the context's.
        let guess = ratio(unsafe {
            (av().av_guess_frame_rate)(self.context().raw(), self.video().raw(), ptr::null_mut())
        });
        if guess.is_none_or(|rate| rate.value() <= rate::MOST_TRUSTED_RATE) {
            return guess;
        }
        // What is read here waits to be given, so nothing that may be wanted is skipped.
        self.selection.apply(&self.input, true);
        let mut times = Vec::new();
        while times.len() < rate::MEASURED_FRAMES
            && self.place.waiting.len() < MOST_MEASURED_PACKETS
            && self.place.ending.is_none()
        {
            let count = self.place.waiting.len();
            self.read_ahead_or_end();
            if let Some(Read::Packet(packet)) = self.place.waiting.range(count..).last()
                && self.is_video(packet)
            {
                times.extend(packet.time());
            }
        }
        rate::measured(times).or(guess)
    }

    /// When the video ends, if its last frames may have no packets. Ogg stores none for a still scene.
    pub fn end_of_still_scene(&self) -> Option<Time> {
        let video = self.video();
        let duration = Time::known(video.get(AVStream::duration), video.tick())
            .filter(|_| self.input.is_one_of(&["ogg"]))?;
        Some(self.since_start(video.start().unwrap_or(Time::ZERO).precise() + duration))
    }

    /// Each programme of a broadcast has a clock of its own.
    pub(super) fn own_start(&self) -> Option<Time> {
        let audio = self
            .others()
            .filter(|stream| stream.kind() == AVMEDIA_TYPE_AUDIO);
        let of_programme = audio
            .chain([self.video()])
            .filter_map(|stream| stream.start())
            .min();
        let of_file = Time::from_file_ticks(self.context().get(AVFormatContext::start_time));
        of_programme
            .filter(|_| self.context().get(AVFormatContext::nb_programs) > 1)
            .or(of_file)
    }

    /// A time by the file's own clock, as a time from its start.
    pub fn since_start(&self, time: Time) -> Time {
        time - self.start
    }

    /// How long the file lasts, if it says so.
    pub fn duration(&self) -> Option<Time> {
        Time::from_file_ticks(self.context().get(AVFormatContext::duration))
    }

    /// Whether its clock is known to jump at times, as a transport stream's does.
    pub fn is_discontinuous(&self) -> bool {
        self.input.is_one_of(&["mpegts", "mpeg", "hls"])
    }

    pub fn is_headerless(&self) -> bool {
        self.input.is_one_of(&HEADERLESS)
    }

    /// Whether it is an mp4 that has all its bytes, and cannot seek to those that its index names.
    pub fn has_passed_its_packets(&self) -> bool {
        self.input.is_one_of(&["mp4"])
            && !self.input.can_seek()
            && entries_past_end(&self.input) == 0
    }

    /// Whether it is a bare stream, with no times.
    pub fn is_bare(&self) -> bool {
        self.context().get(AVFormatContext::start_time) == UNKNOWN
    }
}
