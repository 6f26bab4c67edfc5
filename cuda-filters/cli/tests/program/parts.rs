//! `--seek`, `--duration`, `fps` and numbered pictures, on inputs that need no FFmpeg.

use crate::support::{Folder, assert_failed, clip};

/// Fifty frames of one pixel at 25 a second. Each pixel is its frame's number.
fn counter() -> Folder {
    Folder::with(
        "in.y4m",
        clip("W1 H1 F25:1 Cmono", (0..50).map(|number| [number])),
    )
}

#[test]
fn a_part_and_a_rate_choose_these_frames() {
    let folder = counter();
    for (arguments, expected) in [
        ("--seek 1 --duration 0.12", &[25, 26, 27][..]),
        ("--seek 0:01.01 --frames 2", &[26, 27]),
        ("--seek 1.9", &[48, 49]),
        ("--vf fps=2", &[6, 18, 31, 43]),
        ("--vf fps=2:round=up", &[0, 12, 25, 37]),
        ("--vf hflip,fps=fps=50 --frames 5", &[0, 0, 1, 1, 2]),
        ("--vf fps=1/60", &[49]),
        ("--seek 1 --vf fps=2", &[31, 43]),
    ] {
        folder.succeed(&format!("-i in.y4m {arguments} -o out.raw"));
        assert_eq!(folder.read("out.raw"), expected, "{arguments}");
    }
    folder.fail(
        "-i in.y4m --seek 2 -o out.raw",
        1,
        "no frame from --seek on",
    );
}

#[test]
fn y4m_gets_the_new_rate() {
    let folder = counter();
    folder.succeed("-i in.y4m --vf fps=ntsc -o out.y4m");
    assert!(
        folder
            .read("out.y4m")
            .starts_with(b"YUV4MPEG2 W1 H1 F30000:1001 ")
    );
}

#[test]
fn percent_d_numbers_pictures_from_one() {
    let folder = counter();
    folder.succeed("-i in.y4m --seek 1 --frames 2 -o t%03d.png");
    assert_eq!(folder.names(), ["in.y4m", "t001.png", "t002.png"]);
    let pixels =
        ["t001.png", "t002.png"].map(|name| image::open(folder.path(name)).unwrap().into_bytes());
    assert_eq!(pixels, [[25], [26]]);
    folder.fail("-i t001.png -o t%03d.png", 2, "same file as the input");
}

#[test]
fn a_lower_quality_makes_a_smaller_jpeg() {
    let folder = Folder::new();
    let sizes = [" --quality 20", "", " --quality 90", " --quality 100"].map(|flag| {
        folder.succeed(&format!("-i pattern:128x128{flag} -o out.jpg"));
        folder.read("out.jpg").len()
    });
    assert!(
        sizes[0] < sizes[1] && sizes[1] == sizes[2] && sizes[2] < sizes[3],
        "{sizes:?}"
    );
}

#[test]
fn with_no_ffmpeg_the_message_says_what_to_install() {
    let folder = counter();
    folder.write("in.mp4", b"\0\0\0\x20ftypisom\0\0\0\0\0\0\0\0");
    for arguments in ["-i in.mp4 -o out.y4m", "-i in.y4m -o out.mp4"] {
        let output = folder
            .command(arguments)
            .env("CUFRAME_FFMPEG", folder.path("."))
            .output();
        assert_failed(&output.unwrap(), 1, "install FFmpeg 5.1 to 9");
        assert_eq!(folder.names(), ["in.mp4", "in.y4m"]);
    }
}
