//! The pixel formats and the kinds of memory that the element offers.

use cuda_filters::{MAX_SIDE, PixelFormat};
use gst_video::VideoFormat;

use crate::cuda;

const CUDA_FEATURE: &str = "memory:CUDAMemory";

/// Those of `cudaconvertscale`, by GStreamer's names.
const IN_ANY_MEMORY: &[(&str, PixelFormat)] = &[
    ("I420", PixelFormat::YUV420P),
    ("YV12", PixelFormat::YV12),
    ("NV12", PixelFormat::NV12),
    ("NV21", PixelFormat::NV21),
    ("P010_10LE", PixelFormat::P010LE),
    ("P012_LE", PixelFormat::P012LE),
    ("P016_LE", PixelFormat::P016LE),
    ("I420_10LE", PixelFormat::YUV420P10LE),
    ("I420_12LE", PixelFormat::YUV420P12LE),
    ("Y42B", PixelFormat::YUV422P),
    ("I422_10LE", PixelFormat::YUV422P10LE),
    ("I422_12LE", PixelFormat::YUV422P12LE),
    ("Y444", PixelFormat::YUV444P),
    ("Y444_10LE", PixelFormat::YUV444P10LE),
    ("Y444_12LE", PixelFormat::YUV444P12LE),
    ("Y444_16LE", PixelFormat::YUV444P16LE),
    ("VUYA", PixelFormat::VUYA),
    ("RGBA", PixelFormat::RGBA),
    ("BGRA", PixelFormat::BGRA),
    ("RGBx", PixelFormat::RGB0),
    ("BGRx", PixelFormat::BGR0),
    ("ARGB", PixelFormat::ARGB),
    ("ABGR", PixelFormat::ABGR),
    ("RGB", PixelFormat::RGB24),
    ("BGR", PixelFormat::BGR24),
    ("RGB10A2_LE", PixelFormat::RGB10A2LE),
    ("BGR10A2_LE", PixelFormat::BGR10A2LE),
    ("RGBP", PixelFormat::RGBP),
    ("BGRP", PixelFormat::BGRP),
    ("GBR", PixelFormat::GBRP),
    ("GBRA", PixelFormat::GBRAP),
    ("GBR_10LE", PixelFormat::GBRP10LE),
    ("GBR_12LE", PixelFormat::GBRP12LE),
    ("GBR_16LE", PixelFormat::GBRP16LE),
];

/// The others that both libraries have. GStreamer's CUDA allocator lacks most of them.
const IN_SYSTEM_MEMORY: &[(&str, PixelFormat)] = &[
    ("YUY2", PixelFormat::YUYV422),
    ("UYVY", PixelFormat::UYVY422),
    ("YVYU", PixelFormat::YVYU422),
    ("NV16", PixelFormat::NV16),
    ("NV24", PixelFormat::NV24),
    ("Y41B", PixelFormat::YUV411P),
    ("A420", PixelFormat::YUVA420P),
    ("xRGB", PixelFormat::XRGB),
    ("xBGR", PixelFormat::XBGR),
    ("RGBA64_LE", PixelFormat::RGBA64LE),
    ("BGRA64_LE", PixelFormat::BGRA64LE),
    ("GRAY8", PixelFormat::GRAY),
    ("GRAY16_LE", PixelFormat::GRAY16LE),
];

/// Where frames lie. It is the same on both pads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    System,
    Cuda,
}

impl Memory {
    pub fn of(caps: &gst::CapsRef) -> Self {
        match caps.features(0) {
            Some(features) if features.contains(CUDA_FEATURE) => Self::Cuda,
            _ => Self::System,
        }
    }
}

/// The format that GStreamer calls `name`.
pub fn named(name: &str) -> Option<PixelFormat> {
    let mut all = IN_ANY_MEMORY.iter().chain(IN_SYSTEM_MEMORY);
    all.find(|row| row.0 == name).map(|row| row.1)
}

/// Every width and height that a frame may have.
pub fn any_side() -> gst::IntRange<i32> {
    gst::IntRange::new(1, MAX_SIDE as i32)
}

/// What both pads take. CUDA memory comes first, where there is a GPU.
pub fn template() -> gst::Caps {
    let in_cuda = cuda::is_available().then(|| caps(&in_cuda_memory(), CUDA_FEATURE));
    let formats = [IN_ANY_MEMORY, IN_SYSTEM_MEMORY].concat();
    let in_system = caps(&formats, gst::CAPS_FEATURE_MEMORY_SYSTEM_MEMORY);
    in_cuda.into_iter().chain([in_system]).collect()
}

/// The formats that the running GStreamer can allocate in CUDA memory. Another would be negotiated,
/// and then its pool would fail.
fn in_cuda_memory() -> Vec<(&'static str, PixelFormat)> {
    let (major, minor, ..) = gst::version();
    let has_vuya = (major, minor) >= (1, 26);
    let formats = IN_ANY_MEMORY.iter().copied();
    formats
        .filter(|row| has_vuya || row.1 != PixelFormat::VUYA)
        .collect()
}

/// `caps` with those in CUDA memory first. An answer to a query otherwise keeps the asker's order, and
/// `cudaupload` would then pass its frames through, to be filtered on the CPU.
pub fn cuda_first(caps: &gst::CapsRef) -> gst::Caps {
    let mut in_cuda = gst::Caps::new_empty();
    for (fields, features) in caps.iter_with_features() {
        if features.contains(CUDA_FEATURE) {
            in_cuda.merge_structure_full(fields.to_owned(), Some(features.to_owned()));
        }
    }
    in_cuda.merge(caps.to_owned());
    in_cuda
}

fn caps(formats: &[(&str, PixelFormat)], feature: &str) -> gst::Caps {
    // An older GStreamer does not know every name.
    let names = formats.iter().map(|row| row.0);
    let known = names.filter(|name| VideoFormat::from_string(name) != VideoFormat::Unknown);
    let any_rate = gst::FractionRange::new((0, 1), (i32::MAX, 1));
    gst::Caps::builder("video/x-raw")
        .features([feature])
        .field("format", gst::List::new(known))
        .field("width", any_side())
        .field("height", any_side())
        .field("framerate", any_rate)
        .build()
}
