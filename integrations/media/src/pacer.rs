//! The filter `fps`, which drops and repeats frames as FFmpeg's does. A converter knows no time, so
//! `fps` is taken out of the chain and done by the reading thread.

use std::ops::Range;
use std::time::Duration;

use av::Time;
use cuda_filters::Ratio;

use crate::source::Timing;

/// The options, in the order in which they may be given without their names.
const OPTIONS: [&str; 4] = ["fps", "start_time", "round", "eof_action"];

/// The options of a chain's `fps` filter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fps {
    /// Frames a second. `None` is the input's own rate.
    rate: Option<Ratio>,
    start: Option<Duration>,
    rounding: Rounding,
    /// Whether a last frame that fills only part of its interval is kept.
    keeps_last: bool,
    /// Whether the intervals count from the first frame, and not from time zero.
    starts_with_first: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rounding {
    Down,
    Nearest,
    Up,
}

impl Fps {
    /// For an output that has one rate and no times. It changes nothing if the input's frames are even.
    pub(crate) const EVEN: Self = Self {
        rate: None,
        start: None,
        rounding: Rounding::Nearest,
        keeps_last: false,
        starts_with_first: true,
    };

    /// Parses frames a second as `fps` takes them, such as `30`, `0.5`, `30000/1001` or `ntsc`.
    pub fn parse_rate(text: &str) -> Option<Ratio> {
        rate(text)
    }

    /// Frames a second. `None` is the source's own rate.
    pub fn rate(self) -> Option<Ratio> {
        self.rate
    }

    pub(crate) fn parse(arguments: &[(Option<&str>, &str)]) -> Result<Self, String> {
        let mut fps = Self {
            rate: Ratio::new(25, 1),
            starts_with_first: false,
            ..Self::EVEN
        };
        for (position, &(name, value)) in arguments.iter().enumerate() {
            match (
                name.or(OPTIONS.get(position).copied()).unwrap_or(value),
                value,
            ) {
                ("fps", "source_fps") => fps.rate = None,
                ("fps", _) => {
                    let wrong = || {
                        format!("fps cannot be {value}: write a rate such as 30, 0.5, 1/60 or ntsc")
                    };
                    fps.rate = Some(rate(value).ok_or_else(wrong)?);
                }
                ("start_time", _) => {
                    let start = value
                        .parse()
                        .ok()
                        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
                    fps.start = Some(start.ok_or_else(|| {
                        format!("fps's start_time cannot be {value}: write seconds")
                    })?);
                }
                ("round", "near") => fps.rounding = Rounding::Nearest,
                ("round", "down" | "zero") => fps.rounding = Rounding::Down,
                ("round", "up" | "inf") => fps.rounding = Rounding::Up,
                ("round", _) => {
                    return Err(format!(
                        "fps's round cannot be {value}: write near, down, zero, up or inf"
                    ));
                }
                ("eof_action", "round" | "pass") => fps.keeps_last = value == "pass",
                ("eof_action", _) => {
                    return Err(format!(
                        "fps's eof_action cannot be {value}: write round or pass"
                    ));
                }
                (name, _) => {
                    return Err(format!(
                        "fps has no option {name}; it has {}",
                        OPTIONS.join(", ")
                    ));
                }
            }
        }
        Ok(fps)
    }
}

fn rate(text: &str) -> Option<Ratio> {
    let fraction = match text {
        "ntsc" => "30000/1001",
        "ntsc_film" => "24000/1001",
        "pal" => "25",
        "film" => "24",
        _ => text,
    };
    let (frames, seconds) = fraction.split_once('/').unwrap_or((fraction, "1"));
    let millionths = |term: &str| {
        term.trim()
            .parse::<f64>()
            .ok()
            .filter(|term| *term < 1e9)
            .map(|term| (term * 1e6).round() as u64)
    };
    Ratio::new(millionths(frames)?, millionths(seconds)?)
}

/// Chooses the frames for one output. An input frame's time is rounded to a whole interval, and each
/// interval shows the last frame that has reached it.
#[derive(Clone, Debug)]
pub struct Pacer {
    fps: Fps,
    interval: Ratio,
    /// The time that the intervals count from, once there has been a frame.
    origin: Option<Time>,
    /// When the latest frame ends.
    latest_end: Option<Time>,
    /// The intervals that have been given out, once there has been a frame.
    given: Option<Range<i64>>,
}

impl Pacer {
    /// A pacer for `fps`. `source_rate` is the rate unless `fps` names one.
    pub fn new(fps: Fps, source_rate: Ratio) -> Self {
        Self {
            fps,
            interval: fps.rate.unwrap_or(source_rate).inverse(),
            origin: (!fps.starts_with_first).then_some(Time::ZERO),
            latest_end: None,
            given: None,
        }
    }

    /// The seconds from one output frame to the next.
    pub fn interval(&self) -> Ratio {
        self.interval
    }

    /// Takes the next frame's timing, and gives the intervals that the frame *before* it fills, by
    /// their numbers from time zero. They are empty if that frame is dropped, or if there was none.
    pub fn offer(&mut self, timing: Timing) -> Range<i64> {
        let time = timing.time - *self.origin.get_or_insert(timing.time);
        let reached = self.round(time, self.fps.rounding);
        let first = match self.fps.start {
            Some(start) => self.round(start.into(), self.fps.rounding),
            None => reached,
        };
        self.given.get_or_insert(first..first);
        match self.latest_end.replace(time + timing.duration) {
            Some(_) => self.give_up_to(reached),
            None => 0..0,
        }
    }

    /// Whether it may take a frame that is shown from `time` until `next`, and is neither the first nor
    /// the last. If the others are never offered, it makes the same choice.
    pub fn may_take(&self, time: Time, next: Time) -> bool {
        let rounding = self.fps.rounding;
        self.fps.starts_with_first || self.round(next, rounding) > self.round(time, rounding)
    }

    /// The intervals that the last frame fills. An input that is shorter than one interval still gives one.
    pub fn finish(&mut self) -> Range<i64> {
        let (Some(end), Some(given)) = (self.latest_end.take(), &self.given) else {
            return 0..0;
        };
        let rounding = match self.fps.keeps_last {
            true => Rounding::Up,
            false => self.fps.rounding,
        };
        self.give_up_to(self.round(end, rounding).max(given.start + 1))
    }

    fn give_up_to(&mut self, reached: i64) -> Range<i64> {
        let Some(given) = &mut self.given else {
            return 0..0;
        };
        let start = given.end;
        given.end = start.max(reached);
        start..given.end
    }

    fn round(&self, time: Time, rounding: Rounding) -> i64 {
        let nearest = time.with_tick(self.interval);
        match rounding {
            Rounding::Down if nearest > time => nearest.ticks - 1,
            Rounding::Up if nearest < time => nearest.ticks + 1,
            _ => nearest.ticks,
        }
    }
}
