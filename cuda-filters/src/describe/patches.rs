//! The layout in which a vision transformer reads a picture: patch by patch.

use crate::{Error, MAX_FRAME_BYTES, PixelFormat, Result, Size};

/// How a frame is cut into patches or tiles, which are stored one after another.
///
/// Patches are grouped in square blocks. They run by block row, block column, and then row and
/// column in the block. A patch of a planar format runs by channel, frame, y and x. One of an
/// interleaved format runs by frame, y, x and channel.
///
/// ```
/// use cuda_filters::{Patches, PixelFormat, Place, Places, Size};
///
/// let qwen = Patches::new(Size::new(14, 14)).with_merge(2).with_frames(2);
/// let places = Places::in_patches(PixelFormat::RGBPF32, qwen, [Place::new(Size::new(56, 28))])?;
/// assert_eq!(places.output_bytes(), 8 * 1176 * 4);
/// # Ok::<(), cuda_filters::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Patches {
    /// A patch's size.
    pub size: Size,
    /// The patches along each side of a block.
    pub merge: u32,
    /// The frames of video that each patch holds.
    pub frames: u32,
}

impl Patches {
    /// Patches of one frame each, row by row.
    pub const fn new(size: Size) -> Self {
        Self {
            size,
            merge: 1,
            frames: 1,
        }
    }

    /// These patches in blocks of `merge` by `merge`.
    #[must_use]
    pub const fn with_merge(self, merge: u32) -> Self {
        Self { merge, ..self }
    }

    /// These patches, each holding so many frames. A still picture fills them all, and a frame of
    /// video fills [one](crate::Place::with_time).
    #[must_use]
    pub const fn with_frames(self, frames: u32) -> Self {
        Self { frames, ..self }
    }

    /// Refuses a zero, and a format whose planes differ in size.
    pub(super) fn check(self, format: PixelFormat) -> Result<()> {
        Size::checked(self.size.width.into(), self.size.height.into())?;
        for (name, value) in [("merge", self.merge), ("frames", self.frames)] {
            if value == 0 {
                return Err(Error::OutOfRange {
                    name,
                    value: 0.0,
                    allowed: "at least 1",
                });
            }
        }
        if format.family() == crate::Family::Yuv {
            return Err(Error::PatchFormat(format));
        }
        Ok(())
    }

    /// The bytes that the patches of a frame of `frame_bytes` take.
    pub(super) fn bytes_for(self, frame_bytes: usize) -> Result<usize> {
        let bytes = frame_bytes as u64 * u64::from(self.frames);
        if bytes > MAX_FRAME_BYTES {
            return Err(Error::OutOfRange {
                name: "the number of bytes in a frame's patches",
                value: bytes as f64,
                allowed: "at most 2 GiB",
            });
        }
        Ok(bytes as usize)
    }

    /// Whether `frame` is a whole number of blocks.
    pub(super) fn divides(self, frame: Size) -> bool {
        let mut sides = frame.sides().into_iter().zip(self.size.sides());
        sides.all(|(side, patch)| u64::from(side) % (u64::from(patch) * u64::from(self.merge)) == 0)
    }

    /// The distances between the parts of a frame that is `width` wide.
    pub(crate) fn strides(self, format: PixelFormat, width: u32) -> PatchStrides {
        let row_bytes = (self.size.width * format.plane_group(0).0) as usize;
        let frame_bytes = row_bytes * self.size.height as usize;
        let plane_bytes = frame_bytes * self.frames as usize;
        let patch_bytes = plane_bytes * format.plane_count();
        let patches_across = (width / self.size.width) as usize;
        PatchStrides {
            row_bytes,
            frame_bytes,
            plane_bytes,
            patch_bytes,
            block_row_bytes: patch_bytes * patches_across * self.merge as usize,
        }
    }
}

/// The bytes from one row, frame or plane of a patch to the next, from one patch to the next, and
/// from one row of blocks to the next.
pub(crate) struct PatchStrides {
    pub row_bytes: usize,
    pub frame_bytes: usize,
    pub plane_bytes: usize,
    pub patch_bytes: usize,
    pub block_row_bytes: usize,
}
