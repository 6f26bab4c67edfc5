//! y4m as other programs write it.

use crate::support::{Folder, clip, noise, plain_clip, stderr};

/// Samples that fit any depth.
fn frame(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = noise(seed, length);
    bytes
        .iter_mut()
        .skip(1)
        .step_by(2)
        .for_each(|high| *high &= 1);
    bytes
}

#[test]
fn headers_of_other_programs_are_read_and_their_tags_kept() {
    #[rustfmt::skip]
    let cases = [
        // FFmpeg
        ("W6 H4 F25:1 Ip A1:1 C420jpeg XYSCSS=420JPEG XCOLORRANGE=FULL", 36, "W6 H4 F25:1 Ip A1:1 C420jpeg XCOLORRANGE=FULL"),
        ("W6 H4 F30000:1001 It A32:27 C422p10 XYSCSS=422P10", 96, "W6 H4 F30000:1001 It A32:27 C422p10 XCOLORRANGE=LIMITED"),
        ("W6 H4 F25:1 Ip A0:0 C444alpha XYSCSS=444", 96, "W6 H4 F25:1 Ip A0:0 C444alpha XCOLORRANGE=LIMITED"),
        // aomdec
        ("W6 H4 F30:1 Ip Cmono10", 48, "W6 H4 F30:1 Ip A0:0 Cmono10 XCOLORRANGE=FULL"),
        // vspipe
        ("C420 W6 H4 F24:1 Ip A0:0 XLENGTH=2", 36, "W6 H4 F24:1 Ip A0:0 C420jpeg XCOLORRANGE=LIMITED"),
        // GStreamer
        ("C411 W8 H4 Ib F0:1 A1:1", 48, "W8 H4 F25:1 Ib A1:1 C411 XCOLORRANGE=LIMITED"),
        // Odd sizes round chroma up, and no colour tag means 8-bit 4:2:0.
        ("W5 H3 C420jpeg", 27, "W5 H3 F25:1 Ip A0:0 C420jpeg XCOLORRANGE=LIMITED"),
        ("W176 H144", 38_016, "W176 H144 F25:1 Ip A0:0 C420mpeg2 XCOLORRANGE=LIMITED"),
        ("W6  H4 I? XYSCSS=420P10 ", 72, "W6 H4 F25:1 Ip A0:0 C420p10 XCOLORRANGE=LIMITED"),
    ];
    for (given, length, written) in cases {
        let frames = [frame(1, length), frame(2, length)];
        let output = Folder::with("in", clip(given, &frames)).succeed("-i in -o -");
        assert!(
            output.stdout == clip(written, &frames),
            "{given}: {}",
            output.stdout.escape_ascii()
        );
    }
}

#[test]
fn a_frame_line_may_have_parameters() {
    let folder = Folder::with("in", "YUV4MPEG2 W2 H1 Cmono\nFRAME Xnote\nabFRAME\ncd");
    folder.succeed("-i in --vf hflip -o out.raw");
    assert_eq!(folder.read("out.raw"), b"badc");
}

#[test]
fn the_header_follows_the_chain() {
    let folder = Folder::with(
        "in",
        clip("W720 H480 A32:27 C420mpeg2", [noise(1, 518_400)]),
    );
    for (chain, words) in [
        ("scale_cuda=1280:720", "W1280 H720 F25:1 Ip A1:1 "),
        ("scale_cuda=360:360", "W360 H360 F25:1 Ip A16:9 "),
        ("transpose_cuda=clock", "W480 H720 F25:1 Ip A27:32 "),
        ("format=gray", " Cmono "),
        ("format=nv12", " C420mpeg2 "),
        ("format=p010le", " C420p10 "),
        ("format=uyvy422", " C422 "),
        (
            "scale=out_chroma_loc=topleft:out_range=pc",
            " C420paldv XCOLORRANGE=FULL",
        ),
    ] {
        let output = folder.succeed(&format!("-i in --vf {chain} -o -"));
        let header = String::from_utf8_lossy(&output.stdout[..80]);
        assert!(header.contains(words), "{chain}: {header}");
    }
}

#[test]
fn a_siting_with_no_tag_is_warned_of() {
    let output = Folder::new().succeed("-i pattern:8x8 --vf scale=out_chroma_loc=bottom -o -");
    assert!(stderr(&output).contains("no tag for yuv420p with chroma siting Bottom"));
}

#[test]
fn a_cut_off_frame_is_an_error_after_the_whole_ones() {
    let whole = plain_clip(2);
    for extra in [1, 5, 6, 100] {
        let folder = Folder::with("in", &plain_clip(3)[..whole.len() + extra]);
        folder.fail("-i in -o out.y4m", 1, "frame 3 of in: it is cut off");
        assert_eq!(folder.read("out.y4m"), whole);
    }
}

#[test]
fn a_frame_line_that_is_cut_off_is_not_damage_but_an_endless_one_is() {
    let whole = plain_clip(1);
    for (line, words, kept) in [
        ("FRAME ".to_owned(), "it is cut off", &whole[..]),
        ("FRAME Ip Xno".to_owned(), "it is cut off", &whole),
        (
            format!("FRAME X{}", "x".repeat(5000)),
            "expected a FRAME line",
            b"old",
        ),
    ] {
        let folder = Folder::with("in", [&whole, line.as_bytes()].concat());
        folder.write("out.y4m", "old");
        folder.fail("-i in -o out.y4m", 1, words);
        assert_eq!(folder.read("out.y4m"), kept);
    }
}

#[test]
fn layouts_that_ffmpeg_misreads_are_read_but_not_written() {
    for (given, length, written) in [("Cmono14", 8, " Cmono16 "), ("C440", 8, " C444 ")] {
        let folder = Folder::with("in", clip(&format!("W2 H2 {given}"), [frame(1, length)]));
        let made = folder.succeed("-i in -o same.raw -o -").stdout;
        assert!(String::from_utf8_lossy(&made).contains(written), "{given}");
        assert_eq!(folder.read("same.raw"), frame(1, length));
    }
}

#[test]
fn a_clip_may_have_no_frames_but_a_picture_needs_one() {
    let folder = Folder::with("in", plain_clip(0));
    assert_eq!(folder.succeed("-i in -o -").stdout, plain_clip(0));
    folder.fail("-i in -o out.png", 1, "no frames");
    assert_eq!(folder.names(), ["in"]);
}

#[test]
fn a_bad_header_is_refused_by_its_value() {
    let long = format!("W2 H2 X{}", "x".repeat(5000));
    for (header, words) in [
        ("W0 H16", "width of 0"),
        ("W16", "no height"),
        ("W-4 H16", "\"-4\""),
        ("W4294967296 H4294967296", "4294967296"),
        ("W32768 H32768 C444p16", "2147483648"),
        ("W16 H16 C444ps", "444ps"),
        ("W16 H16 Im", "deinterlace"),
        ("W16 H16 F29.97", "29.97"),
        ("W16 H16 XCOLORRANGE=WIDE", "WIDE"),
        (&long, "4096"),
    ] {
        Folder::with("in", clip(header, [[0]])).fail("-i in -o -", 1, words);
    }
}

#[test]
fn rows_of_the_wrong_length_are_explained_and_replace_no_file() {
    for (header, length, words) in [
        ("W5 H2 C420p10", 30, "FFmpeg 5 writes short chroma rows"),
        ("C420 W6 H2 Ip F30:1 A1:1", 24, "GStreamer 1.22 pads rows"),
    ] {
        let folder = Folder::with("in", clip(header, vec![vec![0; length]; 3]));
        folder.write("out.y4m", "old");
        folder.fail("-i in -o out.y4m", 1, words);
        assert_eq!(folder.read("out.y4m"), b"old");
    }
}
