//! What a picture says of its colours and its true size, beyond a frame's tags.

use moxcms::{ColorProfile, LocalizableString, ProfileText};
use png::chunk::{self, ChunkType};

pub const METRES_IN_AN_INCH: f64 = 0.0254;

/// ITU-T H.273's number for primaries or a transfer that is not given.
pub const UNSPECIFIED: u8 = 2;

/// The numbers in the gAMA and cHRM chunks that stand for sRGB.
const SRGB_GAMMA: [u32; 1] = [45455];
const SRGB_CHROMATICITIES: [u32; 8] = [31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000];

/// Programs round those numbers in their own ways, as in a gamma of 0.45 for 0.45455.
const ROUNDING: u32 = 500;

#[derive(Clone, Debug, Default)]
pub struct Metadata {
    pub icc_profile: Option<Vec<u8>>,
    /// PNG's gAMA, cHRM, sRGB, mDCV and cLLI, as they were read.
    pub color_chunks: Vec<(ChunkType, Vec<u8>)>,
    /// Of the densities across and down, the lower, which a turn does not change.
    pub samples_per_metre: Option<f64>,
}

impl Metadata {
    pub fn has_colors_of(&self, other: &Self) -> bool {
        self.icc_profile == other.icc_profile && self.color_chunks == other.color_chunks
    }

    /// Names what makes the colours other than sRGB, which viewers assume. A profile or an sRGB
    /// chunk overrides gAMA and cHRM.
    pub fn unusual_colors(&self) -> Option<&'static str> {
        if let Some(profile) = &self.icc_profile {
            return (!is_named_srgb(profile)).then_some("ICC profile");
        }
        let body = |name| self.color_chunks.iter().find(|found| found.0 == name);
        let differs = |name, usual: &[u32]| {
            let numbers = body(name).map_or(&[][..], |found| found.1.as_chunks().0);
            let mut pairs = numbers.iter().zip(usual);
            pairs.any(|(&given, &usual)| u32::from_be_bytes(given).abs_diff(usual) > ROUNDING)
        };
        if body(chunk::sRGB).is_some() {
            None
        } else if differs(chunk::gAMA, &SRGB_GAMMA) {
            Some("gamma")
        } else {
            differs(chunk::cHRM, &SRGB_CHROMATICITIES).then_some("chromaticities")
        }
    }
}

/// The colour space that a profile is for, such as `RGB `, `GRAY` or `CMYK` (ICC.1, 7.2.6).
pub fn space_of(profile: &[u8]) -> &[u8] {
    profile.get(16..20).unwrap_or_default()
}

/// An RGB profile that shows equal red, green and blue as a `gray` profile shows that value.
pub fn rgb_twin(gray: &[u8]) -> Option<Vec<u8>> {
    let curve = Some(ColorProfile::new_from_slice(gray).ok()?.gray_trc?);
    let mut twin = ColorProfile::new_srgb();
    (twin.red_trc, twin.green_trc, twin.blue_trc) = (curve.clone(), curve.clone(), curve);
    twin.cicp = None;
    let name = LocalizableString::new("en".into(), "US".into(), "Gray as RGB".into());
    twin.description = Some(ProfileText::Localizable(vec![name]));
    twin.encode().ok()
}

/// sRGB has many profiles, and all they share is how their names start.
fn is_named_srgb(profile: &[u8]) -> bool {
    let parsed = ColorProfile::new_from_slice(profile).ok();
    let name = match parsed.and_then(|profile| profile.description) {
        Some(ProfileText::PlainString(name)) => name,
        Some(ProfileText::Description(name)) => name.ascii_string,
        Some(ProfileText::Localizable(names)) => names.into_iter().map(|name| name.value).collect(),
        None => return false,
    };
    name.starts_with("sRGB") && !name.to_lowercase().contains("linear")
}
