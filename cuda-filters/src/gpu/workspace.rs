//! Scratch memory on a GPU, and running a placement with it.

use cuda_core::{DeviceBuffer, DeviceMut, Overlap, Stream};

use super::{Gpu, OnStream, Placement, Task};
use crate::Result;

/// The kernels' scratch and the frames between passes. Most plans need none. It serves any
/// placement that it has room for, and a run on another stream waits for the last.
#[derive(Default)]
pub(crate) struct Workspace(Option<DeviceBuffer<u8>>);

impl Workspace {
    /// Allocates, if the workspace is too small for `placement`. Does not wait for the GPU.
    pub fn make_room(&mut self, gpu: &Gpu, placement: &Placement<Gpu>) -> Result<()> {
        let needed = placement.workspace_bytes();
        if needed > self.0.as_ref().map_or(0, DeviceBuffer::len) {
            self.0 = Some(DeviceBuffer::zeroed(gpu.home(), needed)?);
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
        let Some(buffer) = self.0.as_mut() else {
            return Ok(None);
        };
        // The last stream was dropped where it could not be waited for, as during a graph capture.
        // Its work keeps the old memory.
        if let Err(cuda_core::Error::CompletionUnknown) = buffer.view_mut_away(stream) {
            *buffer = DeviceBuffer::zeroed(buffer.home(), buffer.len())?;
        }
        Ok(Some(buffer.view_mut_away(stream)?))
    }

    /// Queues `placement` for each task. The workspace must have room.
    ///
    /// # Safety
    ///
    /// The tasks' frames have the placement's formats and sizes. They come from views on `stream`
    /// that are alive during the call, and the outputs from mutable ones.
    pub unsafe fn run(
        &mut self,
        stream: &Stream,
        overlap: Overlap,
        placement: &Placement<Gpu>,
        tasks: &[Task],
    ) -> Result<()> {
        let memory = self.view(stream)?;
        let (address, bytes) = memory
            .as_ref()
            .map_or((0, 0), |memory| (memory.address(), memory.len()));
        assert!(
            bytes >= placement.workspace_bytes(),
            "the workspace was given no room"
        );
        // SAFETY: the caller vouches for the frames. The workspace is large enough, and its view
        // lasts for the whole of this call.
        let launcher = unsafe { OnStream::new(stream, overlap) };
        placement.run(&launcher, address, tasks)
    }
}
