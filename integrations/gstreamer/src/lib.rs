//! The GStreamer plugin `cuframe`, whose one element stands in for `cudaconvertscale` on CUDA memory
//! and for `videoconvertscale` on system memory. It negotiates, and a `Converter` makes the pixels.

mod conversion;
mod cuda;
mod describe;
mod element;
mod formats;
mod frame;
mod metas;
mod negotiate;
mod pools;
mod settings;
mod shape;

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use gst::glib;
use gst::prelude::*;

static LOG: LazyLock<gst::DebugCategory> = LazyLock::new(|| {
    let description = Some("Scales, turns, converts and tone maps video");
    gst::DebugCategory::new("cuframe", gst::DebugColorFlags::empty(), description)
});

fn register(plugin: &gst::Plugin) -> Result<(), glib::BoolError> {
    cuda_core::set_user_disk_cache();
    let element = element::Cuframe::static_type();
    gst::Element::register(Some(plugin), "cuframe", gst::Rank::NONE, element)
}

/// The functions by which GStreamer finds the plugin.
mod entry {
    use super::register;

    // GStreamer takes the licence from a fixed list, in which this is the name of MIT.
    gst::plugin_define!(
        cuframe,
        env!("CARGO_PKG_DESCRIPTION"),
        register,
        env!("CARGO_PKG_VERSION"),
        "MIT/X11",
        env!("CARGO_PKG_NAME"),
        "cuframe",
        "Unknown package origin"
    );
}

/// After a panic the element refuses all further work, so a poisoned lock is only cleaned up after.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
