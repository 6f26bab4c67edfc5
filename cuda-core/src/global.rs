//! A module's `__device__` and `__constant__` variables.
//!
//! Everyone who loads the same code shares them, so no borrow can guard them. Instead each copy
//! holds the module's lock until it is complete.

use std::marker::PhantomData;

use bytemuck::Pod;

use crate::driver::call;
use crate::error::require;
use crate::sync::lock;
use crate::{DeviceMut, DeviceRef, Module, Result, Stream};

/// A global variable of a module, seen as an array of `T`. Threads may share it.
#[derive(Clone, Debug)]
pub struct Global<T> {
    address: u64,
    len: usize,
    module: Module,
    _element: PhantomData<T>,
}

impl Module {
    /// Finds a global variable by its name or name expression.
    pub fn global<T: Pod>(&self, name: &str) -> Result<Global<T>> {
        let mut address = 0;
        let mut bytes = 0;
        let current = self.context().enter()?;
        // SAFETY: the pointers are to locals, and the module is alive.
        self.look_up(name, |module, symbol| unsafe {
            call!(
                current,
                cuModuleGetGlobal_v2(&mut address, &mut bytes, module, symbol.as_ptr())
            )
        })?;
        let element = size_of::<T>();
        require!(
            element > 0 && bytes % element == 0,
            "`{name}` has {bytes} bytes, which is not a whole number of {element}-byte elements"
        );
        Ok(Global {
            address,
            len: bytes / element,
            module: self.clone(),
            _element: PhantomData,
        })
    }
}

impl<T: Pod> Global<T> {
    /// The variable's device address.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Overwrites the whole variable, after the work queued on `stream`. Blocks.
    pub fn write(&self, stream: &Stream, values: &[T]) -> Result<()> {
        stream.context().require_same(self.module.context())?;
        let _only_copy = lock(&self.module.loaded.globals);
        // SAFETY: the module keeps the variable alive, and the lock keeps other copies away until
        // this one is complete. Whoever launches a kernel answers for its accesses.
        stream.upload(values, unsafe {
            DeviceMut::from_raw(stream, self.address, self.len)
        }?)
    }

    /// Reads the whole variable, after the work queued on `stream`. Blocks.
    pub fn read(&self, stream: &Stream) -> Result<Vec<T>> {
        stream.context().require_same(self.module.context())?;
        let _only_copy = lock(&self.module.loaded.globals);
        // SAFETY: as in `write`.
        unsafe { DeviceRef::from_raw(stream, self.address, self.len) }?.to_vec()
    }
}
