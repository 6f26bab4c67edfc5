//! Many rectangles, new on every call, into one batch for a model.

use std::fmt;

use cuda_core::{Context, DeviceMut, Pod, Stream};

use super::kernel::abi::FramePair;
use super::launcher::{InContext, Loaded, OnStream};
use super::schedule::{Choice, Schedule, Task, Window};
use crate::{DeviceFrameMut, DeviceFrameRef, Error, Plan, Rect, Result};

/// A rectangle in one of the frames given to [`BoxFilter::run`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceBox {
    /// The frame's index.
    pub frame: usize,
    /// The rectangle, in the stored frame. It must lie inside the frame's crop rectangle.
    pub rect: Rect,
}

impl SourceBox {
    /// The box `rect` in the frame of index `frame`.
    pub const fn new(frame: usize, rect: Rect) -> Self {
        Self { frame, rect }
    }
}

/// Runs a plan on boxes: each takes the place of the picture that the plan scales, and is
/// antialiased by its own ratio. Weights are worked out on the GPU, so boxes cost nothing to change.
/// It may move between threads and streams.
pub struct BoxFilter {
    schedule: Schedule<Loaded>,
}

impl BoxFilter {
    /// Compiles the kernel for `plan`, which must have one pass. Blocks. Without NVRTC it takes a
    /// slower kernel, with the same results.
    pub fn new(context: &Context, plan: &Plan) -> Result<Self> {
        if plan.pass_count() > 1 {
            return Err(Error::BoxesNeedOnePass(plan.pass_count()));
        }
        let stream = Stream::new(context)?;
        Ok(Self {
            schedule: Schedule::new(plan, Choice::Portable, &mut InContext::new(&stream, true))?,
        })
    }

    /// The plan that it runs.
    pub fn plan(&self) -> &Plan {
        self.schedule.plan()
    }

    /// Queues the boxes, 64 to a launch. It does not allocate, compile or wait.
    ///
    /// Box `n` becomes the `n`th packed frame in `tensor`, which for `rgbpf16` and `rgbpf32` makes
    /// an NCHW batch. The rest of `tensor` is left as it is. If any box is refused, as one that
    /// overhangs its picture is, nothing is queued.
    pub fn run<T: Pod>(
        &mut self,
        stream: &Stream,
        sources: &[DeviceFrameRef<'_>],
        boxes: &[SourceBox],
        tensor: DeviceMut<'_, T>,
    ) -> Result<()> {
        let (planned_source, planned_output) = (*self.plan().source(), *self.plan().output());
        let (tensor, slot_bytes) = (tensor.into_bytes(), planned_output.packed_bytes());
        if tensor.len() / slot_bytes < boxes.len() {
            return Err(Error::TensorTooSmall {
                given: tensor.len(),
                boxes: boxes.len(),
                each: slot_bytes,
            });
        }
        if boxes.is_empty() {
            return Ok(());
        }
        // Boxes mostly come frame by frame, so the last one's addresses are kept.
        let mut last = None;
        let mut addresses_of = |frame: usize| match last {
            Some((known, addresses)) if known == frame => Ok(addresses),
            _ => sources[frame]
                .addresses(stream, &planned_source, "source")
                .inspect(|&addresses| last = Some((frame, addresses))),
        };
        for (index, &SourceBox { frame, rect }) in boxes.iter().enumerate() {
            let source = sources.get(frame).ok_or(Error::BoxFrame {
                index,
                frame,
                frames: sources.len(),
            })?;
            addresses_of(frame)?;
            if !source.desc().crop().contains(rect) {
                return Err(Error::BoxOutside {
                    index,
                    rect,
                    picture: source.desc().crop(),
                });
            }
            for geometry in &self.plan().passes()[0].geometries {
                geometry.reading(rect)?;
            }
        }
        let first_slot = DeviceFrameMut::from_packed(&planned_output, tensor.slice(..slot_bytes)?)?;
        let first_slot = first_slot
            .as_ref()
            .addresses(stream, &planned_output, "tensor")?;
        let tasks = boxes
            .iter()
            .enumerate()
            .map(|(index, &SourceBox { frame, rect })| {
                let frames = FramePair {
                    source: addresses_of(frame)?,
                    output: first_slot.shifted((index * slot_bytes) as u64),
                };
                Ok(Task {
                    frames,
                    window: Window::Exactly(rect),
                })
            });
        // SAFETY: `addresses` checks each frame's stream, format and size, and the slots are
        // disjoint parts of `tensor`. It and `sources` are borrowed for all of this call.
        let launcher = unsafe { OnStream::new(stream) };
        self.schedule.run(&launcher, tasks, &[])
    }
}

impl fmt::Debug for BoxFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoxFilter")
            .field("output", self.plan().output())
            .finish_non_exhaustive()
    }
}
