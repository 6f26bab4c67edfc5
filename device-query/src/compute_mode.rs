//! Who may use a device.

use std::fmt;

/// Who may open a context on a device. It is the driver's number, and serialises as that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct ComputeMode(pub u32);

impl ComputeMode {
    /// Any number of processes.
    #[doc(alias = "ComputeModeDefault")]
    pub const DEFAULT: Self = Self(0);
    /// One thread. Drivers for CUDA 12 and later do not offer this mode.
    #[doc(alias = "ComputeModeExclusive")]
    pub const EXCLUSIVE: Self = Self(1);
    /// Nobody.
    #[doc(alias = "ComputeModeProhibited")]
    pub const PROHIBITED: Self = Self(2);
    /// One process.
    #[doc(alias = "ComputeModeExclusiveProcess")]
    pub const EXCLUSIVE_PROCESS: Self = Self(3);
}

impl fmt::Display for ComputeMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::DEFAULT => f.write_str("default"),
            Self::EXCLUSIVE => f.write_str("exclusive thread"),
            Self::PROHIBITED => f.write_str("prohibited"),
            Self::EXCLUSIVE_PROCESS => f.write_str("exclusive process"),
            Self(number) => write!(f, "unknown ({number})"),
        }
    }
}
