//! Gives the pictures of a stream one by one, with their times: one file or any number that follow
//! each other, and each with its pages or its animation.

use std::collections::VecDeque;
use std::io::BufRead;
use std::time::Duration;

use av::Time;
use cuda_filters::Ratio;

use super::files::Files;
use super::picture::{Frames, Picture};
use super::rest::Rest;
use crate::error::Result;

/// An animation's times count in these ticks, in which the usual delays and frame rates are exact.
const ANIMATION_TICKS_PER_SECOND: u64 = 90_000;

/// The next thing in the input.
pub enum Item {
    /// A picture, its time from the start of the part, and how long it is shown.
    Picture(Box<Picture>, [Time; 2]),
    /// Each warning is given once, however many pictures earn it.
    Warning(&'static str),
}

pub struct Pictures<'a> {
    files: Files<'a>,
    /// The file that is being decoded, and how many of its frames have been.
    open: Option<(Frames, usize)>,
    /// The seconds for a frame that has no time of its own.
    still_duration: Ratio,
    /// The seconds for the first file's shortest frame.
    interval: Ratio,
    /// When the next frame starts, and when the wanted part starts and ends. All have one tick.
    clock: Time,
    start: Time,
    end: Time,
    frames_read: u64,
    ready: VecDeque<Item>,
    warned: Vec<&'static str>,
}

impl<'a> Pictures<'a> {
    /// Reads the first file, and decodes nothing. The part that is wanted begins at `start`, and
    /// lasts for `length`. Pictures that are not animated follow each other at `still_rate`.
    pub fn open(
        bytes: impl BufRead + Send + 'a,
        still_rate: Ratio,
        start: Duration,
        length: Option<Duration>,
    ) -> Result<Self> {
        let mut files = Files::new(Rest::new(bytes));
        let first = files.next()?;
        let delays = first.iter().flat_map(|first| &first.durations).flatten();
        let shortest = delays.min_by(|a, b| a.value().total_cmp(&b.value()));
        let still_duration = still_rate.inverse();
        let tick = shortest.and(Ratio::new(1, ANIMATION_TICKS_PER_SECOND));
        let tick = tick.unwrap_or(still_duration);
        let tick_from = |time: Duration| {
            let (time, nearest) = (Time::from(time), Time::from(time).with_tick(tick));
            nearest + Time::new((nearest < time).into(), tick)
        };
        let end = length.map(|length| tick_from(start.saturating_add(length)));
        Ok(Self {
            files,
            still_duration,
            interval: shortest.copied().unwrap_or(still_duration),
            open: first.map(|frames| (frames, 0)),
            clock: Time::new(0, tick),
            start: tick_from(start),
            end: end.unwrap_or(Time::new(i64::MAX, tick)),
            frames_read: 0,
            ready: VecDeque::new(),
            warned: Vec::new(),
        })
    }

    /// The frames a second at which no frame of the first file would be dropped.
    pub fn rate(&self) -> Ratio {
        self.interval.inverse()
    }

    /// Whether the first file is an animation, whose frames may come at uneven times.
    pub fn is_animated(&self) -> bool {
        self.tick() != self.still_duration
    }

    /// The seconds in a tick of the frames' times.
    pub fn tick(&self) -> Ratio {
        self.clock.tick
    }

    /// How many frames have been decoded or skipped.
    pub fn frames_read(&self) -> u64 {
        self.frames_read
    }

    /// The picture that comes next, if the part has one.
    pub fn peek(&mut self) -> Result<Option<&Picture>> {
        if self.ready.is_empty() {
            self.decode_next()?;
        }
        Ok(self.ready.iter().find_map(|item| match item {
            Item::Picture(picture, _) => Some(&**picture),
            Item::Warning(_) => None,
        }))
    }

    pub fn next_item(&mut self) -> Result<Option<Item>> {
        self.peek()?;
        Ok(self.ready.pop_front())
    }

    /// Whether a frame follows those that are decoded. Blocks until that starts or the input ends.
    pub fn has_more(&mut self) -> Result<bool> {
        let has_more = self.clock < self.end && (self.open.is_some() || self.files.has_more()?);
        if self.files.has_left_some_out {
            self.warn("a picture is followed by other data, and the pictures in that are left out");
        }
        Ok(has_more)
    }

    /// Makes the part's next picture ready, if there is one.
    fn decode_next(&mut self) -> Result<()> {
        while self.has_more()? {
            let (mut frames, number) = match self.open.take() {
                Some(open) => open,
                None => match self.files.next()? {
                    Some(frames) => (frames, 0),
                    None => break,
                },
            };
            let Some(&seconds) = frames.durations.get(number) else {
                continue;
            };
            let time = self.clock;
            let duration = self.in_ticks(seconds);
            let end = time + duration;
            // A frame that is held for several intervals is still on screen when the part starts in it.
            let is_held = duration >= Time::new(2, self.interval) && end > self.start;
            let is_wanted = time >= self.start || is_held;
            let is_last = number + 1 == frames.durations.len();
            // Later frames of a file are drawn over those that are skipped.
            let picture = (is_wanted || !is_last).then(&mut frames.decode_next);
            let picture = picture.transpose()?.filter(|_| is_wanted);
            self.clock = end;
            self.frames_read += 1;
            self.open = (!is_last).then_some((frames, number + 1));
            if let Some(mut picture) = picture {
                for warning in std::mem::take(&mut picture.warnings) {
                    self.warn(warning);
                }
                let time = time.max(self.start);
                let times = [time - self.start, end.min(self.end) - time];
                self.ready
                    .push_back(Item::Picture(Box::new(picture.with_turn_in_desc()?), times));
                break;
            }
        }
        Ok(())
    }

    fn in_ticks(&self, seconds: Option<Ratio>) -> Time {
        let duration = Time::new(1, seconds.unwrap_or(self.still_duration));
        duration
            .with_tick(self.tick())
            .max(Time::new(1, self.tick()))
    }

    /// A warning goes ahead of the frames, as reading may stop at any of those.
    fn warn(&mut self, warning: &'static str) {
        if !self.warned.contains(&warning) {
            self.warned.push(warning);
            self.ready.push_front(Item::Warning(warning));
        }
    }
}
