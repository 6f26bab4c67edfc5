//! An input's packets on one timeline, from the start or from just before a time.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use av_sys::AVMEDIA_TYPE_AUDIO;

use super::demuxer::{Demuxer, Read};
use super::seek;
use super::spool::Spool;
use super::survey::AudioSurvey;
use super::timeline::Timeline;
use crate::{Packet, Result, Time, Warning};

/// The memory for packets that wait to be given, which is mostly one GOP.
const WAITING_BYTES: usize = 32 << 20;

/// Further warnings about packets that wait are dropped.
const MOST_WAITING_WARNINGS: usize = 100;

/// How far a pipe or a URL is read ahead for audio that it lists, and has not yet sent.
const MOST_WAIT_FOR_AUDIO: Duration = Duration::from_secs(30);

pub(super) struct Source {
    pub demuxer: Demuxer,
    timeline: Timeline,
    /// What has been read, and is given before anything more is.
    waiting: Spool,
    warnings: VecDeque<Warning>,
    /// After a seek, the video's packets wait until one is past this time. Those before the last key
    /// frame that is not past it are dropped.
    goal: Option<Time>,
    /// The subtitles that a seek fetched, and for each stream the time up to which it fetched them.
    fetched: VecDeque<Packet>,
    fetched_until: HashMap<usize, Time>,
    /// Where the video's packets begin.
    pub entry: Entry,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Entry {
    /// At the start, as in a plain decode.
    Start,
    Key(Time),
    /// After a seek that found no key frame in time.
    Anywhere,
}

impl Source {
    pub fn new(demuxer: Demuxer) -> Self {
        Self {
            demuxer,
            timeline: Timeline::default(),
            waiting: Spool::new(WAITING_BYTES),
            warnings: VecDeque::new(),
            goal: None,
            fetched: VecDeque::new(),
            fetched_until: HashMap::new(),
            entry: Entry::Start,
        }
    }

    pub fn read(&mut self) -> Result<Read> {
        if let Some(subtitle) = self.fetched.pop_front() {
            return Ok(Read::Packet(subtitle));
        }
        while let Some(goal) = self.goal {
            match self.read_on() {
                Read::Packet(packet) if self.demuxer.is_video(&packet) => {
                    self.hold(packet, goal)?
                }
                Read::Packet(packet) => return Ok(Read::Packet(packet)),
                Read::Warning(warning) => self.hold_warning(warning),
                Read::End => self.goal = None,
            }
        }
        if let Some(warning) = self.warnings.pop_front() {
            return Ok(Read::Warning(warning));
        }
        Ok(self
            .waiting
            .pop()?
            .map_or_else(|| self.read_on(), Read::Packet))
    }

    fn read_on(&mut self) -> Read {
        loop {
            match self.timeline.read(&mut self.demuxer) {
                Read::Packet(packet) if self.was_fetched(&packet) => {}
                read => return read,
            }
        }
    }

    fn was_fetched(&self, packet: &Packet) -> bool {
        let until = self.fetched_until.get(&packet.stream());
        until.is_some_and(|&until| packet.time() <= Some(until))
    }

    fn hold(&mut self, packet: Packet, goal: Time) -> Result<()> {
        if let Some(time) = packet
            .time()
            .filter(|&time| packet.is_key() && time <= goal)
            && (self.entry != Entry::Start || self.waiting.front().is_some())
        {
            self.waiting.clear();
            self.warnings
                .retain(|warning| matches!(warning, Warning::LeftOut { .. }));
            self.entry = Entry::Key(time);
        }
        if packet.decoding_time().is_some_and(|time| time > goal) {
            self.goal = None;
        }
        self.waiting.push(packet)
    }

    fn hold_warning(&mut self, warning: Warning) {
        if self.warnings.len() < MOST_WAITING_WARNINGS {
            self.warnings.push_back(warning);
        }
    }

    /// Makes the video go on from its last key frame that is shown by `goal`, and the other streams
    /// from `goal` or earlier. The input must be one that can seek.
    pub fn go_before(&mut self, goal: Time) -> Result<()> {
        self.forget();
        self.goal = Some(goal).filter(|&goal| goal > Time::ZERO && !self.demuxer.is_bare());
        let landing = self
            .goal
            .map(|goal| seek::by_index(&mut self.demuxer, goal));
        match landing.transpose()?.flatten() {
            Some(landing) => {
                self.entry = Entry::Anywhere;
                (self.fetched, self.fetched_until) = (landing.subtitles, landing.fetched_until);
            }
            None => self.demuxer.rewind()?,
        }
        Ok(())
    }

    fn forget(&mut self) {
        self.timeline = Timeline::default();
        self.waiting.clear();
        self.warnings.clear();
        self.fetched.clear();
        self.fetched_until.clear();
        self.entry = Entry::Start;
    }

    /// Looks for the audio and subtitles that start later than FFmpeg's probing reads, as far as `end`.
    /// A file with no header is read through once for that, which also shows whether its audio changes
    /// format. Anything else is read ahead a little, and only if it lists audio that it has not sent.
    pub fn find_late_streams(&mut self, end: Option<Time>) -> Result<()> {
        let is_read_twice = self.demuxer.is_headerless() && self.demuxer.input.is_local();
        let last = if is_read_twice {
            end
        } else {
            Some(MOST_WAIT_FOR_AUDIO.into())
        };
        let mut surveys = HashMap::new();
        self.demuxer.may_select_more = true;
        while is_read_twice
            || self
                .demuxer
                .wanted(AVMEDIA_TYPE_AUDIO)
                .any(|it| !it.is_audio_known())
        {
            match self.read_on() {
                Read::Packet(packet) => {
                    self.survey(&packet, &mut surveys)?;
                    let is_far_enough =
                        self.demuxer.is_video(&packet) && last.is_some() && packet.time() > last;
                    if !is_read_twice {
                        self.waiting.push(packet)?;
                    }
                    if is_far_enough {
                        break;
                    }
                }
                Read::Warning(warning) => self.hold_warning(warning),
                Read::End => break,
            }
        }
        self.demuxer.may_select_more = false;
        self.demuxer.audio_formats = surveys
            .into_iter()
            .map(|(stream, survey)| (stream, survey.formats))
            .collect();
        if is_read_twice {
            self.go_before(Time::ZERO)?;
        }
        Ok(())
    }

    fn survey(&mut self, packet: &Packet, surveys: &mut HashMap<usize, AudioSurvey>) -> Result<()> {
        let stream = self.demuxer.stream(packet.stream());
        if stream.kind() != AVMEDIA_TYPE_AUDIO {
            return Ok(());
        }
        let survey = surveys
            .entry(packet.stream())
            .or_insert_with(|| AudioSurvey::new(stream));
        if let Some(decoder) = survey.note(packet, stream)? {
            self.demuxer.late_audio.insert(packet.stream(), decoder);
            self.demuxer.restore_late_audio();
        }
        Ok(())
    }
}
