//! Colour tags as the numbers of ITU-T H.273, which FFmpeg, GStreamer, PNG and HEIF all use.

use crate::{ChromaSiting, ColorTags, Family, Matrix, Primaries, Range, Transfer};

/// A frame's colour tags as H.273's coding-independent code points. The default leaves all of them out.
///
/// ```
/// use cuda_filters::{CodePoints, ColorTags, Family};
///
/// let points = CodePoints { primaries: 9, transfer: 16, matrix: 9, ..CodePoints::default() };
/// let tags = ColorTags::from_h273(points);
/// assert!(tags.is_hdr());
/// assert_eq!(tags.to_h273(Family::Yuv), points);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CodePoints {
    /// `ColourPrimaries`.
    pub primaries: u8,
    /// `TransferCharacteristics`.
    pub transfer: u8,
    /// `MatrixCoefficients`.
    pub matrix: u8,
    /// `VideoFullRangeFlag`, if there is one.
    pub is_full_range: Option<bool>,
    /// `Chroma420SampleLocType`, if there is one.
    pub siting: Option<u8>,
}

impl CodePoints {
    /// The number of primaries, a transfer function or a matrix that is left out.
    pub const UNSPECIFIED: u8 = 2;

    /// The number of the matrix of RGB.
    pub const IDENTITY: u8 = 0;

    /// Whether they name a YUV matrix that cuframe lacks, which [`ColorTags::from_h273`] leaves out.
    pub fn has_unsupported_matrix(&self) -> bool {
        ![Self::IDENTITY, Self::UNSPECIFIED].contains(&self.matrix)
            && Matrix::from_h273(self.matrix).is_none()
    }
}

impl Default for CodePoints {
    fn default() -> Self {
        Self {
            primaries: Self::UNSPECIFIED,
            transfer: Self::UNSPECIFIED,
            matrix: Self::UNSPECIFIED,
            is_full_range: None,
            siting: None,
        }
    }
}

impl ColorTags {
    /// The tags that these numbers stand for. H.273 has none for the peak or for alpha.
    pub fn from_h273(points: CodePoints) -> Self {
        let range = |is_full| if is_full { Range::Full } else { Range::Limited };
        Self {
            range: points.is_full_range.map(range),
            matrix: Matrix::from_h273(points.matrix),
            siting: points.siting.and_then(ChromaSiting::from_h273),
            primaries: Primaries::from_h273(points.primaries),
            transfer: Transfer::from_h273(points.transfer),
            ..Self::default()
        }
    }

    /// The numbers for a frame of this `family`. RGB with no matrix gets [`CodePoints::IDENTITY`].
    pub fn to_h273(&self, family: Family) -> CodePoints {
        let untagged_matrix = match family {
            Family::Rgb => CodePoints::IDENTITY,
            _ => CodePoints::UNSPECIFIED,
        };
        let matrix = self.matrix.map(|matrix| matrix.h273(self.primaries));
        CodePoints {
            primaries: self.primaries.map_or(CodePoints::UNSPECIFIED, |tag| tag.0),
            transfer: self.transfer.map_or(CodePoints::UNSPECIFIED, |tag| tag.0),
            matrix: matrix.unwrap_or(untagged_matrix),
            is_full_range: self.range.map(|range| range == Range::Full),
            siting: self.siting.map(ChromaSiting::h273),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_survive_their_numbers() {
        let pal = ColorTags::default()
            .with_range(Range::Limited)
            .with_matrix(Matrix::Bt601)
            .with_siting(ChromaSiting::TopLeft)
            .with_primaries(Primaries::BT470BG)
            .with_transfer(Transfer::BT709);
        let points = CodePoints {
            primaries: 5,
            transfer: 1,
            matrix: 5,
            is_full_range: Some(false),
            siting: Some(2),
        };
        assert_eq!(pal.to_h273(Family::Yuv), points);
        assert_eq!(ColorTags::from_h273(points), pal);
    }

    #[test]
    fn missing_reserved_and_unsupported_numbers_are_untagged() {
        let untagged = ColorTags::default();
        assert_eq!(untagged.to_h273(Family::Yuv), CodePoints::default());
        let rgb = untagged.to_h273(Family::Rgb);
        assert_eq!(rgb.matrix, 0);
        let ictcp = CodePoints {
            primaries: 0,
            transfer: 3,
            matrix: 14,
            is_full_range: None,
            siting: Some(6),
        };
        for points in [CodePoints::default(), rgb, ictcp] {
            assert_eq!(ColorTags::from_h273(points), untagged);
            assert_eq!(points.has_unsupported_matrix(), points == ictcp);
        }
    }
}
