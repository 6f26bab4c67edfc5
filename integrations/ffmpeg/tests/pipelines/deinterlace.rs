//! `bwdif_cuframe`: its pixels, its flags, and its timing beside FFmpeg's `bwdif`.

use crate::support::{Folder, assert_same, listed_frames, raw_frames, rows_of, succeed};

fn squared_error(made: &[u8], truth: &[u8]) -> u64 {
    assert_eq!(made.len(), truth.len());
    let errors = made.iter().zip(truth).map(|(a, b)| a.abs_diff(*b));
    errors.map(|error| u64::from(error).pow(2)).sum()
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn each_field_comes_out_as_well_as_with_bwdif() {
    let folder = Folder::new();
    folder.clip("true.y4m", "320x180", 12, "-pix_fmt yuv420p");
    let (truth, _) = folder.filtered("-i true.y4m", "null");
    for (order, wrong_order) in [("tff", "bff"), ("bff", "tff")] {
        let interlace = format!("interlace=scan={order}:lowpass=0");
        folder.stock(&format!("-i true.y4m -vf {interlace} in.y4m"));
        let stock = folder.stock(&raw_frames("-i in.y4m", "bwdif=send_field"));
        let (made, _) = folder.filtered("-i in.y4m", "bwdif_cuframe=1:-1:0");
        assert!(squared_error(&made, &truth) <= squared_error(&stock, &truth));

        let overruled = format!("setparams=field_mode={wrong_order},bwdif_cuframe=3:{order}");
        let (same, _) = folder.filtered("-i in.y4m", &overruled);
        assert_same(&same, &made, &overruled);
        let frames = made.chunks(truth.len() / 12);
        let first_fields = Vec::from_iter(frames.step_by(2)).concat();
        let (at_frame_rate, _) = folder.filtered("-i in.y4m", "bwdif_cuframe=0:-1:0");
        assert_same(&at_frame_rate, &first_fields, order);
    }
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn a_still_picture_is_woven_in_its_own_format() {
    let folder = Folder::new();
    folder.clip("in.y4m", "66x38", 3, "-vf loop=-1:1 -pix_fmt yuv420p");
    for format in ["nv12", "p010le", "yuv422p10le", "yuyv422", "rgb24"] {
        // Straight from 8 bits, FFmpeg 7.1 would fill the bits that p010le leaves unused.
        let converted = format!("format=yuv420p10le,format={format}");
        let (still, _) = folder.filtered("-i in.y4m", &converted);
        let graph = format!("{converted},bwdif_cuframe=send_field");
        let (made, _) = folder.filtered("-i in.y4m", &graph);
        assert_same(&made, &still.repeat(2), format);
    }
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn times_are_those_of_ffmpegs_bwdif() {
    let folder = Folder::new();
    // Leaving out the third frame makes the rate uneven.
    let uneven = "-vf select=n-2,setfield=tff -fps_mode passthrough -c:v libx264 -flags +ildct";
    folder.clip("uneven.mkv", "64x48", 6, uneven);
    folder.clip("progressive.y4m", "64x48", 4, "-pix_fmt yuv420p");
    for (input, options) in [
        ("-i uneven.mkv", "send_frame"),
        ("-i uneven.mkv", "send_field"),
        ("-i uneven.mkv", "send_field:deint=interlaced"),
        ("-i progressive.y4m", "send_field"),
        ("-i progressive.y4m", "send_field:deint=interlaced"),
    ] {
        let words = |filter| listed_frames(input, &format!("{filter}={options}"));
        let made = succeed(folder.patched(&words("bwdif_cuframe"))).stdout;
        let expected = rows_of(&folder.stock(&words("bwdif")), 1);
        assert!(!expected.is_empty());
        assert_eq!(rows_of(&made, 1), expected, "{input}: {options}");
    }
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn only_the_chosen_frames_are_deinterlaced() {
    let folder = Folder::new();
    folder.clip("in.y4m", "64x48", 4, "-pix_fmt yuv420p");
    let (source, _) = folder.filtered("-i in.y4m", "null");
    let (passed, _) = folder.filtered("-i in.y4m", "bwdif_cuframe=1:-1:1");
    assert_same(&passed, &source, "progressive frames");

    let graph = "setparams=field_mode=bff,bwdif_cuframe=1:enable='eq(n,1)',showinfo";
    let (_, log) = folder.filtered("-i in.y4m", graph);
    let flags = log.split(" i:").skip(1).map(|rest| &rest[..1]);
    assert_eq!(String::from_iter(flags), "BPPBB", "{log}");

    folder.clip("one.y4m", "64x48", 1, "-pix_fmt yuv420p");
    let (fields, _) = folder.filtered("-i one.y4m", "bwdif_cuframe=send_field");
    assert_eq!(fields.len(), 2 * 64 * 48 * 3 / 2);
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn a_change_of_size_loses_no_frame() {
    let folder = Folder::new();
    folder.changing_clip("in.h264", &[("64x36", ""), ("128x72", "")], 3, 1);
    let graph = "bwdif_cuframe=send_field,scale=32:18";
    let (made, _) = folder.filtered("-reinit_filter 0 -i in.h264", graph);
    assert_eq!(made.len(), 12 * 32 * 18 * 3 / 2);
}
