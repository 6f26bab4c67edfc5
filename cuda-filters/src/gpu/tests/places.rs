//! Regions with places of their own: through the kernels that are built for the host, and on a GPU.

use cuda_core::DeviceBuffer;

use super::host::{Host, OLD_CARD, SMALL_CARD};
use super::on_gpu::stream;
use super::regions::{expected_kernel, run_work, with_device_sources};
use crate::gpu::kernel::{Hardware, JobRecipe, LARGE_PARAMS_BYTES, SMALL_PARAMS_BYTES};
use crate::gpu::{PlacedOutput, Work};
use crate::testing::{Batch, Job, PlaceBackend, place_tests, placed_batches};
use crate::{
    DeviceFrame, FrameDesc, HostFrame, HostFrameMut, HostFrameRef, HostPlane, KernelKind,
    PixelFormat as F, Places, Region, RegionFilter, Result, Size, Slots,
};

/// Returns the kernel of each launch.
fn run_on_host(
    mut host: Host,
    params_bytes: usize,
    slots: &Slots,
    sources: &[HostFrameRef<'_>],
    regions: &[Region],
    places: &Places,
    output: &mut [u8],
) -> Result<Vec<KernelKind>> {
    let work = Work::Places {
        regions,
        places,
        output: PlacedOutput::Packed(host.writable(&mut output[..places.output_bytes()])),
    };
    run_work(&mut host, params_bytes, sources.len(), slots, sources, work)?;
    Ok(host.launched())
}

fn on_host(hardware: Hardware) -> Box<PlaceBackend<'static>> {
    Box::new(move |slots, sources, regions, places, output| {
        let host = Host::new(hardware);
        let launched = run_on_host(
            host,
            SMALL_PARAMS_BYTES,
            slots,
            sources,
            regions,
            places,
            output,
        )?;
        for region in regions {
            let source = sources[region.source].desc();
            let kernel = expected_kernel(hardware.capability.major, source, slots);
            assert!(launched.contains(&kernel), "{launched:?}\n{slots:?}");
        }
        Ok(())
    })
}

fn embedded_on_host() -> Box<PlaceBackend<'static>> {
    Box::new(|slots, sources, regions, places, output| {
        let host = Host::new(SMALL_CARD).without_compiler();
        run_on_host(
            host,
            SMALL_PARAMS_BYTES,
            slots,
            sources,
            regions,
            places,
            output,
        )
        .map(drop)
    })
}

/// Every second source is uploaded by the filter.
fn on_gpu() -> Box<PlaceBackend<'static>> {
    let stream = stream();
    Box::new(move |slots, sources, regions, places, output| {
        let offset = output.as_ptr() as usize % 16;
        let mut tensor = DeviceBuffer::from_slice(&stream, &[&vec![0; offset], &*output].concat())?;
        with_device_sources(
            &stream,
            sources,
            |index| index % 2 == 1,
            |views| {
                let output = tensor.view_mut(&stream)?.slice(offset..)?;
                RegionFilter::new(slots)?.run_placed(views, regions, places, output)
            },
        )?;
        output.copy_from_slice(&tensor.to_vec(&stream)?[offset..]);
        Ok(())
    })
}

mod region_resampler_on_host {
    use super::*;
    place_tests!(on_host(Hardware::H100));
}

mod portable_on_host {
    use super::*;
    place_tests!(on_host(OLD_CARD));
}

mod embedded_on_host {
    use super::*;
    place_tests!(embedded_on_host());
}

mod placed_on_gpu {
    use super::*;
    place_tests!(
        #[ignore = "needs a GPU"]
        on_gpu()
    );
}

#[test]
fn long_lists_take_as_few_launches_as_hold_them() {
    let few = JobRecipe::params_bytes_for(5);
    for (photos, params_bytes, launches) in [(150, LARGE_PARAMS_BYTES, 1), (30, few, 8)] {
        let sources =
            Vec::from_iter((0..photos).map(|n| Job::new(F::RGB24, 5 + n % 23, 4 + n % 17)));
        let regions = sources.iter().enumerate();
        let regions = regions.map(|(n, source)| Region::whole(n, &source.desc()));
        let sizes = (0..photos).map(|n| Size::new(1 + n % 19, 1 + n % 7));
        let places = Places::packed(F::RGBPF16, sizes).unwrap();
        let batch = Batch::new(Job::new(F::RGBPF16, 8, 8), &sources, regions);
        batch.check_placed(
            places.as_slice(),
            &mut |slots, sources, regions, places, output| {
                let host = Host::new(SMALL_CARD);
                let launched =
                    run_on_host(host, params_bytes, slots, sources, regions, places, output)?;
                assert_eq!(launched.len(), launches);
                Ok(())
            },
        );
    }
}

/// Checks each mosaic, which `fill` makes in a frame that starts as a copy of the packed output.
fn check_mosaics_in_a_frame(
    fill: impl Fn(&Slots, &[HostFrameRef<'_>], &[Region], &Places, &mut HostFrame) -> Result<()>,
) {
    for (batch, places) in placed_batches::mosaics() {
        let places = Vec::from_iter(places.iter().map(|place| place.at(0)));
        batch.check_placed(&places, &mut |slots, sources, regions, places, output| {
            let size = places.as_slice()[0].frame;
            let desc = FrameDesc::new(places.format(), size.width, size.height)?;
            let output = &mut output[..desc.packed_bytes()];
            let mut frame = HostFrame::from_packed(&desc, output.to_vec())?;
            fill(slots, sources, regions, places, &mut frame)?;
            output.copy_from_slice(frame.as_bytes());
            Ok(())
        });
    }
}

/// Lends `fill` a copy of `frame` whose rows are padded, and copies the rows back.
fn with_padded_rows(
    frame: &mut HostFrame,
    fill: impl FnOnce(HostFrameMut<'_>) -> Result<()>,
) -> Result<()> {
    const PADDING: [u8; 5] = [0xa5; 5];
    let desc = *frame.desc();
    let padded = |plane: HostPlane<&[u8]>| {
        let rows = plane.bytes.chunks(plane.pitch_bytes);
        let bytes = Vec::from_iter(rows.flat_map(|row| [row, &PADDING].concat()));
        (bytes, plane.pitch_bytes + PADDING.len())
    };
    let mut planes = Vec::from_iter(frame.view().planes().map(padded));
    let views = planes
        .iter_mut()
        .map(|(bytes, pitch)| HostPlane::new(&mut bytes[..], *pitch));
    fill(HostFrameMut::from_planes(&desc, views)?)?;
    let rows = planes
        .iter()
        .flat_map(|(bytes, pitch)| bytes.chunks(*pitch));
    let rows = rows.map(|row| row.strip_suffix(&PADDING).expect("row padding was written"));
    frame
        .as_bytes_mut()
        .copy_from_slice(&Vec::from_iter(rows).concat());
    Ok(())
}

#[test]
fn a_mosaic_fills_a_frame_with_row_padding_on_the_cpu() {
    check_mosaics_in_a_frame(|slots, sources, regions, places, frame| {
        let filter = RegionFilter::new(slots)?;
        with_padded_rows(frame, |padded| {
            filter.run_placed(sources, regions, places, padded)
        })
    });
}

#[test]
fn a_mosaic_fills_a_frame_with_row_padding_on_the_host() {
    check_mosaics_in_a_frame(|slots, sources, regions, places, frame| {
        with_padded_rows(frame, |mut padded| {
            let mut host = Host::new(SMALL_CARD);
            let work = Work::Places {
                regions,
                places,
                output: PlacedOutput::Frame(host.output(&mut padded)),
            };
            run_work(
                &mut host,
                SMALL_PARAMS_BYTES,
                sources.len(),
                slots,
                sources,
                work,
            )
        })
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_mosaic_fills_a_device_frame() {
    let stream = &stream();
    check_mosaics_in_a_frame(|slots, sources, regions, places, frame| {
        let mut on_device = DeviceFrame::new(stream, frame.desc())?;
        on_device.upload(stream, frame.view())?;
        RegionFilter::new(slots)?.run_placed(
            sources,
            regions,
            places,
            on_device.view_mut(stream)?,
        )?;
        on_device.download(stream, frame.view_mut())
    });
}
