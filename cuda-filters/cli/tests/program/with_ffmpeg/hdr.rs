//! HDR video that is tone mapped or refused, and interlaced video that is turned.

use super::{CARD, H264, HEVC10};
use crate::support::{Folder, stderr};

/// Five frames of HDR10, whose brightest pixel has 4000 nits.
fn hdr10() -> Folder {
    let folder = Folder::new();
    let tags = "setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084";
    folder.ffmpeg(&format!(
        "{CARD} -t 0.2 -vf {tags} {HEVC10}:max-cll=4000,300 in.mp4"
    ));
    folder
}

/// Where the first box of this name starts, after the start of the mp4's index.
fn box_at(file: &[u8], name: &[u8; 4]) -> usize {
    let index = file.windows(4).rposition(|found| found == b"moov").unwrap();
    index
        + file[index..]
            .windows(4)
            .position(|found| found == name)
            .unwrap()
        - 4
}

/// An mp4 of HEVC that has its index last, with a Dolby Vision record in its sample description.
fn as_dolby_vision(mut file: Vec<u8>, profile: u8, base_layer: u8) -> Vec<u8> {
    let mut record = [0; 32];
    record[..13].copy_from_slice(&[
        0,
        0,
        0,
        32,
        b'd',
        b'v',
        b'c',
        b'C',
        1,
        0,
        profile << 1,
        0x0d,
        base_layer << 4,
    ]);
    for name in [
        b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"hev1",
    ] {
        let at = box_at(&file, name);
        let size: &mut [u8; 4] = file[at..].first_chunk_mut().unwrap();
        *size = (u32::from_be_bytes(*size) + 32).to_be_bytes();
    }
    let at = box_at(&file, b"hvcC");
    file.splice(at..at, record);
    file
}

#[test]
#[ignore = "needs FFmpeg"]
fn tone_mapped_video_has_sdrs_tags_and_no_hdr_metadata() {
    let folder = hdr10();
    for (format, name) in [("yuv420p", "out.mp4"), ("same", "out.mkv")] {
        let output = folder.succeed(&format!(
            "-i in.mp4 --vf tonemap_cuda=format={format} -o {name}"
        ));
        assert_eq!(stderr(&output).lines().count(), 1, "{}", stderr(&output));
        let tags = folder.probe(
            name,
            "v",
            "stream=color_space,color_transfer,color_primaries",
        );
        assert_eq!(tags, ["bt709"; 3], "{name}");
        let entries = "stream_side_data=max_content:frame_side_data=max_content";
        assert!(!folder.probe("in.mp4", "v", entries).is_empty());
        assert!(folder.probe(name, "v", entries).is_empty(), "{name}");
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_poster_with_tonemap_cuda_has_the_shadows_of_the_tone_mapped_video() {
    let folder = Folder::new();
    let tags = "setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=arib-std-b67";
    folder.ffmpeg(&format!(
        "-f lavfi -i color=0x202020:s=64x64:r=25:d=0.04 -vf {tags} {HEVC10} in.mp4"
    ));
    folder.succeed("-i in.mp4 --vf format=yuv420p -o web.mp4 --vf tonemap_cuda -o poster.jpg");
    folder.succeed("-i web.mp4 -o frame.jpg");
    let [poster, frame] = ["poster.jpg", "frame.jpg"].map(|name| folder.picture(name)[(8, 8)][0]);
    assert!(
        frame > 20 && poster.abs_diff(frame) <= 1,
        "{poster} and {frame}"
    );
}

#[test]
#[ignore = "needs FFmpeg"]
fn hdr_metadata_is_not_kept_for_another_transfer() {
    let folder = hdr10();
    for chain in ["scale=out_transfer=hlg", "setparams=color_trc=bt709"] {
        folder.succeed(&format!("-i in.mp4 --vf {chain} -o out.mp4"));
        let peaks = folder.probe("out.mp4", "v", "frame_side_data=max_content");
        assert!(peaks.is_empty(), "{chain}: {peaks:?}");
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn frames_that_lose_their_tags_are_still_tone_mapped() {
    let folder = Folder::new();
    let part = |tags: &str| {
        let gray = "-f lavfi -i color=gray:s=64x64:r=25:d=0.04";
        folder.ffmpeg(&format!("{gray} -vf {tags} {HEVC10} -f hevc -"))
    };
    folder.write(
        "in.hevc",
        [part("setparams=color_trc=smpte2084"), part("null")].concat(),
    );
    folder.succeed("-i in.hevc -o %d.jpg");
    let [first, second] = ["1.jpg", "2.jpg"].map(|name| folder.picture(name)[(8, 8)][0]);
    assert!(first > 160 && first == second, "{first}, then {second}");
}

#[test]
#[ignore = "needs FFmpeg"]
fn every_frame_is_tone_mapped_from_the_files_peak() {
    let folder = hdr10();
    let with_peak = |tens_of_nits: u32| {
        folder.succeed(&format!(
            "-i in.mp4 --vf tonemap_cuda=peak={tens_of_nits} -o out.raw"
        ));
        folder.read("out.raw")
    };
    assert!(with_peak(0) == with_peak(400));
    assert!(with_peak(0) != with_peak(100));
}

#[test]
#[ignore = "needs FFmpeg"]
fn dolby_vision_is_refused_only_if_it_has_no_ordinary_base_layer() {
    let folder = hdr10();
    folder.write("5.mp4", as_dolby_vision(folder.read("in.mp4"), 5, 0));
    folder.fail("-i 5.mp4 -o out.jpg", 1, "Dolby Vision profile 5");
    folder.write("8.mp4", as_dolby_vision(folder.read("in.mp4"), 8, 1));
    folder.succeed("-i 8.mp4 -o out.jpg");
    folder.succeed("-i in.mp4 -o plain.jpg");
    assert!(folder.read("out.jpg") == folder.read("plain.jpg"));
}

#[test]
#[ignore = "needs FFmpeg"]
fn interlaced_video_is_deinterlaced_before_it_is_set_upright() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "{CARD} -t 0.2 -vf setfield=tff -flags +ildct+ilme {H264} in.mp4"
    ));
    // The track's matrix, for a quarter turn clockwise.
    let mut file = folder.read("in.mp4");
    let at = box_at(&file, b"tkhd") + 48;
    let matrix = [0, 1 << 16, 0, -1 << 16, 0].map(i32::to_be_bytes);
    file[at..at + 20].copy_from_slice(matrix.as_flattened());
    folder.write("turned.mp4", file);

    folder.fail("-i turned.mp4 -o out.raw", 2, "deinterlace");
    folder.succeed("-i turned.mp4 --vf setfield=prog -o out.raw");
    folder.succeed("-i turned.mp4 --vf setfield=bff,deinterlace -o out.raw");
    folder.succeed("-i in.mp4 --vf setfield=bff,deinterlace,transpose=clock -o wanted.raw");
    assert!(folder.read("out.raw") == folder.read("wanted.raw"));
    folder.succeed("-i turned.mp4 --vf scale=48:80,deinterlace -o out.raw");
    folder.succeed("-i in.mp4 --vf deinterlace,transpose=clock,scale=48:80 -o wanted.raw");
    assert!(folder.read("out.raw") == folder.read("wanted.raw"));
}
