//! The ways to choose frames.

use av::{IndexedVideo, Time};

use crate::error::{Error, Result, ensure, too_large};

/// A time that falls this little short of a frame's, through rounding, counts as that frame's.
const SLACK_SECONDS: f64 = 1e-9;

/// The most frames that one selection makes.
const MOST_FRAMES: usize = 1 << 24;

/// Some of a video's frames. Times are seconds from its first frame.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Selection {
    /// By number, from 0. A negative number counts from the end, so -1 is the last frame.
    Numbers(Vec<i64>),
    /// The frames that are on screen at these times.
    Times(Vec<f64>),
    /// So many frames: the middle one of each of as many equal spans of frames.
    Spread(usize),
    /// So many frames a second: the one on screen in the middle of each interval, and at least one.
    Rate(f64),
}

impl Selection {
    /// How many frames it has, unless that depends on the video.
    pub fn frame_count(&self) -> Option<usize> {
        match self {
            Self::Numbers(numbers) => Some(numbers.len()),
            Self::Times(times) => Some(times.len()),
            Self::Spread(count) => Some(*count),
            Self::Rate(_) => None,
        }
    }

    /// The numbers of its frames in `video`. There may be at most 2²⁴.
    pub fn numbers(&self, video: &IndexedVideo) -> Result<Vec<usize>> {
        let times = video.times();
        let count = times.len();
        let duration = video.duration().seconds();
        let check_count = |frames: usize| {
            let error = || too_large!("a clip has at most {MOST_FRAMES} frames, and not {frames}");
            (frames <= MOST_FRAMES).then_some(frames).ok_or_else(error)
        };
        match *self {
            Self::Numbers(ref numbers) => {
                let number = |&given: &i64| {
                    let number = if given < 0 {
                        given + count as i64
                    } else {
                        given
                    };
                    let number = usize::try_from(number)
                        .ok()
                        .filter(|&number| number < count);
                    number.ok_or_else(|| {
                        Error::NoSuchFrame(format!("it has {count} frames, and no frame {given}"))
                    })
                };
                numbers.iter().map(number).collect()
            }
            Self::Times(ref seconds) => {
                let number = |&seconds: &f64| {
                    let error = || {
                        Error::NoSuchFrame(format!(
                            "it lasts {duration:.3} s, and has no frame at {seconds} s"
                        ))
                    };
                    ensure!((0.0..=duration + SLACK_SECONDS).contains(&seconds), error());
                    Ok(on_screen(times, seconds))
                };
                seconds.iter().map(number).collect()
            }
            Self::Spread(spans) => {
                let middle = |span: usize| (2 * span + 1) * count / (2 * spans);
                Ok((0..check_count(spans)?).map(middle).collect())
            }
            Self::Rate(rate) => {
                ensure!(
                    rate.is_finite() && rate > 0.0,
                    Error::Misuse("a rate must be positive")
                );
                let intervals = check_count((duration * rate).round() as usize)?;
                let middle = |interval: usize| on_screen(times, (interval as f64 + 0.5) / rate);
                Ok(match intervals {
                    0 => vec![count / 2],
                    _ => (0..intervals).map(middle).collect(),
                })
            }
        }
    }
}

/// The last frame that has started by a time that is not negative.
fn on_screen(times: &[Time], seconds: f64) -> usize {
    let started = times.partition_point(|time| time.seconds() <= seconds + SLACK_SECONDS);
    started.saturating_sub(1)
}
