//! The crate's one error type, and the kinds that its errors fall into.

use crate::{
    ChainError, MAX_FRAME_BYTES, MAX_REGION_EDGE, MAX_SIDE, MAX_WARP_SHRINK, PixelFormat,
    Primaries, Rect, Region, Size, Transfer,
};

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a description, a plan or a run was refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields hold")]
pub enum Error {
    /// A width or height is zero or past [`MAX_SIDE`].
    #[error("a {side} of {value} is outside the limits of 1 to {MAX_SIDE}")]
    Side { side: &'static str, value: u64 },

    /// A frame would take more than [`MAX_FRAME_BYTES`].
    #[error("a {size} {format} frame takes {bytes} bytes, over the limit of {MAX_FRAME_BYTES}")]
    FrameTooLarge {
        format: PixelFormat,
        size: Size,
        bytes: u64,
    },

    /// No pixel format has this name.
    #[error("unknown pixel format '{0}'; the formats are {names}", names = PixelFormat::names())]
    UnknownFormat(String),

    /// No value of a colour tag has this name.
    #[error("'{name}' is no name of a {noun}: {reason}")]
    UnknownTag {
        noun: &'static str,
        name: String,
        reason: String,
    },

    /// The text of a chain or of a size is wrong.
    #[error(transparent)]
    Chain(#[from] ChainError),

    /// A crop is empty or leaves the picture.
    #[error("cannot crop {crop} from a {picture} picture: it must be inside it, and not empty")]
    Crop { crop: Rect, picture: Size },

    /// A picture does not fit where a pad puts it.
    #[error("cannot pad to {canvas}: the picture, {picture}, does not fit")]
    PadTooSmall { picture: Rect, canvas: Size },

    /// A pad would put the picture between two chroma samples.
    #[error("cannot pad {format} with the picture at ({x}, {y}), which is off its chroma grid")]
    PadOffGrid { format: PixelFormat, x: u32, y: u32 },

    /// A number is outside the range that its option takes.
    #[error("{name} is {value}, but must be {allowed}")]
    OutOfRange {
        name: &'static str,
        value: f64,
        allowed: &'static str,
    },

    /// A quarter turn was asked of interlaced video.
    #[error(
        "cannot give interlaced video a quarter turn: its fields would become columns; \
         deinterlace it first"
    )]
    InterlacedQuarterTurn,

    /// An interlaced picture has a plane with only one row.
    #[error("an interlaced picture needs a row of each field in every plane, but is {0} high")]
    InterlacedTooShort(u32),

    /// Standardised values were asked for in an integer format.
    #[error("standardize needs an output of floats, such as rgbpf32 or rgbpf16, not {0}")]
    StandardizeNeedsFloat(PixelFormat),

    /// A later pass would convert and standardise a pad of zeros like the picture.
    #[error(
        "a pad of zeros stays zero only in the last pass: put it after the scales and other pads"
    )]
    ZerosBeforeLastPass,

    /// The gamut cannot be converted from or to these primaries.
    #[error(
        "cannot convert the primaries of number {} in H.273: only bt709, bt470bg, smpte170m, \
         bt2020 and smpte432 (Display P3)",
        .0.0
    )]
    UnsupportedPrimaries(Primaries),

    /// Nothing can be converted from or to this transfer function.
    #[error(
        "cannot convert the transfer of number {} in H.273: only bt709 and the others of SDR \
         television, srgb, linear, pq and hlg",
        .0.0
    )]
    UnsupportedTransfer(Transfer),

    /// A frame is not the kind that the plan was made for.
    #[error("the {role} is a {size} {format} frame, but the plan has {planned_size} {planned}")]
    WrongFrame {
        role: &'static str,
        format: PixelFormat,
        size: Size,
        planned: PixelFormat,
        planned_size: Size,
    },

    /// A frame was given too few or too many planes.
    #[error("{format} has {needed} planes, but {given} were given", needed = format.plane_count())]
    PlaneCount { format: PixelFormat, given: usize },

    /// A plane's memory does not hold its rows.
    #[error("plane {plane} has a {what} of {given}, but needs at least {needed}")]
    PlaneTooSmall {
        plane: usize,
        what: &'static str,
        given: usize,
        needed: usize,
    },

    /// A buffer of packed planes has the wrong length.
    #[error("a packed frame takes {needed} bytes, but {given} were given")]
    PackedLength { given: usize, needed: usize },

    /// A converter that copies no frames was given one in host memory and one in device memory.
    #[error(
        "one frame is in host memory and the other on a GPU, but they must be in the same place"
    )]
    MixedMemory,

    /// A region names a source that was not given.
    #[error("region {index} is in source {frame}, but there are {frames} sources")]
    RegionSource {
        index: usize,
        frame: usize,
        frames: usize,
    },

    /// A region is empty, or has an edge that is not finite or is past [`MAX_REGION_EDGE`].
    #[error(
        "region {index}, {region}, must not be empty, and its edges must be from \
         -{MAX_REGION_EDGE} to {MAX_REGION_EDGE}"
    )]
    RegionEdges { index: usize, region: Region },

    /// A place's rectangle is empty, leaves its frame, or cuts through a chroma sample.
    #[error(
        "place {index}, {rect}, must be inside its {frame} {format} frame and not empty, with its \
         edges on the chroma grid"
    )]
    PlaceRect {
        index: usize,
        rect: Rect,
        frame: Size,
        format: PixelFormat,
    },

    /// Patches were asked for in a format of YUV.
    #[error("patches need a format of RGB or gray, not {0}")]
    PatchFormat(PixelFormat),

    /// A place is not all of a frame that is a whole number of blocks of patches.
    #[error(
        "place {index} must be all of its {frame} frame, and that a whole number of blocks of \
         {merge}x{merge} patches of {patch}"
    )]
    PlaceOffPatches {
        index: usize,
        frame: Size,
        patch: Size,
        merge: u32,
    },

    /// A place's time is not a frame of the patches, or only some places have one.
    #[error(
        "place {index} has a wrong time: there are patches of {frames} frames, and every place \
         must name one of those, or else none may"
    )]
    PlaceTime { index: usize, frames: u32 },

    /// Padding was given as sample values that the slots cannot hold.
    #[error(
        "cannot pad {format} with the sample values {samples:?}: it must hold them as integers"
    )]
    PadSamples {
        samples: [u16; 4],
        format: PixelFormat,
    },

    /// Colour matrices were given for slots that do not hold full-range RGB.
    #[error("colour matrices need slots of full-range RGB, not {0}")]
    ColorsNeedRgb(PixelFormat),

    /// Two places share pixels, or lie in different frames that share bytes.
    #[error("places {first} and {second} overlap")]
    PlacesOverlap { first: usize, second: usize },

    /// Places were checked for another format than that of the filter's slots.
    #[error("the places are in {places} frames, but the filter makes {slots}")]
    PlacesFormat {
        places: PixelFormat,
        slots: PixelFormat,
    },

    /// A place lies in a frame that ends past the end of the output.
    #[error("the places need an output of {needed} bytes, but {given} were given")]
    PlacesPastOutput { given: usize, needed: usize },

    /// The output is one frame, and a place lies in another.
    #[error(
        "the output is one {size} {format} frame, but place {index} is not in such a frame at offset 0, \
         stored by rows"
    )]
    PlaceInOtherFrame {
        index: usize,
        size: Size,
        format: PixelFormat,
    },

    /// The frame that places lie in would be read with another range, matrix or siting than the
    /// slots write.
    #[error(
        "the output frame's {0} is not the one that the slots write: give the slots the frame's \
         size, and its tags with with_convert"
    )]
    PlacesTags(&'static str),

    /// A source is in device memory, and the output of its regions is not.
    #[error("source {0} is in device memory, but the output is on the host: give a device output")]
    DeviceSourceForHost(usize),

    /// A warp names a source that was not given.
    #[error("warp {index} is of source {frame}, but there are {frames} sources")]
    WarpSource {
        index: usize,
        frame: usize,
        frames: usize,
    },

    /// A warp's matrix has no inverse.
    #[error("the matrix of warp {0} is singular or not finite")]
    SingularWarp(usize),

    /// An antialiased affine warp shrinks by more than [`MAX_WARP_SHRINK`].
    #[error(
        "warp {index} shrinks by {shrink:.4e} times, but an antialiased one may shrink by at most \
         {MAX_WARP_SHRINK}"
    )]
    WarpShrinks { index: usize, shrink: f64 },

    /// A warp was asked for into slots of YUV.
    #[error("warps need slots of RGB or gray, not {0}")]
    WarpFormat(PixelFormat),

    /// A canvas is not stored upright.
    #[error(
        "cannot put layers on a canvas that has a turn: set it upright first, or remove the turn"
    )]
    TurnedCanvas,

    /// The deinterlacer does not take this format.
    #[error("cannot deinterlace {0}: convert it to integers in bytes or 16-bit words first")]
    DeinterlaceFormat(PixelFormat),

    /// A list of regions, or of their flips or places, has the wrong length.
    #[error("{regions} regions need {needed} {what}, but {given} were given")]
    RegionListLength {
        what: &'static str,
        regions: usize,
        needed: usize,
        given: usize,
    },

    /// A tensor has no room for all the regions.
    #[error("a tensor of {given} bytes cannot hold {boxes} slots of {each} bytes")]
    TensorTooSmall {
        given: usize,
        boxes: usize,
        each: usize,
    },

    /// A batch is of another type than its slots' samples, and is not bytes either.
    #[error(
        "the batch holds {element}, but {format} needs bytes or a type of {sample_bytes} bytes"
    )]
    WrongElement {
        element: &'static str,
        format: PixelFormat,
        sample_bytes: usize,
    },

    /// A format's pixels cannot be texels.
    #[error("{0} has three channels in a pixel, which no texture can: convert to rgba or gbrp")]
    NoTexture(PixelFormat),

    /// A DLPack tensor cannot be the frames that it was taken for.
    #[cfg(feature = "dlpack")]
    #[error("cannot exchange this DLPack tensor: {0}")]
    Dlpack(String),

    /// CUDA is absent, or refused a call.
    #[error(transparent)]
    Cuda(#[from] cuda_core::Error),

    /// A pipeline was not given one writer for each output.
    #[error("the pipeline has {plans} outputs, but {given} writers were given")]
    WriterCount { given: usize, plans: usize },

    /// A pipeline was run for packed frames, but one of its outputs filters into its writer's memory.
    #[error("an output whose target is lent has no packed frames: call Pipeline::feed")]
    LentTarget,

    /// A pipeline could not start a thread.
    #[error("cannot start a thread: {0}")]
    Thread(std::io::Error),

    /// Host memory for a frame could not be had.
    #[error("out of host memory for a frame of {0} bytes")]
    HostMemory(usize),
}

/// What an [`Error`] asks of its caller. The numbers and [names](Self::name) never change, so other
/// languages can switch on them. Zero is left for success.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(i32)]
pub enum ErrorKind {
    /// A description, an option, a frame or a region is wrong.
    InvalidArgument = 1,
    /// The text of a chain is wrong, or does not work out for the frame.
    InvalidChain = 2,
    /// The request makes sense, but cannot be done as it is put.
    Unsupported = 3,
    /// The machine lacks a driver, a GPU or a compiler that will do.
    Unavailable = 4,
    /// Host memory, device memory or threads ran out. The same call may work later.
    OutOfResources = 5,
    /// The driver or the compiler failed. The context still works.
    Device = 6,
    /// The GPU faulted, and its context is ruined.
    DeviceLost = 7,
}

impl ErrorKind {
    /// The kind's name in snake case, such as `invalid_argument`.
    pub fn name(self) -> &'static str {
        match self {
            Self::InvalidArgument => "invalid_argument",
            Self::InvalidChain => "invalid_chain",
            Self::Unsupported => "unsupported",
            Self::Unavailable => "unavailable",
            Self::OutOfResources => "out_of_resources",
            Self::Device => "device",
            Self::DeviceLost => "device_lost",
        }
    }

    fn of_cuda(error: &cuda_core::Error) -> Self {
        use cuda_core::Error::*;
        match error {
            _ if error.is_fatal() => Self::DeviceLost,
            _ if error.is_out_of_memory() => Self::OutOfResources,
            _ if error.is_compiler_unavailable() => Self::Unavailable,
            DriverUnavailable(_) | DriverTooOld(_) | Unsupported { .. } | NoSuchDevice { .. } => {
                Self::Unavailable
            }
            // A driver that sees no GPU, or does not match its kernel module, fails to start.
            Driver { call: "cuInit", .. } => Self::Unavailable,
            WrongStream | WrongContext | Capturing | InvalidArgument(_) => Self::InvalidArgument,
            _ => Self::Device,
        }
    }
}

impl Error {
    /// The kind of this error.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Side { .. }
            | Self::FrameTooLarge { .. }
            | Self::UnknownFormat(_)
            | Self::UnknownTag { .. }
            | Self::Crop { .. }
            | Self::PadTooSmall { .. }
            | Self::PadOffGrid { .. }
            | Self::OutOfRange { .. }
            | Self::InterlacedTooShort(_)
            | Self::StandardizeNeedsFloat(_)
            | Self::WrongFrame { .. }
            | Self::PlaneCount { .. }
            | Self::PlaneTooSmall { .. }
            | Self::PackedLength { .. }
            | Self::MixedMemory
            | Self::RegionSource { .. }
            | Self::RegionEdges { .. }
            | Self::PlaceRect { .. }
            | Self::PatchFormat(_)
            | Self::PlaceOffPatches { .. }
            | Self::PlaceTime { .. }
            | Self::PadSamples { .. }
            | Self::ColorsNeedRgb(_)
            | Self::PlacesOverlap { .. }
            | Self::PlacesFormat { .. }
            | Self::PlacesPastOutput { .. }
            | Self::PlaceInOtherFrame { .. }
            | Self::PlacesTags(_)
            | Self::DeviceSourceForHost(_)
            | Self::WarpSource { .. }
            | Self::SingularWarp(_)
            | Self::WarpShrinks { .. }
            | Self::RegionListLength { .. }
            | Self::TensorTooSmall { .. }
            | Self::WrongElement { .. }
            | Self::LentTarget
            | Self::WriterCount { .. } => ErrorKind::InvalidArgument,
            #[cfg(feature = "dlpack")]
            Self::Dlpack(_) => ErrorKind::InvalidArgument,
            Self::Chain(_) => ErrorKind::InvalidChain,
            Self::InterlacedQuarterTurn
            | Self::UnsupportedPrimaries(_)
            | Self::UnsupportedTransfer(_)
            | Self::ZerosBeforeLastPass
            | Self::WarpFormat(_)
            | Self::TurnedCanvas
            | Self::DeinterlaceFormat(_)
            | Self::NoTexture(_) => ErrorKind::Unsupported,
            Self::Thread(_) | Self::HostMemory(_) => ErrorKind::OutOfResources,
            Self::Cuda(error) => ErrorKind::of_cuda(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::ErrorKind::*;
    use super::*;
    use crate::{Chain, FieldOrder, FrameDesc};

    #[test]
    fn kinds_keep_their_numbers_and_names() {
        for (kind, number, name) in [
            (InvalidArgument, 1, "invalid_argument"),
            (InvalidChain, 2, "invalid_chain"),
            (Unsupported, 3, "unsupported"),
            (Unavailable, 4, "unavailable"),
            (OutOfResources, 5, "out_of_resources"),
            (Device, 6, "device"),
            (DeviceLost, 7, "device_lost"),
        ] {
            assert_eq!((kind as i32, kind.name()), (number, name));
        }
    }

    #[test]
    fn a_refused_job_has_the_kind_of_its_fault() -> Result<()> {
        let source = FrameDesc::new(PixelFormat::NV12, 64, 48)?;
        let source = source.with_field_order(FieldOrder::TopFirst);
        for (chain, kind) in [
            ("crop=100:8", InvalidArgument),
            ("standardize=0:1", InvalidArgument),
            ("blur", InvalidChain),
            ("scale=ow:8", InvalidChain),
            ("transpose=clock", Unsupported),
        ] {
            let plan = chain.parse().and_then(|chain: Chain| chain.plan(&source));
            assert_eq!(plan.unwrap_err().kind(), kind, "{chain}");
        }
        Ok(())
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn a_drivers_failure_has_the_kind_of_its_cause() {
        const OUT_OF_MEMORY: u32 = 2;
        const NO_DEVICE: u32 = 100;
        const ILLEGAL_ADDRESS: u32 = 700;
        const NOT_PERMITTED: u32 = 800;
        let kind = |error: cuda_core::Error| Error::from(error).kind();
        for (status, expected) in [
            (OUT_OF_MEMORY, OutOfResources),
            (ILLEGAL_ADDRESS, DeviceLost),
            (NOT_PERMITTED, Device),
        ] {
            let fake = fake_driver::FakeDriver::new();
            let context = fake.context();
            fake.fail_function("cuStreamCreate", status);
            assert_eq!(
                kind(cuda_core::Stream::new(&context).unwrap_err()),
                expected
            );
        }
        let fake = fake_driver::FakeDriver::new();
        assert_eq!(kind(fake.driver().device(9).unwrap_err()), Unavailable);
        fake.fail_function("cuInit", NO_DEVICE);
        assert_eq!(kind(fake.load().unwrap_err()), Unavailable);
        assert_eq!(kind(cuda_core::Error::WrongStream), InvalidArgument);
    }
}
