//! Sound files give libjpeg-turbo's bytes.

use jpeg::Input;
use jpeg::cuda_filters::{
    Backend, Converter, HostFrame, PixelFormat, Rect, Region, RegionFilter, Slots,
};

use crate::files::{
    KINDS, Kind, Photo, S420, S444, START_OF_FRAME, body_of, inserted, patched, scan_of,
    with_codes_of_length, with_orientation,
};
use crate::rig::{Decode, assert_all_exact, assert_same, on_both_machines, reference};

on_both_machines!(
    tiny_and_odd_sizes,
    every_quality,
    any_tables,
    restart_markers,
    other_sampling_factors,
    scans_of_many_groups,
    scans_that_are_slow_to_fall_into_step,
    harmless_oddities,
    crops_have_the_pixels_of_the_whole,
    crops_count_from_the_upright_corner,
    a_region_of_a_crop_is_that_of_the_whole,
);

fn tiny_and_odd_sizes(decode: Decode) {
    let mut cases = Vec::new();
    for kind in KINDS {
        for width in [1, 2, 3, 4, 5, 6, 8, 9, 15, 16, 17, 34, 129] {
            for height in [1, 2, 3, 8, 9, 16, 18, 33] {
                let file = Photo::new(width, height, 60).encode(kind);
                cases.push((format!("{kind:?} {width}x{height}"), file));
            }
        }
    }
    assert_all_exact(decode, &cases);
}

fn every_quality(decode: Decode) {
    let mut random = fastrand::Rng::with_seed(1);
    let photos = [
        ("ramps", Photo::new(75, 50, 8)),
        (
            "extremes",
            Photo::from_fn(43, 37, |_, _, _| 255 * random.u8(0..2)),
        ),
        (
            "black and white",
            Photo::from_fn(64, 24, |x, _, _| (x / 8 % 2 * 255) as u8),
        ),
    ];
    let mut cases = Vec::new();
    for (name, photo) in &photos {
        for kind in KINDS {
            for quality in [1, 5, 50, 95, 100] {
                let encoder = photo.encoder(kind).force_baseline(true).quality(quality);
                cases.push((
                    format!("{name} {kind:?} at {quality}"),
                    encoder.encode().unwrap(),
                ));
            }
        }
    }
    assert_all_exact(decode, &cases);
}

fn any_tables(decode: Decode) {
    let photo = Photo::new(90, 60, 25);
    let mut cases = Vec::new();
    for kind in KINDS {
        let optimized = photo.encoder(kind).optimize_huffman(true);
        cases.push((format!("{kind:?} optimized"), optimized.encode().unwrap()));
        let wide = photo.encoder(kind).force_baseline(false).quality(3);
        let wide = wide.encode().unwrap();
        assert_eq!(
            wide[body_of(&wide, 0xdb)] >> 4,
            1,
            "its quantizers have 16 bits"
        );
        cases.push((format!("{kind:?} with wide quantizers"), wide));
        for length in [10, 11, 13, 16] {
            let file = with_codes_of_length(photo.encoder(kind), 0, length).encode();
            cases.push((
                format!("{kind:?} with codes of {length} bits"),
                file.unwrap(),
            ));
        }
    }
    let file = photo.encode(S420);
    let cr_quantizers = body_of(&file, START_OF_FRAME) + 14;
    cases.push((
        "Cr with luma's quantizers".into(),
        patched(&file, cr_quantizers, &[0]),
    ));
    assert_all_exact(decode, &cases);
}

fn restart_markers(decode: Decode) {
    let photo = Photo::new(203, 131, 20);
    let mut cases = Vec::new();
    for kind in KINDS {
        for mcus in [1, 3, 13, 100, 5000] {
            let file = photo.encoder(kind).restart_blocks(mcus).encode().unwrap();
            cases.push((format!("{kind:?} with intervals of {mcus}"), file));
        }
    }
    assert_all_exact(decode, &cases);
}

fn other_sampling_factors(decode: Decode) {
    let photo = Photo::new(53, 43, 30);
    let mut cases = Vec::new();
    // The first two are FFmpeg's 4:4:4 and 4:2:2.
    for [luma, chroma] in [
        [(1, 2), (1, 2)],
        [(2, 2), (1, 2)],
        [(2, 2), (2, 1)],
        [(3, 1), (3, 1)],
    ] {
        let encoder = photo
            .encoder(S444)
            .sampling_factors(vec![luma, chroma, chroma]);
        cases.push((
            format!("{luma:?} and {chroma:?}"),
            encoder.encode().unwrap(),
        ));
    }
    let gray = photo.encode(Kind::Gray);
    let factors = body_of(&gray, START_OF_FRAME) + 7;
    cases.push(("gray in 2x2".into(), patched(&gray, factors, &[0x22])));
    assert_all_exact(decode, &cases);
}

fn scans_of_many_groups(decode: Decode) {
    let photo = Photo::new(701, 523, 25);
    let cases = [
        ("4:4:4".into(), photo.encode(S444)),
        ("4:2:0".into(), photo.encode(S420)),
        (
            "long intervals".into(),
            photo.encoder(S420).restart_rows(9).encode().unwrap(),
        ),
    ];
    // That is more groups than there are rounds.
    assert!(cases.iter().all(|(_, file)| file.len() > 150_000));
    assert_all_exact(decode, &cases);
}

fn scans_that_are_slow_to_fall_into_step(decode: Decode) {
    let one_code = Photo::new(400, 300, 25).encode_with_one_code();
    assert!(
        one_code.len() > 70_000,
        "the true state must cross two borders"
    );
    // A flat area repeats the same few bits, which a wrong state can fit for ever.
    let flat = Photo::from_fn(800, 600, |x, y, _| if y < 9 { (x * y) as u8 } else { 255 });
    let cases = [
        ("one code".into(), one_code),
        ("flat".into(), flat.encode(S420)),
    ];
    assert_all_exact(decode, &cases);
}

fn harmless_oddities(decode: Decode) {
    let file = Photo::new(70, 40, 20)
        .encoder(S420)
        .restart_blocks(4)
        .encode()
        .unwrap();
    let end = file.len() - 2;
    let scan = scan_of(&file);
    let restart = scan
        + file[scan..]
            .windows(2)
            .position(|two| two == b"\xff\xd0")
            .unwrap();
    let odd_files = [
        ("no end marker", file[..end].to_vec()),
        ("a long trailer", [&file[..], &[0x55; 70_000]].concat()),
        ("a last restart marker", inserted(&file, end, b"\xff\xd3")),
        ("fill bytes", inserted(&file, restart, b"\xff\xff")),
        (
            "stray bytes",
            inserted(&file, body_of(&file, 0xdb) - 4, b"\0\x01\xff"),
        ),
        (
            "zeros for a spectral range",
            patched(&file, scan - 3, &[0; 3]),
        ),
    ];
    let whole = reference(&file);
    let inputs = odd_files.each_ref().map(|(_, file)| Input::new(file));
    for ((name, _), decoded) in odd_files.iter().zip(decode(&inputs)) {
        let (_, frame) = decoded.unwrap_or_else(|why| panic!("{name}: {why}"));
        assert_same(name, &frame, &whole, Rect::new(0, 0, 70, 40));
    }
}

fn edges(rect: Rect) -> [f32; 4] {
    [rect.x, rect.y, rect.x + rect.width, rect.y + rect.height].map(|edge| edge as f32)
}

fn crops_have_the_pixels_of_the_whole(decode: Decode) {
    let mut random = fastrand::Rng::with_seed(2);
    // Each pair of edges lies on a border between MCUs, or next to one, or at the picture's edge.
    let mut span = |end: u32| {
        let stops = [0, 1, 7, 8, 15, 16, 17, 18, 31, 32, 33, end - 1, end];
        let first = random.usize(..stops.len() - 1);
        let last = random.usize(first + 1..stops.len());
        (stops[first], stops[last] - stops[first])
    };
    for (kind, restart_mcus) in KINDS.into_iter().flat_map(|kind| [(kind, 0), (kind, 7)]) {
        let photo = Photo::new(150, 67, 40);
        let file = photo
            .encoder(kind)
            .restart_blocks(restart_mcus)
            .encode()
            .unwrap();
        let crops = Vec::from_iter((0..40).map(|_| {
            let (x, width) = span(150);
            let (y, height) = span(67);
            Rect::new(x, y, width, height)
        }));
        let inputs = crops
            .iter()
            .map(|&crop| Input::new(&file).with_crop(edges(crop)));
        let whole = reference(&file);
        for (&crop, decoded) in crops.iter().zip(decode(&Vec::from_iter(inputs))) {
            let (picture, frame) = decoded.unwrap();
            assert_eq!(picture.crop(), crop);
            assert_same(&format!("{kind:?}"), &frame, &whole, crop);
        }
    }
}

fn upright(frame: &HostFrame) -> HostFrame {
    Converter::new(&[], Backend::Cpu)
        .convert(frame.view())
        .unwrap()
}

fn crops_count_from_the_upright_corner(decode: Decode) {
    let plain = Photo::new(61, 45, 30).encode(S420);
    let crop = Rect::new(3, 18, 30, 11);
    for orientation in 1..=8 {
        let file = with_orientation(&plain, orientation);
        let results = decode(&[Input::new(&file), Input::new(&file).with_crop(edges(crop))]);
        let (picture, whole) = results[0].as_ref().unwrap();
        let (_, part) = results[1].as_ref().unwrap();
        let name = format!("orientation {orientation}");
        assert_same(&name, whole, &reference(&plain), Rect::new(0, 0, 61, 45));
        assert_eq!(whole.desc().turn(), picture.header().turn());
        assert_eq!(
            upright(whole).desc().size(),
            picture.header().upright_size()
        );
        assert_same(&name, &upright(part), &upright(whole), crop);
    }
}

fn a_region_of_a_crop_is_that_of_the_whole(decode: Decode) {
    let filter = RegionFilter::new(&Slots::new(PixelFormat::RGB24, 24, 24)).unwrap();
    let slot = |frame: &HostFrame, region: Region| {
        let mut slot = vec![0_u8; 24 * 24 * 3];
        filter
            .run_on_cpu(&[frame.view()], &[region], &mut slot)
            .unwrap();
        slot
    };
    let boxes = [
        [2.25, 3.5, 15.5, 17.0],
        [-10.0, 20.5, 40.0, 100.0],
        [30.5, -4.0, 90.0, 12.75],
        [200.0, 5.0, 230.0, 25.0],
        [-50.0, -50.0, -20.0, -20.0],
    ];
    for orientation in [1, 6] {
        let file = with_orientation(&Photo::new(61, 45, 30).encode(S420), orientation);
        let (_, whole) = decode(&[Input::new(&file)]).remove(0).unwrap();
        let inputs = boxes.map(|edges| Input::new(&file).with_crop(edges));
        for (edges, decoded) in boxes.into_iter().zip(decode(&inputs)) {
            let (picture, part) = decoded.unwrap();
            let region = Region::new(0, edges);
            assert_eq!(
                slot(&part, picture.in_frame(region)),
                slot(&whole, region),
                "{region}"
            );
        }
    }
}
