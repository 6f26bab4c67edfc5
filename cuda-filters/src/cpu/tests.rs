//! The shared tests, and what only this back end promises.

use crate::testing::{Job, Memory, backend_tests, check, check_random, cpu};
use crate::{CpuFilter, Error, FrameDesc, HostFrame, PixelFormat as F, Rect};

backend_tests!(cpu);

#[test]
fn many_more_random_jobs_match_the_reference() {
    check_random(1000..3000, 70, &mut cpu);
    check_random(3000..3100, 600, &mut cpu);
}

#[test]
fn one_filter_follows_crops_there_and_back() {
    let job = Job::new(F::NV12, 96, 80)
        .visible(0, 0, 64, 48)
        .scale(40, 30);
    let mut filter = CpuFilter::new(&job.plan()).unwrap();
    for job in [job, job.shown(7, 3, 80, 60), job.shown(1, 1, 9, 9), job] {
        check(&job, Memory::ODD, &mut |_, source, output| {
            filter.run(source, output)
        });
    }
}

#[test]
fn frames_that_do_not_fit_the_plan_are_refused() {
    let job = Job::new(F::NV12, 64, 48).crop(8, 8, 32, 32);
    let mut filter = CpuFilter::new(&job.plan()).unwrap();
    let frame = |format, width, height| {
        HostFrame::new(&FrameDesc::new(format, width, height).unwrap()).unwrap()
    };
    let (mut source, mut output) = (frame(F::NV12, 64, 48), frame(F::NV12, 32, 32));

    let error = filter.run(frame(F::NV21, 64, 48).view(), output.view_mut());
    assert!(matches!(
        error,
        Err(Error::WrongFrame { role: "source", .. })
    ));
    let error = filter.run(source.view(), frame(F::NV12, 32, 30).view_mut());
    assert!(matches!(
        error,
        Err(Error::WrongFrame { role: "output", .. })
    ));
    source.set_crop(Rect::new(0, 0, 39, 48)).unwrap();
    let error = filter.run(source.view(), output.view_mut());
    assert!(matches!(error, Err(Error::Crop { .. })));

    source.set_crop(Rect::new(0, 0, 40, 48)).unwrap();
    filter.run(source.view(), output.view_mut()).unwrap();
}
