//! Many rectangles, new on every call, into one batch for a model.

use std::fmt;

use cuda_core::{Context, DeviceMut, Overlap, Pod, Stream};

use super::job_kernel::{Job, JobKernel};
use super::kernel::LARGE_PARAMS_BYTES;
use super::slots::first_slot;
use super::{Gpu, OnStream};
use crate::{DeviceFrameRef, KernelKind, Plan, Result, SourceBox};

/// Runs a plan on boxes: each takes the place of the picture that the plan scales, and is
/// antialiased by its own ratio. Weights are worked out on the GPU, so boxes cost nothing to change.
/// It may move between threads and streams.
///
/// [`CpuFilter::run_boxes`](crate::CpuFilter::run_boxes) is its twin on the CPU. A
/// [`RegionFilter`](crate::RegionFilter) also takes sources of different sizes, fractional edges,
/// and lists in device memory.
pub struct BoxFilter {
    plan: Plan,
    context: Context,
    /// For the frame, or for each field.
    kernels: Vec<JobKernel<Gpu>>,
    overlap: Overlap,
    missing_compiler: Option<cuda_core::Error>,
}

impl BoxFilter {
    /// Compiles the kernel for `plan`, which must have one pass. Blocks. Without NVRTC it takes a
    /// slower kernel, with the same results.
    pub fn new(context: &Context, plan: &Plan) -> Result<Self> {
        let (pass, gpu) = (plan.only_pass()?, Gpu::new(context)?);
        let kernel = |geometry| JobKernel::fastest(&gpu, pass, geometry, gpu.list_bytes());
        Ok(Self {
            plan: plan.clone(),
            context: context.clone(),
            kernels: pass.geometries.iter().map(kernel).collect::<Result<_>>()?,
            overlap: Overlap::Programmatic,
            missing_compiler: gpu.missing_compiler().cloned(),
        })
    }

    /// As [`GpuFilter::with_overlap`](crate::GpuFilter::with_overlap).
    #[must_use]
    pub fn with_overlap(self, overlap: Overlap) -> Self {
        Self { overlap, ..self }
    }

    /// The plan that it runs.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The kernel that makes the boxes.
    pub fn kernel(&self) -> KernelKind {
        self.kernels[0].kind()
    }

    /// Why the embedded portable kernel stands in for a faster one: NVRTC is missing, or does not
    /// know the GPU. The results are as right.
    pub fn missing_compiler(&self) -> Option<&cuda_core::Error> {
        self.missing_compiler.as_ref()
    }

    /// Gets ready for a graph capture on `stream`. The filter has no memory of its own, so this
    /// only checks that the stream is of its context.
    pub fn prepare(&mut self, stream: &Stream) -> Result<()> {
        if *stream.context() != self.context {
            return Err(cuda_core::Error::WrongContext.into());
        }
        Ok(())
    }

    /// Queues the boxes, hundreds to a launch. It does not allocate, compile or wait.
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
        let (plan, pass) = (&self.plan, &self.plan.passes()[0]);
        let Some(first_slot) = first_slot(stream, plan.output(), boxes.len(), tensor)? else {
            return Ok(());
        };
        plan.check_boxes(boxes, sources.len(), |frame| {
            sources[frame]
                .addresses(stream)
                .map(|_| *sources[frame].desc())
        })?;
        // SAFETY: each frame's stream, format and size are checked above, and the slots are disjoint
        // parts of `tensor`. It and `sources` are borrowed for all of this call.
        let launcher = unsafe { OnStream::new(stream, self.overlap) };
        let slot_bytes = plan.output().packed_bytes() as u64;
        for (geometry, kernel) in pass.geometries.iter().zip(&self.kernels) {
            let jobs = boxes
                .iter()
                .zip(0..)
                .map(|(&SourceBox { frame, rect }, slot)| {
                    Ok(Job {
                        geometry: geometry.reading(rect)?,
                        source: sources[frame].addresses(stream)?,
                        picture: sources[frame].desc().crop(),
                        output: first_slot.shifted(slot * slot_bytes),
                    })
                });
            kernel.run::<LARGE_PARAMS_BYTES>(&launcher, jobs)?;
        }
        Ok(())
    }
}

impl fmt::Debug for BoxFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoxFilter")
            .field("output", self.plan().output())
            .finish_non_exhaustive()
    }
}
