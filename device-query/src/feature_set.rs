//! Features that came with an architecture.

use cuda_core::ComputeCapability;

/// A feature, as the first compute capability that has it. See
/// [`DeviceInfo::supports`](crate::DeviceInfo::supports).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FeatureSet(pub ComputeCapability);

macro_rules! levels {
    ($($name:ident $alias:literal = $major:literal, $minor:literal;)*) => {$(
        #[doc = concat!("All of compute capability ", $major, ".", $minor, ".")]
        #[doc(alias = $alias)]
        pub const $name: Self = Self::compute($major, $minor);
    )*};
}

impl FeatureSet {
    levels! {
        COMPUTE_10 "FEATURE_SET_COMPUTE_10" = 1, 0;
        COMPUTE_11 "FEATURE_SET_COMPUTE_11" = 1, 1;
        COMPUTE_12 "FEATURE_SET_COMPUTE_12" = 1, 2;
        COMPUTE_13 "FEATURE_SET_COMPUTE_13" = 1, 3;
        COMPUTE_20 "FEATURE_SET_COMPUTE_20" = 2, 0;
        COMPUTE_21 "FEATURE_SET_COMPUTE_21" = 2, 1;
        COMPUTE_30 "FEATURE_SET_COMPUTE_30" = 3, 0;
        COMPUTE_32 "FEATURE_SET_COMPUTE_32" = 3, 2;
        COMPUTE_35 "FEATURE_SET_COMPUTE_35" = 3, 5;
        COMPUTE_50 "FEATURE_SET_COMPUTE_50" = 5, 0;
    }

    /// Atomic operations on global memory.
    pub const GLOBAL_ATOMICS: Self = Self::COMPUTE_11;
    /// Atomic operations on shared memory.
    pub const SHARED_ATOMICS: Self = Self::COMPUTE_12;
    /// Double-precision arithmetic.
    pub const NATIVE_DOUBLE: Self = Self::COMPUTE_13;
    /// Exchanging registers within a warp.
    pub const WARP_SHUFFLE_FUNCTIONS: Self = Self::COMPUTE_30;
    /// Launching kernels from kernels.
    pub const DYNAMIC_PARALLELISM: Self = Self::COMPUTE_35;

    /// All of compute capability `major.minor`.
    pub const fn compute(major: u32, minor: u32) -> Self {
        Self(ComputeCapability::new(major, minor))
    }
}
