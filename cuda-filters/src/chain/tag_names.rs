//! Reads and writes one colour tag by the names that `setparams` takes.

use std::borrow::Cow;
use std::str::FromStr;

use super::names::{ALPHA_MODES, MATRICES, PRIMARIES, RANGES, SITINGS, TRANSFERS};
use super::options::{Choices, choose};
use crate::{AlphaMode, ChromaSiting, Error, Matrix, Primaries, Range, Result, Transfer};

macro_rules! parsed_by_name {
    ($($tag:ident, $noun:literal, $choices:expr, $unlisted:expr;)+) => {$(
        impl $tag {
            #[doc = concat!("The ", $noun, " that `setparams` has this name or number for.")]
            /// `None` for a name such as `unknown`, which [`FromStr`] refuses.
            pub fn from_name(name: &str) -> Result<Option<Self>> {
                from_name($noun, name, $choices, $unlisted)
            }
        }

        impl FromStr for $tag {
            type Err = Error;

            fn from_str(name: &str) -> Result<Self> {
                let missing = || unknown($noun, name, "it stands for a missing tag".to_owned());
                Self::from_name(name)?.ok_or_else(missing)
            }
        }
    )+};
}

// The type, its noun in messages, its names, and the meaning of a number that has no name.
parsed_by_name! {
    Range, "range", RANGES, |_| None;
    Matrix, "matrix", MATRICES, |_| None;
    ChromaSiting, "chroma siting", SITINGS, |_| None;
    AlphaMode, "alpha mode", ALPHA_MODES, |_| None;
    Primaries, "set of primaries", PRIMARIES, Primaries::from_h273;
    Transfer, "transfer function", TRANSFERS, Transfer::from_h273;
}

impl Range {
    /// `limited` or `full`.
    pub fn name(self) -> &'static str {
        first_name(self, RANGES)
    }
}

impl Matrix {
    /// Its name in a chain, such as `bt709`.
    pub fn name(self) -> &'static str {
        first_name(self, MATRICES)
    }
}

impl ChromaSiting {
    /// Its name in a chain, such as `topleft`.
    pub fn name(self) -> &'static str {
        first_name(self, SITINGS)
    }
}

impl AlphaMode {
    /// `straight` or `premultiplied`.
    pub fn name(self) -> &'static str {
        first_name(self, ALPHA_MODES)
    }
}

impl Primaries {
    /// `bt709`, `bt2020` or `p3`, and for any others their number in H.273.
    pub fn name(self) -> Cow<'static, str> {
        match self {
            Self::BT709 => "bt709".into(),
            Self::BT2020 => "bt2020".into(),
            Self::DISPLAY_P3 => "p3".into(),
            Self(number) => number.to_string().into(),
        }
    }
}

impl Transfer {
    /// `bt709`, `linear`, `srgb`, `pq` or `hlg`, and for any other its number in H.273.
    pub fn name(self) -> Cow<'static, str> {
        match self {
            Self::BT709 => "bt709".into(),
            Self::LINEAR => "linear".into(),
            Self::SRGB => "srgb".into(),
            Self::PQ => "pq".into(),
            Self::HLG => "hlg".into(),
            Self(number) => number.to_string().into(),
        }
    }
}

fn from_name<T: Copy>(
    noun: &'static str,
    name: &str,
    choices: Choices<Option<T>>,
    unlisted: fn(u8) -> Option<T>,
) -> Result<Option<T>> {
    choose(name, choices).or_else(|reason| match name.parse().ok().and_then(unlisted) {
        Some(tag) => Ok(Some(tag)),
        None => Err(unknown(noun, name, reason)),
    })
}

fn unknown(noun: &'static str, name: &str, reason: String) -> Error {
    let name = name.to_owned();
    Error::UnknownTag { noun, name, reason }
}

fn first_name<T: Copy + PartialEq>(tag: T, choices: Choices<Option<T>>) -> &'static str {
    let row = choices.iter().find(|(.., meaning)| *meaning == Some(tag));
    row.map_or("unknown", |(_, names, _)| names[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tag_is_parsed_from_its_own_name() -> Result<()> {
        for number in 0..=u8::MAX {
            if let Some(tag) = Matrix::from_h273(number) {
                assert_eq!(tag.name().parse::<Matrix>()?, tag);
            }
            if let Some(tag) = ChromaSiting::from_h273(number) {
                assert_eq!(tag.name().parse::<ChromaSiting>()?, tag);
            }
            if let Some(tag) = Primaries::from_h273(number) {
                assert_eq!(tag.name().parse::<Primaries>()?, tag);
            }
            if let Some(tag) = Transfer::from_h273(number) {
                assert_eq!(tag.name().parse::<Transfer>()?, tag);
            }
        }
        Ok(())
    }

    /// The Python package prints these, so they must not change.
    #[test]
    fn names_stay_as_they_were_released() {
        let matrices = (0..=u8::MAX).filter_map(Matrix::from_h273);
        assert_eq!(
            Vec::from_iter(matrices.map(Matrix::name)).join(" "),
            "bt709 fcc bt601 bt601 smpte240m bt2020"
        );
        let sitings = (0..=u8::MAX).filter_map(ChromaSiting::from_h273);
        assert_eq!(
            Vec::from_iter(sitings.map(ChromaSiting::name)).join(" "),
            "left center topleft top bottomleft bottom"
        );
        let ranges = [Range::Limited, Range::Full];
        assert_eq!(ranges.map(Range::name), ["limited", "full"]);
        let modes = [AlphaMode::Straight, AlphaMode::Premultiplied];
        assert_eq!(modes.map(AlphaMode::name), ["straight", "premultiplied"]);
        let primaries = [1, 5, 9, 12].map(|number| Primaries(number).name());
        assert_eq!(primaries, ["bt709", "5", "bt2020", "p3"]);
        let transfers = [1, 6, 8, 13, 16, 18].map(|number| Transfer(number).name());
        assert_eq!(transfers, ["bt709", "6", "linear", "srgb", "pq", "hlg"]);
    }

    #[test]
    fn aliases_are_taken_and_other_names_refused() -> Result<()> {
        assert_eq!("TV".parse::<Range>()?, Range::Limited);
        assert_eq!(Transfer::from_name("unknown")?, None);
        assert!("unknown".parse::<Transfer>().is_err());
        let message = Matrix::from_name("bt999").unwrap_err().to_string();
        assert!(message.contains("'bt999'") && message.contains("bt709"));
        Ok(())
    }
}
