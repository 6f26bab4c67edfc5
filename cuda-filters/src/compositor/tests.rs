//! Layers: on the CPU, through the kernel that is built for the host, and on a GPU.

use super::*;
use crate::gpu::tests::host::{Host, SMALL_CARD};
use crate::gpu::tests::{stream, take_only_launches};
use crate::testing::layers::{self, LayerBackend, LayerCase};
use crate::testing::{Batch, Case, Job, in_parallel};
use crate::{
    ColorTags, HostFrameMut, Matrix, PixelFormat as F, Place, Primaries, Rect, Region, Size,
    Transfer, Turn,
};

type Backend<'a> = dyn Fn(HostFrameMut<'_>, &[Layer<'_>]) -> Result<()> + Sync + 'a;

fn check(cases: &[LayerCase], backend: &LayerBackend<'_>) {
    in_parallel(cases, |case| case.check(backend));
}

fn on_cpu(canvas: HostFrameMut<'_>, layers: &[Layer<'_>]) -> Result<()> {
    Compositor::new().run(canvas, layers)
}

/// The compositor uploads the layers.
fn on_gpu(has_compiler: bool) -> Box<Backend<'static>> {
    Box::new(move |mut canvas, layers| {
        let stream = &stream();
        let compositor = Compositor::new();
        if !has_compiler {
            let gpu = Gpu::new(stream.context())?.without_compiler();
            let kernels = Cache::new(KEPT_KINDS);
            compositor
                .gpus
                .get_or_make(stream.context(), || Ok(Arc::new(OnGpu { gpu, kernels })))?;
        }
        let mut frame = DeviceFrame::new(stream, canvas.desc())?;
        frame.upload(stream, canvas.as_ref())?;
        compositor.run(frame.view_mut(stream)?, layers)?;
        frame.download(stream, canvas.reborrow())
    })
}

#[test]
fn layers_match_the_reference_on_the_cpu() {
    let cases = [layers::unscaled(), layers::scaled()].concat();
    check(&cases, &|canvas, layer| on_cpu(canvas, &[layer]));
    check_mosaics(&on_cpu);
}

#[test]
fn layers_match_the_reference_on_the_host() {
    for has_compiler in [true, false] {
        check(&layers::unscaled(), &*on_host(has_compiler));
    }
}

/// For layers that need no copy.
fn on_host(has_compiler: bool) -> Box<LayerBackend<'static>> {
    Box::new(move |mut canvas, layer| {
        let layer = layer.placed_on(canvas.desc())?.unwrap();
        let FrameRef::Host(source) = layer.source else {
            unreachable!("the tables' layers are on the host");
        };
        let kind = BlendKind::of(canvas.desc(), source.desc());
        let mut host = Host::new(SMALL_CARD);
        if !has_compiler {
            host = host.without_compiler();
        }
        let geometry = layer.geometry(canvas.desc());
        let frames = [host.source(source), host.output(&mut canvas)];
        BlendKernel::new(kind, &kind.pass()?).run(&host, &host, &geometry, frames[0], frames[1])
    })
}

#[test]
#[ignore = "needs a GPU"]
fn layers_match_the_reference_on_gpu() {
    let cases = [layers::unscaled(), layers::scaled()].concat();
    check(&cases, &|canvas, layer| on_gpu(true)(canvas, &[layer]));
    check(&layers::unscaled(), &|canvas, layer| {
        on_gpu(false)(canvas, &[layer])
    });
    check_mosaics(&on_gpu(true));
    check_order(&on_gpu(true));
}

/// Opaque layers on the chroma grid are regions. The last one overhangs the canvas.
fn check_mosaics(backend: &Backend<'_>) {
    let sources = [
        (F::NV12, 96, 54),
        (F::YUYV422, 40, 30),
        (F::NV12, 20, 16),
        (F::RGB24, 33, 21),
    ];
    let sources = sources.map(|(format, width, height)| Job::new(format, width, height));
    let cells = [
        (0, 0, 30, 20),
        (30, 0, 31, 20),
        (2, 20, 20, 16),
        (40, 24, 30, 22),
    ];
    let screen = Size::new(61, 37);
    let places = cells.map(|(x, y, width, height)| {
        let rect = Rect::new(
            x,
            y,
            width.min(screen.width - x),
            height.min(screen.height - y),
        );
        Place::new(screen)
            .with_rect(rect)
            .with_picture(Size::new(width, height), [0, 0])
    });
    for format in [F::NV12, F::P010LE, F::BGRA] {
        let regions = sources
            .iter()
            .zip(0..)
            .map(|(source, index)| Region::whole(index, &source.desc()));
        let batch = Batch::new(
            Job::new(format, screen.width, screen.height),
            &sources,
            regions,
        );
        batch.check_placed(&places, &mut |_, sources, _, places, output| {
            let layers = sources
                .iter()
                .zip(cells)
                .map(|(&source, (x, y, width, height))| {
                    Layer::new(source)
                        .at(x as i32, y as i32)
                        .with_size(Size::new(width, height))
                });
            let desc = FrameDesc::new(format, screen.width, screen.height)?;
            let canvas = HostFrameMut::from_packed(&desc, &mut output[..places.output_bytes()])?;
            backend(canvas, &Vec::from_iter(layers))
        });
    }
}

#[test]
#[ignore = "needs a GPU"]
fn a_grid_of_like_cameras_matches_the_reference_on_gpu() {
    let stream = &stream();
    let cameras = [Job::new(F::YUV420P, 96, 54); 5];
    let screen = Size::new(130, 50);
    let corners = [(0, 0), (42, 0), (88, 2), (6, 26), (48, 26)];
    let places = corners.map(|(x, y)| Place::new(screen).with_rect(Rect::new(x, y, 42, 24)));
    for format in [F::NV12, F::RGB24] {
        let regions = (0..cameras.len()).map(|index| Region::whole(index, &cameras[0].desc()));
        let batch = Batch::new(
            Job::new(format, screen.width, screen.height),
            &cameras,
            regions,
        );
        batch.check_placed(&places, &mut |_, sources, _, places, output| {
            let mut frames = Vec::new();
            for &source in sources {
                let mut frame = DeviceFrame::new(stream, source.desc())?;
                frame.upload(stream, source)?;
                frames.push(frame);
            }
            let mut layers = Vec::new();
            for (frame, (x, y)) in frames.iter().zip(corners) {
                layers.push(
                    Layer::new(frame.view(stream)?)
                        .at(x as i32, y as i32)
                        .with_size(Size::new(42, 24)),
                );
            }
            let desc = FrameDesc::new(format, screen.width, screen.height)?;
            let canvas = HostFrameMut::from_packed(&desc, &mut output[..places.output_bytes()])?;
            let mut frame = DeviceFrame::new(stream, &desc)?;
            frame.upload(stream, canvas.as_ref())?;
            let compositor = Compositor::new();
            compositor.run(frame.view_mut(stream)?, &layers)?;
            assert!(compositor.grids.find_map(|_| Some(())).is_some());
            frame.download(stream, canvas)
        });
    }
}

fn flat(format: F, width: u32, height: u32, pixel: &[u8]) -> HostFrame {
    let desc = FrameDesc::new(format, width, height).unwrap();
    HostFrame::from_packed(&desc, pixel.repeat((width * height) as usize)).unwrap()
}

fn check_order(backend: &Backend<'_>) {
    let [dark, mid, light] = [10, 100, 200].map(|gray| flat(F::GRAY, 3, 1, &[gray]));
    let mut canvas = flat(F::GRAY, 7, 1, &[0]);
    let layers = [
        Layer::new(dark.view()),
        Layer::new(mid.view()).at(2, 0),
        Layer::new(light.view()).at(3, 0).with_opacity(0.5),
        Layer::new(dark.view())
            .with_crop(Rect::new(0, 0, 1, 1))
            .at(4, 0),
        Layer::new(light.view()).at(i32::MAX, i32::MIN),
        Layer::new(light.view()).with_opacity(0.0),
    ];
    backend(canvas.view_mut(), &layers).unwrap();
    assert_eq!(canvas.as_bytes(), [10, 10, 100, 150, 10, 100, 0]);
}

#[test]
fn later_layers_lie_on_top() {
    check_order(&on_cpu);
}

#[test]
fn sdr_keeps_its_coded_values_and_is_203_nits_on_hdr() -> Result<()> {
    let hdr = ColorTags::default().with_matrix(Matrix::Bt2020);
    for (tags, gray, luma) in [
        (
            ColorTags::default().with_transfer(Transfer::BT709),
            51,
            64 + 175,
        ),
        (hdr.with_transfer(Transfer::PQ), 255, 573),
        (hdr.with_transfer(Transfer::HLG), 255, 721),
    ] {
        for logo in [
            flat(F::RGBA, 2, 2, &[gray, gray, gray, 255]),
            flat(F::GRAY, 2, 2, &[gray]),
        ] {
            let mut canvas =
                HostFrame::new(&FrameDesc::new(F::YUV420P10LE, 2, 2)?.with_tags(tags))?;
            on_cpu(canvas.view_mut(), &[Layer::new(logo.view())])?;
            let samples: Vec<u16> = bytemuck::pod_collect_to_vec(canvas.as_bytes());
            assert_eq!(samples, [luma, luma, luma, luma, 512, 512], "{tags:?}");
        }
    }
    Ok(())
}

#[test]
fn a_refused_layer_leaves_the_canvas_as_it_is() -> Result<()> {
    let logo = Case::new(Job::new(F::RGBA, 8, 6), 1).source();
    let good = Layer::new(logo.view());
    let odd_tags = ColorTags::default()
        .with_primaries(Primaries::BT2020)
        .with_transfer(Transfer(9));
    for (layer, words) in [
        (good.with_opacity(1.5), "opacity is 1.5"),
        (good.with_opacity(f32::NAN), "opacity is NaN"),
        (good.with_crop(Rect::new(4, 0, 5, 1)), "cannot crop"),
        (good.with_size(Size::new(0, 1)), "a width of 0"),
        (
            Layer::new(logo.view().with_tags(odd_tags)),
            "cannot convert the transfer",
        ),
    ] {
        let mut canvas = flat(F::RGB24, 8, 8, &[7; 3]);
        let error = on_cpu(canvas.view_mut(), &[good, layer]).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(canvas.as_bytes(), [7; 192]);
    }
    let mut turned = HostFrame::new(&FrameDesc::new(F::GRAY, 8, 8)?.with_turn(Some(Turn::Clock)))?;
    assert!(matches!(
        on_cpu(turned.view_mut(), &[good]),
        Err(Error::TurnedCanvas)
    ));
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn a_mosaic_takes_a_launch_for_each_format_and_a_logo_one_more() -> Result<()> {
    let fake = fake_driver::FakeDriver::new();
    let stream = &cuda_core::Stream::new(&fake.context())?;
    let frame =
        |format, width, height| DeviceFrame::new(stream, &FrameDesc::new(format, width, height)?);
    let cameras = [
        frame(F::NV12, 1920, 1080)?,
        frame(F::YUYV422, 640, 480)?,
        frame(F::NV12, 1280, 720)?,
    ];
    let logo = frame(F::RGBA, 100, 40)?;
    let mut screen = frame(F::NV12, 3840, 2160)?;
    let mut layers = Vec::new();
    for cell in 0..16 {
        let layer = Layer::new(cameras[cell as usize % 3].view(stream)?);
        layers.push(
            layer
                .at(cell % 4 * 960, cell / 4 * 540)
                .with_size(Size::new(960, 540)),
        );
    }
    layers.push(Layer::new(logo.view(stream)?).at(33, 17));
    let compositor = Compositor::new();
    compositor.run(screen.view_mut(stream)?, &layers)?;
    fake.take_calls();
    fake.take_launches();
    compositor.run(screen.view_mut(stream)?, &layers)?;
    assert_eq!(
        take_only_launches(&fake),
        ["resample_regions", "resample_regions", "blend_layer"]
    );

    let alike = Vec::from_iter(layers[..16].iter().copied().step_by(3));
    compositor.run(screen.view_mut(stream)?, &alike)?;
    let launched = Vec::from_iter(fake.take_launches().into_iter().map(|launch| launch.kernel));
    assert_eq!(launched, ["resample_on_tensor_cores"]);
    Ok(())
}
