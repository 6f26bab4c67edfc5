//! Reads fixed caps as the description of a frame.

use anyhow::{Context, Result, bail};
use cuda_filters::{ChromaSiting, CodePoints, ColorTags, FieldOrder, FrameDesc, Ratio};
use gst_video::{
    VideoChromaSite, VideoColorRange, VideoColorimetry, VideoContentLightLevel, VideoFieldOrder,
    VideoInfo, VideoInterlaceMode, VideoMasteringDisplayInfo,
};

use crate::formats;

/// Caps count a mastering display's luminance in these steps.
const STEPS_PER_NIT: f64 = 10_000.0;

/// What fixed caps say, in the terms of both libraries.
#[derive(Clone, Debug)]
pub struct FixedCaps {
    pub caps: gst::Caps,
    pub info: VideoInfo,
    /// A frame with no flags and no metas.
    pub desc: FrameDesc,
}

impl FixedCaps {
    pub fn new(caps: &gst::Caps) -> Result<Self> {
        let info = VideoInfo::from_caps(caps).with_context(|| format!("cannot read {caps}"))?;
        let name = info.name();
        let format = formats::named(name).with_context(|| format!("{name} is not supported"))?;
        let field_order = match (info.interlace_mode(), info.field_order()) {
            (VideoInterlaceMode::Progressive | VideoInterlaceMode::Mixed, _) => {
                FieldOrder::Progressive
            }
            (VideoInterlaceMode::Interleaved, VideoFieldOrder::TopFieldFirst) => {
                FieldOrder::TopFirst
            }
            (VideoInterlaceMode::Interleaved, _) => FieldOrder::BottomFirst,
            (mode, _) => bail!("the interlace-mode {mode} is not supported"),
        };
        let term = |term: i32| u64::try_from(term).unwrap_or(0);
        let aspect = Ratio::new(term(info.par().numer()), term(info.par().denom()));
        let desc = FrameDesc::new(format, info.width(), info.height())?
            .with_tags(all_tags(caps, &info))
            .with_sample_aspect(aspect)
            .with_field_order(field_order);
        Ok(Self {
            caps: caps.clone(),
            info,
            desc,
        })
    }

    /// The caps' field of this name, if they have one.
    pub fn field(&self, name: &str) -> Option<&gst::glib::SendValue> {
        self.caps.structure(0)?.value(name).ok()
    }
}

fn all_tags(caps: &gst::CapsRef, info: &VideoInfo) -> ColorTags {
    let mut tags = color_tags(&info.colorimetry());
    // `info` has a guess by size instead, in 1.22 sometimes even where the caps have this field. H.264,
    // HEVC and the program all take a missing one as MPEG-2's.
    let site = caps.structure(0).and_then(|it| it.get("chroma-site").ok());
    tags.siting = site.and_then(|site: &str| siting(site.parse().ok()?));
    let brightest_nits = VideoContentLightLevel::from_caps(caps)
        .map_or(0.0, |level| level.max_content_light_level().into());
    let white_steps = VideoMasteringDisplayInfo::from_caps(caps)
        .map_or(0, |display| display.max_display_mastering_luminance());
    tags.with_hdr_metadata(brightest_nits, f64::from(white_steps) / STEPS_PER_NIT)
}

pub fn color_tags(colorimetry: &VideoColorimetry) -> ColorTags {
    let byte = |number: u32| u8::try_from(number).unwrap_or(CodePoints::UNSPECIFIED);
    ColorTags::from_h273(CodePoints {
        primaries: byte(colorimetry.primaries().to_iso()),
        transfer: byte(colorimetry.transfer().to_iso()),
        matrix: byte(colorimetry.matrix().to_iso()),
        is_full_range: match colorimetry.range() {
            VideoColorRange::Range16_235 => Some(false),
            VideoColorRange::Range0_255 => Some(true),
            _ => None,
        },
        siting: None,
    })
}

fn siting(site: VideoChromaSite) -> Option<ChromaSiting> {
    let on_first_column = site.contains(VideoChromaSite::H_COSITED);
    let on_first_row = site.contains(VideoChromaSite::V_COSITED);
    (!site.is_empty()).then_some(match (on_first_column, on_first_row) {
        (true, true) => ChromaSiting::TopLeft,
        (true, false) => ChromaSiting::Left,
        (false, true) => ChromaSiting::Top,
        (false, false) => ChromaSiting::Center,
    })
}
