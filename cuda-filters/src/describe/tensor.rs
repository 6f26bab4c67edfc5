//! The shape that a frame has as one tensor, for DLPack, NumPy and the like.

use crate::FrameDesc;

/// What the axes of a frame's tensor count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TensorAxes {
    /// `[planes, height, width]`, for planes of one size: `rgbpf16`, `gbrp`, `yuv444p`, `gray`.
    Planar,
    /// `[height, width, channels]`, for one plane with several words in a pixel: `rgb24`, `bgra`,
    /// `yuyv422`.
    Interleaved,
    /// `[rows, width]`, for planes of several sizes that lie below each other: `nv12`, `p010le`,
    /// `yuv420p`. For 4:2:0 the rows are one and a half times the height.
    Stacked,
}

/// A frame as one tensor, whose elements are the format's [words](crate::PixelFormat::word_type).
/// A contiguous tensor has the bytes of the packed frame.
///
/// ```
/// use cuda_filters::{FrameDesc, PixelFormat, TensorLayout};
///
/// let layout = TensorLayout::of(&FrameDesc::new(PixelFormat::NV12, 1280, 720)?).unwrap();
/// assert_eq!(layout.shape(), [1080, 1280]);
/// # Ok::<(), cuda_filters::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TensorLayout {
    axes: TensorAxes,
    /// For [`TensorAxes::Stacked`], the first is 1.
    lengths: [usize; 3],
}

impl TensorLayout {
    /// The layout of the stored frame. `None` if its planes do not fill whole rows of the first
    /// plane's length, as in `yuv420p` of most odd sizes.
    pub fn of(desc: &FrameDesc) -> Option<Self> {
        let format = desc.format();
        let first = desc.planes().next()?;
        let word_bytes = format.word_bytes() as usize;
        let row_words = first.row_bytes / word_bytes;
        let pixel_words = |plane| {
            let (group_bytes, [columns, _]) = format.plane_group(plane);
            (group_bytes / columns) as usize / word_bytes
        };
        let planes = format.plane_count();
        let are_planes_alike = desc.planes().all(|plane| plane == first)
            && (0..planes).all(|plane| pixel_words(plane) == 1)
            && format.subsampling() == [1, 1];
        let (axes, lengths) = if are_planes_alike {
            (TensorAxes::Planar, [planes, first.rows, row_words])
        } else if planes == 1 {
            let channels = pixel_words(0);
            let lengths = [first.rows, row_words / channels, channels];
            (TensorAxes::Interleaved, lengths)
        } else if desc.packed_bytes().is_multiple_of(first.row_bytes) {
            let rows = desc.packed_bytes() / first.row_bytes;
            (TensorAxes::Stacked, [1, rows, row_words])
        } else {
            return None;
        };
        Some(Self { axes, lengths })
    }

    /// What its axes count.
    pub fn axes(&self) -> TensorAxes {
        self.axes
    }

    /// The lengths of its axes: two for [`TensorAxes::Stacked`], and else three.
    pub fn shape(&self) -> &[usize] {
        match self.axes {
            TensorAxes::Stacked => &self.lengths[1..],
            _ => &self.lengths,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PixelFormat as F;

    fn layout(format: F, width: u32, height: u32) -> Option<TensorLayout> {
        TensorLayout::of(&FrameDesc::new(format, width, height).unwrap())
    }

    #[test]
    fn formats_have_the_shapes_that_array_libraries_give_them() {
        use TensorAxes::*;
        for (format, axes, shape) in [
            (F::RGBPF16, Planar, &[3, 4, 6][..]),
            (F::GRAY16LE, Planar, &[1, 4, 6]),
            (F::X2RGB10LE, Planar, &[1, 4, 6]),
            (F::RGB48LE, Interleaved, &[4, 6, 3]),
            (F::YUYV422, Interleaved, &[4, 6, 2]),
            (F::P010LE, Stacked, &[6, 6]),
            (F::YUV420P, Stacked, &[6, 6]),
            (F::NV24, Stacked, &[12, 6]),
        ] {
            let layout = layout(format, 6, 4).unwrap();
            assert_eq!((layout.axes(), layout.shape()), (axes, shape), "{format}");
        }
        assert_eq!(layout(F::YUV420P, 5, 3), None);
    }

    #[test]
    fn a_shape_holds_exactly_the_packed_frame() {
        for &format in F::ALL {
            assert!(layout(format, 8, 4).is_some(), "{format}");
            for (width, height) in [(8, 4), (5, 3), (1, 1), (2, 7)] {
                let desc = FrameDesc::new(format, width, height).unwrap();
                if let Some(layout) = TensorLayout::of(&desc) {
                    let words: usize = layout.shape().iter().product();
                    let bytes = words * format.word_bytes() as usize;
                    assert_eq!(bytes, desc.packed_bytes(), "{desc}");
                }
            }
        }
    }
}
