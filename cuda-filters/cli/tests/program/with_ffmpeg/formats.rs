//! What an encoded output keeps of a picture's colours, chroma, depth, alpha and fields, and its key frames.

use super::{CARD, H264, HEVC10, find, mean_difference};
use crate::support::{Folder, assert_failed, clip};

/// Red, whose left half is clear and hides green.
const HALF_CLEAR: &str = "-f lavfi -i color=s=64x64:d=0.08,format=rgba,geq=r=255*gte(X\\,32):g=255*lt(X\\,32):b=0:a=255*gte(X\\,32)";

const PQ: &str = "setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084";

#[test]
#[ignore = "needs FFmpeg"]
fn colour_tags_come_from_the_container_where_the_stream_has_none() {
    let folder = Folder::new();
    folder.ffmpeg(&format!("{CARD} -t 0.1 {HEVC10} bare.mp4"));
    for name in ["in.mp4", "in.mkv"] {
        folder.ffmpeg(&format!("-i bare.mp4 -c copy -color_primaries bt2020 -color_trc smpte2084 -colorspace bt2020nc -color_range pc {name}"));
        folder.succeed_quietly(&format!("-i {name} -o out.ts"));
        let tags = folder.probe(
            "out.ts",
            "v",
            "stream=color_range,color_space,color_transfer,color_primaries",
        );
        assert_eq!(
            tags[..4],
            ["pc", "bt2020nc", "smpte2084", "bt2020"],
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn codecs_for_editing_keep_chroma_and_depth() {
    let folder = Folder::new();
    for (format, options, wanted) in [
        ("yuv422p10le", "prores_ks", "yuv422p10le"),
        ("yuv422p10le", "dnxhd", "yuv422p10le"),
        ("yuv422p", "dnxhd", "yuv422p"),
        ("yuv444p10le", "dnxhd", "yuv444p10le"),
        (
            "yuv444p10le",
            "dnxhd --codec-option profile=dnxhr_sq",
            "yuv422p",
        ),
        (
            "yuv444p10le",
            "prores_ks --codec-option profile=hq",
            "yuv422p10le",
        ),
        ("yuv444p10le", "libx264", "yuv420p10le"),
    ] {
        folder.succeed_quietly(&format!(
            "-i pattern:256x128 --in-format {format} --codec {options} -o out.mov"
        ));
        assert_eq!(
            folder.probe("out.mov", "v", "stream=pix_fmt"),
            [wanted],
            "{format} {options}"
        );
    }
    for (format, codec) in [
        ("yuv422p10le", "v210"),
        ("yuv444p16le", "ffv1"),
        ("gbrap12le", "ffv1"),
        ("gray", "ffv1"),
        ("yuva444p10le", "ffv1"),
    ] {
        folder.succeed_quietly(&format!(
            "-i pattern:192x96 --in-format {format} --codec {codec} -o out.mkv -o out.raw"
        ));
        assert!(
            folder.decoded("out.mkv", "null") == folder.read("out.raw"),
            "{format} {codec}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn alpha_is_kept_by_the_codecs_that_hold_it_and_else_flattened() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "{HALF_CLEAR} -c:v prores_ks -profile:v 4 -pix_fmt yuva444p10le in.mov"
    ));
    let halves = |name: &str| {
        folder.succeed(&format!("-i {name} --frames 1 --vf format=rgba -o out.raw"));
        let pixels = folder.read("out.raw");
        [8, 56].map(|x| pixels[4 * x..][..4].to_vec())
    };
    for output in [
        "--codec prores_ks -o out.mov",
        "--codec ffv1 -o out.mkv",
        "-o out.webm",
        "--codec libvpx -o out.webm",
    ] {
        folder.succeed_quietly(&format!("-i in.mov {output}"));
        let [clear, red] = halves(output.rsplit(' ').next().unwrap());
        assert!(
            clear[3] < 3 && mean_difference(&red, &[255, 0, 0, 255]) < 3.0,
            "{output}: {clear:?} {red:?}"
        );
    }
    for output in ["-o out.mp4", "--codec libvpx-vp9 -o out.mp4"] {
        folder.succeed_quietly(&format!("-i in.mov {output}"));
        assert!(
            mean_difference(&halves("out.mp4").concat(), &[0, 0, 0, 255, 255, 0, 0, 255]) < 3.0,
            "{output}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn hdr_into_eight_bits_is_tone_mapped_unless_the_chain_names_a_transfer() {
    let folder = Folder::new();
    folder.ffmpeg(&format!(
        "{CARD} -t 0.1 -vf {PQ} {HEVC10}:max-cll=900,300 in.mp4"
    ));
    folder.succeed("-i in.mp4 --vf tonemap_cuda=format=yuv420p -o wanted.raw");
    folder.fail(
        "-i in.mp4 --vf format=yuv420p --codec-option qp=0 -o out.mp4",
        0,
        "tone mapped to BT.709",
    );
    assert!(folder.decoded("out.mp4", "null") == folder.read("wanted.raw"));
    for (arguments, transfer) in [
        ("--codec mpeg2video", "bt709"),
        ("--vf scale=out_transfer=pq:format=yuv420p", "smpte2084"),
        ("--vf scale=out_transfer=pq --codec mpeg2video", "smpte2084"),
    ] {
        folder.succeed(&format!("-i in.mp4 {arguments} -o out.mkv"));
        assert_eq!(
            folder.probe("out.mkv", "v", "stream=pix_fmt,color_transfer")[..2],
            ["yuv420p", transfer],
            "{arguments}"
        );
        assert_eq!(
            folder
                .probe("out.mkv", "v", "stream_side_data=max_content")
                .is_empty(),
            transfer == "bt709",
            "{arguments}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn fields_are_deinterlaced_for_a_codec_that_cannot_flag_them() {
    let folder = Folder::new();
    // The stripes change places, as stripes that stay still are detail and are kept.
    let frames = [[40, 200], [200, 40]].map(|[top, bottom]| {
        let luma = [[top; 256], [bottom; 256]].concat().repeat(64);
        [luma, vec![128; 256 * 64]].concat()
    });
    folder.write("in.y4m", clip("W256 H128 F25:1 It C420mpeg2", frames));
    for (output, is_flagged) in [
        ("-o out.webm", false),
        ("--codec libx265 -o out.mp4", false),
        ("-o out.mp4", true),
        ("--codec prores_ks -o out.mov", true),
        ("--codec dnxhd -o out.mov", false),
    ] {
        folder.succeed(&format!("-i in.y4m {output}"));
        let name = output.rsplit(' ').next().unwrap();
        let luma = folder.decoded(name, "format=yuv420p");
        assert_eq!(
            luma[256 * 20].abs_diff(luma[256 * 21]) > 100,
            is_flagged,
            "{output}"
        );
        let order = folder.probe(name, "v", "stream=field_order");
        assert_eq!(
            ["tt", "tb"].contains(&order[0].as_str()),
            is_flagged,
            "{output}: {order:?}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_ladders_key_frames_line_up() {
    let folder = Folder::new();
    let scenes = "-f lavfi -i testsrc2=s=160x96:r=30:d=5,negate=enable=between(t\\,1.2\\,3.1)";
    folder.ffmpeg(&format!("{scenes} {H264} in.mp4"));
    let outputs = "--vf null -o a.mp4 --vf scale=80:48,fps=15 -o b.mp4 --vf null -o c.mkv --vf null -o d.webm --vf null -o e.mkv \
        --codec libx264 --codec libx264 --codec libx265 --codec libvpx-vp9 --codec mpeg2video";
    let keys = |name| {
        let values = folder.probe(name, "v", "packet=pts_time,flags");
        let keys = values.chunks(2).filter(|packet| packet[1].starts_with('K'));
        Vec::from_iter(keys.map(|packet| (packet[0].parse::<f64>().unwrap() * 10.0).round() as u32))
    };
    folder.succeed_quietly(&format!("-i in.mp4 {outputs}"));
    for name in ["a.mp4", "b.mp4", "c.mkv", "d.webm", "e.mkv"] {
        assert_eq!(keys(name), [0, 20, 40], "{name}");
    }
    folder.succeed_quietly(&format!("-i in.mp4 {outputs} --codec-option g=45"));
    for name in ["a.mp4", "c.mkv", "d.webm", "e.mkv"] {
        assert_eq!(keys(name), [0, 15, 30, 45], "{name}");
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn an_mp4_has_its_index_at_the_front_and_may_have_one_or_two_frames() {
    let folder = Folder::new();
    for (format, name) in [
        ("yuv420p", "out.mp4"),
        ("yuv420p10le", "out.mp4"),
        ("yuv420p10le", "out.mov"),
    ] {
        for frames in 1..=3 {
            let mut command = folder.command(&format!(
                "-i pattern:64x64 --in-format {format} --frames {frames} -o {name}"
            ));
            // x265 reads memory that it has not written, so glibc is told to fill that.
            assert_failed(
                &command.env("MALLOC_PERTURB_", "165").output().unwrap(),
                0,
                "frame",
            );
            assert_eq!(folder.times(name, "v"), [0, 40, 80][..frames], "{format}");
            let file = folder.read(name);
            assert!(find(&file, b"moov", 0) < find(&file, b"mdat", 0));
            assert!(folder.piped(&file, "-o out.raw").status.success());
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn an_option_cannot_change_the_frames_size_or_format() {
    let folder = Folder::new();
    for option in [
        "video_size=64x4096",
        "video_size=32x32",
        "pixel_format=yuv444p10le",
        "x265-params=input_res=64x4096 --codec libx265",
    ] {
        folder.fail(
            &format!("-i pattern:64x64 --frames 3 -o out.mp4 --codec-option {option}"),
            2,
            "would change the frames' size or format",
        );
    }
    assert!(folder.names().is_empty());
}
