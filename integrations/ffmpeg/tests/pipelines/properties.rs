//! What the filters say about their frames: tags, aspect and side data.

use crate::support::{Folder, H264, HDR10, cuframe, log_of, succeed};

/// What `showinfo` prints after the graph.
fn shown(folder: &Folder, graph: &str) -> String {
    let (_, log) = folder.filtered("-i in.mp4", &format!("{graph},showinfo"));
    String::from_iter(
        log.split_inclusive('\n')
            .filter(|line| line.contains("showinfo")),
    )
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn tags_follow_the_pixels() {
    let folder = Folder::new();
    folder.clip("in.mp4", "160x90", 1, H264);
    let tagged = "setparams=range=tv:colorspace=bt470bg:color_trc=bt709:field_mode=bff";
    for (graph, parts) in [
        (
            "scale_cuframe=80:90",
            &["sar:2/1", "color_range:unknown color_space:unknown"][..],
        ),
        ("setparams=field_mode=tff,cuframe=vflip", &["i:B"]),
        (
            &format!("{tagged},scale_cuframe=80:44"),
            &[
                "i:B",
                "color_range:tv color_space:bt470bg",
                "color_trc:bt709",
            ],
        ),
        (
            &format!("{tagged},{}", cuframe("deinterlace,format=rgb24")),
            &["i:P", "color_range:pc color_space:gbr"],
        ),
        (
            &cuframe("scale=out_range=pc:out_color_matrix=bt709:out_chroma_loc=topleft"),
            &["color_range:pc color_space:bt709", "cl:topleft"],
        ),
        (
            "format=rgb24,scale_cuframe=format=nv12",
            &["color_range:tv color_space:smpte170m"],
        ),
    ] {
        let shown = shown(&folder, graph);
        assert!(
            parts.iter().all(|part| shown.contains(part)),
            "{graph}: {shown}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn side_data_stays_as_long_as_it_holds() {
    let folder = Folder::new();
    folder.clip("in.mp4", "160x96", 1, HDR10);
    for (chain, has_region, is_hdr) in [
        ("format=p010le", true, true),
        ("scale=80:48", false, true),
        ("hflip", false, true),
        ("tonemap_cuda", true, false),
    ] {
        let shown = shown(&folder, &format!("addroi=0:0:16:16,{}", cuframe(chain)));
        let found = [
            "Regions Of Interest",
            "Mastering display",
            "MaxCLL=4000",
            "smpte2084",
        ];
        let found = found.map(|words| shown.contains(words));
        assert_eq!(
            found,
            [has_region, is_hdr, is_hdr, is_hdr],
            "{chain}: {shown}"
        );

        // An encoder and a muxer learn of it from the link.
        let words = format!("-i in.mp4 -vf {} -f null -", cuframe(chain));
        let log = log_of(&succeed(folder.patched(&words)));
        let (_, output) = log.split_once("Output #0").unwrap();
        assert_eq!(output.contains("MaxCLL=4000"), is_hdr, "{chain}: {log}");
    }
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn a_frame_that_would_only_be_copied_is_passed_on() {
    let folder = Folder::new();
    // Noise taken as `p010le` has bits set below its samples, which a copy writes as zero.
    let noise = Vec::from_iter((0..16 * 16 * 3).map(|index| (index * 7) as u8));
    folder.write("in.raw", &noise);
    let input = "-f rawvideo -pixel_format p010le -video_size 16x16 -i in.raw";
    assert!(folder.filtered(input, "scale_cuframe=16:16").0 == noise);
    let cleared = Vec::from_iter(noise.chunks(2).flat_map(|word| [word[0] & 0xc0, word[1]]));
    assert!(
        folder
            .filtered(input, "scale_cuframe=16:16:passthrough=0")
            .0
            == cleared
    );
}

#[test]
#[ignore = "needs FFmpeg with the filters"]
fn a_warning_is_given_once() {
    let folder = Folder::new();
    folder.clip("in.mp4", "160x96", 3, HDR10);
    let (_, log) = folder.filtered("-v repeat+warning -i in.mp4", "scale_cuframe=format=nv12");
    assert_eq!(log.matches("no tone mapping").count(), 1, "{log}");
}
