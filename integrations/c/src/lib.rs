//! libcuframe: the functions of `cuframe.h`, whose comments are copied from this crate.
//!
//! Each checks its pointers, and hands the work to safe code inside [`status::guard`].

mod compositor;
mod converter;
mod deinterlacer;
mod frame;
mod growing;
mod host;
mod options;
mod planes;
mod status;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod warnings;

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

pub use compositor::*;
pub use converter::*;
pub use deinterlacer::*;
pub use frame::*;
pub use options::*;
pub use status::*;

/// The library's version, such as "0.1.0". The text is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn cuframe_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Says what went wrong in the last call that failed on this thread. The text is UTF-8, and lasts
/// until another call fails on this thread. It is never NULL.
#[unsafe(no_mangle)]
pub extern "C" fn cuframe_last_error() -> *const c_char {
    status::last_message()
}

/// Makes a converter for a chain in the syntax of FFmpeg's `-vf`, such as "scale=-2:720,format=nv12".
/// `options` may be NULL. After a failure, `*converter` is NULL.
///
/// It blocks only if it has to open a GPU for CUFRAME_BACKEND_CUDA.
///
/// # Safety
///
/// A context and a stream in `options` must belong together, and stay valid until `cuframe_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuframe_new(
    chain: *const c_char,
    options: *const Options,
    converter: *mut *mut Converter,
) -> Status {
    guard(|| {
        let place = not_null(converter, "the place for the converter")?;
        // SAFETY: the caller vouches for each pointer, and for the handles in the options.
        unsafe {
            place.write(ptr::null_mut());
            let chain = text(chain, "the chain")?.parse()?;
            let options = Options::read(options)?;
            let made = Converter::new(chain, options.site()?, options.listener());
            place.write(Box::into_raw(Box::new(made)));
        }
        Ok(())
    })
}

/// Waits for the converter's stream, if it has one, and frees the converter. NULL is allowed.
///
/// # Safety
///
/// No other thread may be using the converter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuframe_free(converter: *mut Converter) {
    // SAFETY: `cuframe_new` made it, and the caller gives it up.
    unsafe { free(converter) }
}

/// Describes what the converter makes of frames like `source`, whose planes are not needed. It
/// sets all of `output` but `struct_size`, `memory`, `planes` and `pitches`. The range, and the matrix
/// and siting of YUV, are always filled in. `changes` may be NULL, and gets the CUFRAME_CHANGES_ bits.
///
/// A source whose width and height are both 0 stands for frames of any size. Only the format and
/// the colour tags are then described, and a tag that the chain leaves to its default stays unknown.
///
/// It does not block or use the GPU.
///
/// # Safety
///
/// Both frames must be as long as their `struct_size` says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuframe_describe(
    converter: *const Converter,
    source: *const Frame,
    output: *mut Frame,
    changes: *mut u32,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for each pointer.
        unsafe {
            let converter = not_null(converter.cast_mut(), "the converter")?.as_ref();
            let source = Checked::read(source, "the source")?;
            let mut described = growing::read(output, "the output")?;
            let changed = converter.describe(&source, &mut described)?;
            growing::write(output, &described);
            if !changes.is_null() {
                changes.write(changed);
            }
        }
        Ok(())
    })
}

/// Keeps the output as it is from now on, as an encoder needs. Frames like `first` come out in the
/// size and format of `output`, stretched if need be, and in those of its range, matrix and siting
/// that are known. All other frames are converted to match them, with black bars if their shape
/// differs. Neither frame needs planes.
///
/// Stretching changes the samples' shape, and later frames are fitted to those samples. To letterbox
/// every frame with square samples, scale and pad in the chain instead.
///
/// It may wait for the converter's stream. A later call takes the place of an earlier one.
///
/// # Safety
///
/// No other thread may be using the converter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuframe_fix_output(
    converter: *mut Converter,
    first: *const Frame,
    output: *const Frame,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for each pointer, and has the converter alone.
        let (converter, first, output) = unsafe {
            (
                not_null(converter, "the converter")?.as_mut(),
                Checked::read(first, "the first frame")?,
                Checked::read(output, "the output")?,
            )
        };
        converter.fix_output(&first.desc()?, &output.desc()?)
    })
}

/// Filters `source` into `output`, which must have the format and size that `cuframe_describe`
/// gives. The output's crop and tags are not read, and the padding of its rows is not written.
///
/// With two device frames, the work is only queued on the converter's stream. Otherwise this blocks
/// until the host's frames have been read and written. The first frame of a description also
/// blocks while it is planned, and on a GPU perhaps while a kernel compiles.
///
/// # Safety
///
/// Each plane must hold its rows, and the output's must not share memory with any other. A host
/// plane takes up all the memory from its first row to its last, the gaps between rows included.
/// Other work on a device frame must be ordered with the converter's stream, and the frame must
/// last until that stream has done the work.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuframe_run(
    converter: *const Converter,
    source: *const Frame,
    output: *const Frame,
) -> Status {
    // SAFETY: the caller vouches for each pointer, and for the planes.
    guard(|| unsafe {
        let converter = not_null(converter.cast_mut(), "the converter")?.as_ref();
        let source = Checked::read(source, "the source")?;
        converter.run(&source, &Checked::read(output, "the output")?)
    })
}

/// Sets the planes and pitches of a frame whose rows and planes follow each other from `memory`, as
/// in a raw file or a tensor. It goes by the frame's format and size. `bytes` may be NULL, and gets
/// the length of such a frame. To learn only that, pass NULL for `memory`.
///
/// # Safety
///
/// The frame must be as long as its `struct_size` says. The memory is not touched.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuframe_pack(
    frame: *mut Frame,
    memory: *mut c_void,
    bytes: *mut usize,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for both pointers that are followed.
        unsafe {
            let given = Checked::read(frame, "the frame")?;
            let layout = given.layout()?;
            if !memory.is_null() {
                growing::write(frame, &given.frame.packed_at(memory, &layout));
            }
            if !bytes.is_null() {
                bytes.write(layout.packed_bytes());
            }
        }
        Ok(())
    })
}

/// # Safety
///
/// `object` must be null, or come from `Box::into_raw` and have no other user.
unsafe fn free<T>(object: *mut T) {
    if !object.is_null() {
        guard(|| {
            // SAFETY: the caller gives up the box.
            drop(unsafe { Box::from_raw(object) });
            Ok(())
        });
    }
}

/// # Safety
///
/// `pointer` must be null, or a C string that outlives the result.
unsafe fn text<'a>(pointer: *const c_char, role: &str) -> Result<&'a str> {
    let pointer = not_null(pointer.cast_mut(), role)?;
    // SAFETY: the caller vouches for it.
    let text = unsafe { CStr::from_ptr(pointer.as_ptr()) }.to_str();
    text.map_err(|_| Failure::invalid(format!("{role} is not UTF-8")))
}
