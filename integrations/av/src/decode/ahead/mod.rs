//! Decodes a reader's video on several decoders at once, ahead of the reader.
//!
//! The input is read ahead. `planner` cuts the video into runs at its entry points, and `runs` gives
//! those to a pool. All that was read is then shown to the reader in its first order, each packet
//! with the frames that it brought out. So the reader does just what it would with one decoder.

mod planner;
mod run_decoder;
mod runs;

pub(super) use planner::{NEIGHBOURS, Wanted};

use std::collections::VecDeque;

use cuda_core::Stream;

use self::planner::Planner;
use self::run_decoder::Event;
use self::runs::Runs;
use super::bitstream::Bitstream;
use super::decoder::{Received, Setup};
use super::demuxer::Read;
use super::pool::{Capacity, DecoderLimits, Decoders, cores, nvdec_units};
use super::source::Source;
use super::video::{Picture, VideoDecoder};
use crate::{Result, Time};

/// How many wanted frames may be ahead of the reader at first. That grows each time the reader has to
/// wait for one, so a job that an encoder holds up takes few decoders and little memory.
const FIRST_WINDOW: usize = 32;
const WINDOW_GROWTH: usize = 4;

/// With no room for this many frames, a second decoder would hardly ever work.
const LEAST_USEFUL_WINDOW: usize = 48;

/// The bounds on the packets that have been read ahead.
const MOST_BYTES_AHEAD: usize = 256 << 20;
const MOST_READS_AHEAD: usize = 200_000;

/// For each read that the reader takes, so many more are made if there is room.
const READS_AT_A_TIME: usize = 8;

/// What a reader has been asked to do with several decoders.
pub(super) struct Request {
    pub limits: DecoderLimits,
    pub skips_frames: bool,
}

/// How a request is met.
pub(super) struct Arrangement {
    decoders: Decoders,
    /// How many pixels of frames may wait.
    most_pixels: usize,
}

impl Arrangement {
    /// `None` if one decoder does as well. `stream` is the GPU's, if that decoder has NVDEC.
    pub fn new(request: &Request, decoder: &VideoDecoder, stream: Option<&Stream>) -> Option<Self> {
        let gpu = stream.filter(|_| decoder.has_nvdec()).map(Stream::context);
        let usual = match gpu.map(nvdec_units) {
            // Each decoder has a few pictures in its unit's queue, so few more are needed than units.
            Some(units) => units + units / 2,
            // Each decoder in software has a thread for each core. More only help between runs.
            None if request.skips_frames => (cores() / 4).max(2),
            None => 1,
        };
        let count = request.limits.decoders().unwrap_or(usual);
        // Half of the memory is for the decoders, and half for the frames that wait.
        let most_window = request.limits.memory_bytes(gpu) / 2 / decoder.track.frame_bytes();
        if !request.skips_frames && (count == 1 || most_window < LEAST_USEFUL_WINDOW) {
            return None;
        }
        let most_pixels = most_window.saturating_mul(pixels(decoder.track.stream().size()));
        let capacity = Capacity {
            decoders: if gpu.is_some() {
                [1, count]
            } else {
                [count, 0]
            },
            bytes: [None, gpu].map(|side| request.limits.memory_bytes(side) / 2),
            cpu_helpers: 0,
            errands: 0,
        };
        let decoders = Decoders::with_capacity(gpu, capacity, Setup::ALONE).ok()?;
        Some(Self {
            decoders,
            most_pixels,
        })
    }
}

/// What a reader is shown of one read.
pub(super) enum Shown {
    /// A packet of the video, with its time.
    Video(Option<Time>),
    Other(Read),
}

/// A read that waits for the reader.
struct Waiting {
    shown: Result<Shown>,
    /// The reader's next frames come once the packet of this number is decoded.
    awaited: Option<u64>,
    frames: usize,
    bytes: usize,
}

pub(super) struct ReadAhead {
    /// What has been read, but lies too close to the last read for the planner to decide on it.
    undecided: VecDeque<Result<Read>>,
    waiting: VecDeque<Waiting>,
    planner: Planner,
    /// `None` once the reader wants no more frames.
    runs: Option<Runs>,
    /// What the reader must be given before its next packet. The end of all runs is `u64::MAX`.
    awaited: Option<u64>,
    /// The wanted frames and the bytes that are ahead of the reader.
    frames: usize,
    bytes: usize,
    window: usize,
    most_pixels: usize,
    /// Those of the largest frame so far.
    frame_pixels: usize,
    /// Whether the input has ended, and whether the packets have passed the part that is read.
    has_ended: bool,
    is_past_end: bool,
    /// The decoder's name, as it was when this began.
    pub name: String,
}

impl ReadAhead {
    /// `decoder` must need a packet, and `bitstream` must have read those that it has had.
    pub fn new(
        arrangement: Arrangement,
        decoder: VideoDecoder,
        bitstream: Bitstream,
        wanted: Option<Wanted>,
    ) -> Self {
        Self {
            undecided: VecDeque::new(),
            waiting: VecDeque::new(),
            planner: Planner::new(&decoder.track, wanted),
            name: decoder.name(),
            frame_pixels: pixels(decoder.track.stream().size()),
            runs: Some(Runs::new(arrangement.decoders, decoder, bitstream)),
            awaited: None,
            frames: 0,
            bytes: 0,
            window: FIRST_WINDOW,
            most_pixels: arrangement.most_pixels,
            has_ended: false,
            is_past_end: false,
        }
    }

    /// The next read. The part that is wanted ends at `end`.
    pub fn read(&mut self, source: &mut Source, end: Option<Time>) -> Result<Shown> {
        for _ in 0..READS_AT_A_TIME {
            if self.has_room() {
                self.read_ahead(source, end);
            }
        }
        let waiting = loop {
            match self.waiting.pop_front() {
                Some(waiting) => break waiting,
                None => self.read_ahead(source, end),
            }
        };
        self.frames -= waiting.frames;
        self.bytes -= waiting.bytes;
        self.awaited = waiting.awaited;
        waiting.shown
    }

    /// What the decoders have made of the packets that the reader has been shown.
    pub fn receive(&mut self, source: &mut Source, end: Option<Time>) -> Result<Received<Picture>> {
        while let Some(awaited) = self.awaited {
            let waits = !self.has_room();
            let Some(runs) = self.runs.as_mut().filter(|runs| !runs.have_ended()) else {
                return Ok(Received::End);
            };
            let mut event = runs.next_event(false)?;
            if event.is_none() && waits {
                self.window += WINDOW_GROWTH;
                event = runs.next_event(true)?;
            }
            match event {
                Some(Event::Frame(picture)) => {
                    self.frame_pixels = self.frame_pixels.max(pixels(picture.size()));
                    return Ok(Received::Frame(picture));
                }
                Some(Event::Failure(failure)) => return Ok(Received::Failure(failure)),
                Some(Event::Decoded(number)) if number >= awaited => self.awaited = None,
                Some(Event::Decoded(_)) => {}
                Some(Event::End(outcome)) => outcome?,
                None => self.read_ahead(source, end),
            }
        }
        Ok(Received::NeedsPacket)
    }

    /// Stops the decoders. What has been read ahead is still shown.
    pub fn stop_decoding(&mut self) {
        self.runs = None;
    }

    fn has_room(&self) -> bool {
        self.runs.is_some()
            && !(self.has_ended || self.is_past_end)
            && self.frames < self.window.min(self.most_pixels / self.frame_pixels)
            && self.bytes < MOST_BYTES_AHEAD
            && self.waiting.len() < MOST_READS_AHEAD
    }

    /// Moves one read on to those that wait for the reader.
    fn read_ahead(&mut self, source: &mut Source, end: Option<Time>) {
        // Audio may go on long after the video. The planner then decides on what it has.
        const MOST_UNDECIDED: usize = 5000;
        while self.runs.is_some()
            && !self.planner.has_looked_far_enough()
            && self.undecided.len() < MOST_UNDECIDED
            && !matches!(self.undecided.back(), Some(Ok(Read::End) | Err(_)))
        {
            let read = source.read();
            if let Ok(Read::Packet(packet)) = &read
                && source.demuxer.is_video(packet)
            {
                self.planner.look_at(packet);
            }
            self.undecided.push_back(read);
        }
        let read = self.undecided.pop_front().unwrap_or_else(|| source.read());
        let waiting = self.decide(read, source, end);
        self.frames += waiting.frames;
        self.bytes += waiting.bytes;
        self.waiting.push_back(waiting);
    }

    fn decide(&mut self, read: Result<Read>, source: &Source, end: Option<Time>) -> Waiting {
        let unawaited = |shown, bytes| Waiting {
            shown,
            awaited: None,
            frames: 0,
            bytes,
        };
        match read {
            Ok(Read::Packet(packet)) if source.demuxer.is_video(&packet) => {
                let shown = Shown::Video(packet.time());
                self.is_past_end |= end.is_some() && packet.decoding_time() > end;
                let dealt =
                    (self.runs.as_mut()).map(|runs| runs.deal(packet, &mut self.planner, end));
                match dealt.transpose() {
                    Ok(Some(dealt)) => Waiting {
                        shown: Ok(shown),
                        awaited: dealt.awaited,
                        frames: dealt.is_wanted.into(),
                        bytes: dealt.sent_bytes,
                    },
                    outcome => unawaited(outcome.map(|_| shown), 0),
                }
            }
            Ok(Read::Packet(packet)) => {
                let bytes = packet.data().len();
                unawaited(Ok(Shown::Other(Read::Packet(packet))), bytes)
            }
            Ok(warning @ Read::Warning(_)) => unawaited(Ok(Shown::Other(warning)), 0),
            last => {
                self.has_ended = true;
                self.runs.iter_mut().for_each(Runs::end);
                Waiting {
                    awaited: Some(u64::MAX),
                    ..unawaited(last.map(Shown::Other), 0)
                }
            }
        }
    }
}

fn pixels([width, height]: [std::ffi::c_int; 2]) -> usize {
    (width as usize * height as usize).max(1)
}
