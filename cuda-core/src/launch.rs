//! Launching a kernel: no allocation, no lock, no event.

use std::ffi::c_void;
use std::ptr;

use cuda_sys::{CUlaunchAttribute, CUlaunchAttributeID, CUlaunchConfig, CUresult};

use crate::driver::call;
use crate::error::require;
use crate::{Attribute, Kernel, Result, Stream, UntypedKernel};

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchConfig {
    /// Blocks along x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block along x, y and z.
    pub block: [u32; 3],
    /// Dynamic shared memory for each block. See [`Kernel::allow_shared_memory`].
    pub shared_memory_bytes: u32,
    /// Whether the kernel may start before the one ahead of it ends.
    pub overlap: Overlap,
}

/// Whether a kernel may start before the one ahead of it on the stream ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overlap {
    /// It starts when all earlier work is done.
    #[default]
    None,
    /// Programmatic dependent launch. The kernel must execute `griddepcontrol.wait` before it
    /// touches memory that earlier work uses.
    ///
    /// That instruction exists from compute capability 9.0 on. If the GPU is older, or the kernel
    /// was compiled for an older architecture, this is a plain launch.
    Programmatic,
}

impl LaunchConfig {
    /// A launch with no dynamic shared memory and no overlap.
    pub const fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self {
            grid,
            block,
            shared_memory_bytes: 0,
            overlap: Overlap::None,
        }
    }

    /// A one-dimensional launch with at least one thread for each of `elements`.
    pub const fn linear(elements: u32, block_threads: u32) -> Self {
        Self::covering([elements, 1], [block_threads, 1])
    }

    /// A two-dimensional launch with at least one thread for each pixel of a width and a height.
    ///
    /// ```
    /// let config = cuda_core::LaunchConfig::covering([1366, 768], [32, 8]);
    /// assert_eq!((config.grid, config.block), ([43, 96, 1], [32, 8, 1]));
    /// ```
    pub const fn covering([width, height]: [u32; 2], [across, down]: [u32; 2]) -> Self {
        // An empty block is refused at the launch.
        let grid = match (across, down) {
            (0, _) | (_, 0) => [0, 1, 1],
            _ => [width.div_ceil(across), height.div_ceil(down), 1],
        };
        Self::new(grid, [across, down, 1])
    }

    /// Sets the dynamic shared memory of each block.
    #[must_use]
    pub const fn with_shared_memory(mut self, bytes: u32) -> Self {
        self.shared_memory_bytes = bytes;
        self
    }

    /// Sets whether the kernel may start early.
    #[must_use]
    pub const fn with_overlap(mut self, overlap: Overlap) -> Self {
        self.overlap = overlap;
        self
    }

    /// Names the limit that a refused launch broke. The driver says only "invalid value".
    #[cold]
    fn check_limits<P>(&self, kernel: &Kernel<P>) -> Result<()> {
        use Attribute::*;
        let device = kernel.context().device();
        for (what, sizes, limits) in [
            ("grid", self.grid, [MaxGridDimX, MaxGridDimY, MaxGridDimZ]),
            (
                "block",
                self.block,
                [MaxBlockDimX, MaxBlockDimY, MaxBlockDimZ],
            ),
        ] {
            for ((axis, size), limit) in "xyz".chars().zip(sizes).zip(limits) {
                let limit = device.attribute(limit)?;
                require!(
                    (1..=limit).contains(&size),
                    "the {what}'s {axis} size is {size}, and must be from 1 to {limit}"
                );
            }
        }
        let attributes = kernel.attributes()?;
        let threads = self.block.iter().product::<u32>();
        let limit = attributes.max_threads_per_block;
        require!(
            threads <= limit,
            "the block has {threads} threads, and this kernel allows {limit}"
        );
        let bytes = self.shared_memory_bytes;
        let limit = attributes.max_dynamic_shared_memory_bytes;
        require!(
            bytes <= limit,
            "the launch asks for {bytes} bytes of shared memory, and the limit is {limit}: raise it \
             with Kernel::allow_shared_memory"
        );
        Ok(())
    }
}

impl Stream {
    /// Queues a kernel. `parameters` is copied before this returns. Does not block or allocate.
    ///
    /// # Safety
    ///
    /// - The kernel's only parameter has the layout of `P`.
    /// - Every address and texture that it uses comes from a view that is bound to this stream and
    ///   alive during this call. It stays inside those views, and writes only to mutable ones.
    /// - It has no data race, within itself or on its module's global variables.
    /// - With [`Overlap::Programmatic`], it waits as described there.
    #[inline]
    pub unsafe fn launch<P>(
        &self,
        kernel: &Kernel<P>,
        config: LaunchConfig,
        parameters: &P,
    ) -> Result<()> {
        // SAFETY: the caller makes the same promises.
        unsafe { self.launch_with(kernel, config, ptr::from_ref(parameters).cast()) }
    }

    /// As [`launch`](Self::launch), with the parameter as bytes. It is an error if they are not as
    /// many as the kernel was found with.
    ///
    /// # Safety
    ///
    /// As for `launch`, with `parameters` laid out as the kernel's only parameter is.
    #[inline]
    pub unsafe fn launch_untyped(
        &self,
        kernel: &UntypedKernel,
        config: LaunchConfig,
        parameters: &[u8],
    ) -> Result<()> {
        let given = parameters.len();
        let needed = kernel.parameter_bytes;
        require!(
            given == needed,
            "the kernel takes a parameter of {needed} bytes, but {given} were given"
        );
        // SAFETY: the length is right, and the caller vouches for the rest.
        unsafe { self.launch_with(kernel.kernel(), config, parameters.as_ptr().cast()) }
    }

    /// # Safety
    ///
    /// As for [`launch`](Self::launch), with `parameters` pointing to the kernel's parameter.
    #[inline]
    unsafe fn launch_with<P>(
        &self,
        kernel: &Kernel<P>,
        config: LaunchConfig,
        parameters: *const c_void,
    ) -> Result<()> {
        self.context().require_same(kernel.context())?;
        let current = self.enter()?;
        let LaunchConfig {
            grid,
            block,
            shared_memory_bytes,
            overlap,
        } = config;
        let mut pointers: [*mut c_void; 1] = [parameters.cast_mut()];
        let function = kernel.handle();
        let pointers = pointers.as_mut_ptr();
        let extra = ptr::null_mut();

        let outcome = if overlap == Overlap::Programmatic && kernel.can_overlap() {
            let mut attribute = CUlaunchAttribute {
                id: CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                ..Default::default()
            };
            attribute.value.programmaticStreamSerializationAllowed = 1;
            let raw = CUlaunchConfig {
                gridDimX: grid[0],
                gridDimY: grid[1],
                gridDimZ: grid[2],
                blockDimX: block[0],
                blockDimY: block[1],
                blockDimZ: block[2],
                sharedMemBytes: shared_memory_bytes,
                hStream: self.handle(),
                attrs: &mut attribute,
                numAttrs: 1,
            };
            // SAFETY: the handles are alive, the driver only reads the locals, and the caller
            // vouches for the kernel.
            unsafe { call!(current, cuLaunchKernelEx(&raw, function, pointers, extra)) }
        } else {
            let [gx, gy, gz] = grid;
            let [bx, by, bz] = block;
            let shared = shared_memory_bytes;
            let stream = self.handle();
            // SAFETY: as above.
            unsafe {
                call!(
                    current,
                    cuLaunchKernel(
                        function, gx, gy, gz, bx, by, bz, shared, stream, pointers, extra
                    )
                )
            }
        };
        if outcome
            .as_ref()
            .is_err_and(|error| error.is(CUresult::CUDA_ERROR_INVALID_VALUE))
        {
            config.check_limits(kernel)?;
        }
        outcome
    }
}
