//! The filters that only change a frame's description: `setparams`, `setfield`, `setsar` and `setdar`.

use super::ChainError;
use super::names::{ALPHA_MODES, MATRICES, PRIMARIES, RANGES, SITINGS, TRANSFERS};
use super::options::{Choices, Computed, Options, Signature, number};
use super::variables::{SHAPING, Values};
use crate::{ColorTags, FieldOrder, FrameDesc, Op, Ratio};

pub(super) const PARAMS_OPTIONS: Signature = &[
    &["field_mode"],
    &["range"],
    &["color_primaries"],
    &["color_trc"],
    &["colorspace"],
    &["chroma_location"],
    &["alpha_mode"],
];
pub(super) const FIELD_OPTIONS: Signature = &[&["mode"]];
pub(super) const SAR_OPTIONS: Signature = &[&["ratio", "r", "sar"], &["max"]];
pub(super) const DAR_OPTIONS: Signature = &[&["ratio", "r", "dar"], &["max"]];

const FIELD_ORDERS: Choices<Option<FieldOrder>> = &[
    (-1, &["auto"], None),
    (0, &["bff"], Some(FieldOrder::BottomFirst)),
    (1, &["tff"], Some(FieldOrder::TopFirst)),
    (2, &["prog"], Some(FieldOrder::Progressive)),
];

/// The largest term of a ratio, unless the filter's `max` says otherwise.
const USUAL_LARGEST_TERM: u32 = 100;

pub(super) fn params(options: &Options) -> Result<Vec<Op>, ChainError> {
    let tags = ColorTags {
        range: options.choice("range", RANGES)?,
        matrix: options.choice("colorspace", MATRICES)?,
        siting: options.choice("chroma_location", SITINGS)?,
        primaries: options.choice("color_primaries", PRIMARIES)?,
        transfer: options.choice("color_trc", TRANSFERS)?,
        alpha: options.choice("alpha_mode", ALPHA_MODES)?,
        ..ColorTags::default()
    };
    let order = options.choice("field_mode", FIELD_ORDERS)?;
    let ops = order.map(Op::AssumeFieldOrder).into_iter();
    Ok(ops.chain([Op::Assume(tags)]).collect())
}

pub(super) fn field(options: &Options) -> Result<Vec<Op>, ChainError> {
    let order = options.choice("mode", FIELD_ORDERS)?;
    Ok(Vec::from_iter(order.map(Op::AssumeFieldOrder)))
}

/// Whose width over height a ratio is.
#[derive(Clone, Copy, Debug)]
pub(super) enum AspectOf {
    Sample,
    Picture,
}

#[derive(Clone, Debug)]
pub(super) struct Aspect {
    of: AspectOf,
    ratio: Computed,
    largest_term: u32,
}

impl Aspect {
    pub fn parse(options: &Options, of: AspectOf) -> Result<Self, ChainError> {
        // A colon must be escaped to get this far, as in `setdar='16\:9'`.
        let with_colon = options.get("ratio").and_then(|given| {
            let (width, height) = given.text.split_once(':')?;
            Some(given.constant(number(width).ok()? / number(height).ok()?))
        });
        let largest_term = options.parsed("max", |text| match number(text)? {
            ..1.0 => Err("it must be at least 1".to_owned()),
            largest => Ok((largest as i32).cast_unsigned()),
        })?;
        Ok(Self {
            of,
            ratio: with_colon.map_or_else(|| options.computed("ratio", "0", SHAPING), Ok)?,
            largest_term: largest_term.unwrap_or(USUAL_LARGEST_TERM),
        })
    }

    pub fn op(&self, input: &FrameDesc) -> Result<Op, ChainError> {
        let value = self.ratio.evaluate(&Values::of(input));
        if !(0.0..f64::INFINITY).contains(&value) {
            return Err(self.ratio.refused(format!("it comes to {value}")));
        }
        let [width, height] = nearest_fraction(value, self.largest_term.into());
        let [columns, rows] = input.size().sides().map(u64::from);
        Ok(Op::AssumeSampleAspect(match self.of {
            AspectOf::Sample => Ratio::new(width, height),
            AspectOf::Picture => Ratio::new(width * rows, height * columns).or(Some(Ratio::ONE)),
        }))
    }
}

/// The fraction nearest to `value` that has neither term over `largest`, by continued fractions.
fn nearest_fraction(value: f64, largest: u64) -> [u64; 2] {
    let mut before = [0_u64, 1];
    let mut last = [1_u64, 0];
    let mut rest = value;
    let error = |[upper, lower]: [u64; 2]| (upper as f64 / lower as f64 - value).abs();
    loop {
        let room = |i: usize| {
            (largest - before[i])
                .checked_div(last[i])
                .unwrap_or(u64::MAX)
        };
        let whole = rest as u64;
        let most = room(0).min(room(1));
        let next = [0, 1].map(|i| before[i] + whole.min(most) * last[i]);
        if whole > most {
            return if error(next) < error(last) {
                next
            } else {
                last
            };
        }
        if error(next) <= value * 1e-15 {
            return next;
        }
        (before, last, rest) = (last, next, rest.fract().recip());
    }
}
