//! What the deinterlacer makes on the CPU, and that its kernel gives the same bytes.

use itertools::iproduct;

use super::*;
use crate::gpu::tests::host::{Host, SMALL_CARD};
use crate::gpu::tests::stream;
use crate::testing::{Case, Job};
use crate::{DeviceFrame, HostFrame, PixelFormat as F};

type Frames<'a> = (Option<&'a HostFrame>, &'a HostFrame, Option<&'a HostFrame>);

fn on_cpu((previous, current, next): Frames<'_>, field: Field) -> Result<HostFrame> {
    let mut output = HostFrame::new(&Deinterlacer::output(current.desc()))?;
    let [previous, next] = [previous, next].map(|frame| frame.map(|frame| frame.view().into()));
    Deinterlacer::new().run(
        previous,
        current.view().into(),
        next,
        field,
        output.view_mut(),
    )?;
    Ok(output)
}

/// Holds `backend` against the CPU, on noise of awkward sizes and on the extremes of 16 bits.
fn check_same_bytes(backend: impl Fn(Frames<'_>, Field) -> Result<HostFrame>) {
    let formats = [
        F::NV12,
        F::P010LE,
        F::YUV420P10LE,
        F::YUYV422,
        F::RGB24,
        F::GRAY16LE,
    ];
    let sizes = [(1, 1), (3, 2), (8, 3), (37, 19), (520, 6)];
    for (index, (format, (width, height))) in iproduct!(formats, sizes).enumerate() {
        let order = [FieldOrder::TopFirst, FieldOrder::BottomFirst][index % 2];
        let job = Job::new(format, width, height).fields(order);
        let mut frames = [1, 2, 3].map(|seed| Case::new(job, seed).source());
        if format == F::GRAY16LE {
            let words = frames
                .iter_mut()
                .flat_map(|frame| frame.as_bytes_mut().chunks_mut(2));
            words.for_each(|word| word.fill(if word[0] < 128 { 0 } else { 255 }));
        }
        let [previous, current, next] = &frames;
        let neighbours = iproduct!([Some(previous), None], [Some(next), None]);
        for ((previous, next), field) in iproduct!(neighbours, [Field::First, Field::Second]) {
            let frames = (previous, current, next);
            let made = backend(frames, field).unwrap();
            assert!(
                made.as_bytes() == on_cpu(frames, field).unwrap().as_bytes(),
                "{field:?} {job:?}"
            );
        }
    }
}

#[test]
fn the_kernel_gives_the_same_bytes_on_the_host() {
    check_same_bytes(|(previous, current, next), field| {
        let mut host = Host::new(SMALL_CARD);
        let mut output = HostFrame::new(current.desc())?;
        let addresses = host.output(&mut output.view_mut());
        let mut source = |frame: &HostFrame| host.source(frame.view());
        let plan = FieldPlan::new(
            current.desc(),
            previous.map(&mut source),
            source(current),
            next.map(source),
            field,
        )?;
        FieldKernel::new(&host, &plan)?.run(&host, current.desc(), &plan, addresses)?;
        Ok(output)
    });
}

#[test]
#[ignore = "needs a GPU"]
fn the_kernel_gives_the_same_bytes_on_gpu() {
    let stream = &stream();
    let deinterlacer = Deinterlacer::new();
    let upload = |frame: &HostFrame| {
        let mut uploaded = DeviceFrame::new(stream, frame.desc()).unwrap();
        uploaded.upload(stream, frame.view()).unwrap();
        uploaded
    };
    check_same_bytes(|(previous, current, next), field| {
        let frames = [previous, Some(current), next].map(|frame| frame.map(upload));
        let views = frames.each_ref().map(|frame| {
            frame
                .as_ref()
                .map(|frame| frame.view(stream).unwrap().into())
        });
        let mut made = DeviceFrame::new(stream, current.desc())?;
        deinterlacer.run(
            views[0],
            views[1].unwrap(),
            views[2],
            field,
            made.view_mut(stream)?,
        )?;
        let mut output = HostFrame::new(current.desc())?;
        made.download(stream, output.view_mut())?;
        Ok(output)
    });
}

#[test]
fn a_still_picture_keeps_every_row() -> Result<()> {
    for (format, field) in iproduct!(
        [F::NV12, F::P010LE, F::RGBA64LE],
        [Field::First, Field::Second]
    ) {
        let still =
            &Case::new(Job::new(format, 70, 13).fields(FieldOrder::BottomFirst), 1).source();
        for frames in [
            (Some(still), still, Some(still)),
            (None, still, Some(still)),
            (Some(still), still, None),
        ] {
            assert!(
                on_cpu(frames, field)?.as_bytes() == still.as_bytes(),
                "{format}"
            );
        }
    }
    Ok(())
}

/// A bar moves four pixels with each field. Every row must show it where the chosen field has it.
#[test]
fn a_moving_bar_is_not_combed() -> Result<()> {
    let row_at = |time: usize| {
        Vec::from_iter((0..64).map(|x| {
            if (4 * time..4 * time + 30).contains(&x) {
                200
            } else {
                20
            }
        }))
    };
    for (order, first_row) in [(FieldOrder::TopFirst, 0), (FieldOrder::BottomFirst, 1)] {
        let desc = FrameDesc::new(F::GRAY, 64, 12)?.with_field_order(order);
        let frame = |n: usize| {
            HostFrame::from_packed(
                &desc,
                (0..12)
                    .flat_map(|y| row_at(2 * n + (y + first_row) % 2))
                    .collect(),
            )
        };
        let frames = [frame(0)?, frame(1)?, frame(2)?];
        for (field, time) in [(Field::First, 2), (Field::Second, 3)] {
            for (previous, next) in [(Some(&frames[0]), Some(&frames[2])), (None, None)] {
                let made = on_cpu((previous, &frames[1], next), field)?;
                assert_eq!(
                    made.as_bytes(),
                    row_at(time).repeat(12),
                    "{order:?} {field:?}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn frames_that_it_cannot_take_are_refused() -> Result<()> {
    let frame = |format, width| HostFrame::new(&FrameDesc::new(format, width, 4)?);
    for format in [F::RGBPF16, F::X2RGB10LE] {
        let error = on_cpu((None, &frame(format, 4)?, None), Field::First).unwrap_err();
        assert!(error.to_string().contains("cannot deinterlace"), "{error}");
        assert!(Deinterlacer::check(frame(format, 4)?.desc()).is_err());
    }
    let error = on_cpu(
        (None, &frame(F::NV12, 4)?, Some(&frame(F::NV12, 6)?)),
        Field::First,
    )
    .unwrap_err();
    assert!(
        error.to_string().contains("the next frame is a 6x4"),
        "{error}"
    );
    Ok(())
}
