//! 3x3 matrices: between RGB and YUV, and between two sets of primaries.

use crate::{Error, Family, Matrix, PixelFormat, Primaries, Result};

pub(super) type Matrix3 = [[f64; 3]; 3];

pub(super) const IDENTITY: Matrix3 = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];

/// The x and y of the white that all the primaries here share.
const D65: [f64; 2] = [0.3127, 0.3290];

pub(super) fn from_rgb(format: PixelFormat, matrix: Matrix) -> Matrix3 {
    if format.family() == Family::Rgb {
        return IDENTITY;
    }
    let (kr, kb) = matrix.kr_kb();
    let kg = 1.0 - kr - kb;
    [
        [kr, kg, kb],
        [-kr, -kg, 1.0 - kb].map(|share| share / (2.0 - 2.0 * kb)),
        [1.0 - kr, -kg, -kb].map(|share| share / (2.0 - 2.0 * kr)),
    ]
}

pub(super) fn to_rgb(format: PixelFormat, matrix: Matrix) -> Matrix3 {
    if format.family() == Family::Rgb {
        return IDENTITY;
    }
    let (kr, kb) = matrix.kr_kb();
    let kg = 1.0 - kr - kb;
    let red = 2.0 - 2.0 * kr;
    let blue = 2.0 - 2.0 * kb;
    [
        [1.0, 0.0, red],
        [1.0, -kb * blue / kg, -kr * red / kg],
        [1.0, blue, 0.0],
    ]
}

pub(super) fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// Drops the float error from a share that is really 0 or 1.
pub(super) fn snapped(share: f64) -> f64 {
    if (share - share.round()).abs() < 1e-12 {
        share.round()
    } else {
        share
    }
}

/// The matrix that applies `first`, and then `second`.
pub(super) fn product(second: Matrix3, first: Matrix3) -> Matrix3 {
    second.map(|row| [0, 1, 2].map(|column| dot(row, first.map(|r| r[column]))))
}

/// The matrix from linear RGB with one set of primaries to linear RGB with another (ITU-R BT.2087).
pub(super) fn between_primaries(source: Primaries, output: Primaries) -> Result<Matrix3> {
    if source == output {
        return Ok(IDENTITY);
    }
    let matrix = product(inverse(to_xyz(output)?), to_xyz(source)?);
    Ok(matrix.map(|row| row.map(snapped)))
}

impl Primaries {
    /// Whether a [conversion](crate::Convert) can start or end in these primaries.
    pub fn is_convertible(self) -> bool {
        to_xyz(self).is_ok()
    }
}

/// The matrix from linear RGB to CIE XYZ. It takes (1, 1, 1) to white with a Y of 1.
fn to_xyz(primaries: Primaries) -> Result<Matrix3> {
    // The x and y of red, green and blue (ITU-T H.273, table 2). Number 7 is SMPTE 240M.
    let corners = match primaries {
        Primaries::BT709 => [[0.640, 0.330], [0.300, 0.600], [0.150, 0.060]],
        Primaries::BT470BG => [[0.640, 0.330], [0.290, 0.600], [0.150, 0.060]],
        Primaries::SMPTE170M | Primaries(7) => [[0.630, 0.340], [0.310, 0.595], [0.155, 0.070]],
        Primaries::BT2020 => [[0.708, 0.292], [0.170, 0.797], [0.131, 0.046]],
        Primaries::DISPLAY_P3 => [[0.680, 0.320], [0.265, 0.690], [0.150, 0.060]],
        _ => return Err(Error::UnsupportedPrimaries(primaries)),
    };
    let xyz = |[x, y]: [f64; 2]| [x / y, 1.0, (1.0 - x - y) / y];
    let unscaled = [0, 1, 2].map(|row| corners.map(|corner| xyz(corner)[row]));
    let scales = inverse(unscaled).map(|row| dot(row, xyz(D65)));
    Ok(unscaled.map(|row| [0, 1, 2].map(|column| row[column] * scales[column])))
}

fn inverse(matrix: Matrix3) -> Matrix3 {
    let cofactor = |row: usize, column: usize| {
        let at = |down: usize, across: usize| matrix[(row + down) % 3][(column + across) % 3];
        at(1, 1) * at(2, 2) - at(1, 2) * at(2, 1)
    };
    let determinant = dot(matrix[0], [0, 1, 2].map(|column| cofactor(0, column)));
    [0, 1, 2].map(|row| [0, 1, 2].map(|column| cofactor(column, row) / determinant))
}
