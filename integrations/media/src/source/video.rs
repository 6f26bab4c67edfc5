//! The inputs that FFmpeg's libraries read.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::thread;

use av::{Hdr, Reader, Time};
use cuda_core::Stream;
use cuda_filters::Ratio;

use super::frame::{Frame, FrameInfo, Item, Warning};
use super::input::SourceOptions;
use crate::error::{Error, Result};

/// Only warnings come before the first frame, and its captions. A file with no frames gives more.
const MOST_READ_AHEAD: usize = 200;

pub struct VideoSource {
    pub reader: Reader,
    /// What was read up to the first frame, which the outputs are planned from.
    read_ahead: VecDeque<av::Item>,
    pub first: FrameInfo,
    /// The first frame's.
    pub hdr: Hdr,
    pub is_on_gpu: bool,
    pub tick: Ratio,
    pub has_other_streams: bool,
    /// Where the part that was asked for ends.
    end: Option<Time>,
}

impl VideoSource {
    /// Opens the video, goes to the part that `options` ask for, and decodes its first frame.
    pub fn start(
        open: impl FnOnce() -> Result<Reader>,
        options: &SourceOptions<'_>,
    ) -> Result<Self> {
        let (reader, stream) = while_gpu_starts(open, options);
        let mut reader = reader?.with_decoders(options.decoder_limits);
        if let Some(stream) = stream {
            reader = reader.with_gpu(&stream);
        }
        if options.has_other_streams {
            reader = reader.with_other_streams();
        }
        if let Some(start) = options.start {
            reader.start_at(start.into())?;
        }
        if let Some(duration) = options.duration {
            reader.end_at(duration.into());
        }
        let mut read_ahead = VecDeque::new();
        while let Some(item) = reader.next() {
            let item = item?;
            if read_ahead.len() < MOST_READ_AHEAD || matches!(item, av::Item::Frame(_)) {
                read_ahead.push_back(item);
            }
            if let Some(av::Item::Frame(frame)) = read_ahead.back() {
                return Ok(Self {
                    first: FrameInfo::of_video(frame),
                    hdr: frame.hdr(),
                    is_on_gpu: frame.is_on_gpu(),
                    tick: frame.time().tick,
                    reader,
                    read_ahead,
                    has_other_streams: options.has_other_streams,
                    end: options.duration.map(Time::from),
                });
            }
        }
        let damage = read_ahead.into_iter().find_map(|item| match item {
            av::Item::Warning(damage @ av::Warning::Damage { .. }) => Some(damage),
            _ => None,
        });
        Err(match damage {
            Some(damage) => Error::Undecodable(damage),
            None if options.start.or(options.duration).is_some() => Error::EmptyPart,
            None => Error::NoFrames,
        })
    }

    /// An estimate, from its duration and its usual rate.
    pub fn frame_count(&self) -> Option<u64> {
        let interval = self.reader.frame_rate()?.inverse();
        Some(self.reader.duration()?.with_tick(interval).ticks.max(1) as u64)
    }

    pub fn next_item(&mut self) -> Result<Option<Item>> {
        loop {
            let item = match self.read_ahead.pop_front() {
                Some(item) => Some(item),
                None => self.reader.next().transpose()?,
            };
            return Ok(match item {
                Some(av::Item::Frame(frame)) => Some(Item::Frame(Box::new(Frame::of_video(frame)))),
                Some(av::Item::Packet(packet)) => Some(Item::Packet(packet)),
                Some(av::Item::Warning(warning)) => Some(Item::Warning(Warning::Video(warning))),
                Some(_) => continue,
                None => None,
            });
        }
    }

    /// Says whether there are other streams, which then end at `time` at the latest.
    pub fn end_other_streams_at(&mut self, time: Time) -> bool {
        self.reader
            .end_at(self.end.map_or(time, |end| end.min(time)));
        self.has_other_streams
    }
}

/// Does `work` while another thread opens the GPU, if `options` have one. Waits for both.
fn while_gpu_starts<T>(
    work: impl FnOnce() -> T,
    options: &SourceOptions<'_>,
) -> (T, Option<Stream>) {
    let Some(open_gpu) = options.open_gpu.as_deref() else {
        return (work(), None);
    };
    thread::scope(|scope| {
        let opener = thread::Builder::new().spawn_scoped(scope, open_gpu);
        let outcome = work();
        let stream = match opener {
            Ok(opener) => opener.join().unwrap_or_else(|panic| resume_unwind(panic)),
            Err(_) => open_gpu(),
        };
        (outcome, stream)
    })
}
