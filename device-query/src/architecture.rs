//! What the driver does not report about an architecture. One that is not listed is never guessed.

use cuda_core::ComputeCapability;

#[derive(Clone, Copy)]
pub(crate) struct Architecture {
    pub(crate) name: &'static str,
    /// Single-precision lanes.
    pub(crate) cores_per_multiprocessor: u32,
}

impl Architecture {
    pub(crate) fn of(capability: ComputeCapability) -> Option<Self> {
        let (name, cores_per_multiprocessor) = match (capability.major, capability.minor) {
            (5, 0 | 2 | 3) => ("Maxwell", 128),
            (6, 0) => ("Pascal", 64),
            (6, 1 | 2) => ("Pascal", 128),
            (7, 0 | 2) => ("Volta", 64),
            (7, 5) => ("Turing", 64),
            (8, 0) => ("Ampere", 64),
            (8, 6 | 7) => ("Ampere", 128),
            (8, 9) => ("Ada Lovelace", 128),
            (9, 0) => ("Hopper", 128),
            (10, 0 | 1 | 3) | (11, 0) | (12, 0 | 1) => ("Blackwell", 128),
            _ => return None,
        };
        Some(Self {
            name,
            cores_per_multiprocessor,
        })
    }
}
