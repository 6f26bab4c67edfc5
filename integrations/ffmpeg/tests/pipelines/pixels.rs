//! On host frames, the filters give the program's bytes.

use crate::support::{Folder, H264, HDR10, assert_same, cuframe, log_of};

fn with_clip() -> Folder {
    let folder = Folder::new();
    folder.clip("in.mp4", "160x90", 3, H264);
    folder
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn scale_cuframe_takes_scale_cudas_options() {
    let folder = with_clip();
    for options in [
        "80:46",
        "-2:45:lanczos:nv12",
        "w=iw/2:h=ih/3:interp_algo=nearest:format=rgb24",
        r"'min(100,iw)':if(gt(a\,1)\,-2\,10)",
        "64:64:force_original_aspect_ratio=decrease:force_divisible_by=8",
        "64:64:interp_algo=2:force_original_aspect_ratio=increase:reset_sar=1",
        "50:30:bicubic:param=0.6:use_filters=0",
        "format=p010le:passthrough=0",
    ] {
        let graph = format!("scale_cuframe={options}");
        let log = folder.check("-i in.mp4", &graph, &format!("scale_cuda={options}"));
        assert!(!log.contains("auto_scale"), "{log}");
    }
    folder.check("-i in.mp4", "scale_cuframe", "null");
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn values_by_position_follow_this_versions_scale_cuda() {
    let folder = with_clip();
    let sixth = if folder.has_ffmpeg_7() {
        "param"
    } else {
        "use_filters"
    };
    let chain = format!("scale=50:30:{sixth}=0");
    folder.check(
        "-i in.mp4",
        "scale_cuframe=50:30:bicubic:yuv420p:1:0",
        &chain,
    );
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn cuframe_takes_a_whole_chain() {
    let folder = with_clip();
    for chain in [
        "crop=120:80:6:4,scale=61:-1,transpose=clock",
        "scale=64:64:force_original_aspect_ratio=decrease,pad=64:64:-1:-1:red,format=gbrp",
        "scale=80:44:out_range=pc:out_color_matrix=bt709",
        "format=yuvj444p",
        "format=gray",
        "setfield=tff,deinterlace",
        "format=nv12|yuv420p,hflip",
    ] {
        let log = folder.check("-i in.mp4", &cuframe(chain), chain);
        assert!(!log.contains("auto_scale"), "{log}");
    }
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn a_tone_map_takes_its_peak_from_the_side_data() {
    let folder = Folder::new();
    folder.clip("in.mp4", "160x96", 2, HDR10);
    let chain = "scale=80:48,tonemap_cuda=format=nv12";
    folder.check("-i in.mp4", &cuframe(chain), chain);
    let [own, usual] = [400, 100].map(|peak| format!("{chain}:peak={peak}"));
    folder.check("-i in.mp4", &cuframe(chain), &own);
    assert!(folder.expected("-i in.mp4", &own) != folder.expected("-i in.mp4", &usual));
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn a_yuvj_format_is_full_range() {
    let folder = Folder::new();
    folder.clip("in.mp4", "160x90", 2, &format!("{H264} -pix_fmt yuvj420p"));
    for chain in ["scale=80:44", "format=rgb24", "scale=80:44:out_range=tv"] {
        let log = folder.check("-i in.mp4", &cuframe(chain), chain);
        assert!(log.contains("pixfmt:yuvj420p"), "{log}");
    }
}

/// FFmpeg's `vflip` gives frames with negative pitches, and has the filter before it write into such.
#[test]
#[ignore = "needs FFmpeg with the filters"]
fn rows_may_run_upwards_on_either_side() {
    let folder = with_clip();
    folder.check("-i in.mp4", "vflip,cuframe=hflip", "vflip,hflip");
    folder.check("-i in.mp4", "cuframe=hflip,vflip", "vflip,hflip");
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn a_crop_that_the_decoder_left_is_followed() {
    let folder = with_clip();
    let input = "-apply_cropping none -i in.mp4";
    let graph = "showinfo,scale_cuframe=80:44";
    let log = folder.check(input, graph, "scale=80:44");
    assert!(log.contains("s:160x96"), "{log}");
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn a_format_that_cuframe_lacks_is_converted_first() {
    let folder = with_clip();
    let (made, _) = folder.filtered("-i in.mp4", "format=gray16be,cuframe=hflip,format=gray16be");
    let (expected, _) = folder.filtered("-i in.mp4", "format=gray16be,hflip");
    assert_same(&made, &expected, "gray16be");
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn a_refusal_ends_ffmpeg_with_its_reason() {
    let folder = with_clip();
    for (graph, reason) in [
        ("cuframe=blur", "'blur'"),
        ("scale_cuframe=iw+:10", "iw+"),
        (&cuframe("crop=200:200"), "200x200"),
        (&cuframe("format=rgbpbf16"), "a format that FFmpeg lacks"),
        ("setparams=field_mode=tff,cuframe=transpose", "interlaced"),
        ("scale_cuframe=backend=cuda", "driver"),
        ("scale_cuframe=format=nv12,format=cuda", "need a device"),
    ] {
        let words = format!("-i in.mp4 -vf {graph} -f null -");
        let output = folder.patched(&words).output().unwrap();
        let log = log_of(&output);
        let is_told = |line: &str| line.contains("cuframe") && line.contains(reason);
        assert!(
            output.status.code().is_some_and(|code| code != 0),
            "{graph}"
        );
        assert!(log.lines().any(is_told), "{graph}: {log}");
    }
}
