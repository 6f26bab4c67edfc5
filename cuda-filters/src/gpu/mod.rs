//! The GPU back end: frames in device memory, and filters that run a plan on them.

mod boxes;
mod filter;
mod frame;
pub(crate) mod kernel;
mod launcher;
mod schedule;
#[cfg(test)]
mod tests;
mod texture;
mod view;

pub use boxes::{BoxFilter, SourceBox};
pub use filter::GpuFilter;
pub use frame::DeviceFrame;
pub use kernel::KernelKind;
pub use view::{DeviceFrameMut, DeviceFrameRef};

thread_local! { pub static KNOBS: std::cell::RefCell<Vec<(String, u32)>> = Default::default(); }
pub fn knob(name: &str, default: u32) -> u32 {
    KNOBS.with_borrow(|k| k.iter().find(|k| k.0 == name).map_or(default, |k| k.1))
}
pub fn debug_recipe(plan: &crate::Plan, frames: usize) -> (String, Option<cuda_core::Program>) {
    let pass = &plan.passes()[0];
    match kernel::Recipe::new(pass, &pass.geometries[0], &kernel::Hardware::H100, frames) {
        None => (
            "portable".into(),
            Some(kernel::portable::Jobs::new(pass, &pass.geometries[0]).program()),
        ),
        Some(r) => (
            format!(
                "tiles {} threads {} smem {} tables {}K {}",
                r.tile_count,
                r.threads,
                r.shared_bytes,
                r.tables.len() >> 10,
                NOTE.take()
            ),
            Some(r.program()),
        ),
    }
}
thread_local! { pub static NOTE: std::cell::RefCell<String> = Default::default(); }
