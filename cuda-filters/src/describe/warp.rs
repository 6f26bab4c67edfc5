//! Affine and perspective warps of a picture into a slot.

use crate::Size;

/// The most source pixels that a step of one output pixel may pass along either axis, in an
/// antialiased warp. The work for a pixel grows with the square of that.
pub const MAX_WARP_SHRINK: u32 = 256;

/// A warp of one source, which fills one slot of a batch.
///
/// The matrix is OpenCV's: it takes the source to the slot, and the centres of pixels lie on whole
/// numbers. The source's pixels are counted as for a [`Region`](crate::Region), upright.
///
/// ```
/// use cuda_filters::{Size, Warp};
///
/// let corners = [[10.0, 20.0], [210.0, 20.0], [210.0, 60.0], [10.0, 60.0]];
/// let warp = Warp::from_quad(0, corners, Size::new(101, 21));
/// assert_eq!(warp, Warp::affine(0, [[0.5, 0.0, -5.0], [0.0, 0.5, -10.0]]));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Warp {
    /// The source's index.
    pub source: usize,
    /// The rows of the matrix.
    pub matrix: [[f64; 3]; 3],
}

impl Warp {
    /// As OpenCV's `warpAffine`.
    pub const fn affine(source: usize, [first, second]: [[f64; 3]; 2]) -> Self {
        Self::perspective(source, [first, second, [0.0, 0.0, 1.0]])
    }

    /// As OpenCV's `warpPerspective`.
    pub const fn perspective(source: usize, matrix: [[f64; 3]; 3]) -> Self {
        Self { source, matrix }
    }

    /// The warp that takes four points of the source to the centres of the top left, top right,
    /// bottom right and bottom left pixels of a slot of `size`. If three of them lie on a line, its
    /// matrix is singular or not finite, and a run refuses it.
    pub fn from_quad(source: usize, corners: [[f64; 2]; 4], size: Size) -> Self {
        // In homogeneous coordinates, three corners are the images of the axes and of the origin.
        // Each is scaled so that the far corner is the image of (1, 1).
        let [origin, right, far, below] = corners.map(|[x, y]| [x, y, 1.0]);
        let columns = [0, 1, 2].map(|row| [right[row], below[row], origin[row]]);
        let dot = |row: [f64; 3]| row[0] * far[0] + row[1] * far[1] + row[2] * far[2];
        let weights = adjugate(columns).map(dot);
        let [width, height] = size.sides().map(|side| f64::from(side.max(2) - 1));
        let to_source = [0, 1, 2].map(|row| {
            let start = -weights[2] * origin[row];
            let across = (weights[0] * right[row] - start) / width;
            let down = (weights[1] * below[row] - start) / height;
            [across, down, start]
        });
        if weights.contains(&0.0) {
            return Self::perspective(source, [[0.0; 3]; 3]);
        }
        Self::perspective(source, normalized(adjugate(to_source)))
    }

    /// The matrix from the slot to the source, if there is one that `f32` can hold.
    pub(crate) fn inverse(&self) -> Option<[[f64; 3]; 3]> {
        let adjugate = adjugate(self.matrix);
        let determinant: f64 = (0..3).map(|c| self.matrix[0][c] * adjugate[c][0]).sum();
        let inverse = normalized(adjugate);
        let is_finite = |entry: &f64| (*entry as f32).is_finite();
        let exists = determinant != 0.0 && determinant.is_finite();
        (exists && inverse.as_flattened().iter().all(is_finite)).then_some(inverse)
    }
}

/// The inverse of a matrix, times its determinant. As a warp, that is the inverse.
#[inline]
fn adjugate(m: [[f64; 3]; 3]) -> [[f64; 3]; 3] {
    let cofactor = |row: usize, column: usize| {
        let at = |down: usize, across: usize| m[(row + down) % 3][(column + across) % 3];
        at(1, 1) * at(2, 2) - at(1, 2) * at(2, 1)
    };
    let row = |r: usize| [cofactor(0, r), cofactor(1, r), cofactor(2, r)];
    [row(0), row(1), row(2)]
}

/// The same warp, with 1 as the largest entry of its last row.
#[inline]
fn normalized(mut matrix: [[f64; 3]; 3]) -> [[f64; 3]; 3] {
    let larger = |one: f64, other: f64| if other.abs() > one.abs() { other } else { one };
    let largest = matrix[2].into_iter().fold(0.0, larger);
    for entry in matrix.as_flattened_mut() {
        *entry /= largest;
    }
    matrix
}
