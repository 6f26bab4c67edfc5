//! Which places are refused, and where their pixels come from.

use super::GOOD;
use crate::{
    ColorTags, Convert, FrameDesc, HostFrame, Matrix, Patches, PixelFormat as F, Place, Places,
    Range, Rect, Region, RegionFilter, Resampler, Result, Size, Slots, Turn,
};

const FRAME: Place = Place::new(Size::new(16, 10));
const FRAME_BYTES: usize = 16 * 10 * 3 / 2;

fn rect(x: u32, y: u32, width: u32, height: u32) -> Place {
    FRAME.with_rect(Rect::new(x, y, width, height))
}

#[test]
fn places_that_overlap_or_leave_their_frames_are_refused() {
    let other_size = Place::new(Size::new(8, 8));
    for (places, words) in [
        (vec![FRAME, FRAME], "places 0 and 1 overlap"),
        (
            vec![FRAME.at(FRAME_BYTES - 1), FRAME],
            "places 0 and 1 overlap",
        ),
        (vec![rect(8, 8, 2, 2), other_size], "places 0 and 1 overlap"),
        (
            vec![rect(4, 8, 2, 2), rect(8, 2, 2, 2), rect(0, 0, 6, 10)],
            "places 0 and 2 overlap",
        ),
        (
            vec![FRAME, rect(10, 0, 8, 2).at(999)],
            "place 1, 8x2 at (10, 0), must be inside",
        ),
        (vec![rect(u32::MAX - 1, 0, 2, 2)], "must be inside"),
        (vec![rect(0, 0, 0, 2)], "not empty"),
        (vec![rect(1, 0, 3, 2)], "chroma grid"),
        (vec![rect(0, 0, 4, 3)], "chroma grid"),
        (vec![Place::new(Size::new(0, 4))], "a width of 0"),
    ] {
        let error = Places::new(F::NV12, places).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

/// Two rectangles are refused just if they share a pixel.
#[test]
fn random_rectangles_are_refused_only_if_they_share_a_pixel() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..1000 {
        let places = [(); 4].map(|()| {
            rect(
                random.u32(..12),
                random.u32(..6),
                random.u32(1..5),
                random.u32(1..5),
            )
        });
        let covers = |(x, y)| {
            places
                .iter()
                .filter(move |place| place.rect.contains(Rect::new(x, y, 1, 1)))
        };
        let overlaps = itertools::iproduct!(0..16, 0..10).any(|pixel| covers(pixel).count() > 1);
        assert_eq!(
            Places::new(F::GRAY, places).is_err(),
            overlaps,
            "{places:?}"
        );
        refused += usize::from(overlaps);
    }
    assert!((200..800).contains(&refused), "{refused}");
}

#[test]
fn a_refused_run_leaves_the_whole_output_as_it_is() -> Result<()> {
    let filter = RegionFilter::new(&Slots::new(F::NV12, 8, 8))?;
    let source = HostFrame::new(&FrameDesc::new(F::NV12, 64, 48)?)?;
    let sources = [source.view()];
    let two = [rect(0, 0, 8, 10), rect(8, 0, 8, 10)];
    let untouched = vec![0x5a_u8; FRAME_BYTES];
    for (format, places, last, words) in [
        (F::NV12, vec![FRAME], GOOD, "2 regions need 2 places, but 1"),
        (
            F::GRAY,
            two.to_vec(),
            GOOD,
            "in gray frames, but the filter makes nv12",
        ),
        (
            F::NV12,
            vec![FRAME, FRAME.at(FRAME_BYTES)],
            GOOD,
            "480 bytes, but 240",
        ),
        (
            F::NV12,
            vec![FRAME, FRAME.at(usize::MAX)],
            GOOD,
            "bytes, but 240",
        ),
        (
            F::NV12,
            two.to_vec(),
            Region::new(1, GOOD.edges),
            "region 1 is in source 1",
        ),
    ] {
        let mut output = untouched.clone();
        let places = Places::new(format, places)?;
        let error = filter
            .run_placed(&sources, &[GOOD, last], &places, &mut output)
            .unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(output, untouched, "{error}");
    }

    let places = Places::new(F::NV12, two)?;
    let error = filter.run_placed(&sources, &[GOOD; 2], &places, &mut vec![0_f32; FRAME_BYTES]);
    assert!(error.unwrap_err().to_string().contains("holds f32"));
    for (format, height) in [(F::NV12, 12), (F::YUV420P, 10)] {
        let mut frame = HostFrame::new(&FrameDesc::new(format, 16, height)?)?;
        let error = filter.run_placed(&sources, &[GOOD; 2], &places, frame.view_mut());
        assert!(
            error
                .unwrap_err()
                .to_string()
                .contains("place 0 is not in such a frame")
        );
        assert!(frame.as_bytes().iter().all(|&byte| byte == 0));
    }
    Ok(())
}

#[test]
fn each_pixel_of_a_place_comes_from_where_the_mapping_says() -> Result<()> {
    // Each pixel holds its own x and y.
    let pixels = itertools::iproduct!(0..40, 0..60).flat_map(|(y, x)| [x, y, 255]);
    let source = HostFrame::from_packed(&FrameDesc::new(F::RGB24, 60, 40)?, pixels.collect())?;
    let slots = Slots::new(F::RGB24, 100, 100).with_resampler(Resampler::NEAREST);
    let place = rect(5, 2, 9, 7);
    for turn in [None].into_iter().chain(Turn::ALL.map(Some)) {
        let region = Region::new(0, [3.137, 5.291, 50.713, 21.877]).with_turn(turn);
        let mut frame = vec![[0_u8; 3]; 16 * 10];
        let places = Places::new(F::RGB24, [place])?;
        RegionFilter::new(&slots)?.run_placed(&[source.view()], &[region], &places, &mut frame)?;
        let mapping = slots.mapping_at(&region, &place)?;
        for (row, column) in itertools::iproduct!(2..9, 5..14) {
            let [x, y] = mapping.to_source([column, row].map(|pixel| pixel as f64 + 0.5));
            assert_eq!(
                frame[16 * row + column],
                [x as u8, y as u8, 255],
                "{turn:?}"
            );
        }
    }
    Ok(())
}

#[cfg(target_os = "linux")]
mod on_the_fake_driver {
    use cuda_core::{DeviceBuffer, Stream};
    use fake_driver::FakeDriver;

    use super::*;
    use crate::gpu::tests::assert_only_launches;
    use crate::{DeviceFrame, KernelKind};

    #[test]
    fn places_take_one_launch_with_blocks_only_for_their_own_tiles() -> Result<()> {
        let fake = FakeDriver::new();
        let stream = &Stream::new(&fake.context())?;
        let filter = RegionFilter::new(&Slots::new(F::RGBPF16, 32, 32))?;
        let frame = DeviceFrame::new(stream, &FrameDesc::new(F::NV12, 64, 48)?)?;
        let sources = [frame.view(stream)?];
        let sizes = [Size::new(2048, 2048)]
            .into_iter()
            .chain([Size::new(8, 8); 20]);
        let places = Places::packed(F::RGBPF16, sizes)?;
        let mut output = DeviceBuffer::<u8>::zeroed(stream, places.output_bytes())?;
        let mut run =
            || filter.run_placed(&sources, &[GOOD; 21], &places, output.view_mut(stream)?);
        run()?;
        let launches = fake.take_launches();
        let [blocks, 1, 1] = launches[0].grid else {
            panic!("{launches:?}");
        };
        // No tile is smaller than 16x16 or larger than 512x512.
        assert!((16 + 20..=128 * 128 + 20).contains(&blocks), "{blocks}");
        assert_only_launches(&fake, &[KernelKind::Regions], run);
        Ok(())
    }

    #[test]
    fn a_refused_run_queues_nothing() -> Result<()> {
        let fake = FakeDriver::new();
        let stream = &Stream::new(&fake.context())?;
        let other = &Stream::new(&fake.context())?;
        let filter = RegionFilter::new(&Slots::new(F::NV12, 8, 8))?;
        let frame = DeviceFrame::new(stream, &FrameDesc::new(F::NV12, 64, 48)?)?;
        let sources = [frame.view(stream)?];
        let places = Places::new(F::NV12, [FRAME])?;
        let mut short = DeviceBuffer::<u8>::zeroed(stream, FRAME_BYTES - 1)?;
        let mut elsewhere = DeviceBuffer::<u8>::zeroed(other, FRAME_BYTES)?;
        let mut on_host = vec![0_u8; FRAME_BYTES];
        let outputs: [(crate::RegionOutput<'_>, _); 3] = [
            (short.view_mut(stream)?.into(), "240 bytes, but 239"),
            (elsewhere.view_mut(other)?.into(), "another stream"),
            ((&mut on_host).into(), "source 0 is in device memory"),
        ];
        for (output, words) in outputs {
            fake.take_calls();
            let error = filter
                .run_placed(&sources, &[GOOD], &places, output)
                .unwrap_err();
            assert!(error.to_string().contains(words), "{error}");
            assert_eq!(fake.take_work_calls(), [""; 0], "{error}");
        }
        Ok(())
    }
}

#[test]
fn a_frame_that_would_be_read_in_other_colours_is_refused() -> Result<()> {
    let screen = FrameDesc::new(F::NV12, 1280, 720)?;
    let full_range = screen.with_tags(ColorTags::default().with_range(Range::Full));
    let cell = Slots::new(F::NV12, 16, 10);
    let bt709_cell = cell.with_convert(Convert::default().with_matrix(Matrix::Bt709));
    let places = Places::new(
        F::NV12,
        [Place::new(screen.size()).with_rect(Rect::new(0, 0, 16, 10))],
    )?;
    let source = HostFrame::new(&FrameDesc::new(F::RGB24, 64, 64)?)?;
    for (slots, frame, refused_tag) in [
        (cell, screen, Some("matrix")),
        (bt709_cell, screen, None),
        (Slots::new(F::NV12, 1280, 720), screen, None),
        (bt709_cell, full_range, Some("range")),
    ] {
        let mut frame = HostFrame::new(&frame)?;
        let filter = RegionFilter::new(&slots)?;
        let outcome = filter.run_placed(&[source.view()], &[GOOD], &places, frame.view_mut());
        match refused_tag {
            Some(tag) => assert!(outcome.unwrap_err().to_string().contains(tag), "{tag}"),
            None => outcome?,
        }
    }
    Ok(())
}

#[test]
fn places_that_do_not_suit_their_patches_are_refused() {
    let patches = Patches::new(Size::new(4, 5)).with_merge(2).with_frames(2);
    let huge = patches.with_frames(u32::MAX);
    let too_far = FRAME.with_picture(Size::new(4, 4), [i32::MIN, 0]);
    for (format, patches, places, words) in [
        (F::NV12, patches, vec![FRAME], "RGB or gray, not nv12"),
        (F::RGBP, patches.with_merge(0), vec![FRAME], "merge is 0"),
        (
            F::RGBP,
            patches.with_merge(u32::MAX),
            vec![FRAME],
            "whole number of blocks",
        ),
        (F::RGBP, huge, vec![FRAME], "at most 2 GiB"),
        (
            F::RGBP,
            patches,
            vec![rect(0, 0, 8, 10)],
            "all of its 16x10 frame",
        ),
        (
            F::RGBP,
            patches,
            vec![FRAME.with_time(2)],
            "place 0 has a wrong time",
        ),
        (
            F::RGBP,
            patches,
            vec![FRAME.with_time(0), FRAME],
            "place 1 has a wrong time",
        ),
        (F::RGBP, patches, vec![FRAME.with_time(1); 2], "overlap"),
        (
            F::RGBP,
            patches,
            vec![FRAME, FRAME.at(16 * 10 * 3)],
            "overlap",
        ),
        (
            F::RGBP,
            patches,
            vec![too_far],
            "the corner of a scaled picture",
        ),
    ] {
        let error = Places::in_patches(format, patches, places).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn padding_can_be_any_sample_values() -> Result<()> {
    let desc = FrameDesc::new(F::BGRA64LE, 1, 1)?;
    let mask = HostFrame::from_packed(&desc, vec![1, 2, 3, 4, 5, 6, 7, 8])?;
    let slots = Slots::new(F::BGRA64LE, 2, 1).with_resampler(Resampler::NEAREST);
    let filter = RegionFilter::new(&slots.with_pad_samples([255, 0, 65535, 7]))?;
    let mut batch = [0_u16; 8];
    let regions = [Region::new(0, [0.0, 0.0, 2.0, 1.0])];
    filter.run_on_cpu(&[mask.view()], &regions, &mut batch)?;
    assert_eq!(batch, [0x201, 0x403, 0x605, 0x807, 255, 0, 65535, 7]);

    for format in [F::GRAY, F::GRAYF32LE] {
        let slots = Slots::new(format, 2, 1).with_pad_samples([256, 0, 0, 0]);
        assert!(RegionFilter::new(&slots).is_err());
    }
    Ok(())
}
