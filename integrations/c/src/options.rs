//! The options of a converter, a compositor or a deinterlacer: where it runs, and who hears its warnings.

use std::ffi::{c_char, c_void};
use std::mem::offset_of;
use std::sync::Once;

use cuda_core::{Context, Device, Stream};
use cuda_filters::Backend;

use crate::growing::{self, Growing};
use crate::warnings::Listener;
use crate::{Failure, Result, c_string};

/// Host frames are filtered in `cuda_context`. Without one, they are filtered on the first GPU, or
/// on the CPU if there is none.
pub const CUFRAME_BACKEND_AUTO: u32 = 0;
/// Host frames are filtered on the CPU.
pub const CUFRAME_BACKEND_CPU: u32 = 1;
/// Host frames are filtered in `cuda_context`. Without one, the primary context of `cuda_device` takes
/// its place, for device frames too. That is the context of the CUDA runtime.
pub const CUFRAME_BACKEND_CUDA: u32 = 2;

/// Where the work is done.
pub(crate) struct Site {
    /// Where a converter filters host frames.
    pub backend: Backend,
    /// The stream of device frames. Dropping it waits for its work.
    pub stream: Option<Stream>,
}

/// How a converter, a compositor or a deinterlacer is made. Zero is the default for every member but
/// the first.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Options {
    /// `sizeof(cuframe_options)`.
    pub struct_size: usize,
    /// A CUFRAME_BACKEND_ value. It decides only where a converter's source and output are both on the host.
    /// A compositor and a deinterlacer work where their output lies.
    pub backend: u32,
    /// The number of a GPU, for CUFRAME_BACKEND_CUDA with no context.
    pub cuda_device: u32,
    /// The CUcontext of the device frames. It is borrowed until the object is freed, and need not be current.
    pub cuda_context: *mut c_void,
    /// A CUstream or cudaStream_t of that context, borrowed likewise. NULL is the legacy default
    /// stream, which also stands in for the per-thread default stream.
    pub cuda_stream: *mut c_void,
    /// Is told once of each thing that works, but perhaps not as was meant, such as HDR that is cut to
    /// 8 bits. The functions that describe or run call it, on their caller's thread.
    pub warn: Option<unsafe extern "C" fn(data: *mut c_void, message: *const c_char)>,
    /// Is passed to `warn`, until the object is freed.
    pub warn_data: *mut c_void,
}

// SAFETY: it is `repr(C)`, and has only integers and pointers that may be null.
unsafe impl Growing for Options {
    const LEAST_BYTES: usize = offset_of!(Self, warn_data) + size_of::<*mut c_void>();
}

impl Options {
    /// # Safety
    ///
    /// As for [`growing::read`]. Null gives the defaults.
    pub(crate) unsafe fn read(options: *const Self) -> Result<Self> {
        match options.is_null() {
            true => Ok(Self::default()),
            // SAFETY: the caller vouches for the struct.
            false => unsafe { growing::read(options, "the options") },
        }
    }

    /// # Safety
    ///
    /// The context and the stream must belong together, and outlive all that is made from the result.
    pub(crate) unsafe fn site(&self) -> Result<Site> {
        static DISK_CACHE: Once = Once::new();
        DISK_CACHE.call_once(cuda_core::set_user_disk_cache);
        if self.backend > CUFRAME_BACKEND_CUDA {
            let message = format!("the backend is {}, but must be 0 to 2", self.backend);
            return Err(Failure::invalid(message));
        }
        let context = if !self.cuda_context.is_null() {
            // SAFETY: the caller vouches for it.
            Some(unsafe { Context::from_raw(self.cuda_context, None) }?)
        } else if self.backend == CUFRAME_BACKEND_CUDA {
            Some(Context::primary(&Device::new(self.cuda_device as usize)?)?)
        } else if !self.cuda_stream.is_null() || self.cuda_device != 0 {
            let message = "cuda_stream and cuda_device need cuda_context or CUFRAME_BACKEND_CUDA";
            return Err(Failure::invalid(message.to_owned()));
        } else {
            None
        };
        let stream = context.as_ref().map(|context| {
            // SAFETY: the caller vouches for it.
            unsafe { Stream::from_raw(context, self.cuda_stream, None) }
        });
        Ok(Site {
            stream: stream.transpose()?,
            backend: match self.backend {
                CUFRAME_BACKEND_CPU => Backend::Cpu,
                _ => context.map_or(Backend::Auto, Backend::Gpu),
            },
        })
    }

    /// # Safety
    ///
    /// For as long as the result lives, any thread must be able to call `warn` with `warn_data`.
    pub(crate) unsafe fn listener(&self) -> Option<Listener> {
        let warn = self.warn?;
        let data = self.warn_data.expose_provenance();
        Some(Box::new(move |message| {
            let data = std::ptr::with_exposed_provenance_mut(data);
            // SAFETY: the caller vouches for the function, and the text outlives the call.
            unsafe { warn(data, c_string(message).as_ptr()) }
        }))
    }
}
