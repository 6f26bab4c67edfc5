//! The compiler's output.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Target, Version};

/// A cubin or PTX that NVRTC made, with its messages.
// It must not be deserialisable from outside: loading trusts the image.
#[derive(Clone, PartialEq, Eq)]
pub struct Compiled(pub(crate) Output);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Output {
    /// As the driver takes it: PTX ends in a NUL.
    pub(crate) image: Vec<u8>,
    pub(crate) lowered_names: BTreeMap<String, String>,
    pub(super) target: Target,
    pub(super) log: String,
    pub(super) nvrtc_version: Version,
}

impl Compiled {
    /// What it was compiled for.
    pub fn target(&self) -> Target {
        self.0.target
    }

    /// The machine code, unless the target was PTX.
    pub fn cubin(&self) -> Option<&[u8]> {
        (!matches!(self.target(), Target::Ptx(_))).then_some(&self.0.image)
    }

    /// The text, if the target was PTX.
    pub fn ptx(&self) -> Option<&str> {
        let text = self
            .0
            .image
            .strip_suffix(&[0])
            .filter(|_| self.cubin().is_none())?;
        str::from_utf8(text).ok()
    }

    /// The compiler's warnings and reports. Empty if it had none.
    pub fn log(&self) -> &str {
        &self.0.log
    }

    /// The symbol that one of the program's name expressions became.
    pub fn lowered_name(&self, expression: &str) -> Option<&str> {
        self.0.lowered_names.get(expression).map(String::as_str)
    }

    /// The version of the compiler that made it.
    pub fn nvrtc_version(&self) -> Version {
        self.0.nvrtc_version
    }

    /// Whether a driver of this version is new enough to be sure of loading it.
    pub(super) fn suits(&self, driver: Version) -> bool {
        match self.target() {
            Target::Ptx(_) => self.nvrtc_version() <= driver,
            _ => self.nvrtc_version().major <= driver.major,
        }
    }
}

impl fmt::Debug for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Compiled({} bytes for {})",
            self.0.image.len(),
            self.target()
        )
    }
}
