//! What a converter asks of the driver, and what it keeps there.

use cuda_core::{Context, Stream};
use fake_driver::{FakeDriver, Live};

use super::on_gpu::{MIXES, run_mixed};
use super::{LETTERBOX, letterboxes};
use crate::KernelKind::{self, Regions, TensorCore, TwoStep};
use crate::cache::KEPT_CONTEXTS;
use crate::converter::gpu::KEPT_WORKSPACES;
use crate::converter::plans::KEPT_PLANS;
use crate::gpu::tests::assert_only_launches;
use crate::{
    Backend, Converter, DeviceFrame, Error, FrameDesc, HostFrame, PixelFormat as F, Ratio, Rect,
    Result,
};

const SCALE: &str = "scale=320:180";
/// For a whole frame, this takes both tables and scratch memory.
const STEEP_SCALE: &str = "scale=16:10";

struct Rig {
    converter: Converter,
    stream: Stream,
    fake: FakeDriver,
}

impl Rig {
    fn new(chain: &str) -> Self {
        let fake = FakeDriver::new();
        Self {
            converter: Converter::parse(chain, Backend::Gpu(fake.context())).unwrap(),
            stream: Stream::new(&fake.context()).unwrap(),
            fake,
        }
    }

    /// Converts a frame on `stream`, and returns the entry point of each launch.
    fn convert_on(&self, stream: &Stream, source: &FrameDesc) -> Vec<String> {
        let frame = DeviceFrame::new(stream, source).unwrap();
        let made = self
            .converter
            .convert_on_device(frame.view(stream).unwrap());
        assert_eq!(
            made.unwrap().desc(),
            self.converter.plan(source).unwrap().output()
        );
        Vec::from_iter(
            self.fake
                .take_launches()
                .into_iter()
                .map(|launch| launch.kernel),
        )
    }

    #[track_caller]
    fn assert_takes(&self, kernel: KernelKind, source: &FrameDesc) {
        let launched = self.convert_on(&self.stream, source);
        assert_eq!(launched, [kernel.entry_point()], "{source:?}");
    }

    #[track_caller]
    fn assert_only_launches(&self, kernels: &[KernelKind], source: &FrameDesc) {
        let stream = &self.stream;
        let plan = self.converter.plan(source).unwrap();
        let source = DeviceFrame::new(stream, source).unwrap();
        let mut output = DeviceFrame::new(stream, plan.output()).unwrap();
        assert_only_launches(&self.fake, kernels, || {
            self.converter
                .run(source.view(stream)?, output.view_mut(stream)?)
        });
    }
}

fn whole() -> FrameDesc {
    FrameDesc::new(F::NV12, 640, 368).unwrap()
}

fn showing(x: u32, y: u32, width: u32, height: u32) -> FrameDesc {
    whole().with_crop(Rect::new(x, y, width, height)).unwrap()
}

/// Each is another description, but all take the same kernel.
fn many_descriptions() -> impl Iterator<Item = FrameDesc> {
    (1..).map(|width| whole().with_sample_aspect(Ratio::new(width, 1)))
}

#[test]
fn a_known_description_only_launches() {
    for (chain, kernels) in [(SCALE, &[TensorCore][..]), (STEEP_SCALE, &[TwoStep; 2])] {
        let rig = Rig::new(chain);
        let sources = [whole(), showing(0, 0, 640, 360)];
        for source in &sources {
            rig.convert_on(&rig.stream, source);
        }
        for source in &sources {
            rig.assert_only_launches(kernels, source);
        }
    }
}

#[test]
fn a_moving_crop_only_launches_even_where_it_touches_the_corner() {
    let rig = Rig::new(SCALE);
    // It is planned once for each place among the chroma samples and the fields.
    for n in 0..16 {
        rig.assert_takes(Regions, &showing(20 + n % 4, 8 + n / 4, 600, 340));
    }
    for n in 0..3 * KEPT_PLANS as u32 {
        rig.converter
            .plan(&showing(n % 32, 4 + n / 32, 600, 340))
            .unwrap();
    }
    for n in 0..28 {
        rig.assert_only_launches(&[Regions], &showing(n, n, 600, 340));
    }
}

#[test]
fn a_zoom_from_the_corner_neither_compiles_nor_makes_tables() {
    let rig = Rig::new(SCALE);
    // Only its first size is taken for a decoder's.
    rig.assert_takes(TensorCore, &showing(0, 0, 638, 366));
    rig.assert_takes(Regions, &showing(0, 0, 636, 364));
    let live = rig.fake.live();
    for n in 0..50 {
        rig.assert_takes(Regions, &showing(0, 0, 635 - 9 * n, 363 - 5 * n));
        assert_eq!(rig.fake.live(), live);
    }
}

#[test]
fn a_zoom_pushes_no_steady_description_out() {
    let rig = Rig::new(SCALE);
    let steady = [whole(), showing(0, 0, 640, 360)];
    for source in &steady {
        rig.assert_takes(TensorCore, source);
    }
    for n in 0..3 * KEPT_PLANS as u32 {
        rig.assert_takes(Regions, &showing(n, n, 600 - 2 * n, 360 - 2 * n));
    }
    for source in &steady {
        rig.assert_only_launches(&[TensorCore], source);
    }
}

#[test]
fn only_a_crop_that_may_hide_padding_counts_as_steady() {
    for (kernel, source) in [
        (TensorCore, showing(0, 0, 640 - 127, 368 - 127)),
        (Regions, showing(0, 0, 640 - 128, 368)),
        (Regions, showing(0, 0, 640, 368 - 128)),
        (Regions, showing(0, 4, 640, 360)),
    ] {
        Rig::new(SCALE).assert_takes(kernel, &source);
    }
}

#[test]
fn varied_sizes_neither_compile_nor_make_tables() -> Result<()> {
    let mut rig = Rig::new(SCALE);
    rig.converter = rig.converter.with_varied_sizes();
    rig.assert_takes(Regions, &whole());
    let live = rig.fake.live();
    for n in 1..50 {
        rig.assert_takes(Regions, &FrameDesc::new(F::NV12, 23 * n, 700 - 13 * n)?);
        assert_eq!(rig.fake.live(), live);
    }
    Ok(())
}

#[test]
fn a_prepared_crop_takes_the_fastest_kernel_and_only_launches() -> Result<()> {
    let mut rig = Rig::new(SCALE);
    let source = showing(101, 41, 400, 300);
    rig.converter = rig.converter.with_varied_sizes();
    assert_eq!(rig.converter.prepare(&rig.stream, &source)?, [TensorCore]);
    rig.assert_only_launches(&[TensorCore], &source);
    rig.assert_takes(Regions, &showing(105, 41, 400, 300));
    Ok(())
}

#[test]
fn what_was_prepared_outlasts_other_descriptions_streams_and_contexts() -> Result<()> {
    let rig = Rig::new(STEEP_SCALE);
    let context = rig.stream.context();
    rig.converter.prepare(&rig.stream, &whole())?;

    // A larger frame needs more scratch memory, but must not free that of the prepared one.
    let before = rig.fake.live().device_allocations;
    rig.convert_on(&rig.stream, &FrameDesc::new(F::NV12, 1280, 736)?);
    assert_eq!(rig.fake.live().device_allocations, before + 2);

    let streams = [(); KEPT_WORKSPACES + 1].map(|()| Stream::new(context).unwrap());
    let sources = many_descriptions().take(KEPT_PLANS + 1);
    for (source, stream) in sources.zip(streams.iter().cycle()) {
        rig.convert_on(stream, &source);
    }
    rig.fake.set_device_count(KEPT_CONTEXTS + 1);
    for ordinal in 1..=KEPT_CONTEXTS {
        let other = Context::primary(&rig.fake.driver().device(ordinal)?)?;
        rig.convert_on(&Stream::new(&other)?, &whole());
    }
    rig.assert_only_launches(&[TwoStep; 2], &whole());
    Ok(())
}

#[test]
fn device_memory_stops_growing_however_many_descriptions_and_streams_come() {
    let rig = Rig::new(STEEP_SCALE);
    let streams = [(); 3 * KEPT_WORKSPACES].map(|()| Stream::new(rig.stream.context()).unwrap());
    let sources = many_descriptions().take(3 * KEPT_PLANS);
    for (source, stream) in sources.zip(streams.iter().cycle()) {
        rig.convert_on(stream, &source);
    }
    let kept = rig.fake.live().device_allocations;
    assert_eq!(kept, KEPT_PLANS + KEPT_WORKSPACES);

    drop((rig.converter, rig.stream, streams));
    assert_eq!(rig.fake.live(), Live::default());
}

#[test]
fn a_letterbox_follows_a_changed_crop() -> Result<()> {
    let Rig {
        converter, stream, ..
    } = &Rig::new(LETTERBOX);
    for job in letterboxes() {
        let on_gpu = converter.on_gpu(stream.context(), &job.desc(), 1)?;
        let mapping = on_gpu.placement.plan().mapping_for(job.desc().crop())?;
        assert_eq!(mapping, job.plan().mapping());
    }
    Ok(())
}

#[test]
fn each_mix_of_host_and_device_frames_is_one_launch_and_keeps_no_frame() -> Result<()> {
    let Rig {
        converter,
        stream,
        fake,
    } = &Rig::new(SCALE);
    let source = HostFrame::new(&whole())?;
    let mut output = HostFrame::new(converter.plan(&whole())?.output())?;
    for mix in MIXES {
        run_mixed(converter, stream, mix, source.view(), output.view_mut())?;
        assert_eq!(fake.take_launches().len(), 1, "{mix:?}");
        assert_eq!(fake.live().device_allocations, 1, "only the tables stay");
    }
    Ok(())
}

#[test]
fn a_wrong_output_is_refused_and_launches_nothing() -> Result<()> {
    let Rig {
        converter,
        stream,
        fake,
    } = &Rig::new(SCALE);
    let source = HostFrame::new(&whole())?;
    let mut output = HostFrame::new(&FrameDesc::new(F::NV12, 320, 178)?)?;
    for mix in MIXES {
        let outcome = run_mixed(converter, stream, mix, source.view(), output.view_mut());
        assert!(
            matches!(outcome, Err(Error::WrongFrame { role: "output", .. })),
            "{mix:?}"
        );
    }

    let other = &Stream::new(stream.context())?;
    let source = DeviceFrame::new(stream, &whole())?;
    let mut output = DeviceFrame::new(other, converter.plan(&whole())?.output())?;
    let outcome = converter.run(source.view(stream)?, output.view_mut(other)?);
    assert!(matches!(
        outcome,
        Err(Error::Cuda(cuda_core::Error::WrongStream))
    ));
    assert_eq!(fake.take_launches(), []);
    Ok(())
}
