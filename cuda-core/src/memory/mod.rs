//! Device and pinned memory, views of it, and copies.
//!
//! Ordering state lives in the buffer and is updated before work is queued. Views have no
//! destructor, so forgetting anything can only leak.

mod buffer;
mod copy;
mod fill;
mod pinned;
mod pitched;
mod plane;
mod pool;
mod view;

pub use buffer::DeviceBuffer;
pub use copy::HostRows;
pub use pinned::PinnedBuffer;
pub use pitched::PitchedBuffer;
pub use plane::{Plane, PlaneMut, PlaneShape};
pub(crate) use pool::RawPool;
pub use pool::{MemoryPool, PoolUsage};
pub use view::{DeviceMut, DeviceRef};

use crate::{Error, Result};

/// The size of `len` elements, if a slice could be that large.
fn byte_size<T>(len: usize) -> Result<usize> {
    std::alloc::Layout::array::<T>(len)
        .map(|layout| layout.size())
        .map_err(|_| {
            let size = size_of::<T>();
            Error::InvalidArgument(format!(
                "{len} elements of {size} bytes exceed the address space"
            ))
        })
}
