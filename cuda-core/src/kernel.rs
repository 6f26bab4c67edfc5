//! Kernels: a module's entry points, with their limits and occupancy.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::{fmt, ptr};

use cuda_sys::{CUfunc_st, CUfunction, CUfunction_attribute as Raw};

use crate::current::Current;
use crate::driver::{Handle, call};
use crate::error::require;
use crate::{Context, Error, Module, Result, Version};

/// What every GPU and driver accept as a kernel's parameters.
const SMALL_PARAMETER_BYTES: usize = 4096;
/// What they accept from CUDA 12.1 and compute capability 7.0 on.
const LARGE_PARAMETER_BYTES: usize = 32_764;

/// A `__global__` function whose only parameter is the `#[repr(C)]` type `P`, taken by value.
/// `P` is `()` for a kernel with none. Clones are cheap, and threads may share it.
pub struct Kernel<P> {
    handle: Handle<CUfunc_st>,
    module: Module,
    /// Whether the GPU and the code are both new enough for a programmatic dependent launch.
    can_overlap: bool,
    _parameters: PhantomData<fn(&P)>,
}

/// A kernel whose only parameter is given as bytes, to
/// [`Stream::launch_untyped`](crate::Stream::launch_untyped). Clones are cheap, and threads may
/// share it.
#[derive(Clone, Debug)]
pub struct UntypedKernel {
    kernel: Kernel<Unnamed>,
    pub(crate) parameter_bytes: usize,
}

/// A type with no values, so the kernel inside an [`UntypedKernel`] cannot be launched by itself.
type Unnamed = std::convert::Infallible;

impl UntypedKernel {
    /// The kernel, for its limits and occupancy.
    pub fn kernel(&self) -> &Kernel<Unnamed> {
        &self.kernel
    }
}

/// What a compiled kernel uses and allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelAttributes {
    /// The largest block that it can be launched with.
    pub max_threads_per_block: u32,
    /// Registers for each thread.
    pub registers: u32,
    /// Local memory for each thread, spilled registers included.
    pub local_memory_bytes: u32,
    /// Shared memory that the code declares with a fixed size.
    pub static_shared_memory_bytes: u32,
    /// The most dynamic shared memory that a launch may now ask for.
    pub max_dynamic_shared_memory_bytes: u32,
}

impl Context {
    /// The largest parameter that a kernel may take: 32,764 bytes with a driver for CUDA 12.1 or
    /// later and a GPU of compute capability 7.0 or later, and otherwise 4096. It makes no driver
    /// call.
    ///
    /// A kernel that takes more than 4096 bytes must also be compiled by CUDA 12.1 or later, for
    /// 7.0 or later.
    pub fn max_parameter_bytes(&self) -> usize {
        let Version { major, minor } = self.driver().version();
        if (major, minor) >= (12, 1) && self.compute_capability().major >= 7 {
            LARGE_PARAMETER_BYTES
        } else {
            SMALL_PARAMETER_BYTES
        }
    }
}

impl Module {
    /// Finds a kernel by its `extern "C"` name or by one of the program's name expressions.
    ///
    /// `P` may have up to [`Context::max_parameter_bytes`]. With a driver for CUDA 12.4 or later,
    /// the size of the kernel's first parameter is checked against it.
    pub fn kernel<P>(&self, name: &str) -> Result<Kernel<P>> {
        self.kernel_of_size(name, size_of::<P>(), std::any::type_name::<P>())
    }

    /// As [`kernel`](Self::kernel), for one whose parameter has a size that is chosen at run time,
    /// as when the length of an array in it is compiled in.
    pub fn untyped_kernel(&self, name: &str, parameter_bytes: usize) -> Result<UntypedKernel> {
        let kernel = self.kernel_of_size(name, parameter_bytes, "the caller's")?;
        Ok(UntypedKernel {
            kernel,
            parameter_bytes,
        })
    }

    fn kernel_of_size<P>(&self, name: &str, size: usize, type_name: &str) -> Result<Kernel<P>> {
        let limit = self.context().max_parameter_bytes();
        require!(
            size <= limit,
            "the parameters of `{name}` have {size} bytes, and the limit is {limit}{}",
            match limit {
                SMALL_PARAMETER_BYTES => ": more needs CUDA 12.1 and compute capability 7.0",
                _ => "",
            }
        );
        let current = self.context().enter()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local, and the module is alive.
        self.look_up(name, |module, symbol| unsafe {
            call!(
                current,
                cuModuleGetFunction(&mut raw, module, symbol.as_ptr())
            )
        })?;
        if size > 0 {
            let mut offset = 0;
            let mut wanted = size;
            // SAFETY: the pointers are to locals, and the function is alive.
            match unsafe {
                call!(
                    current,
                    cuFuncGetParamInfo(raw, 0, &mut offset, &mut wanted)
                )
            } {
                Err(Error::Unsupported { .. }) => {}
                other => other?,
            }
            require!(
                wanted == size,
                "`{name}` takes a parameter of {wanted} bytes, but {type_name} has {size}"
            );
        }
        let mut kernel = Kernel {
            handle: Handle(raw),
            module: self.clone(),
            can_overlap: false,
            _parameters: PhantomData,
        };
        // A new GPU also runs PTX for an older architecture, in which a kernel cannot wait. The
        // driver gives that architecture as a number: 90 is 9.0.
        kernel.can_overlap = self.context().compute_capability().major >= 9
            && kernel.attribute(&current, Raw::CU_FUNC_ATTRIBUTE_PTX_VERSION)? >= 90;
        Ok(kernel)
    }
}

impl<P> Kernel<P> {
    /// The kernel's context.
    #[inline]
    pub fn context(&self) -> &Context {
        self.module.context()
    }

    /// The `CUfunction`, valid while this value lives.
    pub fn raw(&self) -> *mut c_void {
        self.handle().cast()
    }

    /// Its registers, memory and limits.
    pub fn attributes(&self) -> Result<KernelAttributes> {
        let current = self.context().enter()?;
        let get = |attribute| self.attribute(&current, attribute);
        Ok(KernelAttributes {
            max_threads_per_block: get(Raw::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            registers: get(Raw::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            local_memory_bytes: get(Raw::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?,
            static_shared_memory_bytes: get(Raw::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            max_dynamic_shared_memory_bytes: get(MAX_DYNAMIC_SHARED)?,
        })
    }

    /// Lets launches ask for `bytes` of dynamic shared memory, beyond the default of 48 KiB.
    ///
    /// It never lowers the limit, since others may be using the same loaded kernel.
    pub fn allow_shared_memory(&self, bytes: u32) -> Result<()> {
        let attributes = self.attributes()?;
        if bytes <= attributes.max_dynamic_shared_memory_bytes {
            return Ok(());
        }
        let per_block = self.context().device().max_shared_memory_bytes()?;
        let limit = per_block.saturating_sub(attributes.static_shared_memory_bytes);
        require!(
            bytes <= limit,
            "{bytes} bytes of dynamic shared memory were asked for, and this kernel can have {limit}"
        );
        // Always the same value, so that threads cannot undo each other's setting.
        let current = self.context().enter()?;
        let limit = limit.cast_signed();
        // SAFETY: the function is alive.
        unsafe {
            call!(
                current,
                cuFuncSetAttribute(self.handle(), MAX_DYNAMIC_SHARED, limit)
            )
        }
    }

    /// How many such blocks one multiprocessor runs at once.
    pub fn blocks_per_multiprocessor(&self, threads: u32, shared_memory_bytes: u32) -> Result<u32> {
        let mut blocks = 0;
        let threads = threads.cast_signed();
        let shared = shared_memory_bytes as usize;
        // SAFETY: the pointer is to a local, and the function is alive.
        unsafe {
            call!(
                self.context().enter()?,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    &mut blocks,
                    self.handle(),
                    threads,
                    shared
                )
            )
        }?;
        Ok(blocks.cast_unsigned())
    }

    /// The block size, in threads, that gives the highest occupancy.
    pub fn best_block_size(&self, shared_memory_bytes: u32) -> Result<u32> {
        let mut blocks = 0;
        let mut threads = 0;
        let shared = shared_memory_bytes as usize;
        // SAFETY: the pointers are to locals, and the function is alive.
        unsafe {
            call!(
                self.context().enter()?,
                cuOccupancyMaxPotentialBlockSize(
                    &mut blocks,
                    &mut threads,
                    self.handle(),
                    None,
                    shared,
                    0
                )
            )
        }?;
        Ok(threads.cast_unsigned())
    }

    fn attribute(&self, current: &Current<'_>, attribute: Raw) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the pointer is to a local, and the function is alive.
        unsafe {
            call!(
                current,
                cuFuncGetAttribute(&mut value, attribute, self.handle())
            )
        }?;
        Ok(value.cast_unsigned())
    }

    #[inline]
    pub(crate) fn can_overlap(&self) -> bool {
        self.can_overlap
    }

    #[inline]
    pub(crate) fn handle(&self) -> CUfunction {
        self.handle.0
    }
}

const MAX_DYNAMIC_SHARED: Raw = Raw::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;

impl<P> Clone for Kernel<P> {
    fn clone(&self) -> Self {
        Self {
            handle: Handle(self.handle()),
            module: self.module.clone(),
            can_overlap: self.can_overlap,
            _parameters: PhantomData,
        }
    }
}

impl<P> fmt::Debug for Kernel<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({:p})", self.raw())
    }
}
