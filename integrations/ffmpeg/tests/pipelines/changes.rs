//! Streams whose size, format or tags change, with and without a new graph.

use crate::support::{Folder, assert_same, cuframe, log_of, raw_frames, succeed};

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn a_new_graph_follows_a_change_of_size() {
    let folder = Folder::new();
    folder.changing_clip("in.h264", &[("160x90", ""), ("256x144", "")], 3, 2);
    let log = folder.check("-i in.h264", "scale_cuframe=96:54", "scale=96:54");
    assert_eq!(log.matches("-> 96x54").count(), 4, "{log}");
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn without_a_new_graph_the_output_stays_as_the_link_promised() {
    let folder = Folder::new();
    let hlg = "-vf setparams=colorspace=bt2020nc:color_primaries=bt2020:color_trc=arib-std-b67";
    let parts = [
        ("160x90", ""),
        ("256x144", ""),
        ("96x96", ""),
        ("160x90", "-pix_fmt yuvj444p"),
        ("160x90", &format!("{hlg} -pix_fmt yuv420p10le")),
    ];
    folder.changing_clip("in.h264", &parts, 2, 1);
    for chain in ["scale=-2:54", "null", "scale=64:64,transpose,format=rgb24"] {
        let log = folder.check("-reinit_filter 0 -i in.h264", &cuframe(chain), chain);
        assert_eq!(log.matches("host memory ->").count(), 1, "{log}");
    }
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn starts_and_stops_leak_nothing() {
    let folder = Folder::new();
    folder.changing_clip("in.h264", &[("32x18", ""), ("64x36", "")], 1, 10);
    let valgrind = [
        "valgrind",
        "--quiet",
        "--error-exitcode=99",
        "--leak-check=full",
        "--show-leak-kinds=definite,indirect",
        "--errors-for-leak-kinds=definite,indirect",
    ];
    let words = raw_frames("-threads 1 -i in.h264", "scale_cuframe=16:10:format=nv12");
    let output = succeed(folder.patched_under(&valgrind, &words));
    assert_eq!(log_of(&output).matches("-> 16x10").count(), 20);
    let expected = folder.expected("-i in.h264", "scale=16:10:format=nv12");
    assert_same(&output.stdout, &expected, "20 graphs");
}
