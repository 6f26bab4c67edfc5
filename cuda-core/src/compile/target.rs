//! What to compile for.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{ComputeCapability, Error};

/// A kind of output and an architecture. It parses from, and prints as, NVRTC's name for it.
///
/// ```
/// # use cuda_core::{ComputeCapability, Target};
/// assert_eq!("sm_86".parse::<Target>()?, Target::Cubin(ComputeCapability::new(8, 6)));
/// assert_eq!(Target::Ptx(ComputeCapability::new(12, 0)).to_string(), "compute_120");
/// # Ok::<(), cuda_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Target {
    /// `sm_90`: machine code, which any driver of NVRTC's major version loads at once.
    Cubin(ComputeCapability),
    /// `sm_90a`: machine code that may use instructions which only this architecture has.
    SpecificCubin(ComputeCapability),
    /// `compute_90`: text for this and later GPUs, which needs a driver as new as NVRTC.
    Ptx(ComputeCapability),
}

impl Target {
    /// The architecture.
    pub fn capability(self) -> ComputeCapability {
        let (Self::Cubin(capability) | Self::SpecificCubin(capability) | Self::Ptx(capability)) =
            self;
        capability
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ComputeCapability { major, minor } = self.capability();
        match self {
            Self::Cubin(_) => write!(f, "sm_{major}{minor}"),
            Self::SpecificCubin(_) => write!(f, "sm_{major}{minor}a"),
            Self::Ptx(_) => write!(f, "compute_{major}{minor}"),
        }
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let capability = |digits: &str| digits.parse().ok().map(ComputeCapability::from_number);
        let target = match name.split_once('_') {
            Some(("compute", digits)) => capability(digits).map(Self::Ptx),
            Some(("sm", rest)) => match rest.strip_suffix('a') {
                Some(digits) => capability(digits).map(Self::SpecificCubin),
                None => capability(rest).map(Self::Cubin),
            },
            _ => None,
        };
        target.ok_or_else(|| {
            Error::InvalidArgument(format!(
                "`{name}` is not a target such as sm_86, sm_90a or compute_75"
            ))
        })
    }
}
