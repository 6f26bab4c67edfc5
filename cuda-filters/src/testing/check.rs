//! Runs a job on a back end, and holds every sample against the reference.

use super::formats::{Number, Storage};
use super::guarded::Guarded;
use super::picture::Samples;
use super::reference::Expected;
use super::{Backend, Job, Memory, Picture, reference};
use crate::Plan;

/// An integer sample is the floor or the ceiling of the exact value.
const CODE_TOLERANCE: f64 = 0.999;

/// For a float from 0 to 1.
const FLOAT_TOLERANCE: f64 = 0.0015;

/// A transfer or gamut conversion is judged in codes of at most this depth, and may be off by this many on average.
const DEEPEST_TRANSFER: u32 = 12;
const MEAN_TRANSFER_TOLERANCE: f64 = 0.4;

/// The most that rounding to bf16 changes a number, as a share of it.
const BFLOAT_ROUNDING: f64 = 1.0 / 256.0;

/// The fewest samples from which the share that went to the farther code is judged.
const ENOUGH_SAMPLES: usize = 1000;

/// Checks each job in tight, aligned and odd memory.
pub fn check_all(jobs: &[Job], backend: &mut Backend<'_>) {
    assert!(!jobs.is_empty());
    for job in jobs {
        let memories = [Memory::TIGHT, Memory::ALIGNED, Memory::ODD];
        check_picture(job, &noise_for(job), &memories, backend);
    }
}

/// Runs `job` on noise. Panics with the job and the first bad coordinate if a sample is out of
/// tolerance, or if anything but samples was written.
pub fn check(job: &Job, memory: Memory, backend: &mut Backend<'_>) {
    check_picture(job, &noise_for(job), &[memory], backend);
}

/// What `plan` makes of `picture`. Panics if anything but samples was written.
#[track_caller]
pub fn apply(plan: &Plan, picture: &Picture, memory: Memory, backend: &mut Backend<'_>) -> Picture {
    match run(plan, picture, memory, backend) {
        Ok(output) => output,
        Err(fault) => panic!("{fault}\n{memory:?}\n{plan}"),
    }
}

fn noise_for(job: &Job) -> Picture {
    let desc = job.desc();
    job.noise(desc.packed_bytes() as u64)
}

/// As [`check`], on a picture of your own.
pub(super) fn check_picture(
    job: &Job,
    source: &Picture,
    memories: &[Memory],
    backend: &mut Backend<'_>,
) {
    let plan = job.plan();
    let expected = reference::expected(job, source);
    for &memory in memories {
        let verdict = run(&plan, source, memory, backend).and_then(|output| {
            let mut components = expected.iter();
            components.try_for_each(|(&name, exact)| compare(job, name, &output.0[&name], exact))
        });
        if let Err(fault) = verdict {
            panic!("{fault}\n{job:?}\n{memory:?}\n{plan}");
        }
    }
}

fn run(
    plan: &Plan,
    picture: &Picture,
    memory: Memory,
    backend: &mut Backend<'_>,
) -> Result<Picture, String> {
    let source = Guarded::source(plan.source(), picture, memory);
    let mut output = Guarded::output(plan.output(), memory.output);
    backend(plan, source.view(), output.view_mut()).map_err(|error| error.to_string())?;
    output.picture()
}

pub(super) fn compare(
    job: &Job,
    name: char,
    got: &Samples,
    expected: &Expected,
) -> Result<(), String> {
    let exact = &expected.exact;
    let converts_space = !expected.near.is_empty();
    if (got.width, got.height) != (exact.width, exact.height) {
        return Err(format!(
            "{name} is {}x{}, not {}x{}",
            got.width, got.height, exact.width, exact.height
        ));
    }
    let [_, std] = job.statistics_of(name);
    let storage = Storage::of(job.output);
    let float_tolerance = FLOAT_TOLERANCE * job.magnitude.unwrap_or(1.0) / std.abs();
    let tolerance = |exact: f64| match storage.number {
        Number::Integer if converts_space => {
            CODE_TOLERANCE * f64::from(1 << storage.depth_of(name).saturating_sub(DEEPEST_TRANSFER))
        }
        Number::Integer => CODE_TOLERANCE,
        Number::BFloat => float_tolerance + BFLOAT_ROUNDING * exact.abs(),
        Number::Half | Number::Float => float_tolerance,
    };
    let dither = reference::dither(job, name);
    let mut farther = 0;
    let mut total = 0.0;
    for (i, (&got, &exact_value)) in got.values.iter().zip(&exact.values).enumerate() {
        let x = i % exact.width;
        let y = i / exact.width;
        let visibility = expected.visibility.values[i];
        let near = || expected.near.iter().map(|near| near.values[i]);
        let (low, high) = (
            near().fold(exact_value, f64::min),
            near().fold(exact_value, f64::max),
        );
        if got.is_nan() || (low - got).max(got - high) * visibility > tolerance(exact_value) {
            return Err(format!(
                "{name} at ({x}, {y}) is {got}, not {exact_value:.4}"
            ));
        }
        farther += usize::from((got - exact_value - dither(x, y)).abs() * visibility > 0.5001);
        total += (got - exact_value).abs() * visibility / tolerance(exact_value);
    }
    let count = exact.values.len();
    let mean = total / count as f64;
    match converts_space {
        _ if count < ENOUGH_SAMPLES => Ok(()),
        true if mean >= MEAN_TRANSFER_TOLERANCE => {
            Err(format!("{name} is off by {mean:.3} on average"))
        }
        false if !job.output.is_float() && farther * 10 >= count => Err(format!(
            "{farther} of {count} samples of {name} went to the farther code"
        )),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::cpu;
    use crate::{HostPlane, PixelFormat};

    /// Checks the CPU back end, with `spoil` applied to the first plane that it makes.
    fn check_spoiled(job: Job, spoil: fn(HostPlane<&mut [u8]>)) {
        check(&job, Memory::ALIGNED, &mut |plan, source, mut output| {
            let desc = *output.desc();
            cpu(
                plan,
                source,
                crate::HostFrameMut::from_planes(&desc, output.planes_mut())?,
            )?;
            spoil(output.planes_mut().next().unwrap());
            Ok(())
        });
    }

    #[test]
    #[should_panic(expected = "y at (3, 2) is")]
    fn one_wrong_code_is_found() {
        let job = Job::new(PixelFormat::NV12, 9, 7);
        check_spoiled(job, |plane| plane.bytes[2 * plane.pitch_bytes + 3] ^= 1);
    }

    #[test]
    #[should_panic(expected = "byte 9 of row 0 is outside plane 0")]
    fn written_padding_is_found() {
        check_spoiled(Job::new(PixelFormat::NV12, 9, 7), |plane| {
            plane.bytes[9] = 0
        });
    }

    #[test]
    #[should_panic(expected = "y at (0, 0) has stray bits")]
    fn stray_bits_are_found() {
        check_spoiled(Job::new(PixelFormat::P010LE, 9, 7), |plane| {
            plane.bytes[0] |= 1
        });
    }

    #[test]
    #[should_panic(expected = "went to the farther code")]
    fn rounding_down_is_found() {
        let job = Job::new(PixelFormat::GRAY, 64, 64).scale(50, 50);
        let expected = &reference::expected(&job, &Picture::noise(&job.desc(), 1))[&'y'];
        let exact = &expected.exact;
        let floors = Samples::from_fn([50, 50], |x, y| (exact.at(x, y) + 0.01).floor());
        compare(&job, 'y', &floors, expected).unwrap();
    }
}
