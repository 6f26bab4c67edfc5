//! What a converter keeps for one context.

use std::sync::Arc;

use cuda_core::{Context, Overlap, Stream};

use super::{KEPT_PLACEMENTS, KEPT_WORKSPACES};
use crate::cache::Cache;
use crate::gpu::{Choice, Gpu, Placement, Workspace};
use crate::{Chain, DeviceFrameMut, DeviceFrameRef, FrameDesc, Rect, Result};

/// Moving a crop by a multiple of this changes nothing in its plan. It keeps every chroma sample
/// and both fields where they were.
const CROP_PERIOD: u32 = 4;

pub(super) struct OnGpu {
    pub gpu: Gpu,
    /// Placements with tables, each for frames of just one description.
    tuned: Cache<FrameDesc, Arc<Placement<Gpu>>>,
    /// Those without. They are kept apart, so that a zooming crop does not push out the others.
    table_free: Cache<FrameDesc, Arc<Placement<Gpu>>>,
    /// By the handle of the stream that last used each.
    workspaces: Cache<usize, Workspace>,
    /// For callers whose frames are both on the host.
    streams: Cache<(), Stream>,
}

impl OnGpu {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            gpu: Gpu::new(context)?,
            tuned: Cache::new(KEPT_PLACEMENTS),
            table_free: Cache::new(KEPT_PLACEMENTS),
            workspaces: Cache::new(KEPT_WORKSPACES),
            streams: Cache::new(KEPT_WORKSPACES),
        })
    }

    /// The fastest placement for frames of just this description.
    pub fn tuned(&self, chain: &Chain, source: &FrameDesc) -> Result<Arc<Placement<Gpu>>> {
        self.tuned
            .get_or_make(source, || self.place(chain, source, Choice::Fastest(1)))
    }

    /// The placement for a frame. Tables take most of a millisecond to make, so they are made only
    /// for descriptions that are likely to come again. A crop rectangle in the top left corner hides
    /// a decoder's padding, and stays. Any other may well move.
    pub fn placement(
        &self,
        chain: &Chain,
        source: &FrameDesc,
        has_varied_sizes: bool,
    ) -> Result<Arc<Placement<Gpu>>> {
        let crop = source.crop();
        if !has_varied_sizes && crop.corner() == [0, 0] {
            return self.tuned(chain, source);
        }
        if let Some(prepared) = self.tuned.get(source) {
            return Ok(prepared);
        }
        let [x, y] = crop.corner().map(|place| place % CROP_PERIOD);
        let near_corner = source.with_crop(Rect { x, y, ..crop })?;
        self.table_free.get_or_make(&near_corner, || {
            self.place(chain, &near_corner, Choice::TableFree)
        })
    }

    fn place(
        &self,
        chain: &Chain,
        source: &FrameDesc,
        choice: Choice,
    ) -> Result<Arc<Placement<Gpu>>> {
        Placement::new(&self.gpu, &chain.plan(source)?, choice).map(Arc::new)
    }

    pub fn prepare(&self, stream: &Stream, placement: &Placement<Gpu>) -> Result<()> {
        self.with_workspace(stream, placement, |workspace| {
            workspace.prepare(stream, placement)
        })
    }

    /// Queues a placement that [`Self::placement`] gave for `source`.
    pub fn run(
        &self,
        placement: &Placement<Gpu>,
        overlap: Overlap,
        source: DeviceFrameRef<'_>,
        mut output: DeviceFrameMut<'_>,
    ) -> Result<()> {
        let stream = source.stream();
        self.with_workspace(stream, placement, |workspace| {
            workspace.run(
                stream,
                overlap,
                (placement, &[]),
                [(source, output.reborrow())],
            )
        })
    }

    /// Lends `work` a stream that no other thread is using.
    pub fn with_own_stream(&self, work: impl FnOnce(&Stream) -> Result<()>) -> Result<()> {
        let stream = self
            .streams
            .take(&())
            .map_or_else(|| Stream::new(self.gpu.home().context()), Ok)?;
        let outcome = work(&stream);
        self.streams.put((), stream);
        outcome
    }

    fn with_workspace(
        &self,
        stream: &Stream,
        placement: &Placement<Gpu>,
        work: impl FnOnce(&mut Workspace) -> Result<()>,
    ) -> Result<()> {
        if placement.workspace_bytes() == 0 {
            return work(&mut Workspace::default());
        }
        let key = stream.raw().addr();
        let mut workspace = self.workspaces.take(&key).unwrap_or_default();
        let outcome = workspace
            .make_room(&self.gpu, placement)
            .and_then(|()| work(&mut workspace));
        self.workspaces.put(key, workspace);
        outcome
    }
}
