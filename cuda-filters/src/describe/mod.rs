//! What a frame is and what should happen to it. Plain values: nothing here touches pixels.

mod color;
mod convert;
mod format;
mod format_table;
mod frame_desc;
mod h273;
mod letterbox;
mod op;
mod patches;
mod places;
mod region;
mod resampler;
mod rounding;
mod size;
mod sizing;
mod tensor;
#[cfg(test)]
mod tests;
mod turn;
mod warp;

pub use color::{
    AlphaMode, ChromaSiting, Color, ColorTags, Matrix, Primaries, Range, ToneMap, Transfer,
};
pub use convert::{Convert, Dither, SdrSpace};
pub(crate) use format::{Channel, Component, Encoding};
pub use format::{Family, MAX_PLANES, PixelFormat};
pub use frame_desc::{FieldOrder, FrameDesc, MAX_FRAME_BYTES, PlaneSize};
pub use h273::CodePoints;
pub(crate) use op::Fill;
pub use op::{Op, Pad, Standardize};
pub use patches::Patches;
pub use places::{Place, Places};
pub use region::{Fit, Flip, MAX_REGION_EDGE, Region, Slots};
pub(crate) use region::{MAX_SCALED, upright_picture};
pub use resampler::{Edge, Interpolation, Resampler};
pub use rounding::Rounding;
pub use size::{MAX_SIDE, Ratio, Rect, Size};
pub use sizing::{Fitting, Side, Sizing};
pub use tensor::{TensorAxes, TensorLayout};
pub(crate) use turn::Orientation;
pub use turn::Turn;
pub use warp::{MAX_WARP_SHRINK, Warp};
