//! Safe handles to GStreamer's CUDA contexts, streams and memories. Threads may share the first two.

use std::mem::MaybeUninit;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};
use cuda_core::{Context, Stream};
use gst::glib::ffi::GFALSE;
use gst::glib::translate::{from_glib, from_glib_full, from_glib_none};
use gst::prelude::*;

use super::library::{self, Functions, MAP_CUDA, NEEDS_UPLOAD, RawMemory, RawPool};

/// A reference to a `GstCudaContext`.
#[derive(Clone)]
pub struct CudaContext {
    object: gst::Object,
    functions: &'static Functions,
}

impl CudaContext {
    /// Blocks while the driver creates a context, which takes some tenths of a second.
    pub fn new(device: u32) -> Result<Self> {
        let functions = library::get()?;
        // SAFETY: it takes any number, and returns null or a reference that is ours.
        let object: Option<_> = unsafe { from_glib_full((functions.gst_cuda_context_new)(device)) };
        let object = object.with_context(|| format!("cannot open the CUDA device {device}"))?;
        Ok(Self { object, functions })
    }

    /// The one that another element or the application shares in `context`.
    pub fn inside(context: &gst::ContextRef) -> Option<Self> {
        let functions = library::get().ok()?;
        let object: gst::Object = context.structure().get(super::CONTEXT_TYPE).ok()?;
        // SAFETY: it takes nothing, and returns a registered type.
        let expected = unsafe { from_glib((functions.gst_cuda_context_get_type)()) };
        (object.type_().is_a(expected)).then_some(Self { object, functions })
    }

    /// What shares it with other elements.
    pub fn to_shared(&self) -> gst::Context {
        let wrap = self.functions.gst_context_new_cuda_context;
        // SAFETY: the object is a CUDA context, and the result is a reference that is ours.
        unsafe { from_glib_full(wrap(self.object.as_ptr())) }
    }

    pub fn device(&self) -> u32 {
        self.object.property("cuda-device-id")
    }

    /// The same context for cuda-core. It holds a reference to this one.
    pub fn borrow(&self) -> Result<Context> {
        let owner = Arc::new(self.object.clone());
        // SAFETY: the object is a CUDA context, whose handle is valid as long as `owner` keeps it.
        Ok(unsafe {
            let handle = (self.functions.gst_cuda_context_get_handle)(self.object.as_ptr());
            Context::from_raw(handle, Some(owner))
        }?)
    }

    pub fn new_stream(&self) -> Result<CudaStream> {
        let create = self.functions.gst_cuda_stream_new;
        // SAFETY: the object is a CUDA context, and the result is null or a reference that is ours.
        let stream: Option<_> = unsafe { from_glib_full(create(self.object.as_ptr())) };
        Ok(self.stream(stream.context("cannot create a CUDA stream")?))
    }

    pub fn new_pool(&self) -> Result<gst::BufferPool> {
        let create = self.functions.gst_cuda_buffer_pool_new;
        // SAFETY: the object is a CUDA context, and the result is null or a reference that is ours.
        let pool: Option<_> = unsafe { from_glib_full(create(self.object.as_ptr())) };
        pool.context("cannot create a pool of CUDA memory")
    }

    /// Whether `pool` makes CUDA memory in this context.
    pub fn owns_pool(&self, pool: &gst::BufferPool) -> bool {
        // SAFETY: the function returns a registered type. A pool of that type starts with these
        // fields, and its context never changes.
        unsafe {
            let expected = from_glib((self.functions.gst_cuda_buffer_pool_get_type)());
            pool.type_().is_a(expected)
                && (*pool.as_ptr().cast::<RawPool>()).context == self.object.as_ptr()
        }
    }

    /// The stream that a pool of this context gives its memories.
    pub fn stream_of_pool(&self, pool: &gst::BufferPool) -> Option<CudaStream> {
        let config = self.owns_pool(pool).then(|| pool.config())?;
        let read = self.functions.gst_buffer_pool_config_get_cuda_stream;
        // SAFETY: it only reads the structure, and returns null or a reference that is ours.
        let stream: Option<_> = unsafe { from_glib_full(read(config.as_mut_ptr())) };
        Some(self.stream(stream?))
    }

    fn stream(&self, object: gst::MiniObject) -> CudaStream {
        CudaStream {
            object,
            context: self.clone(),
        }
    }
}

/// A reference to a `GstCudaStream`.
#[derive(Clone)]
pub struct CudaStream {
    object: gst::MiniObject,
    context: CudaContext,
}

/// Tells live streams apart. Unlike a [`CudaStream`], it takes no references to make.
#[derive(Clone, Copy, PartialEq)]
pub struct StreamId(usize);

impl CudaStream {
    pub fn id(&self) -> StreamId {
        StreamId(self.object.as_ptr().addr())
    }

    /// Makes a pool with this configuration give its memories this stream.
    pub fn write_into(&self, config: &mut gst::BufferPoolConfig) {
        let write = self
            .context
            .functions
            .gst_buffer_pool_config_set_cuda_stream;
        // SAFETY: the structure is ours to change, and takes a reference of its own to the stream.
        unsafe { write(config.as_mut_ptr(), self.object.as_mut_ptr()) };
    }

    /// The same stream for cuda-core. It holds a reference to this one, and dropping it waits.
    pub fn borrow(&self) -> Result<Stream> {
        let context = self.context.borrow()?;
        let owner = Arc::new(self.object.clone());
        let handle = self.context.functions.gst_cuda_stream_get_handle;
        // SAFETY: the object is a stream of that context, and its handle is valid as long as `owner`
        // keeps it.
        Ok(unsafe { Stream::from_raw(&context, handle(self.object.as_mut_ptr()), Some(owner)) }?)
    }
}

/// The `GstCudaMemory` that holds all of a buffer.
pub struct CudaMemory<'a> {
    memory: &'a gst::MemoryRef,
    functions: &'static Functions,
}

impl<'a> CudaMemory<'a> {
    pub fn of(buffer: &'a gst::BufferRef) -> Result<Self> {
        let functions = library::get()?;
        let count = buffer.n_memory();
        ensure!(count == 1, "it has {count} memories, and not one on a GPU");
        let memory = buffer.peek_memory(0);
        // SAFETY: it takes any memory.
        let is_cuda = unsafe { (functions.gst_is_cuda_memory)(memory.as_mut_ptr()) } != GFALSE;
        ensure!(is_cuda, "it is not in CUDA memory, though the caps say so");
        Ok(Self { memory, functions })
    }

    fn raw(&self) -> *const RawMemory {
        self.memory.as_ptr().cast()
    }

    pub fn context(&self) -> CudaContext {
        CudaContext {
            // SAFETY: a CUDA memory starts with these fields, and keeps its context all its life.
            object: unsafe { from_glib_none((*self.raw()).context) },
            functions: self.functions,
        }
    }

    pub fn is_in(&self, context: &CudaContext) -> bool {
        // SAFETY: a CUDA memory starts with these fields.
        unsafe { (*self.raw()).context == context.object.as_ptr() }
    }

    /// The offsets and strides that it was allocated with.
    pub fn layout(&self) -> (&'a [usize], &'a [i32]) {
        // SAFETY: a CUDA memory starts with these fields, and its info never changes.
        let info = unsafe { &(*self.raw()).info };
        (&info.offset, &info.stride)
    }

    /// The stream on which its writer may still be at work.
    pub fn stream(&self) -> Option<CudaStream> {
        let read = self.functions.gst_cuda_memory_get_stream;
        // SAFETY: this is a CUDA memory, and the result is null or a stream that it keeps.
        let stream: Option<_> = unsafe { from_glib_none(read(self.memory.as_mut_ptr())) };
        Some(self.context().stream(stream?))
    }

    /// The id of [`Self::stream`].
    pub fn stream_id(&self) -> Option<StreamId> {
        let read = self.functions.gst_cuda_memory_get_stream;
        // SAFETY: this is a CUDA memory.
        let stream = unsafe { read(self.memory.as_mut_ptr()) };
        (!stream.is_null()).then(|| StreamId(stream.addr()))
    }

    /// Whether it is from one of GStreamer's pools, which waits for its stream before freeing it.
    /// A decoder's surface is not, and nor is memory that an application has wrapped.
    pub fn is_pooled(&self) -> bool {
        // SAFETY: it takes nothing, and returns a registered type.
        let pooled = unsafe { from_glib((self.functions.gst_cuda_pool_allocator_get_type)()) };
        (self.memory.allocator()).is_some_and(|allocator| allocator.type_().is_a(pooled))
    }

    /// Whether the host has written it since it was last [mapped](Self::map) on the GPU.
    pub fn needs_upload(&self) -> bool {
        // SAFETY: the memory is alive.
        let flags = unsafe { (*self.memory.as_ptr()).mini_object.flags };
        flags & NEEDS_UPLOAD != 0
    }

    /// Blocks until that stream is idle, unless someone has waited since the memory was written.
    pub fn wait_for_writer(&self) {
        // SAFETY: this is a CUDA memory, and the function takes its lock.
        unsafe { (self.functions.gst_cuda_memory_sync)(self.memory.as_mut_ptr()) };
    }

    /// Mapping queues the upload of anything that the host has written. Mapping to write also marks
    /// the memory so that a reader on the host or on another stream waits for its stream.
    pub fn map(&self, access: gst::ffi::GstMapFlags) -> Result<Mapped<'a>> {
        let memory = self.memory;
        let mut info = MaybeUninit::uninit();
        // SAFETY: the memory is alive, and `info` is filled in if the call succeeds.
        let info = unsafe {
            let flags = access | MAP_CUDA;
            let outcome = gst::ffi::gst_memory_map(memory.as_mut_ptr(), info.as_mut_ptr(), flags);
            ensure!(outcome != GFALSE, "cannot map it on the GPU");
            info.assume_init()
        };
        Ok(Mapped { memory, info })
    }
}

/// A CUDA memory while it is mapped on the GPU.
pub struct Mapped<'a> {
    memory: &'a gst::MemoryRef,
    info: gst::ffi::GstMapInfo,
}

impl Mapped<'_> {
    /// The device address of the first byte.
    pub fn address(&self) -> u64 {
        self.info.data.addr() as u64
    }
}

impl Drop for Mapped<'_> {
    fn drop(&mut self) {
        // SAFETY: this undoes the one mapping that filled `info` in.
        unsafe { gst::ffi::gst_memory_unmap(self.memory.as_mut_ptr(), &mut self.info) };
    }
}
