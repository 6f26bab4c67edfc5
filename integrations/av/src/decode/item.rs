//! What a reader gives.

use crate::{Frame, Packet, Warning};

/// The next thing in an input.
#[derive(Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "most items are frames")]
pub enum Item {
    /// The next frame of the video.
    Frame(Frame),
    /// Audio, subtitles or captions, for a reader [`with_other_streams`](crate::Reader::with_other_streams).
    Packet(Packet),
    /// Something that the user should be told. Reading goes on.
    Warning(Warning),
}
