//! Why a whole call failed, and why one picture of a batch was not decoded.

use cuda_filters::{MAX_SIDE, Size};

use crate::{MAX_BATCH_BYTES, MAX_PIXELS, MAX_SCAN_BYTES};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. A bad file does not fail its batch: it gets a [`Refusal`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields hold")]
pub enum Error {
    /// The driver or NVRTC is missing, or has failed.
    #[error(transparent)]
    Cuda(#[from] cuda_core::Error),

    /// cuda-filters has refused a frame.
    #[error(transparent)]
    Filters(#[from] cuda_filters::Error),

    /// The pictures together need more than [`MAX_BATCH_BYTES`].
    #[error(
        "the batch's first {pictures} pictures need {bytes} bytes of device memory, over the limit of {MAX_BATCH_BYTES}"
    )]
    BatchTooLarge { pictures: usize, bytes: u64 },

    /// A frame was asked for whose picture was refused.
    #[error("picture {index} has no frame: {refusal}")]
    Refused { index: usize, refusal: Refusal },

    /// A frame was asked for that lies past the end of the batch.
    #[error("there is no picture {index} in a batch of {count}")]
    NoSuchPicture { index: usize, count: usize },
}

/// Why one picture was not decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The bytes do not start as a JPEG does.
    #[error("the file is no JPEG")]
    NotJpeg,

    /// It is a kind of JPEG that needs a decoder on the host.
    #[error("the GPU does not decode a JPEG with {0}")]
    Unsupported(Unsupported),

    /// Its declared size is past [`MAX_PIXELS`] or [`MAX_SIDE`].
    #[error("a JPEG of {0} is over the limit of {MAX_PIXELS} pixels, or of {MAX_SIDE} on a side")]
    TooLarge(Size),

    /// It breaks the standard, or is cut short. A lenient decoder may still make a picture of it.
    #[error("the JPEG is damaged: {0}")]
    Damaged(&'static str),

    /// Threads that start in the middle of its scan did not find the true symbols in the time that
    /// they have. The file may well be sound, and needs a decoder on the host.
    #[error("the JPEG's scan cannot be decoded in parallel")]
    OutOfStep,
}

/// What a JPEG has that the kernels do not decode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Unsupported {
    #[error("progressive scans")]
    Progressive,
    #[error("arithmetic coding")]
    Arithmetic,
    #[error("lossless or hierarchical coding")]
    OtherCoding,
    #[error("samples of {0} bits")]
    Depth(u8),
    /// CMYK has four.
    #[error("{0} components")]
    Components(usize),
    #[error("RGB in place of YCbCr")]
    Rgb,
    #[error("other sampling than 4:4:4, 4:2:2, 4:2:0 or 4:4:0")]
    Sampling,
    #[error("its components in several scans, or out of order")]
    SeveralScans,
    /// Frames of Motion JPEG often leave the standard's tables out.
    #[error("no Huffman tables of its own")]
    NoHuffmanTables,
    #[error("over {MAX_SCAN_BYTES} bytes after its headers")]
    LongScan,
}

impl From<Unsupported> for Refusal {
    fn from(kind: Unsupported) -> Self {
        Self::Unsupported(kind)
    }
}
