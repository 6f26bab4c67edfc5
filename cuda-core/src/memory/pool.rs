//! Stream-ordered memory pools. The device's own default pool belongs to the host, and is left alone.

use std::ptr;
use std::sync::Arc;

use cuda_sys::{
    CUmemAllocationType, CUmemLocation, CUmemLocationType, CUmemPool_attribute as Raw,
    CUmemPoolHandle_st, CUmemPoolProps,
};

use crate::current::RawContext;
use crate::driver::{Handle, call};
use crate::error::require;
use crate::sync::lock;
use crate::{Context, Result, Stream};

/// What the context's pool keeps for reuse: some twenty 4K frames.
const DEFAULT_KEEP_BYTES: u64 = 256 << 20;

/// A pool that hands freed device memory to later allocations, with no wait on the host. Clones
/// are cheap, and threads may share it. Its buffers may outlive it.
#[derive(Clone, Debug)]
pub struct MemoryPool {
    // Fields drop in order: destroying the pool needs the context.
    raw: Arc<RawPool>,
    context: Context,
}

/// How much memory a pool holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolUsage {
    /// In live buffers.
    pub used_bytes: u64,
    /// Taken from the device: in live buffers, or kept for reuse.
    pub reserved_bytes: u64,
}

#[derive(Debug)]
pub(crate) struct RawPool {
    handle: Handle<CUmemPoolHandle_st>,
    context: Arc<RawContext>,
}

impl Context {
    /// The pool that buffers come from unless another is named. It keeps up to 256 MiB for reuse.
    /// `None` on a device without pools.
    pub fn memory_pool(&self) -> Result<Option<MemoryPool>> {
        if !self.state().has_pools {
            return Ok(None);
        }
        let mut slot = lock(&self.state().default_pool);
        if slot.is_none() {
            *slot = Some(MemoryPool::new(self, DEFAULT_KEEP_BYTES)?.raw);
        }
        Ok(slot.clone().map(|raw| MemoryPool {
            raw,
            context: self.clone(),
        }))
    }
}

impl MemoryPool {
    /// Creates a pool. Whenever the host waits for the GPU, the pool returns unused memory to the
    /// device until it holds `keep_bytes`.
    pub fn new(context: &Context, mut keep_bytes: u64) -> Result<Self> {
        let ordinal = context.device().ordinal();
        require!(
            context.state().has_pools,
            "device {ordinal} does not support memory pools"
        );
        let properties = CUmemPoolProps {
            allocType: CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            location: CUmemLocation {
                type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
                id: ordinal as i32,
            },
            ..Default::default()
        };
        let current = context.enter()?;
        let mut handle = ptr::null_mut();
        // SAFETY: the pointers are to locals.
        unsafe { call!(current, cuMemPoolCreate(&mut handle, &properties)) }?;
        let raw = Arc::new(RawPool {
            handle: Handle(handle),
            context: context.state().raw.clone(),
        });
        let threshold = Raw::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
        let value = (&raw mut keep_bytes).cast();
        // SAFETY: this attribute is a `u64`.
        unsafe { call!(current, cuMemPoolSetAttribute(handle, threshold, value)) }?;
        Ok(Self {
            raw,
            context: context.clone(),
        })
    }

    /// How much memory it holds now.
    pub fn usage(&self) -> Result<PoolUsage> {
        let current = self.context.enter()?;
        let pool = self.raw.handle.0;
        let get = |attribute| {
            let mut value = 0u64;
            // SAFETY: the pool is alive, and both attributes are `u64`s.
            unsafe {
                call!(
                    current,
                    cuMemPoolGetAttribute(pool, attribute, (&raw mut value).cast())
                )
            }
            .map(|()| value)
        };
        Ok(PoolUsage {
            used_bytes: get(Raw::CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?,
            reserved_bytes: get(Raw::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?,
        })
    }

    /// Returns unused memory to the device, down to `keep_bytes`. Memory counts as unused once the
    /// host has waited for the stream that freed it.
    pub fn trim(&self, keep_bytes: usize) -> Result<()> {
        // SAFETY: the pool is alive.
        unsafe {
            call!(
                self.context.enter()?,
                cuMemPoolTrimTo(self.raw.handle.0, keep_bytes)
            )
        }
    }

    /// The address of `bytes` that are ready for work queued next on `stream`.
    pub(super) fn allocate(&self, stream: &Stream, bytes: usize) -> Result<u64> {
        self.context.require_same(stream.context())?;
        let mut address = 0;
        let pool = self.raw.handle.0;
        // SAFETY: the pointer is to a local, and both handles are alive.
        unsafe {
            call!(
                stream.enter()?,
                cuMemAllocFromPoolAsync(&mut address, bytes, pool, stream.handle())
            )
        }?;
        Ok(address)
    }
}

impl Drop for RawPool {
    fn drop(&mut self) {
        // SAFETY: this is the pool's last use; the driver keeps it until its buffers are freed.
        self.context
            .clean_up(|current| unsafe { call!(current, cuMemPoolDestroy(self.handle.0)) });
    }
}
