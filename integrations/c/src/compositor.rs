//! The compositor's functions, and a layer as C has it.

use std::mem::offset_of;
use std::ptr;

use cuda_filters::Size;

use crate::growing::{self, Growing};
use crate::planes::{Planes, Source};
use crate::warnings::{Listener, Warnings};
use crate::{Checked, Failure, Frame, Options, Result, Site, Status, free, guard, not_null};

/// Puts layers on a canvas. Threads may share it.
pub struct Compositor {
    inner: cuda_filters::Compositor,
    site: Site,
    warnings: Warnings,
}

impl Compositor {
    pub(crate) fn new(site: Site, listener: Option<Listener>) -> Self {
        Self {
            inner: cuda_filters::Compositor::new(),
            site,
            warnings: Warnings::new(listener),
        }
    }
}

/// A picture, and its place on a canvas. It may lie partly or wholly outside.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Layer {
    /// `sizeof(cuframe_layer)`.
    pub struct_size: usize,
    /// The picture is what this frame's crop leaves. Its alpha is straight, unless it is tagged premultiplied.
    pub source: *const Frame,
    /// Where the picture's left edge lies, counted from that of what the canvas's crop leaves.
    pub x: i32,
    /// Its top edge, likewise.
    pub y: i32,
    /// The width that the picture is scaled to, or zero to keep its own.
    pub width: u32,
    /// The height, likewise.
    pub height: u32,
    /// One minus the layer's opacity: 0 leaves the picture's alpha as it is, and 1 hides the picture.
    pub transparency: f64,
}

// SAFETY: it is `repr(C)`, and has only numbers and a raw pointer.
unsafe impl Growing for Layer {
    const LEAST_BYTES: usize = offset_of!(Self, transparency) + size_of::<f64>();
}

impl Layer {
    fn showing<'a>(&self, source: &'a Source<'_>) -> Result<cuda_filters::Layer<'a>> {
        if !(0.0..=1.0).contains(&self.transparency) {
            return Err(Failure::invalid(format!(
                "its transparency is {}, but must be 0 to 1",
                self.transparency
            )));
        }
        let view = source.view()?;
        let visible = view.desc().crop();
        let or_own = |side, own| if side == 0 { own } else { side };
        let width = or_own(self.width, visible.width);
        let height = or_own(self.height, visible.height);
        Ok(cuda_filters::Layer::new(view)
            .at(self.x, self.y)
            .with_size(Size::new(width, height))
            .with_opacity((1.0 - self.transparency) as f32))
    }
}

/// Makes a failure name the layer that it comes from.
fn in_layer(index: usize) -> impl FnOnce(Failure) -> Failure {
    move |failure| Failure {
        message: format!("layer {index}: {}", failure.message),
        ..failure
    }
}

/// Makes a compositor. `options` may be NULL. After a failure, `*compositor` is NULL.
///
/// It blocks only if it has to open a GPU for CUFRAME_BACKEND_CUDA.
///
/// # Safety
///
/// A context and a stream in `options` must belong together, and stay valid until `cuframe_compositor_free`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuframe_compositor_new(
    options: *const Options,
    compositor: *mut *mut Compositor,
) -> Status {
    guard(|| {
        let place = not_null(compositor, "the place for the compositor")?;
        // SAFETY: the caller vouches for each pointer, and for the handles in the options.
        unsafe {
            place.write(ptr::null_mut());
            let options = Options::read(options)?;
            let made = Compositor::new(options.site()?, options.listener());
            place.write(Box::into_raw(Box::new(made)));
        }
        Ok(())
    })
}

/// Waits for the compositor's stream, if it has one, and frees the compositor. NULL is allowed.
///
/// # Safety
///
/// No other thread may be using the compositor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuframe_compositor_free(compositor: *mut Compositor) {
    // SAFETY: `cuframe_compositor_new` made it, and the caller gives it up.
    unsafe { free(compositor) }
}

/// Blends an array of `count` layers onto `canvas`, in place, with the first at the bottom. Each is
/// converted to the canvas's format and colours. Samples that no layer covers are not touched.
///
/// A host canvas is drawn on the CPU before this returns, and takes only host layers. For a device
/// canvas the work is queued on the compositor's stream, and host layers are uploaded first. The
/// first layer of a description may block while a kernel compiles.
///
/// # Safety
///
/// The frames must be as `cuframe_run` needs them, with the canvas as its output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuframe_compositor_run(
    compositor: *const Compositor,
    canvas: *const Frame,
    layers: *const Layer,
    count: usize,
) -> Status {
    // SAFETY: the caller vouches for each pointer, and for the planes.
    guard(|| unsafe {
        let Compositor {
            inner,
            site,
            warnings,
        } = not_null(compositor.cast_mut(), "the compositor")?.as_ref();
        let canvas = Checked::read(canvas, "the canvas")?;
        let canvas = Planes::new(site, &canvas, &canvas.desc()?)?;
        let layers = growing::read_array(layers, count, "a layer")?;
        let mut sources = Vec::with_capacity(layers.len());
        for (index, layer) in layers.iter().enumerate() {
            let source = Checked::read(layer.source, "its source");
            let source = source.and_then(|source| Source::new(site, &source));
            sources.push(source.map_err(in_layer(index))?);
        }
        canvas.write(&sources, |canvas| {
            let pairs = layers.iter().zip(&sources).enumerate();
            let shown = pairs
                .map(|(index, (layer, source))| layer.showing(source).map_err(in_layer(index)));
            Ok(inner.run(canvas, &shown.collect::<Result<Vec<_>>>()?)?)
        })?;
        warnings.check_compiler(|| inner.missing_compiler());
        Ok(())
    })
}
