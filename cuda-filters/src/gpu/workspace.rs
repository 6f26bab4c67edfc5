//! Scratch memory on a GPU, and running a placement with it.

use cuda_core::{DeviceBuffer, DeviceMut, Overlap, Stream};

use super::job_kernel::JobKernel;
use super::kernel::abi::tiled::FramePair;
use super::placement::Task;
use super::{Gpu, OnStream, Placement};
use crate::{DeviceFrameMut, DeviceFrameRef, Result};

/// The kernels' scratch and the frames between passes. Most plans need none. It serves any
/// placement that it has room for, and a run on another stream waits for the last.
///
/// The buffer is boxed because it has a lock, and the released API has a `GpuFilter` as `Freeze`.
#[derive(Default)]
pub(crate) struct Workspace(Option<Box<DeviceBuffer<u8>>>);

impl Workspace {
    /// Allocates, if the workspace is too small for `placement`. Does not wait for the GPU.
    pub fn make_room(&mut self, gpu: &Gpu, placement: &Placement<Gpu>) -> Result<()> {
        let needed = placement.workspace_bytes();
        if needed > self.0.as_deref().map_or(0, DeviceBuffer::len) {
            self.0 = Some(Box::new(DeviceBuffer::zeroed(gpu.home(), needed)?));
        }
        Ok(())
    }

    /// Does what the first run on `stream` would, that a graph cannot capture.
    pub fn prepare(&mut self, stream: &Stream, placement: &Placement<Gpu>) -> Result<()> {
        placement
            .tables()
            .try_for_each(|tables| tables.view(stream).map(drop))?;
        self.view(stream).map(drop)
    }

    fn view<'a>(&'a mut self, stream: &'a Stream) -> Result<Option<DeviceMut<'a, u8>>> {
        let Some(buffer) = self.0.as_deref_mut() else {
            return Ok(None);
        };
        // The last stream was dropped where it could not be waited for, as during a graph capture.
        // Its work keeps the old memory.
        if let Err(cuda_core::Error::CompletionUnknown) = buffer.view_mut_away(stream) {
            *buffer = DeviceBuffer::zeroed(buffer.home(), buffer.len())?;
        }
        Ok(Some(buffer.view_mut_away(stream)?))
    }

    /// Queues `placement` for each pair of a source and an output. The workspace must have room.
    pub fn run<'a>(
        &mut self,
        stream: &Stream,
        overlap: Overlap,
        (placement, crop_kernels): (&Placement<Gpu>, &[JobKernel<Gpu>]),
        frames: impl IntoIterator<Item = (DeviceFrameRef<'a>, DeviceFrameMut<'a>)>,
    ) -> Result<()> {
        let memory = self.view(stream)?;
        let (address, bytes) = memory
            .as_ref()
            .map_or((0, 0), |memory| (memory.address(), memory.len()));
        assert!(
            bytes >= placement.workspace_bytes(),
            "the workspace was given no room"
        );
        let plan = placement.plan();
        let tasks = frames.into_iter().map(|(source, output)| {
            source.desc().check_against(plan.source(), "source")?;
            output.desc().check_against(plan.output(), "output")?;
            let frames = FramePair {
                source: source.addresses(stream)?,
                output: output.as_ref().addresses(stream)?,
            };
            Ok(Task {
                frames,
                visible: source.desc().crop(),
            })
        });
        // SAFETY: each frame's stream, format and size are checked above, and so is the workspace's
        // size. The borrows of all their views last for the whole of this call.
        let launcher = unsafe { OnStream::new(stream, overlap) };
        placement.run(&launcher, crop_kernels, address, tasks)
    }
}
