//! What the user should be told, although the work goes on.

use std::fmt;

use crate::Time;

/// Something that did not stop a reader or a writer. It displays as one line.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Warning {
    /// Part of the input is damaged. Frames or audio may be missing, or be made up.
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
    /// The encoder has a GPU, but encodes in software.
    SoftwareEncoding {
        /// Why.
        reason: String,
    },
    /// The video has a matrix that cuframe does not know, by its H.273 number. It counts as untagged.
    UnknownMatrix(i32),
    /// The input's clock jumps, as where two recordings are joined. The jump has been closed up.
    Jump {
        /// Where.
        time: Time,
        /// How far the clock goes forward. It is negative if the clock goes back.
        by: Time,
    },
    /// Something in the input is not carried over from this time on.
    LeftOut {
        /// Where.
        time: Time,
        /// What, and why.
        what: String,
    },
}

impl Warning {
    pub(crate) fn damage(time: Time, cause: impl Into<String>) -> Self {
        let cause = cause.into();
        Self::Damage { time, cause }
    }

    /// This warning, with `shift` added to its time.
    pub(crate) fn shifted(mut self, shift: Time) -> Self {
        if let Self::Damage { time, .. } | Self::Jump { time, .. } | Self::LeftOut { time, .. } =
            &mut self
        {
            *time = time.precise() + shift;
        }
        self
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Damage { time, cause } => write!(f, "damage at {time}: {cause}"),
            Self::SoftwareDecoding { reason } => write!(f, "decoding in software: {reason}"),
            Self::SoftwareEncoding { reason } => write!(f, "encoding in software: {reason}"),
            Self::UnknownMatrix(number) => write!(
                f,
                "colour matrix {number} of H.273 is not supported, so the colours will be wrong"
            ),
            Self::Jump { time, by } => {
                let way = if *by < Time::ZERO { "back" } else { "forward" };
                let length = by.distance(Time::ZERO);
                write!(
                    f,
                    "at {time} the clock jumps {way} by {length}, which is closed up"
                )
            }
            Self::LeftOut { time, what } => write!(f, "left out from {time} on: {what}"),
        }
    }
}
