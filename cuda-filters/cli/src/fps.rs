//! The filter `fps`, which drops and repeats frames as FFmpeg's does. The library knows no time, so
//! it is taken out of the chain and done first.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use av::Time;
use cuda_filters::{Chain, Ratio};

/// The options, in the order in which they may be given without their names.
const OPTIONS: [&str; 4] = ["fps", "start_time", "round", "eof_action"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fps {
    /// Frames a second. `None` is the input's own rate.
    pub rate: Option<Ratio>,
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

/// Parses a chain that may have `fps` anywhere in it.
pub fn split(text: &str) -> Result<(Chain, Option<Fps>)> {
    let mut each_fps = Vec::new();
    let chain = Chain::parse_with(text, |name, arguments| -> cuda_filters::Result<bool> {
        if name == "fps" {
            each_fps.push(Fps::parse(arguments));
        }
        Ok(name == "fps")
    });
    let fps = match each_fps.len() {
        0 | 1 => each_fps.pop().transpose(),
        _ => Err(anyhow!("a chain can have only one fps")),
    };
    match (chain, fps) {
        (Err(others), Err(own)) => bail!("{own:#}\n{others}"),
        (chain, fps) => Ok((chain?, fps?)),
    }
}

impl Fps {
    /// For an output that has one rate and no times. It changes nothing if the input's frames are even.
    pub const EVEN: Self = Self {
        rate: None,
        start: None,
        rounding: Rounding::Nearest,
        keeps_last: false,
        starts_with_first: true,
    };

    fn parse(arguments: &[(Option<&str>, &str)]) -> Result<Self> {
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
                    fps.rate = Some(rate(value).with_context(wrong)?);
                }
                ("start_time", _) => {
                    let start = value
                        .parse()
                        .ok()
                        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
                    fps.start = Some(start.with_context(|| {
                        format!("fps's start_time cannot be {value}: write seconds")
                    })?);
                }
                ("round", "near") => fps.rounding = Rounding::Nearest,
                ("round", "down" | "zero") => fps.rounding = Rounding::Down,
                ("round", "up" | "inf") => fps.rounding = Rounding::Up,
                ("round", _) => {
                    bail!("fps's round cannot be {value}: write near, down, zero, up or inf")
                }
                ("eof_action", "round" | "pass") => fps.keeps_last = value == "pass",
                ("eof_action", _) => {
                    bail!("fps's eof_action cannot be {value}: write round or pass")
                }
                (name, _) => bail!("fps has no option {name}; it has {}", OPTIONS.join(", ")),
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
pub struct Pacer<F> {
    fps: Fps,
    interval: Ratio,
    /// The time that the intervals count from, once there has been a frame.
    origin: Option<Time>,
    /// The latest frame, and when it ends.
    held: Option<(F, Time)>,
    /// The intervals that have been given out, once there has been a frame.
    given: Option<Range<i64>>,
}

impl<F> Pacer<F> {
    pub fn new(fps: Fps, rate: Ratio) -> Self {
        Self {
            fps,
            interval: rate.inverse(),
            origin: (!fps.starts_with_first).then_some(Time::ZERO),
            held: None,
            given: None,
        }
    }

    /// The seconds from one of its frames to the next.
    pub fn interval(&self) -> Ratio {
        self.interval
    }

    /// Takes the next frame, and gives the one before it with the intervals that it fills, if any.
    pub fn offer(&mut self, frame: F, time: Time, duration: Time) -> Option<(F, Range<i64>)> {
        let time = time - *self.origin.get_or_insert(time);
        let reached = self.round(time, self.fps.rounding);
        let first = self
            .fps
            .start
            .map_or(reached, |start| self.round(start.into(), self.fps.rounding));
        self.given.get_or_insert(first..first);
        let (before, _) = self.held.replace((frame, time + duration))?;
        self.give(before, reached)
    }

    /// The same for the last frame. An input that is shorter than one interval still gives one.
    pub fn finish(&mut self) -> Option<(F, Range<i64>)> {
        let (last, end) = self.held.take()?;
        let reached = self.round(
            end,
            if self.fps.keeps_last {
                Rounding::Up
            } else {
                self.fps.rounding
            },
        );
        self.give(last, reached.max(self.given.as_ref()?.start + 1))
    }

    fn give(&mut self, frame: F, reached: i64) -> Option<(F, Range<i64>)> {
        let given = self.given.as_mut()?;
        let filled = given.end..reached;
        given.end = given.end.max(reached);
        (!filled.is_empty()).then_some((frame, filled))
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
