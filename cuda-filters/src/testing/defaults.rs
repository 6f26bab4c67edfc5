//! The colours that come out when a job names none, each with a small input and its right answer.

use super::batches::{of_each, slot};
use super::{Backend, Batch, Job, Memory, Picture, apply};
use crate::{
    AlphaMode, Chain, ColorTags, Convert, FrameDesc, Op, PixelFormat as F, Plan, Rect, Transfer,
};

#[track_caller]
pub(super) fn run_chain(
    chain: &str,
    desc: &FrameDesc,
    source: &Picture,
    backend: &mut Backend<'_>,
) -> Picture {
    let plan = chain.parse::<Chain>().unwrap().plan(desc).unwrap();
    apply(&plan, source, Memory::ALIGNED, backend)
}

/// The first sample of each of these components.
fn corner(picture: &Picture, names: &str) -> Vec<u32> {
    names.chars().map(|name| picture.codes(name)[0]).collect()
}

/// The hidden colour is red, and shows only if alpha is not tagged.
pub fn clear_pixels_show_white_or_black(backend: &mut Backend<'_>) {
    let untagged = FrameDesc::new(F::RGBA, 8, 8).unwrap();
    let tagged = untagged.with_tags(ColorTags::default().with_alpha(AlphaMode::Straight));
    let clear = Picture::flat(&untagged, [255, 0, 0]);
    for (desc, chain, names, wanted) in [
        (tagged, "format=rgb24", "rgb", &[255, 255, 255][..]),
        (tagged, "scale=5:5,format=gray", "y", &[255]),
        (tagged, "format=nv12", "yuv", &[16, 128, 128]),
        (
            tagged,
            "pad=12:12:2:2:blue@0,format=rgb24",
            "rgb",
            &[255, 255, 255],
        ),
        (tagged, "format=rgb24,format=rgba", "rgba", &[255; 4]),
        (tagged, "flatten=blue,format=rgb24", "rgb", &[0, 0, 255]),
        (
            tagged,
            "setparams=color_trc=smpte2084,format=rgb24",
            "rgb",
            &[148; 3],
        ),
        (tagged, "format=bgra", "rgba", &[255, 0, 0, 0]),
        (untagged, "format=rgb24", "rgb", &[255, 0, 0]),
    ] {
        let made = run_chain(chain, &desc, &clear, backend);
        assert_eq!(corner(&made, names), wanted, "{chain}");
    }
}

/// Red is 76 by BT.601's weights, and 54 by BT.709's.
pub fn gray_has_the_same_weights_at_every_size(backend: &mut Backend<'_>) {
    let desc = FrameDesc::new(F::RGB24, 8, 8).unwrap();
    let red = Picture::flat(&desc, [255, 0, 0]);
    for (chain, wanted) in [
        ("format=gray", 76),
        ("scale=8:577,format=gray", 76),
        ("scale=1280:8,format=gray", 76),
        ("format=gray,pad=1280:10:2:2:red", 76),
        ("scale=out_color_matrix=bt709:format=gray", 54),
    ] {
        let made = run_chain(chain, &desc, &red, backend);
        assert_eq!(corner(&made, "y"), [wanted], "{chain}");
    }
    let desc = FrameDesc::new(F::YUV444P, 1280, 2).unwrap();
    let red = Picture::flat(&desc, [63, 102, 240]);
    for (chain, wanted) in [("format=gray", 55), ("format=rgb24,format=gray", 77)] {
        let made = run_chain(chain, &desc, &red, backend);
        assert_eq!(corner(&made, "y"), [wanted], "{chain}");
    }
}

/// These codes are BT.709's red. Read as BT.601, they have a red of 233.
pub fn a_zoom_keeps_its_colours(backend: &mut Backend<'_>) {
    let frame = FrameDesc::new(F::NV12, 16, 600).unwrap();
    let red = Picture::flat(&frame, [63, 102, 240]);
    for (y, rows) in [(0, 600), (0, 578), (0, 576), (200, 100)] {
        let desc = frame.with_crop(Rect::new(0, y, 16, rows)).unwrap();
        let made = run_chain("scale=16:200,format=rgb24", &desc, &red, backend);
        assert_eq!(corner(&made, "r"), [255], "{rows} rows");
    }
}

/// Small crops of large untagged frames, and gray slots of a size at which video is BT.709.
pub fn regions_of_large_frames() -> Vec<Batch> {
    let sources = [
        Job::new(F::NV12, 1280, 16).visible(6, 2, 40, 12),
        Job::new(F::RGB24, 40, 12),
    ];
    let batch = |slot| Batch::new(slot, &sources, of_each(&sources));
    vec![batch(slot(F::RGB24, 24, 8)), batch(slot(F::GRAY, 1280, 4))]
}

pub fn a_tone_map_leaves_untagged_bytes_alone(backend: &mut Backend<'_>) {
    let desc = FrameDesc::new(F::NV12, 1280, 2).unwrap();
    let noise = Picture::noise(&desc, 1);
    run_chain("tonemap_cuda", &desc, &noise, backend).assert_is(&noise, "8 bits");

    // PQ's white, which BT.2390 takes to 134 nits.
    let desc = FrameDesc::new(F::P010LE, 8, 8).unwrap();
    let white = Picture::flat(&desc, [573, 512, 512]);
    let made = run_chain("tonemap_cuda=format=rgb24", &desc, &white, backend);
    assert_eq!(corner(&made, "rgb"), [215; 3]);
}

/// PQ's white is 213 in sRGB and 215 in BT.709. As it is coded, it is 148.
pub fn only_hdr_is_tone_mapped_unasked(backend: &mut Backend<'_>) {
    for (convert, transfer, wanted) in [
        (Convert::hdr_to_srgb(), Some(Transfer::PQ), 213),
        (Convert::hdr_to_bt709(), Some(Transfer::PQ), 215),
        (Convert::hdr_to_sdr(F::RGB24), Some(Transfer::PQ), 213),
        (
            Convert::hdr_to_srgb().with_transfer(Transfer::PQ),
            Some(Transfer::PQ),
            148,
        ),
        (Convert::hdr_to_srgb(), Some(Transfer::BT709), 148),
        (Convert::hdr_to_bt709(), Some(Transfer::SRGB), 148),
        (Convert::hdr_to_srgb(), None, 148),
    ] {
        let tags = ColorTags {
            transfer,
            ..ColorTags::default()
        };
        let desc = FrameDesc::new(F::P010LE, 8, 8).unwrap().with_tags(tags);
        let plan = Plan::new(&desc, &[Op::Convert(convert), Op::format(F::RGB24)]).unwrap();
        let white = Picture::flat(&desc, [573, 512, 512]);
        let made = apply(&plan, &white, Memory::ALIGNED, backend);
        assert_eq!(
            corner(&made, "rgb"),
            [wanted; 3],
            "{transfer:?}, {convert:?}"
        );
        assert_eq!(plan.converts_light(), wanted != 148);
    }
}
