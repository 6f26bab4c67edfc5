//! Clips of videos into a model's batch. Each frame is filtered into its slots by the thread that
//! decoded it.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use cuda_filters::{Backend, Converter, FieldOrder, FrameRef, Ratio, Region, Size};
use media::{Clip, Delivery, Place};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::batch::{Batch, Row, Rows};
use crate::decoders::Scheduler;
use crate::error::wrong;
use crate::fork::lock;
use crate::limits::check_counts;
use crate::pending::{Failure, Pending, Work};
use crate::place::Call;
use crate::preprocess::Preprocess;
use crate::streams::Handle;
use crate::target::Target;
use crate::task::Task;
use crate::video::{Video, selection};

/// So many runs in flight for each decoder keep it busy, and leave some for helpers on the CPU.
const RUNS_FOR_EACH_DECODER: usize = 8;

/// A video, a way to choose its frames, and that way's values.
type GivenClip<'py> = (Bound<'py, Video>, String, Bound<'py, PyAny>);

/// Puts frames in their slots.
struct Filler {
    batch: Arc<Batch>,
    to_shown: Arc<Converter>,
    videos: Vec<media::Video>,
    /// With `Some`, each row of the batch is a clip of so many frames. Else it is one frame.
    clip_length: Option<usize>,
    /// Where each clip's frames lie among those of all the clips.
    frames: Vec<Range<usize>>,
    /// Their sources are the clips, or with no `clip_length` all their frames.
    rows: Rows,
}

struct Request {
    pending: media::Pending,
    filler: Arc<Filler>,
}

/// Starts to fill `out`. With a `clip_length`, which all the clips have, each is one source of the
/// task. Otherwise each of their frames is.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are one call from Python")]
pub fn start_clips(
    prepare: &Preprocess,
    scheduler: &Scheduler,
    clips: Vec<GivenClip<'_>>,
    clip_length: Option<usize>,
    task: &Task,
    out: &Bound<'_, PyAny>,
    gpu: Option<usize>,
    stream: Handle,
) -> PyResult<Pending> {
    let read =
        |(video, kind, values): &GivenClip<'_>| Ok(video.get().0.clip(selection(kind, values)?));
    let clips: Vec<Clip> = clips.iter().map(read).collect::<PyResult<_>>()?;
    let frames = frames_of(&clips, clip_length)?;
    let sources = match clip_length {
        Some(_) => clips.len(),
        None => frames.last().map_or(0, |last| last.end),
    };
    let mut call = Call::new(gpu, stream)?;
    let plan = prepare.plan(&mut call, task, sources, out, clip_length)?;
    let (batch, rows) = Batch::new(out.py(), prepare, &call, sources, plan)?;
    let batch = Arc::new(batch);
    let to_shown = prepare.to_shown.get(out.py(), || {
        let chain = media::Video::chain_to_show();
        let chain = chain.map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
        Ok(Converter::from_chain(chain, Backend::InPlace))
    })?;
    let filler = Arc::new(Filler {
        batch: batch.clone(),
        to_shown,
        videos: clips.iter().map(|clip| clip.video.clone()).collect(),
        clip_length,
        frames,
        rows,
    });
    let recipient = filler.clone();
    // SAFETY: the batch has a slot for each frame of each row. `Pending` keeps the call until the
    // request is dropped, after which nothing is delivered.
    let deliver = move |delivery: Delivery<'_>| unsafe { recipient.accept(delivery) };
    let pending = lock(scheduler.inner.get()?).request(&clips, deliver);
    let share = pending.run_count() as f64 / (RUNS_FOR_EACH_DECODER * scheduler.decoders) as f64;
    Ok(Pending::new(
        Request { pending, filler },
        batch,
        call,
        share,
    ))
}

/// Where each clip's frames lie among those of all.
fn frames_of(clips: &[Clip], clip_length: Option<usize>) -> PyResult<Vec<Range<usize>>> {
    let mut frames = Vec::new();
    let mut start: usize = 0;
    for clip in clips {
        let fits = |&length: &usize| clip_length.is_none_or(|needed| length == needed);
        let length = clip.selection.frame_count().filter(fits);
        let length = length.ok_or_else(|| wrong("images", "the clips do not fit the batch"))?;
        let end = start.saturating_add(length);
        frames.push(start..end);
        start = end;
    }
    check_counts(start, 0)?;
    Ok(frames)
}

impl Work for Request {
    fn wait_for(&self, timeout: Duration) -> Option<media::Result<Vec<Failure>>> {
        let filler = &self.filler;
        let failure = |failure: media::Failure| {
            let clip = failure.clip;
            let positions = 0..filler.frames[clip].len();
            let slots = positions.flat_map(|position| filler.slots_of(Place { clip, position }));
            Failure {
                index: clip,
                name: failure.video.to_string(),
                error: failure.error,
                slots: slots.map(|(slot, _)| slot).collect(),
            }
        };
        Some(Ok(self
            .pending
            .wait_for(timeout)?
            .into_iter()
            .map(failure)
            .collect()))
    }
}

impl Filler {
    /// Each slot that a frame fills, with its row.
    fn slots_of(&self, place: Place) -> impl Iterator<Item = (usize, Row)> {
        let (source, length, position) = match self.clip_length {
            Some(length) => (place.clip, length, place.position),
            None => (self.frames[place.clip].start + place.position, 1, 0),
        };
        let rows = self.rows[source].iter();
        rows.map(move |row| (row.index * length + position, *row))
    }

    /// The batch's memory must be borrowed. No two deliveries have a place in common.
    unsafe fn accept(&self, delivery: Delivery<'_>) -> media::Result<()> {
        let Delivery {
            frame,
            places,
            stream,
            ..
        } = delivery;
        let batch = &self.batch;
        let view = match stream {
            Some(stream) => {
                batch.add_writer(stream)?;
                frame.view_on(stream)?
            }
            // The GPU has had no room for a stream.
            None if batch.is_on_gpu() => {
                return Err(io::Error::from(io::ErrorKind::OutOfMemory).into());
            }
            None => frame.view()?,
        };
        let view = batch.retagged(view);
        let fill = |source: FrameRef<'_>| {
            let whole = Region::whole(0, source.desc());
            batch.check(source.desc(), 0)?;
            if let (Target::Warped(..), Some(place)) = (&batch.target, places.first())
                && source.desc().after(&[])?.size() != self.videos[place.clip].size()?
            {
                let reason = "its size changes, so no matrix holds for all of its frames";
                return Err(media::Error::Unsupported(reason.to_owned()));
            }
            for (slot, mut row) in places.iter().flat_map(|&place| self.slots_of(place)) {
                if row.has_box() {
                    let size = self.videos[places[0].clip].size()?;
                    row.region = Region::new(0, in_frame(row.region.edges, size, whole.edges))
                        .with_flip(row.region.flip);
                }
                // SAFETY: the caller vouches for the batch, and this slot is this frame's alone.
                unsafe { batch.fill(slot, &[source], &[batch.region_of(&row, whole)?], stream) }?;
            }
            Ok(())
        };
        let desc = view.desc();
        let is_as_shown = desc.field_order() == FieldOrder::Progressive
            && desc
                .sample_aspect()
                .is_none_or(|aspect| aspect == Ratio::ONE);
        match (view, stream) {
            _ if is_as_shown => fill(view),
            (FrameRef::Device(view), Some(stream)) => {
                let shown = self.to_shown.convert_on_device(view)?;
                fill(shown.view(stream)?.into())
            }
            _ => {
                let shown = batch.threads.install(|| self.to_shown.convert(view))?;
                fill(shown.view().into())
            }
        }
    }
}

/// A box of a video of this size, in a frame whose picture has the edges `whole`. The two sizes differ
/// if the video's changes.
fn in_frame(edges: [f32; 4], size: Size, whole: [f32; 4]) -> [f32; 4] {
    let sides = [size.width, size.height].map(|side| side as f32);
    [0, 1, 2, 3].map(|edge| {
        let axis = edge % 2;
        whole[axis] + edges[edge] * ((whole[axis + 2] - whole[axis]) / sides[axis])
    })
}
