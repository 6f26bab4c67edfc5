//! `overlay_cuframe`: its blend, its colours, and its timing beside FFmpeg's `overlay`.

use crate::support::{Folder, assert_same, listed_frames, rows_of, succeed};

fn raw_input(name: &str, format: &str, size: &str) -> String {
    format!("-f rawvideo -pix_fmt {format} -s {size} -r 10 -i {name}")
}

/// The samples of 8-bit frames, or of `p010le` ones in units of 8 bits.
fn samples(frames: &[u8], format: &str) -> Vec<f64> {
    if format != "p010le" {
        return frames.iter().map(|&byte| f64::from(byte)).collect();
    }
    let words = frames.chunks(2).map(|pair| [pair[0], pair[1]]);
    let words = words.map(u16::from_le_bytes);
    words.map(|word| f64::from(word) / 256.0).collect()
}

/// Runs Jellyfin's chains for bitmap and for text subtitles. The subtitle is white, with an alpha
/// that rises from left to right. Its premultiplied form is what libass draws on a clear frame.
pub fn check_subtitles(folder: &Folder, is_on_gpu: bool) {
    const WIDTH: usize = 256;
    const PIXELS: usize = WIDTH * 32;
    const FRAME: usize = PIXELS * 3 / 2;
    folder.clip("in.y4m", "256x32", 8, "-pix_fmt yuv420p");
    let alpha = |index: usize| (index % WIDTH) as f64 / 255.0;
    let device = if is_on_gpu {
        "-init_hw_device cuda"
    } else {
        ""
    };
    let subtitles = raw_input("subtitle.raw", "yuva420p", "256x32");
    let inputs = format!("{device} -i in.y4m {subtitles}");
    let upload = match is_on_gpu {
        true => "hwupload=derive_device=cuda",
        false => "null",
    };
    let download = if is_on_gpu { "hwdownload" } else { "null" };

    for option in ["", ":alpha_format=premultiplied"] {
        let luma = (0..PIXELS).map(|index| match option {
            "" => 235,
            _ => (16.0 + 219.0 * alpha(index)).round() as u8,
        });
        let chroma = [128; PIXELS / 2];
        let alphas = (0..PIXELS).map(|index| index as u8);
        let subtitle = Vec::from_iter(luma.chain(chroma).chain(alphas));
        folder.write("subtitle.raw", &subtitle.repeat(2));
        for format in ["yuv420p", "nv12", "p010le"] {
            let graph = format!(
                "[1]{upload}[sub];[0]format={format},{upload}[main];\
                 [main][sub]overlay_cuframe=eof_action=pass:repeatlast=0{option},{download},format={format}"
            );
            let (made, log) = folder.filtered(&inputs, &graph);
            assert_eq!(log.contains("in CUDA memory"), is_on_gpu, "{log}");
            let (under, _) = folder.filtered("-i in.y4m", &format!("format={format}"));
            let made = samples(&made, format);
            let under = samples(&under, format);
            assert_eq!(made.len(), 8 * FRAME, "{graph}");
            for index in 0..PIXELS {
                let blend = under[index] + (235.0 - under[index]) * alpha(index);
                let error = (made[index] - blend).abs();
                let most = if alpha(index) == 0.0 { 0.0 } else { 1.0 };
                assert!(error <= most, "{graph}: sample {index} is off by {error}");
            }
            let last = 7 * FRAME;
            assert!(made[last..] == under[last..], "{graph}: the subtitle stays");
        }
    }
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn subtitles_are_blended_onto_8_and_10_bits() {
    check_subtitles(&Folder::new(), false);
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn a_logo_takes_the_videos_colours() {
    let folder = Folder::new();
    folder.clip("in.y4m", "16x16", 1, "-pix_fmt yuv420p");
    let inputs = format!("-i in.y4m {}", raw_input("logo.raw", "rgba", "16x16"));
    let sdr = "colorspace=bt709";
    let pq = "colorspace=bt2020nc:color_primaries=bt2020:color_trc=smpte2084";
    // On HDR, white is 203 nits. The logo's own rounding to 8 bits allows the second case more error.
    for (tags, color, format, expected, most) in [
        (sdr, [255, 0, 0, 255], "rgba", [250, 409, 960], 1),
        (sdr, [255, 0, 0, 255], "yuva420p", [250, 409, 960], 4),
        (pq, [255; 4], "rgba", [573, 512, 512], 1),
        (pq, [255; 4], "yuva420p", [573, 512, 512], 1),
    ] {
        folder.write("logo.raw", &color.repeat(16 * 16));
        let graph = format!(
            "[0]format=yuv420p10le,setparams={tags}[main];[1]format={format}[logo];[main][logo]overlay_cuframe"
        );
        let (made, _) = folder.filtered(&inputs, &graph);
        let sample = |index: usize| u16::from_le_bytes([made[2 * index], made[2 * index + 1]]);
        let found = [sample(136), sample(256 + 36), sample(320 + 36)];
        let is_near = |plane: usize| found[plane].abs_diff(expected[plane]) <= most;
        assert!((0..3).all(is_near), "{graph}: {found:?}");
    }
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn a_small_untagged_video_keeps_its_colours_on_a_large_one() {
    let folder = Folder::new();
    folder.clip("in.y4m", "1280x720", 1, "-pix_fmt yuv420p");
    let graph = "[0]split[main][over];[over]crop=320:180:0:0[corner];[main][corner]overlay_cuframe";
    let (made, _) = folder.filtered("-i in.y4m", graph);
    let (source, _) = folder.filtered("-i in.y4m", "null");
    assert_same(&made, &source, graph);
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn a_palette_keeps_its_alpha() {
    let folder = Folder::new();
    folder.clip("in.y4m", "64x48", 2, "-pix_fmt yuv420p");
    let indices = (0..=255).rev();
    let palette = (0..=255).flat_map(|index| [200, 30, 255 - index, index]);
    folder.write("logo.raw", &Vec::from_iter(indices.chain(palette)));
    let inputs = format!("-i in.y4m {}", raw_input("logo.raw", "pal8", "16x16"));
    let (made, _) = folder.filtered(&inputs, "[0][1]overlay_cuframe=8:8");
    let graph = "[1]format=bgra[logo];[0][logo]overlay_cuframe=8:8";
    let (expected, _) = folder.filtered(&inputs, graph);
    assert_same(&made, &expected, "pal8");
}

/// An opaque overlay at even places is only copied, so the checksums agree as well as the times.
#[test]
#[ignore = "needs FFmpeg with the filters"]
fn places_and_times_are_those_of_ffmpegs_overlay() {
    let folder = Folder::new();
    folder.clip("long.y4m", "64x48", 12, "-pix_fmt yuv420p");
    folder.clip("short.y4m", "32x16", 3, "-vf hflip -r 10 -pix_fmt yuv420p");
    for (inputs, options) in [
        ("-i long.y4m -i short.y4m", "W-w:main_h-overlay_h"),
        ("-i long.y4m -i short.y4m", "-10:-6:pass"),
        ("-i long.y4m -i short.y4m", "x=y:y=40:repeatlast=0"),
        ("-i long.y4m -i short.y4m", "shortest=1"),
        ("-i long.y4m -i short.y4m", "eof_action=endall"),
        ("-i long.y4m -i short.y4m", "ts_sync_mode=nearest"),
        ("-i long.y4m -i short.y4m", "x=8*n:y=2*round(25*t)"),
        ("-i long.y4m -i short.y4m", "x=W/2:eval=init"),
        ("-i long.y4m -i short.y4m", "x='if(gte(t,0.2),4,NAN)'"),
        ("-i long.y4m -i short.y4m", "enable='between(t,0.1,0.3)'"),
        ("-i long.y4m -itsoffset 0.2 -i short.y4m", "2:2"),
        ("-i short.y4m -i long.y4m", "-8:4"),
    ] {
        let words = |filter| listed_frames(inputs, &format!("[0][1]{filter}={options}"));
        let made = succeed(folder.patched(&words("overlay_cuframe"))).stdout;
        let expected = rows_of(&folder.stock(&words("overlay")), 4);
        assert!(!expected.is_empty());
        assert_eq!(rows_of(&made, 4), expected, "{inputs}: {options}");
    }
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn a_frame_that_another_filter_shares_is_not_drawn_on() {
    let folder = Folder::new();
    folder.clip("in.y4m", "64x48", 3, "-pix_fmt yuv420p");
    let graph = "[0]split=3[main][over][kept];[main][over]overlay_cuframe=9:9[drawn]";
    let outputs = "-map [drawn] -f rawvideo drawn.raw -map [kept] -f rawvideo kept.raw";
    succeed(folder.patched(&format!("-i in.y4m -filter_complex {graph} {outputs}")));
    let (source, _) = folder.filtered("-i in.y4m", "null");
    assert_same(&folder.read("kept.raw"), &source, graph);
    assert!(folder.read("drawn.raw") != source);
}
