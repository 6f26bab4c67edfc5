//! Bad input ends in an error that names its cause.

use gst_video::{VideoCropMeta, VideoFormat, VideoFrameFlags, VideoMeta};

use crate::rig::{Rig, noise};
use crate::support::{Raw, test};

const SOURCE: Raw = Raw("NV12", 96, 54);
const SCALE: &str = "cuframe ! video/x-raw,width=48,height=28";

/// Each fault follows good frames, since `gst-launch-1.0` 1.22 may miss an error that comes before its
/// main loop runs, and then never ends.
#[test]
fn gst_launch_says_what_is_wrong() {
    test(|scene| {
        let good = scene.source(SOURCE, "");
        let file = scene.file(&[0; 3000]);
        let caps = SOURCE.caps() + ",pixel-aspect-ratio=1/1";
        for (bad, elements, cause) in [
            (
                format!("filesrc location={file} ! {caps}"),
                SCALE,
                "plane 0 ends at byte 5184, but the buffer has 3000",
            ),
            (
                scene.source(SOURCE, ",interlace-mode=interleaved"),
                "cuframe video-direction=90r",
                "interlaced",
            ),
            (
                scene.source(SOURCE, ",interlace-mode=fields"),
                "cuframe",
                "interlace-mode fields is not supported",
            ),
            (
                scene.source(SOURCE, ",colorimetry=2:3:5:2"),
                "cuframe ! video/x-raw,width=48,colorimetry=bt2020",
                "primaries",
            ),
        ] {
            let parts = format!("{good} ! parts. {bad} ! parts. concat name=parts");
            let log = scene.refused(&format!("{parts} ! {elements} ! fakesink"));
            let mut errors = log.lines().filter(|line| line.starts_with("ERROR"));
            let is_ours = |line: &str| line.contains("GstCuframe") && line.contains(cause);
            assert!(errors.any(is_ours), "{log}");
        }
    });
}

#[test]
fn an_unknown_format_does_not_link() {
    test(|scene| {
        let log = scene.refused("videotestsrc ! video/x-raw,format=v210 ! cuframe ! fakesink");
        assert!(log.contains("could not link"), "{log}");
    });
}

#[test]
fn an_output_that_is_too_large_is_refused() {
    test(|_| {
        let huge = Raw("RGBA", 32768, 32768).caps();
        let rig = Rig::around(SOURCE, "", &format!("cuframe ! {huge}"));
        rig.push(noise(SOURCE));
        let error = rig.error();
        assert!(error.contains("32768x32768"), "{error}");
    });
}

#[test]
fn a_meta_that_does_not_fit_its_buffer_is_refused() {
    test(|_| {
        let with_meta = |format, height, offset: &[usize], stride: &[i32]| {
            // GStreamer's bindings check a new meta against the buffer, so this is cut afterwards.
            let mut buffer = gst::Buffer::with_size(1 << 16).unwrap();
            let inner = buffer.make_mut();
            let flags = VideoFrameFlags::empty();
            VideoMeta::add_full(inner, flags, format, 96, height, offset, stride).unwrap();
            inner.set_size(SOURCE.info().size());
            buffer
        };
        let mut outside = noise(SOURCE);
        VideoCropMeta::add(outside.make_mut(), (90, 0, 96, 54));
        let nv12 = VideoFormat::Nv12;
        for (buffer, cause) in [
            (outside, "crop"),
            (gst::Buffer::new(), "the buffer has 0"),
            (with_meta(nv12, 54, &[0, 6000], &[96, 96]), "plane 1 ends"),
            (with_meta(nv12, 54, &[0, 5184], &[50, 96]), "stride of 50"),
            (with_meta(nv12, 200, &[0, 5184], &[96, 96]), "plane 0 ends"),
            (with_meta(VideoFormat::Gray8, 54, &[0], &[96]), "GRAY8"),
        ] {
            let rig = Rig::around(SOURCE, "", SCALE);
            rig.push(buffer);
            let error = rig.error();
            assert!(error.contains(cause), "{error:?} does not say {cause:?}");
        }
    });
}
