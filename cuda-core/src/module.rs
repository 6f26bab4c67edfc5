//! Modules: GPU code loaded into a context.

use std::collections::BTreeMap;
use std::ffi::{CString, c_void};
use std::ptr;
use std::sync::{Arc, Mutex};

use cuda_sys::{CUjit_option, CUmod_st, CUmodule, CUresult};

use crate::compile::{Digest, digest};
use crate::current::RawContext;
use crate::driver::{Handle, call, text_from};
use crate::error::{c_string, require};
use crate::{Compiled, Context, Error, Program, Result};

/// Loaded GPU code. Clones are cheap, and threads may share it.
///
/// A context loads the same code once, so its global variables are shared by all who load it. The
/// code stays loaded while a module, kernel or global refers to it; past that, the context keeps
/// up to 128 modules for reuse. Later loads unload the others, once no stream can be running them.
#[derive(Clone, Debug)]
pub struct Module {
    // Fields drop in order: unloading needs the context.
    pub(crate) loaded: Arc<Loaded>,
    context: Context,
}

/// A module as its context's cache holds it. Dropping it unloads the code.
#[derive(Debug)]
pub(crate) struct Loaded {
    handle: Handle<CUmod_st>,
    lowered_names: BTreeMap<String, String>,
    /// Held while the host copies to or from a global variable.
    pub(crate) globals: Mutex<()>,
    context: Arc<RawContext>,
}

impl Context {
    /// Compiles `program` for this context's GPU and loads it, or finds it in a cache: the
    /// context's modules first, then those of [`Program::compile_for`]. Blocks.
    ///
    /// [`Error::is_compiler_unavailable`] tells a machine without a usable NVRTC from a faulty
    /// program.
    pub fn load_program(&self, program: &Program) -> Result<Module> {
        self.load_once(program.digest()?, || {
            self.load_output(&*program.compile_for(self.compute_capability())?)
        })
    }

    /// Loads what [`Nvrtc::compile`](crate::Nvrtc::compile) made, once per context. Blocks.
    pub fn load_compiled(&self, compiled: &Compiled) -> Result<Module> {
        self.load_once(digest(&("compiled", &compiled.0))?, || {
            self.load_output(compiled)
        })
    }

    /// Loads PTX text, once per context. The driver compiles it, so this needs no NVRTC. Blocks.
    pub fn load_ptx(&self, ptx: &str) -> Result<Module> {
        // The driver would take it for an ELF file, and trust the sizes inside it.
        require!(
            !ptx.starts_with('\x7f'),
            "this is a binary, not PTX: use Context::load_binary"
        );
        self.load_once(digest(&("ptx", ptx))?, || {
            // SAFETY: the image is a C string. It starts as no binary does, since a fat binary's
            // first bytes are not UTF-8, so the driver parses it as text.
            unsafe { self.load_image(c_string("the PTX", ptx)?.as_bytes_with_nul(), None) }
        })
    }

    /// Loads a cubin or a fat binary, once per context. Blocks.
    ///
    /// # Safety
    ///
    /// `binary` must be whole and well formed: the driver trusts the sizes inside it.
    pub unsafe fn load_binary(&self, binary: &[u8]) -> Result<Module> {
        // SAFETY: the caller vouches for the image.
        self.load_once(digest(&("binary", binary))?, || unsafe {
            self.load_image(binary, None)
        })
    }

    fn load_once(&self, key: Digest, load: impl FnOnce() -> Result<Loaded>) -> Result<Module> {
        let loaded = self.state().modules.get_or_load(self, key, load)?;
        Ok(Module {
            loaded,
            context: self.clone(),
        })
    }

    fn load_output(&self, compiled: &Compiled) -> Result<Loaded> {
        // SAFETY: a `Compiled` holds NVRTC's output, whose PTX ends in a NUL. It may have come
        // through the disk cache, whose folder is trusted: see `set_disk_cache`.
        unsafe { self.load_image(&compiled.0.image, Some(compiled)) }
    }

    /// # Safety
    ///
    /// `image` must be a whole binary, or text that ends in a NUL.
    unsafe fn load_image(&self, image: &[u8], origin: Option<&Compiled>) -> Result<Loaded> {
        let mut log = [0u8; 4096];
        let mut options = [
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values: [*mut c_void; 2] = [
            log.as_mut_ptr().cast(),
            ptr::without_provenance_mut(log.len()),
        ];
        let mut raw = ptr::null_mut();
        let image = image.as_ptr().cast();
        // SAFETY: the caller vouches for the image; both arrays have two entries, and the log has
        // the size given.
        let outcome = unsafe {
            call!(
                self.enter()?,
                cuModuleLoadDataEx(
                    &mut raw,
                    image,
                    2,
                    options.as_mut_ptr(),
                    values.as_mut_ptr()
                )
            )
        };
        outcome.map_err(|error| match error.status() {
            Some(status) if REJECTIONS.contains(&status.0) => Error::ModuleRejected {
                status,
                driver: self.driver().version(),
                nvrtc: origin.map(Compiled::nvrtc_version),
                log: text_from(&log),
            },
            _ => error,
        })?;
        Ok(Loaded {
            handle: Handle(raw),
            lowered_names: origin
                .map(|compiled| compiled.0.lowered_names.clone())
                .unwrap_or_default(),
            globals: Mutex::new(()),
            context: self.state().raw.clone(),
        })
    }
}

/// The statuses that are about the code, not about the state of the context.
const REJECTIONS: [CUresult; 7] = [
    CUresult::CUDA_ERROR_INVALID_IMAGE,
    CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU,
    CUresult::CUDA_ERROR_INVALID_PTX,
    CUresult::CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
    CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
    CUresult::CUDA_ERROR_JIT_COMPILATION_DISABLED,
    CUresult::CUDA_ERROR_INVALID_SOURCE,
];

impl Module {
    /// The module's context.
    #[inline]
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The `CUmodule`, valid while this value lives.
    pub fn raw(&self) -> *mut c_void {
        self.loaded.handle.0.cast()
    }

    /// Runs a look-up of `name`, which may be one of the program's name expressions.
    pub(crate) fn look_up(
        &self,
        name: &str,
        find: impl FnOnce(CUmodule, CString) -> Result<()>,
    ) -> Result<()> {
        let symbol = self
            .loaded
            .lowered_names
            .get(name)
            .map_or(name, String::as_str);
        match find(self.loaded.handle.0, c_string("the name", symbol)?) {
            Err(error) if error.is(CUresult::CUDA_ERROR_NOT_FOUND) => {
                Err(Error::NoSuchSymbol(name.to_owned()))
            }
            other => other,
        }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: the cache lets go of a module only when it has no users and no queued launches.
        self.context
            .clean_up(|current| unsafe { call!(current, cuModuleUnload(self.handle.0)) });
    }
}
