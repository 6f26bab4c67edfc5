//! Clips of videos into a model's batch. Each frame is filtered into its slots by the thread that
//! decoded it.

use std::io;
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
    /// With `Some`, each row of the batch is a clip of so many frames. Else it is one frame of the only clip.
    clip_length: Option<usize>,
    /// Their sources are the clips, or the frames of the only one.
    rows: Rows,
}

struct Request {
    pending: media::Pending,
    filler: Arc<Filler>,
}

/// Starts to fill `out`. With `is_list`, it has an axis of clips, each of `length` frames.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are one call from Python")]
pub fn start_clips(
    prepare: &Preprocess,
    scheduler: &Scheduler,
    clips: Vec<GivenClip<'_>>,
    length: usize,
    is_list: bool,
    boxes: Option<&Bound<'_, PyAny>>,
    flips: Option<&Bound<'_, PyAny>>,
    out: &Bound<'_, PyAny>,
    gpu: Option<usize>,
    stream: Handle,
) -> PyResult<Pending> {
    let clips = read_clips(&clips, length, is_list)?;
    check_counts(clips.len().saturating_mul(length), 0)?;
    let mut call = Call::new(gpu, stream)?;
    let rows = Rows::read(
        prepare,
        &mut call,
        if is_list { clips.len() } else { length },
        boxes,
        flips,
    )?;
    let clip_length = is_list.then_some(length);
    let shape = [&[rows.count], clip_length.as_slice()].concat();
    let batch = Arc::new(Batch::new(prepare, &mut call, out, &shape)?);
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

fn read_clips(given: &[GivenClip<'_>], length: usize, is_list: bool) -> PyResult<Vec<Clip>> {
    let read =
        |(video, kind, values): &GivenClip<'_>| Ok(video.get().0.clip(selection(kind, values)?));
    let clips: Vec<Clip> = given.iter().map(read).collect::<PyResult<_>>()?;
    let fits = |clip: &Clip| clip.selection.frame_count() == Some(length);
    match clips.iter().all(fits) && (is_list || clips.len() == 1) {
        true => Ok(clips),
        false => Err(wrong("images", "the clips do not fit the batch")),
    }
}

impl Work for Request {
    fn wait_for(&self, timeout: Duration) -> Option<media::Result<Vec<Failure>>> {
        let filler = &self.filler;
        let failure = |failure: media::Failure| {
            let clip = failure.clip;
            let positions = 0..filler.clip_length.unwrap_or(filler.rows.of_source.len());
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
            None => (place.position, 1, 0),
        };
        let rows = self.rows.of_source[source].iter();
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
        let view = batch.retagged(view)?;
        let fill = |source: FrameRef<'_>| {
            let whole = Region::whole(0, source.desc());
            batch.check(source.desc(), 0)?;
            for (slot, mut row) in places.iter().flat_map(|&place| self.slots_of(place)) {
                if row.has_box {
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
