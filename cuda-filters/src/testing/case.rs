//! A job with one frame of noise, for tests that move the frames themselves.

use std::collections::BTreeMap;

use super::check::compare;
use super::guarded::Guarded;
use super::reference::Expected;
use super::{Job, Memory, Picture, reference};
use crate::{FrameDesc, HostFrame, HostFrameRef};

pub struct Case {
    pub job: Job,
    pub(super) picture: Picture,
}

impl Case {
    /// The noise depends on the source's format, size and magnitude and on `seed`, and on nothing else.
    pub fn new(job: Job, seed: u64) -> Self {
        let picture = job.plain_noise(seed);
        Self { job, picture }
    }

    /// The frame to run the job on.
    pub fn source(&self) -> HostFrame {
        let desc = self.job.desc();
        let frame = Guarded::source(&desc, &self.picture, Memory::TIGHT);
        let planes = frame.view().planes().zip(desc.planes());
        let planes = planes.map(|(plane, size)| &plane.bytes[..size.row_bytes * size.rows]);
        HostFrame::from_packed(&desc, Vec::from_iter(planes).concat()).unwrap()
    }

    /// Panics unless every sample of the packed frame `output` is within the reference's tolerance.
    #[track_caller]
    pub fn assert_made(&self, output: &[u8]) {
        assert_frame_is(
            &self.job,
            output,
            reference::expected(&self.job, &self.picture),
        );
    }
}

/// Panics unless every sample of `output`, which is a packed frame that `job` makes, is as expected.
#[track_caller]
pub(super) fn assert_frame_is(job: &Job, output: &[u8], expected: BTreeMap<char, Expected>) {
    let size = job.output_size();
    let desc = FrameDesc::new(job.output, size.width, size.height).unwrap();
    let packed = HostFrameRef::from_packed(&desc, output).unwrap();
    let frame = Guarded::copy_of(packed, Memory::TIGHT.output);
    if let Err(fault) = compare_frame(job, &frame, expected) {
        panic!("{fault}\n{job:?}");
    }
}

pub(super) fn compare_frame(
    job: &Job,
    frame: &Guarded,
    expected: BTreeMap<char, Expected>,
) -> Result<(), String> {
    let made = frame.picture()?;
    let mut components = expected.into_iter();
    components.try_for_each(|(name, exact)| compare(job, name, &made.0[&name], &exact))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PixelFormat;
    use crate::testing::cpu;

    fn check_with_seeds(made_from: u64, held_against: u64) {
        let job = Job::new(PixelFormat::NV12, 40, 30).scale(16, 16);
        let job = job.visible(3, 5, 21, 9).output(PixelFormat::RGBPF16);
        let plan = job.plan();
        let source = Case::new(job, made_from).source();
        let mut output = HostFrame::new(plan.output()).unwrap();
        cpu(&plan, source.view(), output.view_mut()).unwrap();
        Case::new(job, held_against).assert_made(output.as_bytes());
    }

    #[test]
    fn the_right_output_passes() {
        check_with_seeds(1, 1);
    }

    #[test]
    #[should_panic(expected = "b at (0, 0) is")]
    fn another_frames_output_fails() {
        check_with_seeds(1, 2);
    }
}
