//! Carries what names places in the picture across the element: metas down, and pointer events up.

use gst::prelude::*;
use gst_video::video_meta::VideoMetaTransformScale;
use gst_video::{VideoCropMeta, VideoRegionOfInterestMeta};

use crate::conversion::Conversion;

/// Says whether a meta may be copied as it is. One that GStreamer can scale is added here instead.
/// Any other is left out, since it would describe a picture that the output does not have.
pub fn carry(
    conversion: &Conversion,
    meta: &gst::MetaRef<gst::Meta>,
    output: &mut gst::BufferRef,
) -> bool {
    let has_only = |known: &[&str]| meta.tags().iter().all(|tag| known.contains(&tag.as_str()));
    if has_only(&["video"]) || meta.api() == VideoRegionOfInterestMeta::meta_api() {
        return true;
    }
    let is_scalable = has_only(&["video", "size", "orientation"]) && conversion.only_scales();
    if is_scalable && meta.api() != VideoCropMeta::meta_api() {
        let scale = VideoMetaTransformScale::new(&conversion.input.info, &conversion.output.info);
        if let Err(error) = meta.transform(output, &scale) {
            gst::debug!(crate::LOG, "leaving out a {}: {error}", meta.api());
        }
    }
    false
}

/// Moves the regions of interest that were copied to `output` to where they now lie.
pub fn move_regions(conversion: &Conversion, output: &mut gst::BufferRef) {
    let size = conversion.output.desc.size();
    for mut region in output.iter_meta_mut::<VideoRegionOfInterestMeta>() {
        let (x, y, width, height) = region.rect();
        let [x, y, width, height] = [x, y, width, height].map(f64::from);
        let [[x0, y0], [x1, y1]] = [[x, y], [x + width, y + height]].map(|corner| {
            let [x, y] = conversion
                .mapping
                .to_output(corner)
                .map(|at| at.round() as u32);
            [x.min(size.width), y.min(size.height)]
        });
        region.set_rect((x0.min(x1), y0.min(y1), x0.abs_diff(x1), y0.abs_diff(y1)));
    }
}

/// Takes the pointer of a navigation event from the output's picture to the input's.
pub fn move_pointer(conversion: &Conversion, event: &mut gst::Event) {
    let pointer = event
        .structure()
        .and_then(|fields| Some([fields.get("pointer_x").ok()?, fields.get("pointer_y").ok()?]));
    if let Some([x, y]) = pointer.map(|pointer| conversion.mapping.to_source(pointer)) {
        let fields = event.make_mut().structure_mut();
        fields.set("pointer_x", x);
        fields.set("pointer_y", y);
    }
}
