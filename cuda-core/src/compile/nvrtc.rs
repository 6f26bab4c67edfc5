//! The compiler itself.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::path::Path;
use std::sync::OnceLock;
use std::{fmt, ptr};

use nvrtc_sys::{Library, nvrtcProgram, nvrtcResult};

use super::compiled::Output;
use crate::driver::text_from;
use crate::error::{c_string, require};
use crate::{Compiled, ComputeCapability, Driver, Error, Program, Result, Target, Version};

/// The number of threads is fixed, so that the code does not depend on the machine that compiled it.
const SPLIT_OPTION: &CStr = c"--split-compile=4";

/// NVRTC 12.4 takes that option too, but logs an error.
const SPLITS_SINCE: (u32, u32) = (12, 6);

/// Calls an NVRTC function and gives its status, or returns an error if the symbol is missing.
macro_rules! status_of {
    ($library:expr, $name:ident($($argument:expr),*)) => {
        match $library.functions.$name {
            Ok(function) => function($($argument),*),
            Err(_) => return Err(Error::Unsupported { symbol: stringify!($name) }),
        }
    };
}

/// As `status_of`, and returns an error unless the call succeeds.
macro_rules! run {
    ($library:expr, $name:ident($($argument:expr),*)) => {
        match status_of!($library, $name($($argument),*)) {
            nvrtcResult::NVRTC_SUCCESS => {}
            status => return Err(failure(stringify!($name), status, "")),
        }
    };
}

fn failure(call: &'static str, status: nvrtcResult, log: &str) -> Error {
    let text = format!(
        "{} ({})\n{log}",
        status.name().unwrap_or("status"),
        status.0
    );
    Error::Nvrtc {
        call,
        status: text.trim_end().to_owned(),
    }
}

/// NVIDIA's run-time compiler. It is never unloaded, and threads may share it.
#[derive(Clone)]
pub struct Nvrtc {
    library: &'static Library,
    version: Version,
    architectures: Vec<ComputeCapability>,
}

impl Nvrtc {
    /// Finds and loads NVRTC, preferring the driver's major version. The first call takes up to a
    /// few tenths of a second, and its outcome is kept for the life of the process.
    pub fn load() -> Result<Self> {
        static LOADED: OnceLock<Result<Nvrtc>> = OnceLock::new();
        let find = || {
            let major = Driver::installed_version().map(|version| version.major);
            Self::new(nvrtc_sys::find(major).map_err(Error::NvrtcUnavailable)?)
        };
        LOADED.get_or_init(find).clone()
    }

    /// Whether [`load`](Self::load) succeeds.
    pub fn is_available() -> bool {
        Self::load().is_ok()
    }

    /// Loads the NVRTC library at `path`.
    ///
    /// # Safety
    ///
    /// Loading runs the library's code, and the library must behave as `nvrtc.h` declares.
    pub unsafe fn load_from(path: impl AsRef<Path>) -> Result<Self> {
        // SAFETY: the caller vouches for the library.
        Self::new(unsafe { nvrtc_sys::load_from(path.as_ref()) }.map_err(Error::NvrtcUnavailable)?)
    }

    fn new(library: &'static Library) -> Result<Self> {
        let mut major = 0;
        let mut minor = 0;
        let mut count = 0;
        // SAFETY: the pointers are to locals, and the list has the length that NVRTC gave.
        let numbers = unsafe {
            run!(library, nvrtcVersion(&mut major, &mut minor));
            run!(library, nvrtcGetNumSupportedArchs(&mut count));
            let mut numbers = vec![0; count as usize];
            run!(library, nvrtcGetSupportedArchs(numbers.as_mut_ptr()));
            numbers
        };
        Ok(Self {
            library,
            version: Version {
                major: major as u32,
                minor: minor as u32,
            },
            architectures: numbers
                .iter()
                .map(|&n| ComputeCapability::from_number(n as u32))
                .collect(),
        })
    }

    /// The compiler's version.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The file that it was loaded from.
    pub fn path(&self) -> &'static Path {
        &self.library.path
    }

    /// The architectures that it compiles for, oldest first.
    pub fn architectures(&self) -> &[ComputeCapability] {
        &self.architectures
    }

    /// The best target for a GPU: a cubin, or PTX for the newest architecture before one that this
    /// compiler does not know.
    pub fn target_for(&self, gpu: ComputeCapability) -> Result<Target> {
        match self
            .architectures
            .iter()
            .filter(|&&known| known <= gpu)
            .max()
        {
            Some(&known) if known == gpu => Ok(Target::Cubin(gpu)),
            Some(&older) => Ok(Target::Ptx(older)),
            None => Err(self.unsupported(gpu)),
        }
    }

    /// Compiles `program`, with no cache. Blocks.
    pub fn compile(&self, program: &Program, target: Target) -> Result<Compiled> {
        if !self.architectures.contains(&target.capability()) {
            return Err(self.unsupported(target.capability()));
        }
        let mut options = c_strings("an option", &program.options)?;
        let architecture = format!("--gpu-architecture={target}");
        options.push(c_string("the target", &architecture)?);
        if program.is_split && (self.version.major, self.version.minor) >= SPLITS_SINCE {
            options.push(SPLIT_OPTION.into());
        }
        let compilation = Compilation::new(self.library, program)?;
        let log = compilation.compile(program, &options)?;
        Ok(Compiled(Output {
            image: compilation.image(target)?,
            lowered_names: compilation.lowered_names()?,
            target,
            log,
            nvrtc_version: self.version,
        }))
    }

    fn unsupported(&self, wanted: ComputeCapability) -> Error {
        Error::UnsupportedArchitecture {
            wanted,
            nvrtc: self.version,
            known: self.architectures.clone(),
        }
    }
}

impl fmt::Debug for Nvrtc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Nvrtc({} at {})", self.version, self.path().display())
    }
}

/// An `nvrtcProgram`, from creation to destruction.
struct Compilation {
    library: &'static Library,
    raw: nvrtcProgram,
    name_expressions: Vec<CString>,
}

impl Compilation {
    fn new(library: &'static Library, program: &Program) -> Result<Self> {
        let name = c_string("the program's name", &program.name)?;
        let source = c_string("the source", &program.source)?;
        let header_names = c_strings(
            "a header's name",
            program.headers.iter().map(|header| &header.0),
        )?;
        // NVRTC would say only "invalid input".
        for (index, header) in header_names.iter().enumerate() {
            require!(
                !header_names[..index].contains(header),
                "{} has two headers named `{}`",
                program.name,
                header.to_string_lossy()
            );
        }
        let headers = c_strings("a header", program.headers.iter().map(|header| &header.1))?;
        let name_expressions = c_strings("a name expression", &program.name_expressions)?;
        let names = pointers(&header_names);
        let texts = pointers(&headers);
        let count = headers.len() as i32;
        let mut raw = ptr::null_mut();
        // SAFETY: all are C strings that outlive the call, and both arrays have `count` entries.
        unsafe {
            run!(
                library,
                nvrtcCreateProgram(
                    &mut raw,
                    source.as_ptr(),
                    name.as_ptr(),
                    count,
                    texts.as_ptr(),
                    names.as_ptr()
                )
            );
        }
        let compilation = Self {
            library,
            raw,
            name_expressions,
        };
        for expression in &compilation.name_expressions {
            // SAFETY: the program is alive, and the expression is a C string.
            unsafe { run!(library, nvrtcAddNameExpression(raw, expression.as_ptr())) };
        }
        Ok(compilation)
    }

    /// Returns the log.
    fn compile(&self, program: &Program, options: &[CString]) -> Result<String> {
        let options = pointers(options);
        let mut size = 0;
        // SAFETY: the program is alive, the options are C strings, and the log's buffer has the
        // size that NVRTC gave.
        let (status, log) = unsafe {
            let status = status_of!(
                self.library,
                nvrtcCompileProgram(self.raw, options.len() as i32, options.as_ptr())
            );
            run!(self.library, nvrtcGetProgramLogSize(self.raw, &mut size));
            let mut log = vec![0u8; size.max(1)];
            run!(
                self.library,
                nvrtcGetProgramLog(self.raw, log.as_mut_ptr().cast())
            );
            (status, text_from(&log))
        };
        match status {
            nvrtcResult::NVRTC_SUCCESS => Ok(log),
            nvrtcResult::NVRTC_ERROR_COMPILATION
            | nvrtcResult::NVRTC_ERROR_INVALID_OPTION
            | nvrtcResult::NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID => Err(Error::Compile {
                name: program.name().to_owned(),
                log,
            }),
            _ => Err(failure("nvrtcCompileProgram", status, &log)),
        }
    }

    fn image(&self, target: Target) -> Result<Vec<u8>> {
        let mut size = 0;
        let mut image = Vec::new();
        // SAFETY: the program is alive, and the buffer has the size that NVRTC gave.
        unsafe {
            if let Target::Ptx(_) = target {
                run!(self.library, nvrtcGetPTXSize(self.raw, &mut size));
                image.resize(size, 0u8);
                run!(
                    self.library,
                    nvrtcGetPTX(self.raw, image.as_mut_ptr().cast())
                );
            } else {
                run!(self.library, nvrtcGetCUBINSize(self.raw, &mut size));
                image.resize(size, 0u8);
                run!(
                    self.library,
                    nvrtcGetCUBIN(self.raw, image.as_mut_ptr().cast())
                );
            }
        }
        // An option such as -dlto makes NVRTC succeed with some other kind of output.
        require!(size > 1, "the program's options leave no code for {target}");
        Ok(image)
    }

    fn lowered_names(&self) -> Result<BTreeMap<String, String>> {
        let text = |name: &CStr| name.to_string_lossy().into_owned();
        let mut names = BTreeMap::new();
        for expression in &self.name_expressions {
            let mut lowered = ptr::null();
            // SAFETY: the program is alive, and on success `lowered` is a C string that it owns.
            unsafe {
                run!(
                    self.library,
                    nvrtcGetLoweredName(self.raw, expression.as_ptr(), &mut lowered)
                );
                names.insert(text(expression), text(CStr::from_ptr(lowered)));
            }
        }
        Ok(names)
    }
}

impl Drop for Compilation {
    fn drop(&mut self) {
        if let Ok(destroy) = self.library.functions.nvrtcDestroyProgram {
            // SAFETY: this is the program's last use. The call fails only for an invalid one.
            unsafe { destroy(&mut self.raw) };
        }
    }
}

fn c_strings(what: &str, texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<CString>> {
    texts
        .into_iter()
        .map(|text| c_string(what, text.as_ref()))
        .collect()
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).collect()
}
