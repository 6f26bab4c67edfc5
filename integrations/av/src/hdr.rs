//! The static metadata of HDR video.

use av_sys::{
    AV_FRAME_DATA_CONTENT_LIGHT_LEVEL, AV_FRAME_DATA_MASTERING_DISPLAY_METADATA,
    AV_PKT_DATA_CONTENT_LIGHT_LEVEL, AV_PKT_DATA_MASTERING_DISPLAY_METADATA,
    AVContentLightMetadata, AVMasteringDisplayMetadata, AVRational,
};
use bytemuck::bytes_of;
use cuda_filters::ColorTags;

use crate::side_data::SideData;
use crate::{Error, Result};

/// HEVC and H.264 count chromaticities in these parts of one, and luminances in these parts of a nit.
const CHROMATICITY_PARTS: i32 = 50_000;
const LUMINANCE_PARTS: i32 = 10_000;

/// What HDR video says about its brightness.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Hdr {
    /// The display that it was graded on.
    pub mastering_display: Option<MasteringDisplay>,
    /// How bright it gets.
    pub content_light: Option<ContentLight>,
}

/// A mastering display, as in SMPTE ST 2086. What is not known is zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MasteringDisplay {
    /// The x and y of red, green and blue.
    pub primaries: [[f64; 2]; 3],
    /// The x and y of white.
    pub white_point: [f64; 2],
    /// The luminance of black.
    pub min_nits: f64,
    /// The luminance of white.
    pub max_nits: f64,
}

/// Light levels, as in CTA-861.3. What is not known is zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ContentLight {
    /// The brightest pixel: MaxCLL.
    pub max_nits: u32,
    /// The brightest frame's average: MaxFALL.
    pub max_average_nits: u32,
}

impl Hdr {
    /// The peak to tone map from: the brightest pixel, or else the display's white, if it is plausible.
    pub fn peak_nits(&self) -> Option<u16> {
        let brightest = self.content_light.map_or(0, |light| light.max_nits);
        let white = self
            .mastering_display
            .map_or(0.0, |display| display.max_nits);
        let tags = ColorTags::default().with_hdr_metadata(brightest.into(), white);
        tags.peak_nits
    }

    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// This, with what it lacks taken from `other`.
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            mastering_display: self.mastering_display.or(other.mastering_display),
            content_light: self.content_light.or(other.content_light),
        }
    }

    pub(crate) fn from_raw(
        display: Option<AVMasteringDisplayMetadata>,
        light: Option<AVContentLightMetadata>,
    ) -> Self {
        let value = |fraction: AVRational| f64::from(fraction.num) / f64::from(fraction.den.max(1));
        Self {
            mastering_display: display.map(|display| MasteringDisplay {
                primaries: display.display_primaries.map(|primary| primary.map(value)),
                white_point: display.white_point.map(value),
                min_nits: value(display.min_luminance),
                max_nits: value(display.max_luminance),
            }),
            content_light: light.map(|light| ContentLight {
                max_nits: light.MaxCLL,
                max_average_nits: light.MaxFALL,
            }),
        }
    }

    /// Each part that it has, as FFmpeg's side data.
    pub(crate) fn side_data(&self) -> Vec<SideData> {
        let display = self.raw_display().map(|display| SideData {
            in_frame: AV_FRAME_DATA_MASTERING_DISPLAY_METADATA,
            in_stream: AV_PKT_DATA_MASTERING_DISPLAY_METADATA,
            bytes: bytes_of(&display).to_vec(),
        });
        let light = self.raw_light().map(|light| SideData {
            in_frame: AV_FRAME_DATA_CONTENT_LIGHT_LEVEL,
            in_stream: AV_PKT_DATA_CONTENT_LIGHT_LEVEL,
            bytes: bytes_of(&light).to_vec(),
        });
        display.into_iter().chain(light).collect()
    }

    fn raw_display(&self) -> Option<AVMasteringDisplayMetadata> {
        let in_parts = |den: i32| {
            move |value: f64| AVRational {
                num: (value * f64::from(den)).round() as i32,
                den,
            }
        };
        let chromaticity = in_parts(CHROMATICITY_PARTS);
        let luminance = in_parts(LUMINANCE_PARTS);
        self.mastering_display
            .map(|display| AVMasteringDisplayMetadata {
                display_primaries: display.primaries.map(|primary| primary.map(chromaticity)),
                white_point: display.white_point.map(chromaticity),
                min_luminance: luminance(display.min_nits),
                max_luminance: luminance(display.max_nits),
                has_primaries: (display.white_point != [0.0; 2]).into(),
                has_luminance: (display.max_nits > 0.0).into(),
            })
    }

    fn raw_light(&self) -> Option<AVContentLightMetadata> {
        self.content_light.map(|light| AVContentLightMetadata {
            MaxCLL: light.max_nits,
            MaxFALL: light.max_average_nits,
        })
    }

    /// The parameters that put it into x265's stream. That encoder does not take it from frames.
    pub(crate) fn x265_parameters(&self) -> impl Iterator<Item = String> {
        let display = self.raw_display().map(|display| {
            let pair = |[x, y]: [AVRational; 2]| format!("({},{})", x.num, y.num);
            let [red, green, blue] = display.display_primaries.map(pair);
            let white = pair(display.white_point);
            let range = pair([display.max_luminance, display.min_luminance]);
            format!("master-display=G{green}B{blue}R{red}WP{white}L{range}")
        });
        let light = self
            .content_light
            .map(|light| format!("max-cll={},{}", light.max_nits, light.max_average_nits));
        display.into_iter().chain(light)
    }
}

/// Refuses a stream whose Dolby Vision `record` says that only Dolby's own decoder can show it.
/// The record has two bytes of version, the profile, the level, three flags, and the kind of
/// ordinary video that the base layer is.
pub(crate) fn check_dolby_vision(record: Option<[u8; 8]>) -> Result<()> {
    match record {
        // Old records of the other profiles have zero there too, though their base layers are ordinary.
        Some([_, _, profile @ (5 | 10 | 20), .., 0]) => Err(Error::DolbyVision(profile)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_peak_is_the_first_plausible_one() {
        for (brightest, white, peak) in [
            (900, 4000.0, Some(900)),
            (0, 4000.0, Some(4000)),
            (65535, 1000.0, Some(1000)),
            (100, 0.1, None),
        ] {
            let hdr = Hdr {
                mastering_display: Some(MasteringDisplay {
                    primaries: [[0.0; 2]; 3],
                    white_point: [0.0; 2],
                    min_nits: 0.0,
                    max_nits: white,
                }),
                content_light: Some(ContentLight {
                    max_nits: brightest,
                    max_average_nits: 0,
                }),
            };
            assert_eq!(hdr.peak_nits(), peak, "{hdr:?}");
        }
    }
}
