//! Where a JPEG or a PNG ends: damage, trailers, and pictures that follow each other.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use image::ColorType;
use png::chunk::ChunkType;

use crate::samples::{
    PROGRESSIVE, flat_jpeg, flat_png, jpeg_of, noisy_jpeg, png_of, with_index, with_segment,
};
use crate::support::{Folder, noise, stderr};

const END_MARKER: &[u8] = b"\xff\xd9";

/// The gray of each 8x8 frame that the program reads from `file`, and what it says.
#[track_caller]
fn grays(file: &[u8], flags: &str) -> (Vec<u8>, String) {
    let folder = Folder::with("in", file);
    let message = stderr(&folder.succeed(&format!("-i in{flags} -o out.raw")));
    (
        folder.read("out.raw").into_iter().step_by(64).collect(),
        message,
    )
}

fn scan_starts(jpeg: &[u8]) -> Vec<usize> {
    Vec::from_iter((0..jpeg.len()).filter(|&at| jpeg[at..].starts_with(b"\xff\xda")))
}

#[test]
fn a_jpeg_that_lost_part_of_a_scan_is_refused() {
    for whole in [&noisy_jpeg(), PROGRESSIVE] {
        let last_scan = scan_starts(whole).pop().unwrap();
        for quarters in 1..4 {
            let part = &whole[..last_scan + (whole.len() - last_scan) * quarters / 4];
            for (end, words) in [
                (END_MARKER, "cannot decode the JPEG"),
                (b"", "the JPEG is cut off"),
                (whole, "the next one starts before it ends"),
            ] {
                let folder = Folder::with("in", [part, end].concat());
                folder.fail("-i in -o out.png", 1, words);
                assert_eq!(folder.names(), ["in"]);
            }
        }
    }
}

#[test]
fn a_progressive_jpeg_that_lost_whole_scans_is_no_silent_success() {
    for &start in &scan_starts(PROGRESSIVE)[1..] {
        let folder = Folder::with("in", &PROGRESSIVE[..start]);
        folder.fail("-i in -o out.png", 1, "cut off");
        folder.write("in", [&PROGRESSIVE[..start], END_MARKER].concat());
        folder.fail("-i in -o out.png", 0, "lacks some of its scans");
    }
}

#[test]
fn a_whole_jpeg_needs_no_end_marker_and_may_have_stray_bytes() {
    for whole in [&noisy_jpeg(), PROGRESSIVE] {
        let bare = &whole[..whole.len() - 2];
        let wanted = media::decode_picture(whole).unwrap().frame;
        // Its first segment, JFIF, ends at byte 20.
        for file in [
            whole.to_vec(),
            bare.to_vec(),
            [bare, &[0; 5000]].concat(),
            [bare, b"a trailer", &[0; 100]].concat(),
            [bare, &noise(2, 3000)].concat(),
            [&whole[..20], &[0; 9], &whole[20..]].concat(),
        ] {
            let folder = Folder::with("in", file);
            let message = stderr(&folder.succeed("-i in -o out.raw"));
            assert_eq!(message.lines().count(), 1, "{message}");
            assert!(folder.read("out.raw") == wanted.as_bytes());
        }
    }
}

#[test]
fn every_picture_of_a_stream_is_a_frame() {
    let unended = |gray| flat_jpeg(gray).strip_suffix(END_MARKER).unwrap().to_vec();
    let with_thumbnail = |gray| with_segment(&flat_jpeg(gray), 0xe1, &flat_jpeg(0));
    for file in [
        [40, 90, 140].map(flat_jpeg).concat(),
        [40, 90, 140].map(flat_png).concat(),
        [40, 90, 140].map(unended).concat(),
        [40, 90, 140].map(with_thumbnail).concat(),
        [flat_jpeg(40), flat_png(90), flat_jpeg(140)].join(&b"\0\0\0\0\0\xff\r\n"[..]),
    ] {
        assert_eq!(grays(&file, "").0, [40, 90, 140]);
        assert_eq!(grays(&file, " --seek 0.04 --duration 0.04").0, [90]);
        assert_eq!(grays(&file, " --vf fps=50").0, [40, 40, 90, 90, 140, 140]);
        let folder = Folder::with("in", file);
        folder.fail(
            "-i in -o one.png -o t%d.png",
            0,
            "one.png holds one picture",
        );
        assert_eq!(
            folder.names(),
            ["in", "one.png", "t1.png", "t2.png", "t3.png"]
        );
        folder.fail("-i in --seek 1 -o out.raw", 1, "no frame in the part");
    }
}

#[test]
fn a_later_picture_of_another_size_and_type_is_made_like_the_first() {
    let larger = jpeg_of(&[90; 32 * 32 * 3], 32, 32, ColorType::Rgb8);
    assert_eq!(
        grays(
            &[flat_png(40), larger.clone()].concat(),
            " --vf format=gray"
        )
        .0,
        [40, 90]
    );
    let folder = Folder::with("in", [larger, flat_png(40)].concat());
    folder.succeed("-i in -o out.raw");
    assert_eq!(
        folder.read("out.raw"),
        [[90; 32 * 32 * 3], [40; 32 * 32 * 3]].concat()
    );
}

#[test]
fn a_stream_that_is_cut_off_gives_the_pictures_before() {
    for last in [noisy_jpeg(), flat_png(140)] {
        for length in [2, 3, 30, last.len() * 2 / 3] {
            let folder = Folder::with("in", [&flat_jpeg(40), &last[..length]].concat());
            folder.write("out.raw", "old");
            folder.fail("-i in -o out.raw", 1, "frame 2 of in");
            assert_eq!(folder.read("out.raw"), [40; 64], "{length}");
        }
    }
}

#[test]
fn a_gain_map_is_part_of_its_photo_and_no_frame() {
    let map = flat_jpeg(0);
    let padded = |padding: &[u8]| [&map, padding].concat();
    for (gap, parts) in [
        (&b""[..], vec![map.clone()]),
        (b"", vec![noisy_jpeg(), map.clone()]),
        (b"", vec![padded(b"\0\0\0"), padded(b"\xff\xff")]),
        (b"a trailer", vec![map.clone()]),
    ] {
        let lengths = Vec::from_iter(parts.iter().map(Vec::len));
        let photo = |gray, order| {
            [
                with_index(&flat_jpeg(gray), order, &lengths),
                parts.concat(),
            ]
            .join(gap)
        };
        let (frames, message) = grays(&[photo(40, b"MM"), photo(90, b"II")].concat(), "");
        assert_eq!(frames, [40, 90]);
        assert_eq!(message.lines().count(), 1, "{message}");
    }
}

#[test]
fn an_index_whose_pictures_are_gone_drops_no_frame() {
    let stale = |gray, length| with_index(&flat_jpeg(gray), b"MM", &[length]);
    for length in [100, stale(90, 0).len(), 5000] {
        let file = [40, 90, 140, 190].map(|gray| stale(gray, length)).concat();
        assert_eq!(grays(&file, "").0, [40, 90, 140, 190]);
        for next in [flat_jpeg(90), flat_png(90)] {
            let file = [stale(40, length), next, flat_jpeg(140)].concat();
            assert_eq!(grays(&file, "").0, [40, 90, 140]);
        }
    }
}

#[test]
fn pictures_in_a_trailer_are_left_out_with_a_warning() {
    let (frames, message) = grays(&[flat_jpeg(40), flat_jpeg(90)].join(&b"a trailer"[..]), "");
    assert_eq!(frames, [40]);
    assert!(message.contains("are left out"), "{message}");
}

#[test]
fn a_png_with_all_its_pixels_needs_no_end_chunk() {
    let unended = |gray| flat_png(gray)[..flat_png(gray).len() - 12].to_vec();
    for end in [&[0; 12][..], b"", b"\0\0"] {
        let file = [&unended(40), end, &unended(90), end].concat();
        let (frames, message) = grays(&file, "");
        assert_eq!(frames, [40, 90]);
        assert_eq!(message.lines().count(), 1, "{message}");
    }
    let (frames, message) = grays(&[unended(40), flat_png(90)].join(&b"a trailer"[..]), "");
    assert_eq!(frames, [40]);
    assert!(message.contains("are left out"), "{message}");
}

#[test]
fn a_png_that_lost_pixels_is_refused() {
    let whole = flat_png(40);
    // Its header ends at byte 33, and its pixels' checksum 12 bytes before its end.
    for length in 33..whole.len() - 12 {
        let folder = Folder::with("in", &whole[..length]);
        folder.fail("-i in -o out.raw", 1, "the PNG is cut off");
        folder.write("in", [&whole[..length], &[0; 100]].concat());
        folder.fail("-i in -o out.raw", 1, "the PNG is damaged");
    }
}

#[test]
fn a_pngs_own_chunk_may_have_a_digit_in_its_name() {
    for name in [b"ab1d", b"a2Cd", b"abC_"] {
        let chunks = [(ChunkType(*name), &b"x"[..])];
        let file = png_of(png::ColorType::Grayscale, 40, None, &chunks);
        assert_eq!(grays(&file, "").0, [40]);
    }
}

#[test]
fn a_jpeg_whose_tail_is_zeros_is_refused() {
    for whole in [&noisy_jpeg(), PROGRESSIVE] {
        let last_scan = scan_starts(whole).pop().unwrap();
        for tenths in 1..10 {
            let part = &whole[..last_scan + (whole.len() - last_scan) * tenths / 10];
            let folder = Folder::with("in", [part, &[0; 20_000]].concat());
            folder.fail("-i in -o out.png", 1, "the JPEG is cut off");
            folder.write("in", [part, &[0; 20_000], whole].concat());
            folder.fail("-i in -o out.png", 1, "the next one starts before it ends");
        }
    }
}

#[test]
fn a_whole_scan_may_end_in_a_zero_with_no_end_marker() {
    let flat = |gray| jpeg_of(&[gray; 8 * 8 * 3], 8, 8, ColorType::Rgb8);
    let mut all = (0..=255).map(|gray| (gray, flat(gray)));
    let (gray, whole) = all.find(|one| one.1.ends_with(b"\0\xff\xd9")).unwrap();
    for zeros in [0, 1, 100] {
        let file = [&whole[..whole.len() - 2], &vec![0; zeros]].concat();
        assert_eq!(grays(&file, "").0, [gray; 3]);
    }
}

#[test]
fn a_restart_marker_may_end_a_whole_scan_but_not_a_part_of_one() {
    for whole in [&noisy_jpeg(), PROGRESSIVE] {
        let wanted = media::decode_picture(whole).unwrap().frame;
        // The interval is longer than any scan.
        let whole = with_segment(whole, 0xdd, &1000u16.to_be_bytes());
        for end in [&b"\xff\xd0\xff\xd9"[..], b"\xff\xd0"] {
            let folder = Folder::with("in", [&whole[..whole.len() - 2], end].concat());
            folder.succeed("-i in -o out.raw");
            assert!(folder.read("out.raw") == wanted.as_bytes());
            folder.write("in", [&whole[..whole.len() - 20], end].concat());
            folder.fail("-i in -o out.raw", 1, "the JPEG");
        }
    }
}

#[test]
fn a_thumbnail_in_a_segment_after_the_last_scan_is_no_frame() {
    let whole = flat_jpeg(40);
    let bare = whole.strip_suffix(END_MARKER).unwrap();
    for marker in [0xe1, 0xeb, 0xfe] {
        let segment = &with_segment(&whole[..2], marker, &flat_jpeg(0))[2..];
        for end in [END_MARKER, b"\0\0\xff\xd9", b""] {
            let file = [bare, segment, segment, end, &flat_jpeg(90)].concat();
            assert_eq!(grays(&file, "").0, [40, 90]);
        }
    }
    // These only look like segments. The lengths lead into the next picture, and past its end.
    for trailer in [b"\xff\xe1\0\x08", b"\xff\xe1\x70\0"] {
        let file = [bare, trailer, &flat_jpeg(90)].concat();
        assert_eq!(grays(&file, "").0, [40, 90]);
    }
}

#[test]
fn a_kind_of_jpeg_that_is_not_supported_is_named() {
    let mut file = flat_jpeg(40);
    let header = file.windows(2).position(|two| two == b"\xff\xc0").unwrap();
    // JPEG-LS has such pairs in its scans, and JPEG would take them for markers.
    file.splice(file.len() - 2..file.len() - 2, *b"\xff\x7f\x70\0");
    for (marker, depth, words) in [
        (0xf7, 8, "JPEG-LS is not supported"),
        (0xc5, 8, "hierarchical JPEG is not supported"),
        (0xc9, 8, "arithmetic coding is not supported"),
        (0xc1, 12, "12-bit JPEG is not supported"),
    ] {
        (file[header + 1], file[header + 4]) = (marker, depth);
        Folder::with("in", &file).fail("-i in -o out.png", 1, words);
    }
}

#[test]
fn a_picture_in_a_pipe_is_written_before_the_next_one_starts() {
    let folder = Folder::new();
    let mut command = folder.command("-i - -o -");
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    for (picture, gray) in [(flat_jpeg(40), 40), (flat_png(90), 90)] {
        stdin.write_all(&picture).unwrap();
        let mut lines = String::new();
        let mut frame = [0; 64];
        while !lines.ends_with("FRAME\n") {
            assert_ne!(stdout.read_line(&mut lines).unwrap(), 0);
        }
        stdout.read_exact(&mut frame).unwrap();
        assert_eq!(frame, [gray; 64]);
    }
    drop(stdin);
    assert!(child.wait().unwrap().success());
}
