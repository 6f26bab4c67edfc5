//! What a reader gives.

use std::fmt;

use crate::{Frame, Packet, Time};

/// The next thing in an input.
#[derive(Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "most items are frames")]
pub enum Item {
    /// The next frame of the video.
    Frame(Frame),
    /// Sound or subtitles, for a reader [`with_other_streams`](crate::Reader::with_other_streams).
    Packet(Packet),
    /// Something that the user should be told. Reading goes on.
    Warning(Warning),
}

/// Something that did not stop a reader. It displays as one line.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// Part of the input is damaged. Frames may be missing, or have made-up pixels.
    Damage {
        /// Where, to within the few frames that are decoded at once.
        time: Time,
        /// What FFmpeg says.
        cause: String,
    },
    /// The reader has a GPU, but decodes in software.
    SoftwareDecoding {
        /// Why.
        reason: String,
    },
    /// The video has a matrix that cuframe does not know, by its H.273 number. It counts as untagged.
    UnknownMatrix(i32),
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Damage { time, cause } => write!(f, "damage at {time}: {cause}"),
            Self::SoftwareDecoding { reason } => write!(f, "decoding in software: {reason}"),
            Self::UnknownMatrix(number) => {
                write!(
                    f,
                    "colour matrix {number} of H.273 is not supported, so the colours will be wrong"
                )
            }
        }
    }
}
