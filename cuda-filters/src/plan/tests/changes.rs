//! What plans say that they change.

use super::frame;
use crate::{Chain, ColorTags, PixelFormat, Rect, Transfer};

#[test]
fn a_plan_says_what_it_changes() {
    let source = frame(PixelFormat::P010LE);
    let hdr = source.with_tags(ColorTags::default().with_transfer(Transfer::PQ));
    let cropped = source.with_crop(Rect::new(0, 0, 64, 40)).unwrap();
    // Whether it is a copy, moves pixels, and converts the transfer or gamut.
    for (source, chain, expected) in [
        (
            source,
            "scale=64:48:format=p010,crop=iw:ih",
            [true, false, false],
        ),
        (
            source,
            "scale=out_range=tv,deinterlace",
            [true, false, false],
        ),
        (hdr, "scale=out_transfer=pq", [true, false, false]),
        (source, "scale=in_range=pc:out_range=tv", [false; 3]),
        (source, "format=nv12,format=p010", [false; 3]),
        (source, "setparams=color_trc=smpte2084", [false; 3]),
        (source, "hflip", [false, true, false]),
        (source, "scale=32:24,scale=64:48", [false, true, false]),
        (source, "setfield=tff,deinterlace", [false, true, false]),
        (cropped, "null", [false, true, false]),
        (hdr, "tonemap_cuda", [false, false, true]),
        (source, "tonemap_cuda", [false, false, true]),
    ] {
        let plan = chain.parse::<Chain>().unwrap().plan(&source).unwrap();
        let said = [plan.is_copy(), plan.moves_pixels(), plan.converts_light()];
        assert_eq!(said, expected, "{chain}");
    }
}
