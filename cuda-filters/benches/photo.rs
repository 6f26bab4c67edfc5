//! Times a photo to a model's tensor on one thread of the CPU, beside fast_image_resize.

use std::error::Error;

use criterion::Criterion;
use cuda_filters::{
    Edge, FrameDesc, HostFrame, PixelFormat, Region, RegionFilter, Resampler, Slots, Standardize,
};
use fast_image_resize::images::{Image, ImageRef};
use fast_image_resize::{FilterType, PixelType, ResizeAlg, ResizeOptions, Resizer};

const SIDE: u32 = 224;
const PIXELS: usize = (SIDE * SIDE) as usize;

fn main() -> Result<(), Box<dyn Error>> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1);
    pool.use_current_thread().build_global()?;
    let mut criterion = Criterion::default().configure_from_args();

    for (width, height) in [(500, 375), (1920, 1080), (4032, 3024)] {
        let mut photo = HostFrame::new(&FrameDesc::new(PixelFormat::RGB24, width, height)?)?;
        fastrand::Rng::with_seed(1).fill(photo.as_bytes_mut());
        for (curve, ours, theirs) in [
            ("bilinear", Resampler::BILINEAR, FilterType::Bilinear),
            ("bicubic", Resampler::BICUBIC, FilterType::CatmullRom),
        ] {
            let mut group = criterion.benchmark_group(format!("photo/{width}x{height} {curve}"));
            let mut tensor = vec![0.0_f32; 3 * PIXELS];

            let slots = Slots::new(PixelFormat::RGBPF32, SIDE, SIDE)
                .with_resampler(ours.with_edge(Edge::Drop))
                .with_standardize(Standardize::IMAGENET);
            let filter = RegionFilter::new(&slots)?;
            let whole = [Region::whole(0, photo.desc())];
            group.bench_function("cuframe", |bencher| {
                bencher.iter(|| {
                    filter
                        .run_on_cpu(&[photo.view()], &whole, &mut tensor)
                        .unwrap()
                });
            });

            let source = ImageRef::new(width, height, photo.as_bytes(), PixelType::U8x3)?;
            let mut resizer = Resizer::new();
            let mut resized = Image::new(SIDE, SIDE, PixelType::U8x3);
            let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(theirs));
            group.bench_function("fast_image_resize", |bencher| {
                bencher.iter(|| {
                    resizer.resize(&source, &mut resized, &options).unwrap();
                    standardize(resized.buffer(), &mut tensor);
                });
            });
        }
    }
    criterion.final_summary();
    Ok(())
}

/// Makes planes of floats from packed RGB.
fn standardize(pixels: &[u8], tensor: &mut [f32]) {
    let Standardize { mean, std } = Standardize::IMAGENET;
    for (c, plane) in tensor.chunks_mut(PIXELS).enumerate() {
        let [scale, bias] = [1.0 / 255.0, -mean[c]].map(|value| (value / std[c]) as f32);
        for (value, pixel) in plane.iter_mut().zip(pixels.as_chunks::<3>().0) {
            *value = f32::from(pixel[c]) * scale + bias;
        }
    }
}
