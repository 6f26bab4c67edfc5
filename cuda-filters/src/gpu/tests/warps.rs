//! Warps: on the CPU, through the kernel that is built for the host, and on a GPU.

use cuda_core::DeviceBuffer;

use super::host::{Host, SMALL_CARD};
use super::on_gpu::stream;
use super::regions::with_device_sources;
use crate::gpu::kernel::SMALL_PARAMS_BYTES;
use crate::gpu::{FrameAddresses, SlotQueue, WarpKernel, Warps};
use crate::testing::warps::{WarpBackend, check_all};
use crate::testing::{Case, Job};
use crate::{
    Color, Edge, HostFrameRef, KernelKind, PixelFormat as F, Region, RegionFilter, Resampler,
    Result, Size, Slots, Warp, WarpList,
};

fn on_cpu(
    slots: &Slots,
    sources: &[HostFrameRef<'_>],
    warps: &[Warp],
    batch: &mut [u8],
) -> Result<()> {
    RegionFilter::new(slots)?.warp_on_cpu(sources, warps, batch)
}

/// A list in device memory: its floats, the rows in each matrix, and its sources. It has two rows if it can.
fn listed(warps: &[Warp]) -> (Vec<f32>, usize, Vec<i32>) {
    let is_affine = warps.iter().all(|warp| warp.matrix[2] == [0.0, 0.0, 1.0]);
    let rows = if is_affine { 2 } else { 3 };
    let floats = warps.iter().flat_map(|warp| warp.matrix[..rows].concat());
    let sources = warps.iter().map(|warp| warp.source as i32);
    (
        floats.map(|entry| entry as f32).collect(),
        rows,
        sources.collect(),
    )
}

/// The sources are taken three at a time if the list is in device memory, as when they are uploaded in turns.
fn on_host(is_list_on_device: bool) -> Box<WarpBackend<'static>> {
    Box::new(move |slots, sources, warps, batch| {
        let mut host = Host::new(SMALL_CARD);
        let slot = slots.desc()?;
        let address = host.writable(&mut batch[..warps.len() * slot.packed_bytes()]);
        let (floats, rows, indices) = listed(warps);
        let on_device = Warps::Device {
            matrices: host.readable(&floats),
            rows,
            sources: Some(host.readable(&indices)),
            count: warps.len(),
        };
        let list = if is_list_on_device {
            on_device
        } else {
            Warps::Host(warps)
        };
        let group_length = if is_list_on_device { 3 } else { sources.len() };
        let frames = Vec::from_iter(sources.iter().map(|&source| host.source(source)));
        let source = |index: usize| (sources[index].desc(), frames[index]);
        let kernel_for =
            |kind, _| WarpKernel::new(&host, &slots.pass(kind)?, SMALL_PARAMS_BYTES).map(Box::new);
        for first in (0..sources.len()).step_by(group_length) {
            let group = first..sources.len().min(first + group_length);
            let queue = SlotQueue::new(slots, sources.len(), group, source);
            queue.run_warps(
                &host,
                kernel_for,
                list,
                FrameAddresses::packed(&slot, address),
            )?;
        }
        assert!(host.launched().iter().all(|&kind| kind == KernelKind::Warp));
        Ok(())
    })
}

/// Every second source is uploaded by the filter.
fn on_gpu(is_list_on_device: bool, has_compiler: bool) -> Box<WarpBackend<'static>> {
    Box::new(move |slots, sources, warps, batch| {
        let stream = &stream();
        let offset = batch.as_ptr() as usize % 16;
        let mut tensor = DeviceBuffer::from_slice(stream, &[&vec![0; offset], &*batch].concat())?;
        let (floats, rows, indices) = listed(warps);
        let floats = DeviceBuffer::from_slice(stream, &floats)?;
        let indices = DeviceBuffer::from_slice(stream, &indices)?;
        let on_device = WarpList::Device {
            matrices: floats.view(stream)?,
            rows,
            sources: Some(indices.view(stream)?),
        };
        let list = if is_list_on_device {
            on_device
        } else {
            warps.into()
        };
        let filter = RegionFilter::new(slots)?;
        if !has_compiler {
            filter.hide_compiler(stream.context())?;
        }
        with_device_sources(
            stream,
            sources,
            |index| index % 2 == 1,
            |views| {
                filter.warp(
                    stream,
                    views,
                    list,
                    tensor.view_mut(stream)?.slice(offset..)?,
                )
            },
        )?;
        batch.copy_from_slice(&tensor.to_vec(stream)?[offset..]);
        Ok(())
    })
}

#[test]
fn warps_match_the_reference_on_the_cpu() {
    check_all(&on_cpu);
}

#[test]
fn warps_match_the_reference_on_the_host() {
    check_all(&on_host(false));
    check_all(&on_host(true));
}

#[test]
#[ignore = "needs a GPU"]
fn warps_match_the_reference_on_gpu() {
    check_all(&on_gpu(false, true));
    check_all(&on_gpu(true, true));
    check_all(&on_gpu(true, false));
    check_copies_and_scales(&on_gpu(false, true));
    check_wrong_matrices_give_padding(&on_gpu(true, true));
}

/// A long list of shifts copies exactly, and a plain scale is a region's away from the edges.
fn check_copies_and_scales(backend: &WarpBackend<'_>) {
    let frame = Case::new(Job::new(F::GRAY, 60, 45), 1).source();
    let shifts = Vec::from_iter((0..700).map(|n| [n % 50, n % 37]));
    let shift =
        |&[x, y]: &[usize; 2]| Warp::affine(0, [[1.0, 0.0, -(x as f64)], [0.0, 1.0, -(y as f64)]]);
    let warps = Vec::from_iter(shifts.iter().map(shift));
    let mut batch = vec![0; 6 * warps.len()];
    backend(
        &Slots::new(F::GRAY, 3, 2),
        &[frame.view()],
        &warps,
        &mut batch,
    )
    .unwrap();
    for ([x, y], slot) in shifts.into_iter().zip(batch.chunks(6)) {
        let rows = [y, y + 1].map(|y| &frame.as_bytes()[60 * y + x..][..3]);
        assert_eq!(slot, rows.concat(), "{x}, {y}");
    }

    let slots =
        Slots::new(F::GRAY, 20, 30).with_resampler(Resampler::BICUBIC.with_edge(Edge::Drop));
    let scale = Warp::affine(
        0,
        [[1.0 / 3.0, 0.0, -1.0 / 3.0], [0.0, 2.0 / 3.0, -1.0 / 6.0]],
    );
    let mut warped = [0; 600];
    backend(&slots, &[frame.view()], &[scale], &mut warped).unwrap();
    let mut scaled = [0_u8; 600];
    let filter = RegionFilter::new(&slots).unwrap();
    filter
        .run_on_cpu(
            &[frame.view()],
            &[Region::whole(0, frame.desc())],
            &mut scaled,
        )
        .unwrap();
    for (y, x) in itertools::iproduct!(2..28, 2..18) {
        assert!(
            warped[20 * y + x].abs_diff(scaled[20 * y + x]) <= 1,
            "{x}, {y}"
        );
    }
}

#[test]
fn plain_warps_copy_and_scale() {
    check_copies_and_scales(&on_cpu);
    check_copies_and_scales(&on_host(false));
    check_copies_and_scales(&on_host(true));
}

/// Each warp that the host refuses, and some words of its error.
fn wrong_warps() -> Vec<(Warp, &'static str)> {
    let diagonal = |x, y| Warp::affine(0, [[x, 0.0, 1.0], [0.0, y, 1.0]]);
    let on_a_line = [[0.0, 0.0], [1.0, 1.0], [2.0, 2.0], [0.0, 5.0]];
    vec![
        (diagonal(0.0, 1.0), "singular"),
        (diagonal(f64::NAN, 1.0), "not finite"),
        (diagonal(1.0, f64::INFINITY), "not finite"),
        (
            Warp::affine(0, [[1.0, 0.0, f64::NAN], [0.0, 1.0, 0.0]]),
            "not finite",
        ),
        (
            Warp::perspective(0, [[1.0, 2.0, 3.0], [2.0, 4.0, 6.0], [0.0, 0.0, 1.0]]),
            "singular",
        ),
        (Warp::from_quad(0, on_a_line, Size::new(4, 4)), "singular"),
        (diagonal(1.0, 1.0 / 257.0), "at most 256"),
        (diagonal(1e-30, 1e-30), "at most 256"),
        (
            Warp::affine(1, [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]),
            "there are 1 sources",
        ),
    ]
}

fn gray_slots() -> Slots {
    Slots::new(F::GRAY, 4, 4).with_pad_color(Color::rgb(9, 9, 9))
}

#[test]
fn wrong_matrices_on_the_host_are_refused() {
    let frame = Case::new(Job::new(F::GRAY, 8, 8), 1).source();
    let good = Warp::affine(0, [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]);
    for (warp, words) in wrong_warps() {
        let mut batch = [0; 32];
        let error = on_cpu(&gray_slots(), &[frame.view()], &[good, warp], &mut batch).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(batch, [0; 32]);
    }
    let error = on_cpu(
        &Slots::new(F::NV12, 2, 2),
        &[frame.view()],
        &[good],
        &mut [0; 6],
    )
    .unwrap_err();
    assert!(error.to_string().contains("RGB or gray"), "{error}");
}

fn check_wrong_matrices_give_padding(backend: &WarpBackend<'_>) {
    let frame = Case::new(Job::new(F::GRAY, 8, 8), 1).source();
    let warps = Vec::from_iter(wrong_warps().into_iter().map(|(warp, _)| warp));
    let mut batch = vec![0; 16 * warps.len()];
    backend(&gray_slots(), &[frame.view()], &warps, &mut batch).unwrap();
    assert_eq!(batch, vec![9; 16 * warps.len()]);
}

#[test]
fn wrong_matrices_in_device_memory_give_padding() {
    check_wrong_matrices_give_padding(&on_host(true));
}

/// The horizon crosses the slot, so the shrink there has no bound.
#[test]
fn pixels_at_the_horizon_are_padding() {
    let white =
        crate::HostFrame::from_packed(&Job::new(F::GRAY, 400, 400).desc(), vec![255; 160_000])
            .unwrap();
    let warp = Warp::perspective(0, [[1.0, 2.0, -200.0], [0.0, 2.0, -200.0], [0.0, 1.0, 1.0]]);
    for backend in [&on_cpu as &WarpBackend<'_>, &on_host(false)] {
        let mut batch = [0; 16];
        backend(
            &gray_slots().with_resampler(Resampler::BILINEAR),
            &[white.view()],
            &[warp],
            &mut batch,
        )
        .unwrap();
        assert!(batch[..4].iter().all(|&sample| sample > 9), "{batch:?}");
        assert_eq!(batch[8..12], [9; 4]);
    }
}

#[test]
fn a_quad_goes_to_the_corners_of_the_slot() {
    let corners = [
        [310.5, 40.0],
        [520.0, 90.25],
        [480.0, 300.0],
        [250.0, 210.0],
    ];
    let matrix = Warp::from_quad(0, corners, Size::new(101, 33)).matrix;
    for ([x, y], wanted) in
        corners
            .into_iter()
            .zip([[0.0, 0.0], [100.0, 0.0], [100.0, 32.0], [0.0, 32.0]])
    {
        let [across, down, depth] = matrix.map(|row| row[0] * x + row[1] * y + row[2]);
        assert!((across / depth - wanted[0]).hypot(down / depth - wanted[1]) < 1e-9);
    }
}
