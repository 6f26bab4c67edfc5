//! What a plan tells its user besides the result.

use std::fmt;

use super::fold::MergedOps;
use crate::{
    AlphaMode, ChromaSiting, ColorTags, Family, FrameDesc, Matrix, Primaries, Range, Size, Transfer,
};

/// A value that a plan took for a tag that its source lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Assumption {
    /// The source's range.
    Range(Range),
    /// The source's matrix.
    Matrix(Matrix),
    /// The source's chroma siting.
    Siting(ChromaSiting),
    /// The source's primaries, where the transfer or the gamut is converted.
    Primaries(Primaries),
    /// The source's transfer function, where the transfer or the gamut is converted.
    Transfer(Transfer),
}

/// Something that a plan does as asked, but that may not be what was meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// PQ or HLG video is reduced to 8 bits, and stays PQ or HLG.
    NoToneMapping,
    /// A chain's option was accepted, but is only approximated.
    Approximated {
        /// The filter's name.
        filter: &'static str,
        /// The option's name.
        option: &'static str,
        /// What is done instead.
        instead: &'static str,
    },
}

impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Range(range) => write!(f, "range {range:?}"),
            Self::Matrix(matrix) => write!(f, "matrix {matrix:?}"),
            Self::Siting(siting) => write!(f, "chroma siting {siting:?}"),
            Self::Primaries(primaries) => write!(f, "primaries {primaries}"),
            Self::Transfer(transfer) => write!(f, "transfer {transfer}"),
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoToneMapping => f.write_str(
                "HDR video (PQ or HLG) is reduced to 8 bits with no tone mapping: \
                 it will band, and look washed out on an SDR display; tonemap_cuda makes it SDR",
            ),
            Self::Approximated {
                filter,
                option,
                instead,
            } => write!(f, "{filter}'s {option} is only approximated: {instead}"),
        }
    }
}

/// What a frame's numbers mean, with the usual values for the tags that it lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Meaning {
    pub range: Range,
    pub matrix: Matrix,
    pub siting: ChromaSiting,
    pub alpha: Option<AlphaMode>,
}

impl Meaning {
    /// `tags`, and for the missing ones what is usual for a frame of this family and size. For a source
    /// that is the stored size, so that its colours do not change while a crop rectangle zooms.
    #[inline]
    pub fn of(tags: &ColorTags, family: Family, size: Size) -> Self {
        let usual_range = if family == Family::Yuv {
            Range::Limited
        } else {
            Range::Full
        };
        Self {
            range: tags.range.unwrap_or(usual_range),
            matrix: tags.matrix.unwrap_or(Matrix::usual(family, size)),
            siting: tags.siting.unwrap_or(ChromaSiting::Left),
            alpha: tags.alpha,
        }
    }

    /// `tags` with these values, as far as they apply to `family`.
    #[inline]
    pub fn written_into(self, tags: ColorTags, family: Family) -> ColorTags {
        let is_yuv = family == Family::Yuv;
        ColorTags {
            range: Some(self.range),
            matrix: is_yuv.then_some(self.matrix),
            siting: is_yuv.then_some(self.siting),
            ..tags
        }
    }
}

pub(super) fn assumptions(merged: &MergedOps, source: &FrameDesc) -> Vec<Assumption> {
    let format = source.format();
    let tags = &merged.source_tags(source);
    let taken = Meaning::of(tags, format.family(), source.size());
    let space = merged.usual_space(source).under(tags);
    let names_color_space = merged.wanted.names_color_space();
    let lacks_matrix = format.family() == Family::Yuv && tags.matrix.is_none();
    let lacks_siting = format.subsampling() != [1, 1] && tags.siting.is_none();
    let assumed = [
        tags.range
            .is_none()
            .then_some(Assumption::Range(taken.range)),
        lacks_matrix.then_some(Assumption::Matrix(taken.matrix)),
        lacks_siting.then_some(Assumption::Siting(taken.siting)),
        (names_color_space && tags.primaries.is_none())
            .then_some(Assumption::Primaries(space.primaries)),
        (names_color_space && tags.transfer.is_none())
            .then_some(Assumption::Transfer(space.transfer)),
    ];
    assumed.into_iter().flatten().collect()
}

pub(super) fn warnings(source: &FrameDesc, output: &FrameDesc) -> Vec<Warning> {
    let is_hdr = output.tags().is_hdr();
    let is_reduced = source.format().depth() > 8 && output.format().depth() == 8;
    Vec::from_iter((is_hdr && is_reduced).then_some(Warning::NoToneMapping))
}
