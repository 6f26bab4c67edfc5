//! What a picture says of its colours and its true size, beyond a frame's tags.

use std::cell::RefCell;

use cuda_filters::{Primaries, Transfer};
use moxcms::{ColorProfile, Layout, LocalizableString, ProfileText, TransformOptions};
use png::chunk::{self, ChunkType};

pub const METRES_IN_AN_INCH: f64 = 0.0254;

/// The number that stands for 1 in a gAMA or cHRM chunk.
const PNG_UNIT: f32 = 100_000.0;

/// The numbers in the gAMA and cHRM chunks that stand for sRGB.
const SRGB_GAMMA: [u32; 1] = [45455];
const SRGB_CHROMATICITIES: [u32; 8] = [31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000];

/// Programs round those numbers in their own ways, as in a gamma of 0.45 for 0.45455.
const ROUNDING: u32 = 500;

/// sRGB's many profiles give colours that differ by up to this much, in 8-bit sample values.
const SRGB_TOLERANCE: u8 = 2;

/// What a picture says of its colours and its true size, beyond its frame's tags.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metadata {
    /// The bytes of its ICC profile.
    pub icc_profile: Option<Vec<u8>>,
    /// PNG's gAMA, cHRM, sRGB, mDCV and cLLI, as they were read.
    pub(crate) color_chunks: Vec<(ChunkType, Vec<u8>)>,
    /// Of the densities across and down, the lower, which a turn does not change.
    pub samples_per_metre: Option<f64>,
    /// Whether the picture is a PNG, so that whoever views it can read a PNG's colour tags.
    pub(crate) is_from_png: bool,
}

impl Metadata {
    /// Whether a profile or a chunk makes the colours other than sRGB, which viewers assume. A profile
    /// or an sRGB chunk overrides gAMA and cHRM. Viewers ignore a profile that is not for RGB or gray.
    pub fn has_unusual_colors(&self) -> bool {
        match &self.icc_profile {
            Some(profile) => matches!(space_of(profile), b"RGB " | b"GRAY") && !is_srgb(profile),
            None => self.gamma().is_some() || self.chromaticities().is_some(),
        }
    }

    /// The exponent of a PNG's transfer function, unless that is sRGB's.
    pub(crate) fn gamma(&self) -> Option<f32> {
        let [gamma] = self.unusual_numbers(chunk::gAMA, SRGB_GAMMA)?;
        (gamma > 0.0).then_some(gamma)
    }

    /// x and y of a PNG's white, red, green and blue, unless those are sRGB's.
    pub(crate) fn chromaticities(&self) -> Option<[f32; 8]> {
        let numbers = self.unusual_numbers(chunk::cHRM, SRGB_CHROMATICITIES)?;
        // A y of zero is no colour.
        let mut ys = numbers.iter().skip(1).step_by(2);
        ys.all(|&y| y > 0.0).then_some(numbers)
    }

    fn unusual_numbers<const COUNT: usize>(
        &self,
        name: ChunkType,
        usual: [u32; COUNT],
    ) -> Option<[f32; COUNT]> {
        let body = |name| self.color_chunks.iter().find(|found| found.0 == name);
        let numbers = body(name)?.1.as_chunks().0.first_chunk::<COUNT>()?;
        let numbers = numbers.map(u32::from_be_bytes);
        let differs =
            (numbers.iter().zip(usual)).any(|(given, usual)| given.abs_diff(usual) > ROUNDING);
        (differs && body(chunk::sRGB).is_none())
            .then(|| numbers.map(|number| number as f32 / PNG_UNIT))
    }

    /// What is left once the colours have been converted.
    pub(crate) fn without_colors(&self) -> Self {
        Self {
            samples_per_metre: self.samples_per_metre,
            ..Self::default()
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

/// A profile's name proves nothing: `sRGB-elle-V2-g10` is for linear light.
fn is_srgb(profile: &[u8]) -> bool {
    thread_local! {
        /// The last profile and its answer, since each frame of a video has the same one.
        static LAST: RefCell<(Vec<u8>, bool)> = RefCell::default();
    }
    LAST.with_borrow_mut(|last| {
        if last.0 != profile {
            *last = (profile.to_vec(), keeps_colors(profile) == Some(true));
        }
        last.1
    })
}

/// Whether some grays and colours stay as they are when they go from this profile to sRGB.
fn keeps_colors(profile: &[u8]) -> Option<bool> {
    let mut probes = Vec::from([0, 16, 48, 96, 160, 208, 255].map(|gray| [gray; 3]));
    let parsed = if space_of(profile) == b"GRAY" {
        ColorProfile::new_from_slice(&rgb_twin(profile)?)
    } else {
        probes.extend([[224, 48, 48], [48, 224, 48], [48, 48, 224]]);
        ColorProfile::new_from_slice(profile)
    };
    let srgb = ColorProfile::new_srgb();
    let options = TransformOptions::default();
    let transform = (parsed.ok()?).create_transform_8bit(Layout::Rgb, &srgb, Layout::Rgb, options);
    let before = probes.as_flattened();
    let mut after = vec![0; 3 * probes.len()];
    transform.ok()?.transform(before, &mut after).ok()?;
    Some((before.iter().zip(after)).all(|(before, after)| before.abs_diff(after) <= SRGB_TOLERANCE))
}

/// The primaries and the transfer of a profile that is for PQ or HLG.
pub(crate) fn hdr_tags(profile: &[u8]) -> Option<(Primaries, Transfer)> {
    let points = ColorProfile::new_from_slice(profile).ok()?.cicp?;
    let transfer = Transfer(points.transfer_characteristics as u8);
    (transfer.is_hdr()).then_some((Primaries(points.color_primaries as u8), transfer))
}
