//! What a region filter promises beyond its pixels, which each back end's own tests check.

mod places;
mod turns;
#[cfg(target_os = "linux")]
mod uploads;

use crate::{
    ColorTags, Convert, Error, Fit, Flip, FrameDesc, HostFrame, PixelFormat as F, Primaries,
    Region, RegionFilter, Resampler, Result, Slots, Transfer, Turn,
};

const GOOD: Region = Region::new(0, [1.0, 2.0, 30.5, 20.0]);

/// Lists for one source and a batch of three slots, each with the words of its refusal.
fn refused_lists() -> Vec<(Vec<Region>, &'static str)> {
    let ending = |source, edges| vec![GOOD, GOOD, Region::new(source, edges)];
    vec![
        (
            ending(1, GOOD.edges),
            "region 2 is in source 1, but there are 1",
        ),
        (
            ending(0, [4.0, 0.0, 4.0, 8.0]),
            "region 2, from (4, 0) to (4, 8)",
        ),
        (ending(0, [0.0, 9.0, 4.0, 8.0]), "must not be empty"),
        (ending(0, [0.0, 0.0, f32::NAN, 8.0]), "NaN"),
        (ending(0, [-65537.0, 0.0, 4.0, 8.0]), "-65536 to 65536"),
        (vec![GOOD; 4], "cannot hold 4"),
    ]
}

#[test]
fn one_refused_region_leaves_the_whole_batch_as_it_is() -> Result<()> {
    let filter = RegionFilter::new(&Slots::new(F::GRAY, 8, 8))?;
    let source = HostFrame::new(&FrameDesc::new(F::NV12, 64, 48)?)?;
    let mut batch = [0x5a_u8; 3 * 8 * 8];
    for (regions, words) in refused_lists() {
        let error = filter
            .run_on_cpu(&[source.view()], &regions, &mut batch)
            .unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(batch, [0x5a; 3 * 8 * 8], "{error}");
    }
    Ok(())
}

#[test]
fn a_batch_of_another_type_is_refused() -> Result<()> {
    let filter = RegionFilter::new(&Slots::new(F::RGBPF32, 1, 1))?;
    let source = HostFrame::new(&FrameDesc::new(F::NV12, 64, 48)?)?;
    let sources = [source.view()];
    let regions = [GOOD];
    let error = filter.run_on_cpu(&sources, &regions, &mut [0.0_f64; 3]);
    assert_eq!(
        error.unwrap_err().to_string(),
        "the batch holds f64, but rgbpf32 needs bytes or a type of 4 bytes"
    );
    filter.run_on_cpu(&sources, &regions, &mut [0_u8; 12])?;
    filter.run_on_cpu(&sources, &regions, &mut [0.0_f32; 3])?;
    filter.run_on_cpu(&sources, &regions, &mut [[0.0_f32; 3]])
}

#[test]
fn slots_that_cannot_be_made_are_refused() {
    let slots = Slots::new(F::RGB24, 8, 8);
    for slots in [
        Slots::new(F::RGB24, 0, 8),
        slots.with_fit(Fit::ResizeAndCenterCrop(0)),
    ] {
        assert!(matches!(RegionFilter::new(&slots), Err(Error::Side { .. })));
        assert!(matches!(slots.mapping(&GOOD), Err(Error::Side { .. })));
    }
    let empty = Region::new(0, [0.0; 4]);
    assert!(matches!(
        slots.mapping(&empty),
        Err(Error::RegionEdges { .. })
    ));
}

#[test]
fn each_pixel_of_a_slot_comes_from_where_the_mapping_says() -> Result<()> {
    // Each pixel holds its own x and y. Its blue tells it from the black padding.
    let pixels = itertools::iproduct!(0..40, 0..60).flat_map(|(y, x)| [x, y, 255]);
    let source = HostFrame::from_packed(&FrameDesc::new(F::RGB24, 60, 40)?, pixels.collect())?;
    let fits = [
        Fit::Stretch,
        Fit::Letterbox,
        Fit::LetterboxTopLeft,
        Fit::CenterCrop,
        Fit::ResizeAndCenterCrop(13),
        Fit::ResizeAndCenterCrop(25),
    ];
    let flips = [Flip::None, Flip::Horizontal, Flip::Vertical, Flip::Both];
    // With these edges, no pixel's centre maps to the boundary between two source pixels.
    let rectangles = [
        [3.137, 5.291, 50.713, 21.877],
        [-6.413, 9.059, 14.771, 47.303],
    ];
    let turns = Vec::from_iter([None].into_iter().chain(Turn::ALL.map(Some)));
    for (fit, turn, flip, edges) in itertools::iproduct!(fits, turns, flips, rectangles) {
        let slots = Slots::new(F::RGB24, 20, 16)
            .with_fit(fit)
            .with_resampler(Resampler::NEAREST);
        let region = Region::new(0, edges).with_turn(turn).with_flip(flip);
        let mut slot = [[0_u8; 3]; 20 * 16];
        RegionFilter::new(&slots)?.run_on_cpu(&[source.view()], &[region], &mut slot)?;

        let mapping = slots.mapping(&region)?;
        let [left, top, right, bottom] = edges.map(f64::from);
        for ((row, column), pixel) in itertools::iproduct!(0..16, 0..20).zip(slot) {
            let [x, y] = mapping.to_source([column, row].map(|place| f64::from(place) + 0.5));
            let is_shown = (left.max(0.0)..right.min(60.0)).contains(&x)
                && (top.max(0.0)..bottom.min(40.0)).contains(&y);
            let expected = if is_shown {
                [x as u8, y as u8, 255]
            } else {
                [0; 3]
            };
            assert_eq!(pixel, expected, "({column}, {row}) of {region:?}, {fit:?}");
        }
    }
    Ok(())
}

#[cfg(target_os = "linux")]
mod on_the_fake_driver {
    use cuda_core::{DeviceBuffer, Stream};
    use fake_driver::FakeDriver;

    use super::*;
    use crate::KernelKind::Regions;
    use crate::gpu::tests::assert_only_launches;
    use crate::{DeviceFrame, RegionList};

    #[test]
    fn new_sizes_and_regions_only_launch() -> Result<()> {
        let fake = FakeDriver::new();
        let stream = &Stream::new(&fake.context())?;
        let filter = RegionFilter::new(&Slots::new(F::RGBPF16, 32, 32).with_fit(Fit::Letterbox))?;
        let tiny = FrameDesc::new(F::NV12, 2, 2)?;
        assert_eq!(filter.prepare(stream.context(), &tiny)?, Regions);

        let mut batch = DeviceBuffer::<u16>::zeroed(stream, 2 * 3 * 32 * 32)?;
        let boxes = DeviceBuffer::<f32>::zeroed(stream, 2 * 5)?;
        // The larger ones take another matrix than the frame that was prepared.
        for (width, height) in [(32, 32), (7, 501), (640, 480), (1920, 1080), (4001, 33)] {
            let frame = DeviceFrame::new(stream, &FrameDesc::new(F::NV12, width, height)?)?;
            let sources = [frame.view(stream)?];
            let regions = [Region::whole(0, frame.desc()), GOOD.with_flip(Flip::Both)];
            let on_device = RegionList::Device {
                boxes: boxes.view(stream)?,
                flips: None,
            };
            for list in [RegionList::Host(&regions), on_device] {
                assert_only_launches(&fake, &[Regions], || {
                    filter.run(stream, &sources, list, batch.view_mut(stream)?)
                });
            }
        }
        Ok(())
    }

    #[test]
    fn a_prepared_turn_only_launches() -> Result<()> {
        let fake = FakeDriver::new();
        let stream = &Stream::new(&fake.context())?;
        let mut batch = DeviceBuffer::<u16>::zeroed(stream, 3 * 32 * 32)?;
        let boxes = DeviceBuffer::<f32>::zeroed(stream, 5)?;
        let on_device = RegionList::Device {
            boxes: boxes.view(stream)?,
            flips: None,
        };
        let filter = RegionFilter::new(&Slots::new(F::RGBPF16, 32, 32))?;
        for turn in [Turn::Reversal, Turn::Clock] {
            let desc = FrameDesc::new(F::NV12, 64, 48)?.with_turn(Some(turn));
            filter.prepare(stream.context(), &desc)?;
            let frame = DeviceFrame::new(stream, &desc)?;
            let sources = [frame.view(stream)?];
            for list in [RegionList::Host(&[GOOD]), on_device] {
                assert_only_launches(&fake, &[Regions], || {
                    filter.run(stream, &sources, list, batch.view_mut(stream)?)
                });
            }
        }
        Ok(())
    }

    #[test]
    fn a_refused_list_queues_nothing() -> Result<()> {
        let fake = FakeDriver::new();
        let stream = &Stream::new(&fake.context())?;
        let other = &Stream::new(&fake.context())?;
        let filter = RegionFilter::new(&Slots::new(F::GRAY, 8, 8))?;
        let frame = DeviceFrame::new(stream, &FrameDesc::new(F::NV12, 64, 48)?)?;
        let here = frame.view(stream)?;
        let elsewhere = frame.view(other)?;
        let mut batch = DeviceBuffer::<u8>::zeroed(stream, 3 * 8 * 8)?;
        let mut assert_refused = |sources: &[_], list: RegionList<'_>, batch_stream, words| {
            let batch = batch.view_mut(batch_stream).unwrap();
            fake.take_calls();
            let error = filter.run(stream, sources, list, batch).unwrap_err();
            assert!(error.to_string().contains(words), "{error}");
            assert_eq!(fake.take_work_calls(), [""; 0], "{error}");
        };
        for (regions, words) in refused_lists() {
            assert_refused(&[here], RegionList::Host(&regions), stream, words);
        }
        let good = RegionList::Host(&[GOOD]);
        assert_refused(&[here, elsewhere], good, stream, "another stream");
        assert_refused(&[here], good, other, "another stream");

        let floats = DeviceBuffer::<f32>::zeroed(stream, 20)?;
        let bytes = DeviceBuffer::<u8>::zeroed(stream, 3)?;
        let list = |on, length, flips| {
            let boxes = floats.view(on).unwrap().slice(..length).unwrap();
            RegionList::Device { boxes, flips }
        };
        for (list, words) in [
            (list(stream, 9, None), "2 regions need 10 floats, but 9"),
            (
                list(stream, 10, Some(bytes.view(stream)?)),
                "2 regions need 2 flips, but 3",
            ),
            (
                RegionList::DeviceTurned {
                    boxes: floats.view(stream)?.slice(..10)?,
                    turns: bytes.view(stream)?,
                },
                "2 regions need 2 turns, but 3",
            ),
            (list(stream, 20, None), "cannot hold 4"),
            (list(other, 10, None), "another stream"),
            (list(stream, 15, Some(bytes.view(other)?)), "another stream"),
        ] {
            assert_refused(&[here], list, stream, words);
        }
        assert_refused(&[], list(stream, 5, None), stream, "there are 0 sources");
        Ok(())
    }
}

/// PQ's white is 58.1% of the codes, so 148 in 8 bits as it is coded, and 213 in sRGB.
#[test]
fn only_the_hdr_sources_of_a_batch_are_tone_mapped_unasked() -> Result<()> {
    let filter =
        RegionFilter::new(&Slots::new(F::RGB24, 1, 1).with_convert(Convert::hdr_to_srgb()))?;
    let untagged = ColorTags::default();
    let frame = |tags| {
        let desc = FrameDesc::new(F::RGB48LE, 2, 2)?.with_tags(tags);
        HostFrame::from_packed(&desc, 38079_u16.to_le_bytes().repeat(12))
    };
    let frames = [
        frame(untagged)?,
        frame(untagged.with_transfer(Transfer::PQ))?,
        frame(
            untagged
                .with_transfer(Transfer::LINEAR)
                .with_primaries(Primaries::BT2020),
        )?,
    ];
    let regions = [0, 1, 2].map(|index| Region::whole(index, frames[index].desc()));
    let mut batch = [[0_u8; 3]; 3];
    filter.run_on_cpu(
        &frames.each_ref().map(HostFrame::view),
        &regions,
        &mut batch,
    )?;
    assert_eq!(batch, [[148; 3], [213; 3], [148; 3]]);
    Ok(())
}
