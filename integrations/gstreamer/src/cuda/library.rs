//! The few functions of libgstcuda that the element calls. The library is loaded at run time, so the
//! plugin builds without it, and works on system memory where it is missing or older than 1.24.

use std::ffi::{CStr, OsStr, c_uint, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use cuda_core::Driver;
use gst::ffi::{GstBufferPool, GstContext, GstMemory, GstMiniObject, GstObject, GstStructure};
use gst::glib::ffi::{GFALSE, GType, gboolean};
use libloading::Library;

const FILE: &str = "libgstcuda-1.0.so.0";

/// This release gave CUDA memory its streams.
const OLDEST: (u32, u32) = (1, 24);

/// The flag that maps a memory to its device address.
pub const MAP_CUDA: gst::ffi::GstMapFlags = gst::ffi::GST_MAP_FLAG_LAST << 1;

/// The flag of a memory whose copy on the host is newer than the GPU's.
pub const NEEDS_UPLOAD: gst::ffi::GstMemoryFlags = gst::ffi::GST_MEMORY_FLAG_LAST << 1;

/// The public fields of a `GstCudaMemory`.
#[repr(C)]
pub struct RawMemory {
    parent: GstMemory,
    pub context: *mut GstObject,
    pub info: gst_video::ffi::GstVideoInfo,
}

/// The public fields of a `GstCudaBufferPool`.
#[repr(C)]
pub struct RawPool {
    parent: GstBufferPool,
    pub context: *mut GstObject,
}

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)+) => {
        /// A `GstCudaContext` is passed as a `GstObject`, and a `GstCudaStream` as a `GstMiniObject`.
        pub struct Functions {
            $(pub $name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)+
            _library: Library,
        }

        impl Functions {
            fn find(library: Library) -> Result<Self> {
                Ok(Self {
                    // SAFETY: each type is the one that GStreamer's headers declare from 1.24 on, and
                    // the library is kept beside the pointers.
                    $($name: *unsafe { library.get(stringify!($name)) }?,)+
                    _library: library,
                })
            }
        }
    };
}

functions! {
    gst_cuda_load_library() -> gboolean;
    gst_cuda_memory_init_once();
    gst_cuda_context_get_type() -> GType;
    gst_cuda_context_new(c_uint) -> *mut GstObject;
    gst_cuda_context_get_handle(*mut GstObject) -> *mut c_void;
    gst_context_new_cuda_context(*mut GstObject) -> *mut GstContext;
    gst_cuda_stream_new(*mut GstObject) -> *mut GstMiniObject;
    gst_cuda_stream_get_handle(*mut GstMiniObject) -> *mut c_void;
    gst_is_cuda_memory(*mut GstMemory) -> gboolean;
    gst_cuda_memory_get_stream(*mut GstMemory) -> *mut GstMiniObject;
    gst_cuda_memory_sync(*mut GstMemory);
    gst_cuda_pool_allocator_get_type() -> GType;
    gst_cuda_buffer_pool_get_type() -> GType;
    gst_cuda_buffer_pool_new(*mut GstObject) -> *mut GstBufferPool;
    gst_buffer_pool_config_get_cuda_stream(*mut GstStructure) -> *mut GstMiniObject;
    gst_buffer_pool_config_set_cuda_stream(*mut GstStructure, *mut GstMiniObject);
}

/// The functions, or why CUDA memory cannot be used. The library is never unloaded.
pub fn get() -> Result<&'static Functions> {
    static LOADED: LazyLock<Result<Functions>> = LazyLock::new(|| {
        load().inspect_err(|error| gst::info!(crate::LOG, "no CUDA memory: {error:#}"))
    });
    LOADED.as_ref().map_err(|error| anyhow!("{error:#}"))
}

fn load() -> Result<Functions> {
    let (major, minor, ..) = gst::version();
    ensure!(
        (major, minor) >= OLDEST,
        "it needs GStreamer 1.24 or later, and this is {major}.{minor}"
    );
    ensure!(Driver::load()?.device_count()? > 0, "there is no GPU");
    let beside = gstreamer_file().map(|file| file.with_file_name(FILE));
    let path = beside.filter(|path| path.exists()).unwrap_or(FILE.into());
    // SAFETY: this is GStreamer's own library, whose initialisers only set up its C++ statics.
    let library = unsafe { Library::new(&path) }.with_context(|| format!("cannot load {FILE}"))?;
    let functions = Functions::find(library)?;
    // SAFETY: it takes nothing, and may be called more than once.
    let has_driver = unsafe { (functions.gst_cuda_load_library)() } != GFALSE;
    ensure!(has_driver, "{FILE} cannot use the driver");
    // SAFETY: the same holds for this.
    unsafe { (functions.gst_cuda_memory_init_once)() };
    Ok(functions)
}

/// The file of the GStreamer that is running. Its folder may not be on the loader's path.
fn gstreamer_file() -> Option<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` fills `info` in if it succeeds, and the name lives as long as the library.
    let name = unsafe {
        if libc::dladdr(gst::ffi::gst_version as *const c_void, info.as_mut_ptr()) == 0 {
            return None;
        }
        CStr::from_ptr(info.assume_init().dli_fname.as_ref()?)
    };
    Some(Path::new(OsStr::from_bytes(name.to_bytes())).to_owned())
}
