//! The deinterlacer's functions.

use std::ptr;

use cuda_filters::Field;

use crate::planes::{Planes, Source};
use crate::{Checked, Failure, Frame, Options, Site, Status, free, guard, not_null};

/// The earlier field of a frame. In a frame that is tagged progressive, it is the one with row 0.
pub const CUFRAME_FIELD_FIRST: u32 = 0;
/// The later field of a frame.
pub const CUFRAME_FIELD_SECOND: u32 = 1;

/// Makes a whole frame of a field and its neighbours in time. It keeps no frames. Threads may share it.
pub struct Deinterlacer {
    inner: cuda_filters::Deinterlacer,
    site: Site,
}

impl Deinterlacer {
    pub(crate) fn new(site: Site) -> Self {
        Self {
            inner: cuda_filters::Deinterlacer::new(),
            site,
        }
    }
}

/// Makes a deinterlacer. `options` may be NULL. After a failure, `*deinterlacer` is NULL.
///
/// It blocks only if it has to open a GPU for CUFRAME_BACKEND_CUDA.
///
/// # Safety
///
/// A context and a stream in `options` must belong together, and stay valid until `cuframe_deinterlacer_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuframe_deinterlacer_new(
    options: *const Options,
    deinterlacer: *mut *mut Deinterlacer,
) -> Status {
    guard(|| {
        let place = not_null(deinterlacer, "the place for the deinterlacer")?;
        // SAFETY: the caller vouches for each pointer, and for the handles in the options.
        unsafe {
            place.write(ptr::null_mut());
            let made = Deinterlacer::new(Options::read(options)?.site()?);
            place.write(Box::into_raw(Box::new(made)));
        }
        Ok(())
    })
}

/// Waits for the deinterlacer's stream, if it has one, and frees the deinterlacer. NULL is allowed.
///
/// # Safety
///
/// No other thread may be using the deinterlacer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuframe_deinterlacer_free(deinterlacer: *mut Deinterlacer) {
    // SAFETY: `cuframe_deinterlacer_new` made it, and the caller gives it up.
    unsafe { free(deinterlacer) }
}

/// Writes the progressive frame for one field of `current`. `field` is a CUFRAME_FIELD_ value, and the
/// `fields` of `current` says which rows that is. `previous` and `next` are the frames on either side
/// of `current`, or NULL where there is none.
///
/// All frames must have one size and one format, of integer samples that fill 8 or 16 bits of memory.
/// The whole stored frame is written, whatever its crop. Host frames are done on the CPU before this
/// returns. For device frames the work is only queued on the deinterlacer's stream. The two cannot be mixed.
///
/// # Safety
///
/// The frames must be as `cuframe_run` needs them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuframe_deinterlacer_run(
    deinterlacer: *const Deinterlacer,
    previous: *const Frame,
    current: *const Frame,
    next: *const Frame,
    field: u32,
    output: *const Frame,
) -> Status {
    // SAFETY: the caller vouches for each pointer, and for the planes.
    guard(|| unsafe {
        let Deinterlacer { inner, site } =
            not_null(deinterlacer.cast_mut(), "the deinterlacer")?.as_ref();
        let field = match field {
            CUFRAME_FIELD_FIRST => Field::First,
            CUFRAME_FIELD_SECOND => Field::Second,
            _ => {
                let message = format!("the field is {field}, but must be 0 or 1");
                return Err(Failure::invalid(message));
            }
        };
        let source = |frame, role| Source::new(site, &Checked::read(frame, role)?);
        let neighbour = |frame: *const Frame, role| (!frame.is_null()).then(|| source(frame, role));
        let previous = neighbour(previous, "the previous frame").transpose()?;
        let current = source(current, "the current frame")?;
        let next = neighbour(next, "the next frame").transpose()?;
        let output = Checked::read(output, "the output")?;
        let output = Planes::new(site, &output, &output.layout()?)?;
        output.write(previous.iter().chain([&current]).chain(&next), |output| {
            let previous = previous.as_ref().map(Source::view).transpose()?;
            let next = next.as_ref().map(Source::view).transpose()?;
            Ok(inner.run(previous, current.view()?, next, field, output)?)
        })
    })
}
