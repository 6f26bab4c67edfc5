//! The arguments of the package's `Preprocess`, and the slots that they describe.

use cuda_filters::{
    AlphaMode, Color, ColorTags, Convert, Edge, Fit, Interpolation, PixelFormat as F, Primaries,
    Resampler, Rounding, Slots, Standardize,
};
use pyo3::prelude::*;

use crate::error::{chosen, wrong};
use crate::shape::Layout;

/// For each type: RGB and BGR with channels first, the same with channels last, and gray.
#[rustfmt::skip]
const FORMATS: [(&str, [F; 5]); 4] = [
    ("float32", [F::RGBPF32, F::BGRPF32, F::RGBF32LE, F::BGRF32LE, F::GRAYF32LE]),
    ("float16", [F::RGBPF16, F::BGRPF16, F::RGBF16LE, F::BGRF16LE, F::GRAYF16LE]),
    ("bfloat16", [F::RGBPBF16, F::BGRPBF16, F::RGBBF16LE, F::BGRBF16LE, F::GRAYBF16LE]),
    ("uint8", [F::RGBP, F::BGRP, F::RGB24, F::BGR24, F::GRAY]),
];

/// A larger `mean` or `std` is taken to be meant for values from 0 to 255. The usual `std` for
/// those is about 58, 127.5 or 255, and the usual one for values from 0 to 1 is at most 1.
const LARGEST_MEAN: f64 = 1.0;
const LARGEST_STD: f64 = 10.0;

/// What the pictures' alpha means.
#[derive(Clone, Copy, PartialEq)]
pub enum AlphaRule {
    /// What each picture's tag says.
    AsTagged,
    /// A fourth channel with no tag is straight alpha.
    Straight,
    /// Nothing, even with a tag.
    Ignored,
}

pub struct Settings {
    pub size: [u32; 2],
    fit: String,
    resize: Option<u32>,
    interpolation: String,
    antialias: bool,
    mean: [f64; 3],
    std: [f64; 3],
    dtype: String,
    layout: String,
    channels: String,
    /// With none, padding is stored as zeros, however the pictures are standardised.
    pad: Option<[u8; 3]>,
    rounding: String,
    pub input_layout: Layout,
    /// Whether floats are divided by 255 like 8-bit samples, as a Transformers processor does.
    pub floats_run_to_255: bool,
    pub alpha: AlphaRule,
}

impl Settings {
    pub fn read(settings: &Bound<'_, PyAny>) -> PyResult<Self> {
        let item = |name: &str| settings.get_item(name);
        let input_layout: Option<String> = item("input_layout")?.extract()?;
        let alpha_rules = [
            ("as_tagged", AlphaRule::AsTagged),
            ("straight", AlphaRule::Straight),
            ("ignored", AlphaRule::Ignored),
        ];
        Ok(Self {
            size: item("size")?.extract()?,
            fit: item("fit")?.extract()?,
            resize: item("resize")?.extract()?,
            interpolation: item("interpolation")?.extract()?,
            antialias: item("antialias")?.extract()?,
            mean: item("mean")?.extract()?,
            std: item("std")?.extract()?,
            dtype: item("dtype")?.extract()?,
            layout: item("layout")?.extract()?,
            channels: item("channels")?.extract()?,
            pad: item("pad")?.extract()?,
            rounding: item("rounding")?.extract()?,
            input_layout: Layout::named(input_layout.as_deref())?,
            floats_run_to_255: item("floats_run_to_255")?.extract()?,
            alpha: chosen("alpha", &item("alpha")?.extract::<String>()?, &alpha_rules)?,
        })
    }

    /// The shape of one picture of a batch.
    pub fn shape(&self) -> PyResult<[usize; 3]> {
        let [height, width] = self.size.map(|side| side as usize);
        let channels = if self.is_gray() { 1 } else { 3 };
        Ok(if self.has_channels_last()? {
            [height, width, channels]
        } else {
            [channels, height, width]
        })
    }

    pub fn is_gray(&self) -> bool {
        self.channels == "gray"
    }

    /// Whether each pixel is the sample under its left top corner, as in OpenCV's nearest.
    pub fn samples_corners(&self) -> bool {
        self.interpolation == "nearest" && !self.antialias
    }

    fn has_statistics_for_255(&self) -> bool {
        let exceeds = |values: [f64; 3], most| values.iter().any(|&value| value > most);
        exceeds(self.mean, LARGEST_MEAN) || exceeds(self.std, LARGEST_STD)
    }

    /// Refuses settings that would give wrong values for pictures of integers.
    pub fn check_integers(&self) -> PyResult<()> {
        if !self.has_statistics_for_255() {
            return Ok(());
        }
        let mean = self.mean;
        let std = self.std;
        let reason = format_args!(
            "{mean:?} and {std:?} are for values from 0 to 255, but pictures of integers are read \
             as 0 to 1: divide both by 255"
        );
        Err(wrong("mean and std", reason))
    }

    /// Refuses settings that would give wrong values for pictures of floats.
    pub fn check_floats(&self) -> PyResult<()> {
        let runs_to_255 = self.floats_run_to_255 || self.has_statistics_for_255();
        if runs_to_255 && self.pad.is_some_and(|pad| pad != [0; 3]) {
            let reason = "floats that may run to 255 can be padded only with 0";
            return Err(wrong("pad", reason));
        }
        if self.floats_run_to_255 && !self.format()?.is_float() {
            let reason = "with a processor's settings, pictures of floats need a batch of floats";
            return Err(wrong("dtype", reason));
        }
        Ok(())
    }

    fn has_channels_last(&self) -> PyResult<bool> {
        chosen("layout", &self.layout, &[("NCHW", false), ("NHWC", true)])
    }

    fn format(&self) -> PyResult<F> {
        let rgb = 2 * usize::from(self.has_channels_last()?);
        let index = chosen(
            "channels",
            &self.channels,
            &[("rgb", rgb), ("bgr", rgb + 1), ("gray", 4)],
        )?;
        Ok(chosen("dtype", &self.dtype, &FORMATS)?[index])
    }

    fn fit(&self) -> PyResult<Fit> {
        let fits = [
            ("stretch", Fit::Stretch),
            ("letterbox", Fit::Letterbox),
            ("letterbox_top_left", Fit::LetterboxTopLeft),
            ("center_crop", Fit::CenterCrop),
        ];
        match (chosen("fit", &self.fit, &fits)?, self.resize) {
            (fit, None) => Ok(fit),
            (Fit::CenterCrop, Some(side)) => Ok(Fit::ResizeAndCenterCrop(side)),
            _ => Err(wrong("resize", "it goes only with fit='center_crop'")),
        }
    }

    /// Pillow's, or with no antialiasing, OpenCV's and PyTorch's.
    fn resampler(&self) -> PyResult<Resampler> {
        let (c, radius) = if self.antialias {
            (0.5, 3.0)
        } else {
            (0.75, 4.0)
        };
        let curves = [
            ("nearest", Resampler::NEAREST),
            ("bilinear", Resampler::BILINEAR),
            ("bicubic", Resampler::new(Interpolation::Bicubic { c })),
            ("lanczos", Resampler::new(Interpolation::Lanczos { radius })),
            ("area", Resampler::AREA),
        ];
        let curve = chosen("interpolation", &self.interpolation, &curves)?;
        Ok(if self.antialias {
            curve.with_edge(Edge::Drop)
        } else {
            curve.aliased()
        })
    }

    /// Slots of `format` with only the settings' geometry.
    fn fitted(&self, format: F) -> PyResult<Slots> {
        let roundings = [
            ("torchvision", Rounding::Torchvision),
            ("transformers", Rounding::Transformers),
            ("nearest", Rounding::Nearest),
        ];
        let [height, width] = self.size;
        Ok(Slots::new(format, width, height)
            .with_fit(self.fit()?)
            .with_rounding(chosen("rounding", &self.rounding, &roundings)?))
    }

    pub fn slots_for_labels(&self, format: F) -> PyResult<Slots> {
        Ok(self.fitted(format)?.with_resampler(Resampler::NEAREST))
    }

    /// The slots for pictures whose values run from 0 to `white`, which scales `mean` and `std`.
    pub fn slots(&self, white: f64) -> PyResult<Slots> {
        let slots = self
            .fitted(self.format()?)?
            .with_resampler(self.resampler()?)
            .with_convert(Convert::hdr_to_srgb().with_primaries(Primaries::BT709));
        let slots = match self.pad {
            Some([red, green, blue]) => slots.with_pad_color(Color::rgb(red, green, blue)),
            None => slots.with_pad_zeros(),
        };
        slots
            .desc()
            .map_err(|error| wrong("size or resize", error))?;
        let [mean, std] = [self.mean, self.std].map(|values| values.map(|value| value * white));
        if (mean, std) == ([0.0; 3], [1.0; 3]) {
            return Ok(slots);
        }
        Ok(slots.with_standardize(Standardize { mean, std }))
    }
}

impl AlphaRule {
    /// The tags that a picture is read with, in place of its own.
    pub fn tags_that_count(self, mut tags: ColorTags) -> ColorTags {
        tags.alpha = match self {
            Self::AsTagged => tags.alpha,
            Self::Straight => tags.alpha.or(Some(AlphaMode::Straight)),
            Self::Ignored => None,
        };
        // A batch has no tags, so wide-gamut pictures are converted to BT.709's primaries. Other SDR
        // pictures are tagged as BT.709 here, so that they are not converted: the primaries of SD
        // video are close to those, and models were trained on such video unconverted.
        let is_wide = |primaries: Primaries| primaries.is_wide() && primaries.is_convertible();
        if !tags.primaries.is_some_and(is_wide) && !tags.is_hdr() {
            tags.primaries = Some(Primaries::BT709);
            tags.transfer = None;
        }
        tags
    }
}
