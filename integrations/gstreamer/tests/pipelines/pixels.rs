//! Pipelines of `gst-launch-1.0` on system memory give the program's bytes.

use crate::support::{Raw, assert_same, formats, test};

const SQUARE: &str = ",pixel-aspect-ratio=1/1";
/// Gives frames the times that GStreamer's own filters insist on. `tee` stops the parser from pulling.
/// A `queue` would too, but `gst-launch-1.0 -v` loses caps that two threads announce at once.
const TIMED: &str = "tee ! rawvideoparse use-sink-caps=true";
const SOURCE: Raw = Raw("NV12", 96, 54);

fn into(properties: &str, to: Raw, fields: &str) -> String {
    format!("cuframe name=it{properties} ! {}{fields}", to.caps())
}

/// At these sizes GStreamer pads the rows of most formats.
#[test]
fn every_format_is_read_and_written_at_odd_sizes() {
    test(|scene| {
        assert!(formats().len() >= 46);
        for format in formats() {
            // At an odd width, packed 4:2:2 ends in a luma sample that nothing writes.
            let is_paired = ["YUY2", "UYVY", "YVYU"].contains(&format);
            let width = if is_paired { 46 } else { 45 };
            let pairs = [
                (Raw(format, 67, 41), Raw("Y444_16LE", 45, 27)),
                (Raw("RGBA", 67, 41), Raw(format, width, 27)),
            ];
            for (from, to) in pairs {
                let chain = format!("scale={}:27,format={}", to.1, to.program_format());
                scene.check(from, "", &into("", to, ""), to, &chain);
            }
        }
    });
}

/// The test above would pass if both tables of names had the same mistake.
#[test]
fn every_format_has_the_colours_that_gstreamer_put_in_it() {
    test(|scene| {
        for format in formats() {
            let source =
                "videotestsrc num-buffers=1 pattern=solid-color foreground-color=0xffc87828";
            let (from, to) = (Raw(format, 16, 16).caps(), Raw("RGB", 4, 4));
            let made = scene.launch(&format!("{source} ! {from} ! {}", into("", to, "")));
            // GStreamer's test source puts limited-range luma in gray frames.
            let is_gray = format.starts_with("GRAY");
            let expected = if is_gray { [132; 3] } else { [200, 120, 40] };
            let is_near = |(made, expected): (&u8, u8)| made.abs_diff(expected) <= 3;
            let mut pairs = made.bytes.iter().zip(expected.into_iter().cycle());
            assert_eq!(made.bytes.len(), 48);
            assert!(pairs.all(is_near), "{format} gave {:?}", &made.bytes[..3]);
        }
    });
}

#[test]
fn each_method_is_the_programs_curve() {
    test(|scene| {
        let to = Raw("NV12", 32, 18);
        for (properties, options) in [
            (" method=nearest-neighbour", "interp_algo=nearest"),
            (" method=bilinear", "interp_algo=bilinear"),
            (" method=bicubic", "interp_algo=bicubic"),
            (" method=lanczos", "interp_algo=lanczos"),
            (" method=area", "interp_algo=area"),
            (" antialias=false", "use_filters=0"),
        ] {
            let chain = format!("scale=32:18:{options}");
            scene.check(SOURCE, "", &into(properties, to, ""), to, &chain);
        }
    });
}

#[test]
fn borders_keep_the_shape_unless_they_are_turned_off() {
    test(|scene| {
        let square = Raw("NV12", 64, 64);
        let wide = Raw("RGB", 101, 36);
        for (fields, properties, to, chain) in [
            ("", "", square, "scale=64:36,pad=64:64:0:14"),
            ("", "", wide, "scale=64:36,format=rgb24,pad=101:36:18:0"),
            ("", " add-borders=false", square, "scale=64:64"),
            (
                ",pixel-aspect-ratio=9/8",
                "",
                square,
                "scale=64:32,pad=64:64:0:16",
            ),
            (
                "",
                " video-direction=90r",
                square,
                "transpose=clock,scale=36:64,pad=64:64:14:0",
            ),
            // The picture would be 29.8 rows high, which leaves no room for a border.
            ("", "", Raw("NV12", 53, 30), "scale=53:30"),
        ] {
            scene.check(SOURCE, fields, &into(properties, to, SQUARE), to, chain);
        }
    });
}

/// Each direction, its orientation tag, and the program's name for it.
const TURNS: [(&str, &str, &str); 7] = [
    ("90r", "rotate-90", "clock"),
    ("180", "rotate-180", "reversal"),
    ("90l", "rotate-270", "cclock"),
    ("horiz", "flip-rotate-0", "hflip"),
    ("vert", "flip-rotate-180", "vflip"),
    ("ul-lr", "flip-rotate-270", "cclock_flip"),
    ("ur-ll", "flip-rotate-90", "clock_flip"),
];

#[test]
fn directions_and_orientation_tags_turn_the_picture() {
    test(|scene| {
        for (direction, tag, turn) in TURNS {
            let swaps = turn.contains("clock");
            let to = if swaps { Raw("NV12", 54, 96) } else { SOURCE };
            let chain = format!("transpose={turn}");
            let element = format!("cuframe name=it video-direction={direction}");
            scene.check(SOURCE, "", &element, to, &chain);
            let tagger = format!("taginject tags=image-orientation={tag}");
            let elements = format!("{tagger} ! cuframe name=it video-direction=auto");
            scene.check(SOURCE, "", &elements, to, &chain);
        }
        let elements = "taginject tags=image-orientation=rotate-90 ! cuframe name=it";
        scene.check(SOURCE, "", elements, SOURCE, "null");
    });
}

#[test]
fn directions_are_those_of_videoflip() {
    test(|scene| {
        let source = scene.source(Raw("RGBA", 20, 12), "");
        for (direction, ..) in TURNS {
            let [ours, theirs] = ["cuframe", "videoflip"].map(|element| {
                scene.launch(&format!(
                    "{source} ! {TIMED} ! {element} video-direction={direction}"
                ))
            });
            assert_same(&ours.bytes, &theirs.bytes, direction);
        }
    });
}

/// `videocrop` only adds a meta, since the element says that it reads one. A copy could not start
/// between two chroma samples, so these bytes also show that it made none.
#[test]
fn a_crop_meta_is_applied() {
    test(|scene| {
        let to = Raw("NV12", 40, 20);
        let crop = "videocrop left=7 top=5 right=9 bottom=9";
        let elements = format!("{TIMED} ! {crop} ! {}", into("", to, ""));
        let chain = "setparams=chroma_location=center,crop=80:40:7:5:exact=1,scale=40:20";
        scene.check(SOURCE, ",chroma-site=jpeg", &elements, to, chain);
    });
}

#[test]
fn range_matrix_and_siting_follow_the_caps() {
    test(|scene| {
        let from = ",colorimetry=bt709,chroma-site=jpeg";
        let to = ",colorimetry=1:4:16:4,chroma-site=mpeg2";
        let chain = "scale=in_color_matrix=bt709:out_color_matrix=bt601:out_range=full\
            :in_chroma_loc=center:out_chroma_loc=left";
        scene.check(SOURCE, from, &into("", SOURCE, to), SOURCE, chain);
    });
}

#[test]
fn hdr_is_tone_mapped_by_the_property_or_for_downstream() {
    test(|scene| {
        let (from, to) = (Raw("P010_10LE", 96, 54), Raw("NV12", 48, 28));
        let display = "34000:16000:13250:34500:7500:3000:15635:16450:20000000:1";
        let display = format!(",colorimetry=bt2100-pq,mastering-display-info=(string){display}");
        let both = format!("{display},content-light-level=(string)4000:400");
        let pq = ",colorimetry=bt2100-pq";
        let hlg = ",colorimetry=bt2100-hlg";
        let sdr = ",colorimetry=bt709";
        for (fields, properties, asked, options) in [
            (pq, "", sdr, "bt2390"),
            (hlg, "", sdr, "bt2390"),
            (pq, " tone-map=bt2390", "", "bt2390"),
            (pq, " tone-map=hable", "", "hable"),
            (pq, " tone-map=reinhard", sdr, "reinhard"),
            (pq, " tone-map=mobius", "", "mobius"),
            (pq, " tone-map=clip", "", "clip"),
            (&display, "", sdr, "bt2390:peak=200"),
            (&both, "", sdr, "bt2390:peak=400"),
            (&both, " peak-nits=600", sdr, "bt2390:peak=60"),
        ] {
            let transfer = if fields == hlg { "hlg" } else { "pq" };
            let scale = format!("scale=48:28:in_transfer={transfer}");
            let chain = format!("{scale},tonemap_cuda={options}:format=nv12");
            let made = scene.check(from, fields, &into(properties, to, asked), to, &chain);
            assert_eq!(made.field("colorimetry").unwrap(), "bt709");
            assert_eq!(made.field("mastering-display-info"), None);
            assert_eq!(made.field("content-light-level"), None);
        }

        let to = Raw("P010_10LE", 48, 28);
        let kept = scene.check(from, &both, &into("", to, ""), to, "scale=48:28");
        assert_eq!(kept.field("colorimetry").unwrap(), "bt2100-pq");
        assert_eq!(kept.field("content-light-level").unwrap(), "4000:400");
        assert!(kept.field("mastering-display-info").is_some());
    });
}

#[test]
fn hdr_is_tone_mapped_into_8_bit_rgb_unless_downstream_names_hdr() {
    test(|scene| {
        let from = Raw("P010_10LE", 96, 54);
        let pq = ",colorimetry=bt2100-pq";
        let rgb_in_pq = "1:1:14:7";
        let asks_for_pq = format!(",colorimetry={rgb_in_pq}");
        for (format, asked, options, colorimetry) in [
            ("RGB", "", ":out_transfer=srgb:out_primaries=bt709", "sRGB"),
            ("BGRx", "", ":out_transfer=srgb:out_primaries=bt709", "sRGB"),
            ("RGB", &asks_for_pq, ":out_transfer=pq", rgb_in_pq),
            ("RGBA64_LE", "", "", rgb_in_pq),
        ] {
            let to = Raw(format, 48, 28);
            let scale = "scale=48:28:in_transfer=pq:in_color_matrix=bt2020";
            let chain = format!("{scale}{options}:format={}", to.program_format());
            let made = scene.check(from, pq, &into("", to, asked), to, &chain);
            assert_eq!(made.field("colorimetry").unwrap(), colorimetry, "{format}");
        }
    });
}

#[test]
fn sdr_is_not_tone_mapped() {
    test(|scene| {
        let to = Raw("RGB", 96, 54);
        let elements = into(" tone-map=hable", to, ",colorimetry=sRGB");
        let chain = "scale=in_color_matrix=bt709,format=rgb24";
        scene.check(SOURCE, ",colorimetry=bt709", &elements, to, chain);
    });
}

#[test]
fn fields_are_scaled_apart_and_a_flip_swaps_them() {
    test(|scene| {
        let (from, to) = (Raw("NV12", 96, 56), Raw("NV12", 48, 28));
        let fields = ",interlace-mode=interleaved,field-order=top-field-first";
        for (properties, filter, order) in [
            ("", "null", "top-field-first"),
            (" video-direction=vert", "vflip", "bottom-field-first"),
        ] {
            let chain = format!("setfield=tff,{filter},scale=48:28");
            let made = scene.check(from, fields, &into(properties, to, ""), to, &chain);
            assert_eq!(made.field("interlace-mode").unwrap(), "interleaved");
            assert_eq!(made.field("field-order").unwrap(), order);
        }
    });
}

/// The third part passes through, and the last does not.
#[test]
fn size_and_format_change_in_mid_stream() {
    test(|scene| {
        let to = Raw("NV12", 64, 36);
        let mut pipeline = String::new();
        let mut expected = Vec::new();
        for (from, chain) in [
            (SOURCE, "scale=64:36"),
            (Raw("NV12", 160, 90), "scale=64:36"),
            (to, "null"),
            (
                Raw("I420", 51, 51),
                "scale=36:36,format=nv12,pad=64:36:14:0",
            ),
        ] {
            pipeline += &format!("{} ! parts. ", scene.source(from, ""));
            expected.extend(scene.expected(from, chain));
        }
        pipeline += &format!("concat name=parts ! {}", into("", to, SQUARE));
        assert_same(&scene.launch(&pipeline).bytes, &expected, &pipeline);
    });
}
