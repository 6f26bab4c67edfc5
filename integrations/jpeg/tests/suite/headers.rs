//! What is told or refused from the headers alone.

use jpeg::cuda_filters::{Size, Turn};
use jpeg::testing::Plan;
use jpeg::{Error, Header, Input, Refusal, Unsupported};
use libjpeg_turbo_rs::{ColorSpace, Encoder, PixelFormat, Subsampling};

use crate::files::{
    Kind, Photo, S420, S444, START_OF_FRAME, START_OF_SCAN, body_of, patched, scan_of,
    with_orientation, with_segment, with_size,
};

/// Also checks that a refused file takes no memory.
fn refusal(file: &[u8]) -> Option<Refusal> {
    let plan = Plan::new(&[Input::new(file)]).unwrap();
    let refusal = plan.pictures[0].err();
    assert_eq!(refusal.is_some(), plan.layout().device_bytes() == 0);
    refusal
}

#[test]
fn other_kinds_are_named_and_still_give_their_size() {
    let photo = Photo::new(40, 24, 10);
    let plain = photo.encode(S444);
    let frame = body_of(&plain, START_OF_FRAME);
    let encode = |encoder: Encoder<'_>| encoder.encode().unwrap();
    let cmyk = Encoder::new(&[90; 40 * 24 * 4], 40, 24, PixelFormat::Cmyk);
    let scan = body_of(&plain, START_OF_SCAN);
    let luma_scan = [&plain[..scan - 2], &[0, 8, 1, 1, 0], &plain[scan + 7..]].concat();
    let first_table_as_comment = patched(&plain, body_of(&plain, 0xc4) - 3, &[0xfe]);
    let cases = [
        (
            encode(photo.encoder(S420).progressive(true)),
            Unsupported::Progressive,
        ),
        (
            encode(photo.encoder(S420).arithmetic(true)),
            Unsupported::Arithmetic,
        ),
        (
            patched(&plain, frame - 3, &[0xc3]),
            Unsupported::OtherCoding,
        ),
        (patched(&plain, frame, &[12]), Unsupported::Depth(12)),
        (
            encode(cmyk.subsampling(Subsampling::S444)),
            Unsupported::Components(4),
        ),
        (
            encode(photo.encoder(S444).colorspace(ColorSpace::Rgb)),
            Unsupported::Rgb,
        ),
        (
            photo.encode(Kind::Color(Subsampling::S411)),
            Unsupported::Sampling,
        ),
        (patched(&plain, frame + 10, &[0x22]), Unsupported::Sampling),
        (luma_scan, Unsupported::SeveralScans),
        (first_table_as_comment, Unsupported::NoHuffmanTables),
    ];
    for (file, kind) in cases {
        assert_eq!(refusal(&file), Some(Refusal::Unsupported(kind)));
        assert_eq!(
            Header::read(&file).unwrap().size(),
            Size::new(40, 24),
            "{kind}"
        );
    }
}

#[test]
fn jfif_outranks_adobes_marker_and_that_outranks_the_names() {
    let jfif = Photo::new(16, 16, 10).encode(S444);
    let bare = patched(&jfif, body_of(&jfif, 0xe0) - 3, &[0xfe]);
    let mut named = bare.clone();
    for (index, name) in b"RGB".iter().enumerate() {
        named[body_of(&bare, START_OF_FRAME) + 6 + 3 * index] = *name;
        named[body_of(&bare, START_OF_SCAN) + 1 + 2 * index] = *name;
    }
    let adobe = |file: &[u8], transform: u8| {
        with_segment(
            file,
            0xee,
            &[&b"Adobe\0d\0\0\0\0"[..], &[transform]].concat(),
        )
    };
    let rgb = Some(Refusal::Unsupported(Unsupported::Rgb));
    assert_eq!(refusal(&bare), None);
    assert_eq!(refusal(&named), rgb);
    assert_eq!(refusal(&adobe(&named, 1)), None);
    assert_eq!(refusal(&adobe(&bare, 0)), rgb);
    assert_eq!(refusal(&adobe(&jfif, 0)), None);
}

#[test]
fn each_orientation_is_a_turn() {
    let plain = Photo::new(40, 24, 10).encode(S420);
    let turns = [
        (0, None),
        (1, None),
        (2, Some(Turn::Hflip)),
        (3, Some(Turn::Reversal)),
        (4, Some(Turn::Vflip)),
        (5, Some(Turn::CclockFlip)),
        (6, Some(Turn::Clock)),
        (7, Some(Turn::ClockFlip)),
        (8, Some(Turn::Cclock)),
        (9, None),
    ];
    for (orientation, turn) in turns {
        let header = Header::read(&with_orientation(&plain, orientation)).unwrap();
        assert_eq!(header.turn(), turn);
        let upright_width = if (5..=8).contains(&orientation) {
            24
        } else {
            40
        };
        assert_eq!(header.upright_size().width, upright_width);
    }
    let little_endian = b"Exif\0\0II*\0\x08\0\0\0\x02\0\
        \x00\x01\x03\0\x01\0\0\0\x28\0\0\0\
        \x12\x01\x03\0\x01\0\0\0\x06\0\0\0";
    for length in 0..=little_endian.len() {
        let file = with_segment(&plain, 0xe1, &little_endian[..length]);
        let has_value = length >= little_endian.len() - 2;
        assert_eq!(
            Header::read(&file).unwrap().turn(),
            has_value.then_some(Turn::Clock)
        );
    }
}

#[test]
fn a_profile_is_noticed() {
    let plain = Photo::new(8, 8, 10).encode(S420);
    let with_profile = with_segment(&plain, 0xe2, b"ICC_PROFILE\0\x01\x01");
    assert!(!Header::read(&plain).unwrap().has_icc_profile());
    assert!(Header::read(&with_profile).unwrap().has_icc_profile());
}

#[test]
fn the_headers_are_enough_and_less_is_not() {
    let file = Photo::new(40, 24, 10).encode(S420);
    let scan = scan_of(&file);
    assert_eq!(
        Header::read(&file[..scan]).unwrap().size(),
        Size::new(40, 24)
    );
    for length in 2..scan {
        assert!(
            matches!(Header::read(&file[..length]), Err(Refusal::Damaged(_))),
            "{length}"
        );
    }
}

#[test]
fn impossible_headers_are_damage() {
    let file = Photo::new(40, 24, 10).encode(S420);
    let frame = body_of(&file, START_OF_FRAME);
    let dc_table = body_of(&file, 0xc4);
    let cases = [
        ("no height", with_size(&file, 40, 0)),
        ("a sampling factor of 0", patched(&file, frame + 7, &[0x02])),
        (
            "an undefined quantization table",
            patched(&file, frame + 8, &[3]),
        ),
        (
            "a fifth Huffman table",
            patched(&file, body_of(&file, START_OF_SCAN) + 2, &[0x40]),
        ),
        (
            "three codes of one bit",
            patched(&file, dc_table + 1, &[3, 1, 2]),
        ),
        (
            "a DC value of 16 bits",
            patched(&file, dc_table + 17, &[16]),
        ),
        (
            "two frames",
            with_segment(&file, START_OF_FRAME, &file[frame..frame + 15]),
        ),
    ];
    for (name, file) in cases {
        assert!(
            matches!(refusal(&file), Some(Refusal::Damaged(_))),
            "{name}"
        );
    }
}

#[test]
fn a_huge_declared_size_takes_no_memory() {
    let file = Photo::new(40, 24, 10).encode(S420);
    for (width, height) in [(65_535, 65_535), (16_385, 16_384), (32_769, 1)] {
        let size = Size::new(width.into(), height.into());
        assert_eq!(
            refusal(&with_size(&file, width, height)),
            Some(Refusal::TooLarge(size))
        );
    }
    let at_the_limit = refusal(&with_size(&file, 16_384, 16_384));
    assert_eq!(
        at_the_limit,
        Some(Refusal::Damaged("it is too short for its declared size"))
    );
}

#[test]
fn a_batch_has_a_limit_too() {
    let mut file = with_size(&Photo::new(40, 24, 10).encode(S420), 16_384, 16_384);
    // Without its end marker, the zeros are part of the scan.
    file.truncate(file.len() - 2);
    file.resize(2 << 20, 0);
    let error = Plan::new(&[Input::new(&file); 100]).err().unwrap();
    assert!(
        matches!(error, Error::BatchTooLarge { pictures: 14, .. }),
        "{error}"
    );
}

#[test]
fn only_the_first_orientation_counts_and_a_trailer_takes_no_room() {
    let plain = Photo::new(40, 24, 10).encode(S420);
    let edited = with_orientation(&with_orientation(&plain, 6), 1);
    assert_eq!(Header::read(&edited).unwrap().turn(), None);
    let with_video = [&plain[..], &[7; 100_000]].concat();
    let bytes = |file| {
        Plan::new(&[Input::new(file)])
            .unwrap()
            .layout()
            .upload_bytes
    };
    assert_eq!(bytes(&plain), bytes(&with_video));
}
