//! Times, as exact fractions of a second.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

use av_sys::AVRational;
use cuda_filters::Ratio;

/// FFmpeg's mark for a time that is not known.
pub(crate) const UNKNOWN: i64 = i64::MIN;

/// A time or a duration, as a count of ticks. It may be negative. Times with different ticks compare
/// exactly, and a sum or a difference has the tick of its left side.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    /// How many ticks.
    pub ticks: i64,
    /// The seconds in a tick. FFmpeg calls it the time base.
    pub tick: Ratio,
}

impl Time {
    /// The start.
    pub const ZERO: Self = Self::new(0, Ratio::ONE);

    /// So many `ticks` of `tick` seconds.
    pub const fn new(ticks: i64, tick: Ratio) -> Self {
        Self { ticks, tick }
    }

    /// The time in seconds.
    pub fn seconds(self) -> f64 {
        self.ticks as f64 * self.tick.value()
    }

    /// The nearest time with another tick. A tie goes to the later one.
    #[must_use]
    pub fn with_tick(self, tick: Ratio) -> Self {
        let (dividend, divisor) = self.over(tick);
        let nearest = (2 * dividend + divisor).div_euclid(2 * divisor);
        Self::new(
            nearest.clamp((UNKNOWN + 1).into(), i64::MAX.into()) as i64,
            tick,
        )
    }

    /// The same time in nanoseconds, so that a sum or a difference with it is not rounded.
    pub(crate) fn precise(self) -> Self {
        Self::from(Duration::ZERO) + self
    }

    /// How far it is from `other`, either way.
    pub(crate) fn distance(self, other: Self) -> Self {
        self.max(other).precise() - self.min(other)
    }

    /// This duration `factor` times over.
    pub(crate) fn times(self, factor: f64) -> Self {
        let precise = self.precise();
        Self::new((precise.ticks as f64 * factor) as i64, precise.tick)
    }

    /// `None` for FFmpeg's unknown time.
    pub(crate) fn known(ticks: i64, tick: Ratio) -> Option<Self> {
        (ticks != UNKNOWN).then_some(Self::new(ticks, tick))
    }

    /// A time in the tick that FFmpeg uses for a whole file.
    pub(crate) fn from_file_ticks(ticks: i64) -> Option<Self> {
        Self::known(ticks, Ratio::new(1, av_sys::AV_TIME_BASE as u64)?)
    }

    /// This time over `tick`, as a fraction. A ratio's terms have 31 bits, so it has at most 125.
    fn over(self, tick: Ratio) -> (i128, i128) {
        let product = |a: u32, b: u32| i128::from(a) * i128::from(b);
        (
            i128::from(self.ticks) * product(self.tick.numerator(), tick.denominator()),
            product(self.tick.denominator(), tick.numerator()),
        )
    }
}

impl From<Duration> for Time {
    /// To the nanosecond, for up to 292 years.
    fn from(duration: Duration) -> Self {
        let tick = Ratio::new(1, 1_000_000_000).unwrap_or(Ratio::ONE);
        Self::new(duration.as_nanos().try_into().unwrap_or(i64::MAX), tick)
    }
}

impl Add for Time {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(
            self.ticks.saturating_add(other.with_tick(self.tick).ticks),
            self.tick,
        )
    }
}

impl Sub for Time {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::new(
            self.ticks.saturating_sub(other.with_tick(self.tick).ticks),
            self.tick,
        )
    }
}

impl Ord for Time {
    fn cmp(&self, other: &Self) -> Ordering {
        let (dividend, divisor) = self.over(other.tick);
        dividend.cmp(&(i128::from(other.ticks) * divisor))
    }
}

impl PartialOrd for Time {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Time {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Time {}

impl fmt::Display for Time {
    /// As `1:02:03.040`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.ticks < 0 { "-" } else { "" };
        let all = (self.seconds().abs() * 1000.0).round() as u64;
        let hours = all / 3_600_000;
        let minutes = all / 60_000 % 60;
        let seconds = all / 1000 % 60;
        write!(
            f,
            "{sign}{hours}:{minutes:02}:{seconds:02}.{:03}",
            all % 1000
        )
    }
}

/// `None` unless the fraction is positive.
pub(crate) fn ratio(fraction: AVRational) -> Option<Ratio> {
    Ratio::new(fraction.num.try_into().ok()?, fraction.den.try_into().ok()?)
}

/// The tick of a clock that counts `rate` to a second. `None` unless that is positive.
pub(crate) fn tick_of_rate(rate: i32) -> Option<Ratio> {
    ratio(AVRational { num: 1, den: rate })
}

/// FFmpeg writes an unknown fraction as zero.
pub(crate) fn rational(ratio: impl Into<Option<Ratio>>) -> AVRational {
    let terms = |ratio: Ratio| (ratio.numerator() as i32, ratio.denominator() as i32);
    let (num, den) = ratio.into().map_or((0, 1), terms);
    AVRational { num, den }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn time(ticks: i64, per_second: u64) -> Time {
        Time::new(ticks, Ratio::new(1, per_second).unwrap())
    }

    #[test]
    fn times_compare_exactly_whatever_their_ticks() {
        assert_eq!(time(3, 25), Duration::from_millis(120).into());
        assert!(time(1, 3) > time(333_333_333, 1_000_000_000));
        assert!(time(i64::MIN, 1) < time(i64::MAX, 2_000_000_000));
    }

    #[test]
    fn a_time_goes_to_the_nearest_tick() {
        let ticks =
            [-16, -15, 14, 15].map(|ticks| time(ticks, 100).with_tick(time(0, 10).tick).ticks);
        assert_eq!(ticks, [-2, -1, 1, 2]);
        assert_eq!((time(90_000, 90_000) - time(1, 25)).ticks, 86_400);
    }

    #[test]
    fn a_time_is_shown_to_the_millisecond() {
        assert_eq!(time(3723 * 25 + 1, 25).to_string(), "1:02:03.040");
        assert_eq!(time(-1, 2).to_string(), "-0:00:00.500");
    }
}
