//! A colour matrix for each slot: on the CPU, through the kernels that are built for the host, and on a GPU.

use cuda_core::DeviceBuffer;

use super::host::{Host, OLD_CARD, SMALL_CARD};
use super::on_gpu::stream;
use super::regions::run_work;
use crate::gpu::kernel::JobRecipe;
use crate::gpu::{FrameAddresses, RegionRows, SlotOutput, Work};
use crate::testing::{Case, Job};
use crate::{
    Color, Fit, HostFrameRef, PixelFormat as F, Region, RegionFilter, Resampler, Result, Slots,
    Standardize,
};

type Matrix = [[f32; 4]; 3];
type Backend<'a> =
    dyn Fn(&Slots, &[HostFrameRef<'_>], &[Region], &[Matrix], &mut [u8]) -> Result<()> + 'a;

const SIDE: usize = 20;
/// The letterbox has so many rows of padding above the picture, and as many below.
const BAR: usize = 5;

/// Holds the result against the matrices times the plain result, which the reference covers elsewhere.
fn check(backend: &Backend<'_>) {
    let frames = [F::RGB24, F::BGR0].map(|format| Case::new(Job::new(format, 48, 24), 1).source());
    let sources = frames.each_ref().map(|frame| frame.view());
    let regions = Vec::from_iter((0..9).map(|n| Region::whole(n % 3 % 2, frames[0].desc())));
    let mut random = fastrand::Rng::with_seed(1);
    let mut matrix = || -> Matrix {
        let mut entry = |is_diagonal| f32::from(is_diagonal) + random.f32() - 0.5;
        std::array::from_fn(|c| std::array::from_fn(|k| entry(c == k)))
    };
    let matrices = Vec::from_iter(regions.iter().map(|_| matrix()));
    let slots = |format| {
        Slots::new(format, SIDE as u32, SIDE as u32)
            .with_fit(Fit::Letterbox)
            .with_resampler(Resampler::BILINEAR)
            .with_pad_color(Color::rgb(51, 51, 51))
    };
    let mut plain = vec![[0_f32; 3]; regions.len() * SIDE * SIDE];
    let filter = RegionFilter::new(&slots(F::RGBF32LE)).unwrap();
    filter.run_on_cpu(&sources, &regions, &mut plain).unwrap();
    let expected = |pixel: usize, c: usize| {
        let [red, green, blue] = plain[pixel];
        let row = matrices[pixel / (SIDE * SIDE)][c];
        if !(BAR..SIDE - BAR).contains(&(pixel / SIDE % SIDE)) {
            return 0.2;
        }
        (row[0] * red + row[1] * green + row[2] * blue + row[3]).clamp(0.0, 1.0)
    };

    let mut floats = vec![0_f32; 3 * plain.len()];
    let halved = Standardize {
        mean: [0.5; 3],
        std: [2.0; 3],
    };
    let standardized = slots(F::RGBF32LE).with_standardize(halved);
    let batch = bytemuck::cast_slice_mut(&mut floats);
    backend(&standardized, &sources, &regions, &matrices, batch).unwrap();
    let mut bytes = vec![0; 4 * plain.len()];
    backend(&slots(F::ABGR), &sources, &regions, &matrices, &mut bytes).unwrap();
    for (pixel, c) in itertools::iproduct!(0..plain.len(), 0..3) {
        let exact = expected(pixel, c);
        let float = floats[3 * pixel + c] * 2.0 + 0.5;
        assert!(
            (float - exact).abs() < 0.003,
            "{pixel}: {float}, not {exact}"
        );
        let byte = f32::from(bytes[4 * pixel + 3 - c]);
        assert!(
            (byte - exact * 255.0).abs() < 1.0,
            "{pixel}: {byte}, not {exact}"
        );
        assert_eq!(bytes[4 * pixel], 255);
    }
}

#[test]
fn each_slot_has_its_matrix_on_the_cpu() {
    check(&|slots, sources, regions, matrices, batch| {
        RegionFilter::new(slots)?.run_on_cpu_with_colors(sources, regions, matrices, batch)
    });
}

#[test]
fn each_slot_has_its_matrix_on_the_host() {
    for (hardware, has_compiler, is_list_on_device) in [
        (SMALL_CARD, true, false),
        (SMALL_CARD, true, true),
        (OLD_CARD, true, false),
        (OLD_CARD, false, true),
    ] {
        check(&|slots, sources, regions, matrices, batch| {
            let mut host = Host::new(hardware);
            if !has_compiler {
                host = host.without_compiler();
            }
            let output = SlotOutput {
                first_slot: FrameAddresses::packed(&slots.desc()?, host.writable(batch)),
                colors: Some(host.readable(matrices)),
            };
            let row = |region: &Region| [region.source as f32].into_iter().chain(region.edges);
            let boxes = Vec::from_iter(regions.iter().flat_map(row));
            let rows = RegionRows {
                boxes: host.readable(&boxes),
                flips: None,
                has_transposes: false,
                count: regions.len(),
            };
            let work = if is_list_on_device {
                Work::Rows { rows, output }
            } else {
                Work::Slots { regions, output }
            };
            let few = JobRecipe::params_bytes_for(2);
            run_work(&mut host, few, sources.len(), slots, sources, work)
        });
    }
}

#[test]
#[ignore = "needs a GPU"]
fn each_slot_has_its_matrix_on_gpu() {
    let stream = &stream();
    check(&|slots, sources, regions, matrices, batch| {
        let colors = DeviceBuffer::from_slice(stream, matrices.as_flattened().as_flattened())?;
        let mut tensor = DeviceBuffer::from_slice(stream, batch)?;
        let output = tensor.view_mut(stream)?;
        RegionFilter::new(slots)?.run_with_colors(
            stream,
            sources,
            regions,
            colors.view(stream)?,
            output,
        )?;
        batch.copy_from_slice(&tensor.to_vec(stream)?);
        Ok(())
    });
}

#[test]
fn matrices_need_rgb_slots_and_a_region_each() {
    let frame = Case::new(Job::new(F::RGB24, 8, 8), 1).source();
    let regions = [Region::whole(0, frame.desc())];
    for (format, count, words) in [
        (F::GRAY, 1, "full-range RGB, not gray"),
        (F::RGB24, 2, "need 12 floats of colour matrices, but 24"),
    ] {
        let filter = RegionFilter::new(&Slots::new(format, 4, 4)).unwrap();
        let matrices = vec![[[0.0; 4]; 3]; count];
        let outcome =
            filter.run_on_cpu_with_colors(&[frame.view()], &regions, &matrices, &mut [0_u8; 48]);
        let error = outcome.unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}
