//! What a converter keeps for one context.

use std::ptr;
use std::sync::Arc;

use cuda_core::{Context, Overlap, Stream};

use super::{KEPT_PLACEMENTS, KEPT_WORKSPACES};
use crate::cache::Cache;
use crate::gpu::{Choice, Gpu, Placement, Workspace};
use crate::{Chain, DeviceFrameMut, DeviceFrameRef, FrameDesc, Rect, Result, Size};

/// Moving a crop by a multiple of this changes nothing in its plan. It keeps every chroma sample
/// and both fields where they were.
const CROP_PERIOD: u32 = 4;

/// A decoder pads a picture to whole coding blocks, and the largest of those has this side.
const LARGEST_CODING_BLOCK: u32 = 128;

pub(super) struct OnGpu {
    pub gpu: Gpu,
    /// The placements that were prepared. They are never dropped, since a captured graph may hold
    /// the addresses of their tables.
    prepared: Cache<FrameDesc, Arc<Placement<Gpu>>>,
    /// For the same reason, each has a workspace of its own on each stream that it was prepared for.
    prepared_workspaces: Cache<WorkspaceKey, Workspace>,
    /// The first crop rectangle that was seen in frames of each size.
    first_crops: Cache<Size, Rect>,
    /// Other placements with tables, each for frames of just one description.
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
            prepared: Cache::unbounded(),
            prepared_workspaces: Cache::unbounded(),
            first_crops: Cache::new(KEPT_PLACEMENTS),
            tuned: Cache::new(KEPT_PLACEMENTS),
            table_free: Cache::new(KEPT_PLACEMENTS),
            workspaces: Cache::new(KEPT_WORKSPACES),
            streams: Cache::new(KEPT_WORKSPACES),
        })
    }

    /// The fastest placement for frames of just this description, which is kept from now on.
    pub fn prepared(&self, chain: &Chain, source: &FrameDesc) -> Result<Arc<Placement<Gpu>>> {
        self.prepared.get_or_make(source, || {
            let tuned = self.tuned.take(source);
            tuned.map_or_else(|| self.place(chain, source, Choice::Fastest(1)), Ok)
        })
    }

    /// The placement for a frame. Tables take most of a millisecond to make, so they are made only
    /// for descriptions that are likely to come again.
    pub fn placement(
        &self,
        chain: &Chain,
        source: &FrameDesc,
        has_varied_sizes: bool,
    ) -> Result<Arc<Placement<Gpu>>> {
        if let Some(prepared) = self.prepared.get(source) {
            return Ok(prepared);
        }
        if !has_varied_sizes && self.is_steady(source)? {
            return self
                .tuned
                .get_or_make(source, || self.place(chain, source, Choice::Fastest(1)));
        }
        let moved = near_corner(source)?;
        self.table_free
            .get_or_make(&moved, || self.place(chain, &moved, Choice::TableFree))
    }

    /// Whether the crop rectangle is likely to stay. One that moves or zooms may pass through the
    /// shape of a decoder's padding, but then it is not the first in frames of its size.
    fn is_steady(&self, source: &FrameDesc) -> Result<bool> {
        let (size, crop) = (source.size(), source.crop());
        if crop.size() == size {
            return Ok(true);
        }
        let first = self.first_crops.get_or_make(&size, || Ok(crop))?;
        Ok(crop == first && hides_only_padding(source))
    }

    fn place(
        &self,
        chain: &Chain,
        source: &FrameDesc,
        choice: Choice,
    ) -> Result<Arc<Placement<Gpu>>> {
        Placement::new(&self.gpu, &chain.plan(source)?, choice).map(Arc::new)
    }

    /// Gets a placement that [`Self::prepared`] gave ready for `stream`.
    pub fn prepare(&self, stream: &Stream, placement: &Placement<Gpu>) -> Result<()> {
        let key = WorkspaceKey::new(stream, placement);
        let mut workspace = self.prepared_workspaces.take(&key).unwrap_or_default();
        workspace.make_room(&self.gpu, placement)?;
        let outcome = workspace.prepare(stream, placement);
        if placement.workspace_bytes() > 0 {
            self.prepared_workspaces.put(key, workspace);
        }
        outcome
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
        let key = WorkspaceKey::new(stream, placement);
        if let Some(mut workspace) = self.prepared_workspaces.take(&key) {
            let outcome = work(&mut workspace);
            self.prepared_workspaces.put(key, workspace);
            return outcome;
        }
        let mut workspace = self.workspaces.take(&key.stream).unwrap_or_default();
        let outcome = workspace
            .make_room(&self.gpu, placement)
            .and_then(|()| work(&mut workspace));
        self.workspaces.put(key.stream, workspace);
        outcome
    }
}

/// The addresses of a stream and a placement. No other placement ever gets a prepared one's address.
#[derive(PartialEq)]
struct WorkspaceKey {
    stream: usize,
    placement: usize,
}

impl WorkspaceKey {
    fn new(stream: &Stream, placement: &Placement<Gpu>) -> Self {
        Self {
            stream: stream.raw().addr(),
            placement: ptr::from_ref(placement).addr(),
        }
    }
}

/// Whether the crop rectangle may be there just to hide a decoder's padding, as when 1080 rows are
/// coded as 1088.
fn hides_only_padding(source: &FrameDesc) -> bool {
    let crop = source.crop();
    let (stored, visible) = (source.size().sides(), crop.size().sides());
    crop.corner() == [0, 0] && (0..2).all(|d| stored[d] - visible[d] < LARGEST_CODING_BLOCK)
}

/// `source` with its crop rectangle as near to the corner as it can be with the same plan.
pub(super) fn near_corner(source: &FrameDesc) -> Result<FrameDesc> {
    let crop = source.crop();
    let [x, y] = crop.corner().map(|place| place % CROP_PERIOD);
    source.with_crop(Rect { x, y, ..crop })
}
