//! The caps that the element offers and chooses.

use gst::prelude::*;
use gst_video::VideoInfo;

use crate::support::{Raw, command, formats, succeed, test};

#[test]
fn sizes_are_chosen_as_videoconvertscale_does() {
    test(|scene| {
        for own in ["", ",pixel-aspect-ratio=4/3"] {
            let source = scene.source(Raw("I420", 96, 54), own);
            for asked in [
                "format=I420",
                "width=40",
                "height=40",
                "width=40,height=40",
                "pixel-aspect-ratio=1/1",
                "width=40,pixel-aspect-ratio=1/1",
                "height=40,pixel-aspect-ratio=1/1",
                "width=[10,50],height=[10,50]",
                "width=[10,50],height=[10,50],pixel-aspect-ratio=1/1",
                "width=[200,300],pixel-aspect-ratio=1/1",
                "width={40,64,200},height=[1,20],pixel-aspect-ratio=1/1",
                "height=30,pixel-aspect-ratio=[1/2,1/1]",
            ] {
                let [ours, theirs] = ["cuframe", "videoconvertscale"].map(|element| {
                    let pipeline = format!("{source} ! {element} name=it ! video/x-raw,{asked}");
                    let info = VideoInfo::from_caps(&scene.launch(&pipeline).caps("src")).unwrap();
                    (info.width(), info.height(), info.par())
                });
                assert_eq!(ours, theirs, "from {own:?} to {asked}");
            }
        }
    });
}

#[test]
fn the_format_that_loses_least_is_chosen() {
    test(|scene| {
        for (own, offered, expected) in [
            ("NV12", "{I420,NV12}", "NV12"),
            ("NV12", "{GRAY8,RGB,I420}", "I420"),
            ("P010_10LE", "{NV12,I420_10LE}", "I420_10LE"),
            ("RGBA", "{NV12,RGB,BGRA}", "BGRA"),
        ] {
            let source = scene.source(Raw(own, 32, 16), "");
            let pipeline = format!("{source} ! cuframe name=it ! video/x-raw,format={offered}");
            assert_eq!(scene.launch(&pipeline).field("format").unwrap(), expected);
        }
    });
}

/// Were they left out, downstream would take the smaller picture as BT.601 with JPEG's siting.
#[test]
fn colorimetry_and_siting_are_written_out() {
    test(|scene| {
        for (own, asked, colorimetry, site) in [
            ("", "width=64", "bt709", Some("mpeg2")),
            (",chroma-site=jpeg", "width=64", "bt709", Some("jpeg")),
            (",colorimetry=bt601", "width=64", "bt601", Some("mpeg2")),
            ("", "width=64,format=RGB", "1:1:5:1", None),
            (
                "",
                "width=64,colorimetry={bt2100-pq,sRGB,bt601,bt709}",
                "bt709",
                Some("mpeg2"),
            ),
        ] {
            let source = scene.source(Raw("NV12", 128, 720), own);
            let made = scene.launch(&format!("{source} ! cuframe name=it ! video/x-raw,{asked}"));
            assert_eq!(made.field("colorimetry").unwrap(), colorimetry, "{asked}");
            assert_eq!(made.field("chroma-site").as_deref(), site, "{asked}");
        }
    });
}

#[test]
fn a_quarter_turn_inverts_the_pixel_aspect_ratio() {
    test(|scene| {
        let source = scene.source(Raw("NV12", 96, 54), ",pixel-aspect-ratio=4/3");
        let made = scene.launch(&format!("{source} ! cuframe name=it video-direction=90l"));
        assert_eq!(made.field("pixel-aspect-ratio").unwrap(), "3/4");
    });
}

#[test]
fn caps_that_need_no_change_stay_as_they_are() {
    test(|scene| {
        let raw = Raw("NV12", 97, 55);
        let made = scene.check(raw, "", "cuframe name=it", raw, "null");
        assert_eq!(made.caps("src"), made.caps("sink"));
    });
}

#[test]
fn the_tests_cover_every_format_that_is_offered() {
    test(|_| {
        let element = gst::ElementFactory::make("cuframe").build().unwrap();
        let caps = element.static_pad("sink").unwrap().pad_template_caps();
        let in_system_memory = caps.iter().next_back().unwrap();
        let offered = in_system_memory.get::<gst::List>("format").unwrap();
        let offered: Vec<&str> = offered.iter().map(|it| it.get().unwrap()).collect();
        assert_eq!(offered, formats());
    });
}

#[test]
fn with_no_driver_only_system_memory_is_offered() {
    test(|scene| {
        let mut inspect = command("gst-inspect-1.0");
        inspect.env(cuda_core::sys::DRIVER_VARIABLE, scene.path("so"));
        let report = succeed(
            inspect
                .env("GST_REGISTRY", scene.path("bin"))
                .arg("cuframe"),
        );
        assert!(report.contains("video/x-raw"), "{report}");
        assert!(report.contains("GstVideoDirection"), "{report}");
        assert!(!report.contains("CUDAMemory"), "{report}");
    });
}
