//! Takes packets out of a container, with times that count from its start.

use std::collections::VecDeque;
use std::ffi::{CStr, c_int};
use std::ptr;
use std::time::Duration;

use av_sys::{
    AV_PKT_FLAG_CORRUPT, AV_PKT_FLAG_KEY, AVDISCARD_ALL, AVDISCARD_DEFAULT, AVERROR_EOF,
    AVERROR_INVALIDDATA, AVFMT_TS_DISCONT, AVFormatContext, AVIOContext, AVIndexEntry,
    AVInputFormat, AVMEDIA_TYPE_AUDIO, AVMEDIA_TYPE_SUBTITLE, AVSEEK_FLAG_BYTE, AVStream,
};
use cuda_filters::Ratio;

use super::jumps::Jumps;
use super::streams::main_video;
use crate::io::Io;
use crate::library::av;
use crate::log::{self, Watch};
use crate::raw::{Borrowed, Dictionary, Fields, Owned};
use crate::time::{UNKNOWN, ratio};
use crate::{Error, Packet, Result, Time};

/// After this many failures in a row, nothing more is to be had from the input.
const MOST_FAILURES: u32 = 1000;

/// What comes next in the input.
pub(super) enum Read {
    Packet(Packet),
    /// Something was skipped, for this reason.
    Damage(String),
    End {
        is_cut_off: bool,
    },
}

pub(crate) struct Demuxer {
    // The fields are dropped in this order: the watch's key is the context's address, and the
    // context uses `io`.
    watch: Watch,
    context: Owned<AVFormatContext>,
    /// `None` for a URL.
    io: Option<Io>,
    /// The index of the video's stream.
    video: usize,
    /// The other streams whose packets are wanted.
    copied: Vec<usize>,
    /// The file's time that counts as zero.
    pub origin: Time,
    jumps: Option<Jumps>,
    /// What has been read ahead.
    waiting: VecDeque<Read>,
    /// Whether FFmpeg complained once it had reached the last byte.
    has_complained_at_end: bool,
    last_was_damaged: bool,
    failures: u32,
}

impl Demuxer {
    /// `protocols` limits what else FFmpeg may open, such as the segments of a playlist.
    pub(super) fn open(name: &CStr, mut io: Option<Io>, protocols: Option<&str>) -> Result<Self> {
        let mut options = Dictionary::new(protocols.map(|list| ("protocol_whitelist", list)))?;
        // SAFETY: the context is new, and FFmpeg frees it if it cannot be opened. It leaves our `io`
        // to us, and that outlives it.
        let context = unsafe {
            let mut context = (av().avformat_alloc_context)();
            let new = Borrowed::new(context).ok_or_else(Error::out_of_memory)?;
            new.set(
                AVFormatContext::pb,
                io.as_ref().map_or(ptr::null_mut(), Io::raw),
            );
            let open = || {
                (av().avformat_open_input)(&mut context, name.as_ptr(), ptr::null(), &mut options.0)
            };
            log::call("open it", open).and_then(|_| Owned::new(context, av().avformat_close_input))
        };
        let context = explain(&mut io, context)?;
        let mut demuxer = Self {
            watch: Watch::new(context.raw()),
            context,
            io,
            video: 0,
            copied: Vec::new(),
            origin: Time::ZERO,
            jumps: None,
            waiting: VecDeque::new(),
            has_complained_at_end: false,
            last_was_damaged: false,
            failures: 0,
        };
        demuxer.find_streams()?;
        Ok(demuxer)
    }

    fn find_streams(&mut self) -> Result<()> {
        // SAFETY: the context is open.
        let find =
            || unsafe { (av().avformat_find_stream_info)(self.context.raw(), ptr::null_mut()) };
        let found = log::call("find its streams", find);
        explain(&mut self.io, found)?;
        // That reads ahead, and so may already have met a fault.
        let complaint = self.take_complaint();
        self.waiting.extend(complaint.map(Read::Damage));
        self.video = main_video(&self.streams()).ok_or(Error::NoVideo)?;
        self.origin = self.own_start();
        self.jumps = self.has_flag(AVFMT_TS_DISCONT).then(Jumps::default);
        self.select(false);
        Ok(())
    }

    pub fn context(&self) -> &Owned<AVFormatContext> {
        &self.context
    }

    pub fn streams(&self) -> Vec<Borrowed<'_, AVStream>> {
        let (first, count) = (
            self.context.get(AVFormatContext::streams),
            self.context.get(AVFormatContext::nb_streams),
        );
        // SAFETY: the context owns its streams.
        unsafe { Borrowed::list(first, count) }
    }

    pub fn video(&self) -> Borrowed<'_, AVStream> {
        self.streams()[self.video]
    }

    pub(super) fn is_video(&self, packet: &Packet) -> bool {
        packet.stream() == self.video
    }

    /// The other streams whose packets are read.
    pub fn copied(&self) -> &[usize] {
        &self.copied
    }

    /// Chooses whether packets of sound and subtitles are read.
    pub(super) fn select(&mut self, has_others: bool) {
        let mut copied = Vec::new();
        for stream in self.streams() {
            let is_copied =
                has_others && [AVMEDIA_TYPE_AUDIO, AVMEDIA_TYPE_SUBTITLE].contains(&stream.kind());
            copied.extend(is_copied.then_some(stream.index()));
            let is_read = is_copied || stream.index() == self.video;
            // SAFETY: this may be changed at any time.
            unsafe {
                stream.set(
                    AVStream::discard,
                    if is_read {
                        AVDISCARD_DEFAULT
                    } else {
                        AVDISCARD_ALL
                    },
                )
            };
        }
        self.copied = copied;
    }

    pub(super) fn frame_rate(&self) -> Option<Ratio> {
        // SAFETY: the stream is the context's.
        ratio(unsafe {
            (av().av_guess_frame_rate)(self.context.raw(), self.video().raw(), ptr::null_mut())
        })
    }

    /// When the file starts by its own clock.
    fn own_start(&self) -> Time {
        let start = Time::from_file_ticks(self.context.get(AVFormatContext::start_time));
        start
            .unwrap_or(Time::ZERO)
            .with_tick(Time::from(Duration::ZERO).tick)
    }

    /// When the file starts. It is zero unless the origin has been moved.
    pub(super) fn start(&self) -> Time {
        self.own_start() - self.origin
    }

    /// When the file ends, if it says so.
    pub(super) fn end(&self) -> Option<Time> {
        let duration = Time::from_file_ticks(self.context.get(AVFormatContext::duration))?;
        Some(self.start() + duration)
    }

    pub(super) fn read(&mut self) -> Result<Read> {
        loop {
            match self.waiting.pop_front() {
                Some(read) => return Ok(read),
                None => self.read_ahead()?,
            }
        }
    }

    fn read_ahead(&mut self) -> Result<()> {
        let packet = Packet::empty(Ratio::ONE)?;
        // SAFETY: the context is open, and the packet is empty.
        let (status, _) =
            log::catching(|| unsafe { (av().av_read_frame)(self.context.raw(), packet.raw.raw()) });
        explain(&mut self.io, Ok(()))?;
        let complaint = self.take_complaint();
        self.failures = if status < 0 { self.failures + 1 } else { 0 };
        if status >= 0 {
            self.waiting.extend(complaint.map(Read::Damage));
            self.accept(packet);
        } else if status == AVERROR_EOF || self.is_at_last_byte() {
            let is_cut_off = status != AVERROR_EOF || complaint.is_some() || self.ends_badly();
            self.waiting.push_back(Read::End { is_cut_off });
        } else {
            let reason = complaint.unwrap_or_else(|| log::describe(status));
            if ![AVERROR_INVALIDDATA, -libc::EAGAIN].contains(&status)
                || self.failures > MOST_FAILURES
            {
                return Err(Error::ffmpeg("read on", reason));
            }
            self.waiting
                .extend((status == AVERROR_INVALIDDATA).then_some(Read::Damage(reason)));
        }
        Ok(())
    }

    fn accept(&mut self, mut packet: Packet) {
        // A transport stream may gain streams as it goes.
        if !self.is_video(&packet) && !self.copied.contains(&packet.stream()) {
            return;
        }
        let stream = self.streams()[packet.stream()];
        let (tick, is_sparse) = (stream.tick(), stream.kind() == AVMEDIA_TYPE_SUBTITLE);
        packet.tick = tick;
        packet.retime(tick, |time| time - self.origin);
        if let Some(jumps) = &mut self.jumps {
            jumps.close(&mut packet, is_sparse);
        }
        self.last_was_damaged = packet.has_flag(AV_PKT_FLAG_CORRUPT);
        if self.last_was_damaged {
            self.waiting
                .push_back(Read::Damage("a packet is incomplete".to_owned()));
        }
        self.waiting.push_back(Read::Packet(packet));
    }

    /// A complaint at the last byte is about the end, and is kept until that is reached.
    fn take_complaint(&mut self) -> Option<String> {
        let complaint = self.watch.take()?;
        self.has_complained_at_end |= self.is_at_last_byte();
        (!self.is_at_last_byte()).then_some(complaint)
    }

    fn is_at_last_byte(&self) -> bool {
        let bytes = self.context.child(AVFormatContext::pb);
        bytes.is_some_and(|bytes| bytes.get(AVIOContext::eof_reached) != 0)
    }

    /// FFmpeg reports most cut-off files as ending in the usual way, so this looks for other signs.
    fn ends_badly(&self) -> bool {
        let video = self.video().raw();
        // SAFETY: the context is open, and the entry is read before anything changes the index.
        let is_index_longer = unsafe {
            let last = (av().avformat_index_get_entries_count)(video) - 1;
            let last = Borrowed::new((av().avformat_index_get_entry)(video, last));
            let bytes = (av().avio_size)(self.context.get(AVFormatContext::pb));
            bytes > 0 && last.is_some_and(|last| last.get(AVIndexEntry::pos) >= bytes)
        };
        self.has_complained_at_end || self.last_was_damaged || is_index_longer
    }

    fn has_flag(&self, flag: c_int) -> bool {
        // SAFETY: an open context has a format, which is a constant.
        let format = unsafe { Borrowed::new(self.context.get(AVFormatContext::iformat)) };
        format.is_some_and(|format| format.get(AVInputFormat::flags) & flag != 0)
    }

    fn can_seek(&self) -> bool {
        let bytes = self.context.child(AVFormatContext::pb);
        bytes.is_none_or(|bytes| bytes.get(AVIOContext::seekable) != 0)
    }

    /// Goes to a key frame at or before `time`, and says whether it could. A bare stream has no
    /// times to go by.
    pub(super) fn seek(&mut self, time: Time) -> Result<bool> {
        let is_bare = self.context.get(AVFormatContext::start_time) == UNKNOWN;
        if !self.can_seek() || is_bare {
            return Ok(false);
        }
        // If the clock jumps back, the file is longer than its clock says.
        if self.jumps.is_some() && self.end().is_none_or(|end| time >= end) {
            return self.rewind();
        }
        // Some containers land on any packet, or on a key frame that is shown later than it is
        // decoded. So each try goes further back, until one finds a key frame that will do.
        for margin in (0..32).map(|power| Time::new((1 << power) - 1, Ratio::ONE)) {
            let target = (self.origin + time - margin).with_tick(self.video().tick());
            let (stream, ticks) = (self.video as c_int, target.ticks);
            if !self.jump(stream, ticks, ticks, 0)? && !self.jump(stream, ticks, i64::MAX, 0)? {
                return self.rewind();
            }
            let key = self.skip_to_key_frame()?;
            if target < self.own_start() || key.is_some_and(|key| key <= time) {
                break;
            }
        }
        Ok(true)
    }

    /// Goes to the first byte, and says whether it could.
    pub(super) fn rewind(&mut self) -> Result<bool> {
        Ok(self.can_seek() && self.jump(-1, 0, 0, AVSEEK_FLAG_BYTE)?)
    }

    fn jump(&mut self, stream: c_int, target: i64, latest: i64, flags: c_int) -> Result<bool> {
        // SAFETY: the context is open, and has that stream.
        let jump = || unsafe {
            (av().avformat_seek_file)(self.context.raw(), stream, i64::MIN, target, latest, flags)
        };
        let (status, _) = log::catching(jump);
        self.watch.take();
        if status >= 0 {
            self.waiting.clear();
            (self.has_complained_at_end, self.last_was_damaged) = (false, false);
            self.jumps = self.jumps.take().map(|_| Jumps::default());
        }
        explain(&mut self.io, Ok(status >= 0))
    }

    /// Drops the video's packets up to a key frame, and gives its time. Other streams lose nothing.
    fn skip_to_key_frame(&mut self) -> Result<Option<Time>> {
        let mut kept = VecDeque::new();
        let time = loop {
            match self.read()? {
                Read::Packet(packet) if !self.is_video(&packet) => {
                    kept.push_back(Read::Packet(packet))
                }
                Read::Packet(packet) if packet.has_flag(AV_PKT_FLAG_KEY) => {
                    let time = packet.time();
                    kept.push_back(Read::Packet(packet));
                    break time;
                }
                Read::End { .. } => break None,
                Read::Packet(_) | Read::Damage(_) => {}
            }
        };
        kept.append(&mut self.waiting);
        self.waiting = kept;
        Ok(time)
    }
}

fn explain<T>(io: &mut Option<Io>, outcome: Result<T>) -> Result<T> {
    match io {
        Some(io) => io.explain(outcome),
        None => outcome,
    }
}
