//! Inputs.

use std::fs::File;
use std::io::Write;
use std::net::TcpListener;
use std::process::Stdio;
use std::thread;

use image::ImageDecoder;

use super::{AV1, CARD, H264, HEVC10, TONE, VP9, mean_difference};
use crate::support::{Folder, assert_failed, stderr};

#[test]
#[ignore = "needs FFmpeg"]
fn every_codec_and_container_gives_ffmpegs_own_bytes_and_no_warning() {
    let folder = Folder::new();
    for (name, codec) in [
        ("a.mp4", H264),
        ("b.ts", H264),
        ("c.avi", H264),
        ("d.h264", H264),
        ("e.mkv", HEVC10),
        ("f.webm", VP9),
        ("g.mp4", AV1),
        ("h.mov", "-c:v prores"),
        ("i.avi", "-c:v mjpeg"),
    ] {
        folder.ffmpeg(&format!(
            "-f lavfi -i testsrc2=s=158x90:r=25:d=0.6 {codec} {name}"
        ));
        let output = folder.succeed(&format!("-i {name} -o out.raw"));
        assert!(
            folder.read("out.raw") == folder.decoded(name, "null"),
            "{name}"
        );
        assert!(
            stderr(&output).starts_with("cuframe: 15 frames"),
            "{name}: {}",
            stderr(&output)
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_format_that_cuframe_lacks_is_repacked() {
    let folder = Folder::new();
    for (name, codec) in [
        ("a.avi", "-c:v rawvideo -pix_fmt pal8"),
        ("b.bmp", "-frames:v 1"),
        ("c.mov", "-c:v qtrle -pix_fmt rgb555be"),
    ] {
        folder.ffmpeg(&format!("{CARD} -t 0.2 {codec} {name}"));
        folder.succeed(&format!("-i {name} --vf format=rgb24 -o out.raw"));
        assert!(
            mean_difference(
                &folder.read("out.raw"),
                &folder.decoded(name, "format=rgb24")
            ) < 1.0,
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn each_display_matrix_gives_what_ffmpeg_shows() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{CARD} -t 0.1 {H264} flat.mp4"));
    for [a, b, c, d] in [
        [0, 1, -1, 0],
        [0, -1, 1, 0],
        [-1, 0, 0, -1],
        [-1, 0, 0, 1],
        [0, 1, 1, 0],
    ] {
        let mut clip = folder.read("flat.mp4");
        let matrix = clip.windows(4).rposition(|name| name == b"tkhd").unwrap() + 44;
        let terms = [a, b, 0, c, d].map(|term: i32| (term << 16).to_be_bytes());
        clip[matrix..][..20].copy_from_slice(terms.as_flattened());
        folder.write("in.mp4", clip);
        folder.succeed("-i in.mp4 -o out.raw");
        assert!(
            folder.read("out.raw") == folder.decoded("in.mp4", "null"),
            "{:?}",
            [a, b, c, d]
        );
    }
    let plan = folder
        .succeed("-i in.mp4 --vf scale=48:-2 --explain")
        .stdout;
    let plan = String::from_utf8(plan).unwrap();
    assert!(plan.contains("48x80") && !plan.contains("pass 2"), "{plan}");
    assert!(
        plan.contains("decoder: h264 in software, of FFmpeg"),
        "{plan}"
    );
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_size_that_changes_keeps_the_first_size_and_its_own_shape() {
    let folder = Folder::new();
    let part = |size| {
        folder.ffmpeg(&format!(
            "-f lavfi -i color=white:s={size}:r=25:d=0.2 {H264} -f h264 -"
        ))
    };
    folder.write("in.h264", ["128x64", "64x32", "64x64"].map(part).concat());
    folder.succeed("-i in.h264 --vf scale=iw/2:ih/2,format=gray -o out.raw");
    let frames = folder.read("out.raw");
    let rows = Vec::from_iter(frames.chunks(64 * 32).map(|frame| frame[..64].to_vec()));
    let boxed = [[0; 16], [255; 16], [255; 16], [0; 16]].concat();
    assert_eq!(rows, [vec![vec![255; 64]; 10], vec![boxed; 5]].concat());
}

#[test]
#[ignore = "needs FFmpeg"]
fn standard_input_is_read_as_a_pipe_or_as_a_file() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{CARD} {H264} in.mkv {H264} in.mp4"));
    let mut child = folder
        .command("-i - -o piped.raw")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(&folder.read("in.mkv"))
        .unwrap();
    assert!(child.wait().unwrap().success());
    let file = File::open(folder.path("in.mp4")).unwrap();
    assert!(
        folder
            .command("-i - -o file.raw")
            .stdin(file)
            .status()
            .unwrap()
            .success()
    );
    for name in ["piped.raw", "file.raw"] {
        assert!(
            folder.read(name) == folder.decoded("in.mp4", "null"),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_url_is_read_but_a_file_never_opens_the_network() {
    let folder = Folder::new();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/in.ts", server.local_addr().unwrap());
    folder.ffmpeg(&format!("{CARD} {H264} in.ts"));
    let playlist = |segment| {
        format!("#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{segment}\n#EXT-X-ENDLIST\n")
    };
    folder.write("far.m3u8", playlist(url.as_str()));
    folder.fail("-i far.m3u8 -o out.raw", 1, "far.m3u8");
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());

    folder.write("near.m3u8", playlist("in.ts"));
    folder.succeed("-i near.m3u8 -o near.raw");

    server.set_nonblocking(false).unwrap();
    let clip = folder.read("in.ts");
    let serving = thread::spawn(move || {
        let mut client = super::answer_request(&server, clip.len());
        client.write_all(&clip).unwrap();
    });
    let output = folder
        .command(&format!("-i {url} -o far.raw"))
        .env_remove("http_proxy")
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    serving.join().unwrap();
    for name in ["near.raw", "far.raw"] {
        assert!(
            folder.read(name) == folder.decoded("in.ts", "null"),
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_name_with_a_colon_is_a_file() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{CARD} -t 0.2 {H264} in.mp4"));
    folder.write("concat:12:30.mp4", folder.read("in.mp4"));
    folder.succeed("-i concat:12:30.mp4 -o out.raw");
    assert!(folder.read("out.raw") == folder.decoded("in.mp4", "null"));
}

#[test]
#[ignore = "needs FFmpeg"]
fn cover_art_is_no_video() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{CARD} -frames:v 1 cover.jpg"));
    folder.ffmpeg(&format!(
        "{TONE} -i cover.jpg -map 0 -map 1 -c:v copy -disposition:v attached_pic in.m4a"
    ));
    let output = folder.command("-i in.m4a -o out.mp4").output().unwrap();
    assert_failed(&output, 1, "it has no video");
    assert_eq!(folder.names(), ["cover.jpg", "in.m4a"]);
}

/// `webp` in the extended format, with a profile. It must be 16x16.
fn webp_with_profile(webp: &[u8], profile: &[u8]) -> Vec<u8> {
    let chunk = |name: &[u8], body: &[u8]| {
        let length = (body.len() as u32).to_le_bytes();
        [name, &length, body, &[0][..body.len() % 2]].concat()
    };
    let header = chunk(b"VP8X", &[0x20, 0, 0, 0, 15, 0, 0, 15, 0, 0]);
    let chunks = [b"WEBP", &header[..], &chunk(b"ICCP", profile), &webp[12..]];
    chunk(b"RIFF", &chunks.concat())
}

/// A little-endian `tiff` with a profile, and a new directory that lists it.
fn tiff_with_profile(tiff: &[u8], profile: &[u8]) -> Vec<u8> {
    let old = u32::from_le_bytes(tiff[4..8].try_into().unwrap()) as usize;
    let entries = &tiff[old + 2..][..12 * usize::from(tiff[old])];
    let [place, length, new] = [tiff.len(), profile.len(), tiff.len() + profile.len()]
        .map(|number| (number as u32).to_le_bytes());
    let entry = [*b"\x73\x87\x07\0", length, place].concat();
    let directory = [&[tiff[old] + 1, 0], entries, &entry, &[0; 4]].concat();
    [&tiff[..4], &new, &tiff[8..], profile, &directory].concat()
}

#[test]
#[ignore = "needs FFmpeg"]
fn the_profile_of_a_webp_or_a_tiff_is_kept_or_applied() {
    let profile = moxcms::ColorProfile::new_adobe_rgb().encode().unwrap();
    let folder = Folder::new();
    folder.succeed("-i pattern:16x16 -o card.png");
    folder.ffmpeg("-i card.png a.tif");
    // The same card as Pillow saves it, since not every FFmpeg can write WebP.
    for file in [
        tiff_with_profile(&folder.read("a.tif"), &profile),
        webp_with_profile(include_bytes!("../data/lossless.webp"), &profile),
        webp_with_profile(include_bytes!("../data/lossy.webp"), &profile),
    ] {
        folder.write("in", file);
        let message = stderr(&folder.succeed("-i in --vf scale=8:8 -o out.png -o out.jpg"));
        assert!(!message.contains("warning"), "{message}");
        for name in ["out.png", "out.jpg"] {
            let reader = image::ImageReader::open(folder.path(name)).unwrap();
            let kept = reader.into_decoder().unwrap().icc_profile().unwrap();
            assert!(kept.as_ref() == Some(&profile), "{name}");
        }
        folder.succeed("-i in -o out.y4m --vf setparams=color_primaries=bt709 -o plain.y4m");
        assert_ne!(folder.read("out.y4m"), folder.read("plain.y4m"));
    }
}
