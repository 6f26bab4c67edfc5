//! Regions from lists on the host and in device memory: through the kernels that are built for the
//! host, and on a GPU.

use std::sync::Arc;

use cuda_core::{DeviceBuffer, Stream};

use super::host::{Host, OLD_CARD, SMALL_CARD};
use super::on_gpu::{Twin, stream};
use crate::gpu::kernel::{Hardware, JobRecipe, LARGE_PARAMS_BYTES, SMALL_PARAMS_BYTES};
use crate::gpu::{KernelKey, RegionRows, SlotKernel, SlotOutput, SlotQueue, Work};
use crate::testing::{self, Batch, Job, RegionBackend, Steps, region_tests};
use crate::{
    AlphaMode, Color, DeviceFrameRef, Fit, Flip, FrameDesc, FrameRef, HostFrameMut, HostFrameRef,
    KernelKind, PixelFormat as F, Region, RegionFilter, RegionList, Result, Slots, Turn,
};

/// Where a back end keeps its list.
#[derive(Clone, Copy)]
enum List {
    OnHost,
    OnDevice,
}

/// Numbers that are no source's index. A list in device memory has them for the regions whose source
/// is missing.
const STRAY_INDICES: [f32; 7] = [
    f32::NAN,
    -1.0,
    0.5,
    f32::INFINITY,
    4294967296.0,
    65536.0,
    -0.0001,
];

fn has_turns(regions: &[Region]) -> bool {
    regions.iter().any(|region| region.turn.is_some())
}

/// The boxes of a list in device memory, and its flips or turns. Those have junk in their unused bits.
fn rows_of(regions: &[Region], sources: usize) -> (Vec<f32>, Option<Vec<u8>>) {
    let row = |region: &Region| {
        let stray = region
            .source
            .checked_sub(sources + 1)
            .map(|n| STRAY_INDICES[n]);
        [stray.unwrap_or(region.source as f32)]
            .into_iter()
            .chain(region.edges)
    };
    let has_flips = has_turns(regions) || regions.iter().any(|region| region.flip != Flip::None);
    let junk = if has_turns(regions) { 0xa8 } else { 0xa4 };
    let flips = regions.iter().map(|region| {
        let Steps {
            transposes,
            mirrors,
        } = Steps::of(region.turn);
        let turn = u8::from(mirrors[0]) | u8::from(mirrors[1]) << 1 | u8::from(transposes) << 2;
        turn ^ region.flip as u8 | junk
    });
    (
        regions.iter().flat_map(row).collect(),
        has_flips.then(|| flips.collect()),
    )
}

/// Runs `work` on the host-built kernels, with `group_length` sources at a time, as when they are uploaded.
pub(super) fn run_work(
    host: &mut Host,
    params_bytes: usize,
    group_length: usize,
    slots: &Slots,
    sources: &[HostFrameRef<'_>],
    work: Work<'_>,
) -> Result<()> {
    let frames = Vec::from_iter(sources.iter().map(|&source| host.source(source)));
    let source = |index: usize| (sources[index].desc(), frames[index]);
    let kernel_for = |key: KernelKey, _: &FrameDesc| {
        SlotKernel::new(&*host, Arc::new(slots.pass(key.kind)?), key, params_bytes).map(Box::new)
    };
    (0..sources.len())
        .step_by(group_length)
        .try_for_each(|first| {
            let group = first..sources.len().min(first + group_length);
            SlotQueue::new(slots, sources.len(), group, source).run(&*host, kernel_for, work)
        })
}

/// Returns the kernel of each launch.
fn run_on_host(
    (hardware, params_bytes, list): (Hardware, usize, List),
    slots: &Slots,
    sources: &[HostFrameRef<'_>],
    regions: &[Region],
    batch: &mut [u8],
) -> Result<Vec<KernelKind>> {
    let setup = (Host::new(hardware), params_bytes, list, sources.len());
    run_in_groups(setup, slots, sources, regions, batch)
}

fn run_in_groups(
    (mut host, params_bytes, list, group_length): (Host, usize, List, usize),
    slots: &Slots,
    sources: &[HostFrameRef<'_>],
    regions: &[Region],
    batch: &mut [u8],
) -> Result<Vec<KernelKind>> {
    let slot = slots.desc()?;
    let first_slot = host.output(&mut HostFrameMut::from_packed(
        &slot,
        &mut batch[..slot.packed_bytes()],
    )?);
    host.writable(&mut batch[..regions.len() * slot.packed_bytes()]);
    let (boxes, flips) = rows_of(regions, sources.len());
    let rows = RegionRows {
        boxes: host.readable(&boxes),
        flips: flips.as_ref().map(|flips| host.readable(flips)),
        has_transposes: has_turns(regions),
        count: regions.len(),
    };
    let output = SlotOutput {
        first_slot,
        colors: None,
    };
    let work = match list {
        List::OnHost => Work::Slots { regions, output },
        List::OnDevice => Work::Rows { rows, output },
    };
    run_work(&mut host, params_bytes, group_length, slots, sources, work)?;
    Ok(host.launched())
}

/// Samples of up to 10 bits must take the region resampler, on a card that can run it, unless they
/// have to be multiplied by their alpha. A source with subsampled chroma is never multiplied.
pub(super) fn expected_kernel(major: u32, source: &FrameDesc, slots: &Slots) -> KernelKind {
    let output = slots.desc().unwrap().format();
    let is_straight = source.tags().alpha == Some(AlphaMode::Straight);
    let premultiplies = is_straight && source.format().subsampling() == [1, 1];
    let is_shallow = source.format().depth() <= 10 && (output.is_float() || output.depth() <= 10);
    if major >= 8 && is_shallow && !premultiplies {
        KernelKind::Regions
    } else {
        KernelKind::Portable
    }
}

fn on_host(hardware: Hardware, list: List) -> Box<RegionBackend<'static>> {
    Box::new(move |slots, sources, regions, batch| {
        let setup = (hardware, SMALL_PARAMS_BYTES, list);
        let launched = run_on_host(setup, slots, sources, regions, batch)?;
        let used = regions
            .iter()
            .filter_map(|region| sources.get(region.source));
        for source in used {
            let kernel = expected_kernel(hardware.capability.major, source.desc(), slots);
            assert!(launched.contains(&kernel), "{launched:?}\n{slots:?}");
        }
        Ok(())
    })
}

/// Calls `run` with copies of `sources` in device memory. Those that `stays_on_host` picks by their
/// index are given as they are.
pub(super) fn with_device_sources(
    stream: &Stream,
    sources: &[HostFrameRef<'_>],
    stays_on_host: fn(usize) -> bool,
    run: impl FnOnce(&[FrameRef<'_>]) -> Result<()>,
) -> Result<()> {
    let twins = Vec::from_iter(
        sources
            .iter()
            .map(|&source| Twin::of_planes(stream, source)),
    );
    let view = |index: usize| {
        if stays_on_host(index) {
            return Ok(sources[index].into());
        }
        let planes = Twin::planes(&twins[index], stream);
        DeviceFrameRef::from_planes(sources[index].desc(), planes).map(FrameRef::from)
    };
    run(&(0..sources.len()).map(view).collect::<Result<Vec<_>>>()?)
}

fn on_gpu(list: List) -> Box<RegionBackend<'static>> {
    on_gpu_from(list, |_| false)
}

fn on_gpu_from(list: List, stays_on_host: fn(usize) -> bool) -> Box<RegionBackend<'static>> {
    let stream = stream();
    Box::new(move |slots, sources, regions, batch| {
        let (boxes, flips) = rows_of(regions, sources.len());
        let boxes = DeviceBuffer::from_slice(&stream, &boxes)?;
        let flips = flips
            .map(|flips| DeviceBuffer::from_slice(&stream, &flips))
            .transpose()?;
        let boxes = boxes.view(&stream)?;
        let flips = flips
            .as_ref()
            .map(|flips| flips.view(&stream))
            .transpose()?;
        let regions = match (list, flips) {
            (List::OnHost, _) => RegionList::Host(regions),
            (List::OnDevice, Some(turns)) if has_turns(regions) => {
                RegionList::DeviceTurned { boxes, turns }
            }
            (List::OnDevice, _) => RegionList::Device { boxes, flips },
        };
        let offset = batch.as_ptr() as usize % 16;
        let mut tensor = DeviceBuffer::from_slice(&stream, &[&vec![0; offset], &*batch].concat())?;
        let filter = RegionFilter::new(slots)?;
        with_device_sources(&stream, sources, stays_on_host, |views| {
            filter.run(
                &stream,
                views,
                regions,
                tensor.view_mut(&stream)?.slice(offset..)?,
            )
        })?;
        let context = stream.context();
        for source in sources.iter().map(HostFrameRef::desc) {
            let kernel = expected_kernel(context.compute_capability().major, source, slots);
            assert_eq!(filter.prepare(context, source)?, kernel);
        }
        batch.copy_from_slice(&tensor.to_vec(&stream)?[offset..]);
        Ok(())
    })
}

mod host_list_on_host {
    use super::*;
    region_tests!(on_host(Hardware::H100, List::OnHost));
}

mod device_list_on_host {
    use super::*;
    region_tests!(on_host(SMALL_CARD, List::OnDevice));
}

mod portable_on_host {
    use super::*;
    region_tests!(on_host(OLD_CARD, List::OnDevice));
}

mod host_list_on_gpu {
    use super::*;
    region_tests!(
        #[ignore = "needs a GPU"]
        on_gpu(List::OnHost)
    );
}

mod device_list_on_gpu {
    use super::*;
    region_tests!(
        #[ignore = "needs a GPU"]
        on_gpu(List::OnDevice)
    );
}

#[test]
#[ignore = "needs a GPU"]
fn host_sources_are_uploaded_on_a_gpu() {
    let batches = [
        testing::batches::mixed_sources(),
        testing::batches::turned_sources(),
    ];
    for (batch, list) in itertools::iproduct!(batches.concat(), [List::OnHost, List::OnDevice]) {
        batch.check(&mut on_gpu_from(list, |_| true));
        batch.check(&mut on_gpu_from(list, |index| index % 2 == 1));
    }
}

/// Three sources of 26 MiB take two uploads, the second into memory that the first launch reads.
#[test]
#[ignore = "needs a GPU"]
fn more_host_sources_than_one_upload_holds_match_the_reference() {
    let sources = [Job::new(F::GRAY, 5500, 5000); 3];
    let regions = [2, 0, 1].map(|source| Region::new(source, [5400.0, 4900.0, 5500.0, 5000.0]));
    let batch = Batch::new(Job::new(F::GRAY, 32, 32), &sources, regions);
    batch.check(&mut on_gpu_from(List::OnHost, |_| true));
}

/// The host-built kernels refuse a second write to a byte, so each slot is made by just one group.
#[test]
fn sources_may_be_taken_a_few_at_a_time() {
    for list in [List::OnHost, List::OnDevice] {
        let mut batch = testing::batches::mixed_sources().remove(0);
        if matches!(list, List::OnDevice) {
            batch
                .regions
                .push(Region::new(batch.sources.len() + 1, [0.0, 0.0, 4.0, 4.0]));
        }
        batch.check(&mut |slots, sources, regions, batch| {
            let setup = (Host::new(SMALL_CARD), SMALL_PARAMS_BYTES, list, 3);
            run_in_groups(setup, slots, sources, regions, batch).map(drop)
        });
    }
}

#[test]
fn the_embedded_kernel_turns_a_list_in_device_memory() {
    for batch in testing::batches::random_turned_batches().iter().take(10) {
        batch.check(&mut |slots, sources, regions, batch| {
            let host = Host::new(SMALL_CARD).without_compiler();
            let setup = (host, SMALL_PARAMS_BYTES, List::OnDevice, sources.len());
            run_in_groups(setup, slots, sources, regions, batch).map(drop)
        });
    }
}

#[test]
fn all_the_turns_of_a_host_list_take_two_launches() {
    let batch = &testing::batches::turned_sources()[0];
    batch.check(&mut |slots, sources, regions, batch| {
        let setup = (SMALL_CARD, LARGE_PARAMS_BYTES, List::OnHost);
        assert_eq!(run_on_host(setup, slots, sources, regions, batch)?.len(), 2);
        Ok(())
    });
}

/// Lists that the host would refuse: every stray index, every bad edge in every place, and random bits.
fn check_hostile_lists(backend: &mut RegionBackend<'_>) {
    let sources = [
        Job::new(F::NV12, 50, 34),
        Job::new(F::RGB24, 21, 40),
        Job::new(F::RGB48LE, 9, 9),
    ];
    let good = [2.0, 3.0, 20.0, 30.0];
    let mut regions = Vec::from_iter(
        (0..=sources.len() + STRAY_INDICES.len()).map(|source| Region::new(source, good)),
    );
    let bad_edges = [
        f32::NAN,
        f32::INFINITY,
        f32::NEG_INFINITY,
        f32::MAX,
        f32::MIN,
        65537.0,
        -65537.0,
        1e-45,
        2.0,
        3.0,
        20.0,
        30.0,
    ];
    for (n, (place, value)) in itertools::iproduct!(0..4, bad_edges).enumerate() {
        let mut edges = good;
        edges[place] = value;
        regions.push(Region::new(n % sources.len(), edges).with_flip(Flip::Both));
    }
    let mut random = fastrand::Rng::with_seed(7);
    regions.extend((0..100).map(|n| {
        Region::new(
            n % sources.len(),
            [(); 4].map(|()| f32::from_bits(random.u32(..))),
        )
    }));
    // These are valid, and some pixel of each slot has its centre in the picture.
    regions.extend((0..12).map(|n| {
        let reach = (1 << (5 + n)) as f32 - 16.0;
        Region::new(
            n % sources.len(),
            [-reach, -reach, reach + 9.0, reach + 9.0],
        )
    }));
    for (output, fit) in [
        (F::RGBPF16, Fit::Stretch),
        (F::NV12, Fit::Letterbox),
        (F::RGB24, Fit::CenterCrop),
    ] {
        let slot = Job::new(output, 19, 17).pad([19, 17], [0, 0], Color::rgb(200, 30, 90));
        let mut batch = Batch::new(slot, &sources, regions.clone());
        batch.fit = fit;
        batch.check(backend);
        if fit == Fit::Letterbox {
            batch.source_turns = vec![Some(Turn::Clock), None, Some(Turn::Vflip)];
            for region in batch.regions.iter_mut().step_by(2) {
                region.turn = Some(Turn::Cclock);
            }
            batch.check(backend);
        }
    }
}

#[test]
fn hostile_lists_give_padding_on_the_host() {
    check_hostile_lists(&mut on_host(SMALL_CARD, List::OnDevice));
    check_hostile_lists(&mut on_host(OLD_CARD, List::OnDevice));
}

#[test]
#[ignore = "needs a GPU"]
fn hostile_lists_give_padding_on_a_gpu() {
    check_hostile_lists(&mut on_gpu(List::OnDevice));
}

/// A region of each of many small photos.
fn many_photos(count: u32) -> Batch {
    let sources = Vec::from_iter((0..count).map(|n| Job::new(F::RGB24, 5 + n % 23, 4 + n % 17)));
    let regions = sources
        .iter()
        .enumerate()
        .map(|(n, source)| Region::whole(n, &source.desc()));
    Batch::new(Job::new(F::RGBPF16, 8, 8), &sources, regions)
}

#[test]
fn long_lists_take_as_few_launches_as_hold_them() {
    let few = JobRecipe::params_bytes_for(4);
    for (photos, params_bytes, list, launches) in [
        (256, LARGE_PARAMS_BYTES, List::OnHost, 1),
        (30, few, List::OnHost, 6),
        (30, few, List::OnDevice, 3),
    ] {
        many_photos(photos).check(&mut |slots, sources, regions, batch| {
            let launched = run_on_host(
                (SMALL_CARD, params_bytes, list),
                slots,
                sources,
                regions,
                batch,
            )?;
            assert_eq!(launched.len(), launches);
            Ok(())
        });
    }
}

#[test]
fn a_list_that_takes_several_launches_may_mix_kinds_and_have_strays() {
    let sources = Vec::from_iter((0..9).map(|n| Job::new([F::RGB24, F::NV12][n % 2], 20, 12)));
    let regions = (0..=sources.len() + 2).map(|source| Region::new(source, [1.5, 0.0, 19.0, 11.0]));
    let batch = Batch::new(Job::new(F::RGBPF16, 8, 8), &sources, regions);
    batch.check(&mut |slots, sources, regions, batch| {
        let setup = (SMALL_CARD, JobRecipe::params_bytes_for(2), List::OnDevice);
        assert_eq!(run_on_host(setup, slots, sources, regions, batch)?.len(), 4);
        Ok(())
    });
}

#[test]
fn a_list_gives_the_same_bytes_from_the_host_and_from_device_memory() {
    let plain = testing::batches::random_batches().into_iter().take(25);
    let turned = testing::batches::random_turned_batches()
        .into_iter()
        .take(15);
    for batch in plain.chain(turned) {
        batch.check(&mut |slots, sources, regions, batch| {
            let mut other = batch.to_vec();
            on_host(SMALL_CARD, List::OnHost)(slots, sources, regions, &mut other)?;
            on_host(SMALL_CARD, List::OnDevice)(slots, sources, regions, batch)?;
            assert!(other == batch, "{slots:?}\n{regions:?}");
            Ok(())
        });
    }
}

#[test]
#[ignore = "needs a GPU"]
fn lists_longer_than_a_launch_match_the_reference() {
    for list in [List::OnHost, List::OnDevice] {
        many_photos(700).check(&mut on_gpu(list));
    }
    // A grid has room for 65,535 regions.
    let regions = (0..70_000).map(|n| Region::new(0, [(n % 5) as f32, 0.0, 6.0, 2.0]));
    Batch::new(Job::new(F::GRAY, 2, 1), &[Job::new(F::GRAY, 6, 2)], regions)
        .check(&mut on_gpu(List::OnDevice));
}
