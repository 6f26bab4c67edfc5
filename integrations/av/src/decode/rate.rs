//! Measures a video's usual frame rate where FFmpeg's guess is no rate at all.

use cuda_filters::Ratio;

use crate::Time;

/// For uneven times with no stated rate, as browsers record them, FFmpeg guesses one frame a tick.
/// A guess above this is checked.
pub(super) const MOST_TRUSTED_RATE: f64 = 240.0;

/// How many frames are measured.
pub(super) const MEASURED_FRAMES: usize = 40;

/// The whole number of frames a second that fits the middle half of the steps between `times`.
pub(super) fn measured(mut times: Vec<Time>) -> Option<Ratio> {
    times.sort();
    let mut steps = Vec::from_iter(times.windows(2).map(|pair| (pair[1] - pair[0]).seconds()));
    steps.sort_by(f64::total_cmp);
    let middle = &steps[steps.len() / 4..steps.len() - steps.len() / 4];
    let rate = middle.len() as f64 / middle.iter().sum::<f64>();
    rate.is_finite()
        .then(|| Ratio::new((rate.round() as u64).max(1), 1))
        .flatten()
}
