//! Contexts, retained or borrowed.
//!
//! All `Context` values for one driver handle share one [`State`], and each keeps the handle alive
//! in its own way. So whichever goes last can still release what the state holds.

use std::any::Any;
use std::ffi::c_void;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, Weak};
use std::{fmt, ptr};

use crate::current::{Current, RawContext};
use crate::driver::call;
use crate::error::require;
use crate::memory::RawPool;
use crate::module_cache::ModuleCache;
use crate::queue::Queues;
use crate::sync::lock;
use crate::{Attribute, ComputeCapability, Device, Driver, Error, Result};

/// Something that keeps a borrowed handle valid. It is dropped after the handle's last use.
pub type Owner = Arc<dyn Any + Send + Sync>;

/// A CUDA context. Clones are cheap, threads may share it, and it is equal by driver handle.
///
/// Every call makes it current if it is not, and restores the thread's own context afterwards.
#[derive(Clone)]
pub struct Context(Arc<Inner>);

struct Inner {
    // Fields drop in order: the state needs the context that the owner keeps alive.
    state: Arc<State>,
    _owner: Option<Owner>,
}

/// What this crate keeps for each context.
pub(crate) struct State {
    pub(crate) raw: Arc<RawContext>,
    pub(crate) modules: ModuleCache,
    pub(crate) queues: Queues,
    pub(crate) default_pool: Mutex<Option<Arc<RawPool>>>,
    pub(crate) has_pools: bool,
    device: Device,
    capability: ComputeCapability,
}

/// A device's memory, as all processes together use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryInfo {
    /// What can still be allocated.
    pub free_bytes: usize,
    /// Free and used memory together.
    pub total_bytes: usize,
}

/// One reference to a device's primary context.
struct Retained(Device);

impl Drop for Retained {
    fn drop(&mut self) {
        // SAFETY: this gives back the reference that `Context::primary` took, once. No context is
        // left to report a failure to.
        let _ = unsafe { call!(self.0.driver(), cuDevicePrimaryCtxRelease_v2(self.0.raw)) };
    }
}

impl Context {
    /// The device's primary context, which the CUDA runtime and most libraries share.
    ///
    /// Blocks while the driver creates it, if nothing else in the process holds it.
    pub fn primary(device: &Device) -> Result<Self> {
        let driver = device.driver();
        let mut handle = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        unsafe { call!(driver, cuDevicePrimaryCtxRetain(&mut handle, device.raw)) }?;
        let owner = Arc::new(Retained(*device));
        Self::new(RawContext::new(driver, handle), *device, Some(owner))
    }

    /// Borrows a `CUcontext` of the installed driver. It is never destroyed or reconfigured.
    ///
    /// # Safety
    ///
    /// The context must stay valid until this value, its clones and everything made from them are
    /// dropped. `owner` is kept until then.
    pub unsafe fn from_raw(raw: *mut c_void, owner: Option<Owner>) -> Result<Self> {
        // SAFETY: the caller makes the same promise.
        unsafe { Self::from_raw_in(&Driver::load()?, raw, owner) }
    }

    /// As [`from_raw`](Self::from_raw), for a driver from [`Driver::load_from`].
    ///
    /// # Safety
    ///
    /// As for `from_raw`, and the context must belong to `driver`.
    pub unsafe fn from_raw_in(
        driver: &Driver,
        raw: *mut c_void,
        owner: Option<Owner>,
    ) -> Result<Self> {
        let raw = RawContext::new(*driver, raw.cast());
        require!(!raw.handle.0.is_null(), "the context handle is null");
        let device = raw.enter().and_then(|_current| driver.current_device())?;
        Self::new(raw, device.ok_or(Error::WrongContext)?, owner)
    }

    fn new(raw: RawContext, device: Device, owner: Option<Owner>) -> Result<Self> {
        static STATES: Mutex<Vec<(Driver, usize, Weak<State>)>> = Mutex::new(Vec::new());

        let driver = raw.driver;
        let address = raw.handle.0.addr();
        let mut states = lock(&STATES);
        states.retain(|(.., state)| state.strong_count() > 0);
        let known = states
            .iter()
            .filter(|entry| (entry.0, entry.1) == (driver, address))
            .find_map(|(.., state)| state.upgrade());
        let state = match known {
            Some(state) => state,
            None => {
                let state = Arc::new(State {
                    raw: Arc::new(raw),
                    modules: ModuleCache::new(),
                    queues: Queues::default(),
                    default_pool: Mutex::new(None),
                    has_pools: device.attribute(Attribute::MemoryPoolsSupported)? != 0,
                    device,
                    capability: device.compute_capability()?,
                });
                states.push((driver, address, Arc::downgrade(&state)));
                state
            }
        };
        Ok(Self(Arc::new(Inner {
            state,
            _owner: owner,
        })))
    }

    /// The `CUcontext`, valid while this value lives.
    pub fn raw(&self) -> *mut c_void {
        self.state().raw.handle.0.cast()
    }

    /// The context's device.
    pub fn device(&self) -> Device {
        self.state().device
    }

    /// The context's driver.
    pub fn driver(&self) -> Driver {
        self.state().raw.driver
    }

    /// The device's architecture. It makes no driver call.
    #[inline]
    pub fn compute_capability(&self) -> ComputeCapability {
        self.state().capability
    }

    /// The device's free and total memory, now.
    pub fn memory_info(&self) -> Result<MemoryInfo> {
        let mut free_bytes = 0;
        let mut total_bytes = 0;
        // SAFETY: the pointers are to locals.
        unsafe {
            call!(
                self.enter()?,
                cuMemGetInfo_v2(&mut free_bytes, &mut total_bytes)
            )
        }?;
        Ok(MemoryInfo {
            free_bytes,
            total_bytes,
        })
    }

    /// Runs `work` with this context current, then restores the thread's own, on a panic too.
    ///
    /// Raw driver calls need this. Calls into this crate do not, but each saves a push and a pop.
    pub fn with_current<R>(&self, work: impl FnOnce() -> R) -> Result<R> {
        let _current = self.enter()?;
        Ok(work())
    }

    /// Takes the first error that a destructor or other clean-up met since the last call.
    pub fn take_drop_error(&self) -> Option<Error> {
        self.state().raw.take_error()
    }

    #[inline]
    pub(crate) fn state(&self) -> &State {
        &self.0.state
    }

    #[inline]
    pub(crate) fn enter(&self) -> Result<Current<'_>> {
        self.state().raw.enter()
    }

    /// See [`RawContext::clean_up`].
    pub(crate) fn clean_up(&self, release: impl FnOnce(&Current<'_>) -> Result<()>) {
        self.state().raw.clean_up(release);
    }

    #[inline]
    pub(crate) fn require_same(&self, other: &Self) -> Result<()> {
        if self == other {
            Ok(())
        } else {
            Err(Error::WrongContext)
        }
    }
}

impl PartialEq for Context {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self.state(), other.state())
    }
}

impl Eq for Context {}

impl Hash for Context {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        ptr::hash(self.state(), hasher);
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Context({:p} on device {})",
            self.raw(),
            self.device().ordinal()
        )
    }
}
