//! Clips of videos into a model's batch. Each frame is filtered into its slots by the thread that
//! decoded it.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use cuda_core::{DeviceMut, Event, Stream};
use cuda_filters::{
    Backend, Converter, FieldOrder, FrameDesc, FrameRef, HostFrame, PixelFormat, Ratio, Region,
    RegionFilter, Result,
};
use media::{Clip, Delivery, Failure, Place as FramePlace};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rayon::ThreadPool;

use crate::boxes::{Boxes, move_centres_to_corners, read_boxes};
use crate::decoders::Scheduler;
use crate::error::{raised, wrong};
use crate::fork::{Owned, lock, pool};
use crate::limits::check_counts;
use crate::picture::host_bytes;
use crate::place::{Call, Place};
use crate::preprocess::Preprocess;
use crate::settings::AlphaRule;
use crate::streams::Handle;
use crate::video::{SIGNAL_INTERVAL, Video, named, selection};

/// A video, a way to choose its frames, and that way's values.
type GivenClip<'py> = (Bound<'py, Video>, String, Bound<'py, PyAny>);

/// A batch that is being filled.
struct Batch {
    filter: Arc<RegionFilter>,
    to_shown: Arc<Converter>,
    alpha: AlphaRule,
    samples_corners: bool,
    threads: Arc<ThreadPool>,
    address: u64,
    videos: Vec<media::Video>,
    /// With `Some`, each row of the batch is a clip of so many frames. Else it is one frame of the only clip.
    clip_length: Option<usize>,
    /// For each clip, or each frame of the only one, the rows that are made of it and their regions.
    rows: Vec<Vec<(usize, Region)>>,
    /// If not, each region is all of its frame, whatever that frame's size.
    has_boxes: bool,
    /// On a GPU, it follows all earlier work on the batch's memory.
    is_free: Option<Event>,
    /// The streams that have written to the batch.
    writers: Mutex<Vec<Stream>>,
}

/// A call whose frames are being decoded. Dropping it gives the call up.
#[pyclass(frozen, module = "cuframe._native")]
pub struct Pending {
    started: Owned<Mutex<Option<Started>>>,
    /// About how many runs it has queued.
    #[pyo3(get)]
    runs: usize,
}

struct Started {
    /// `None` only while this is dropped.
    request: Option<media::Pending>,
    batch: Arc<Batch>,
    /// It has borrowed the batch. `None` once the caller's stream keeps that.
    call: Option<Call>,
}

#[pymethods]
impl Pending {
    /// Starts to fill `out`. With `is_list`, it has an axis of clips, each of `length` frames.
    #[new]
    #[expect(clippy::too_many_arguments, reason = "they are one call from Python")]
    fn new(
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
    ) -> PyResult<Self> {
        let py = out.py();
        let clips = read_clips(&clips, length, is_list)?;
        let mut call = Call::new(gpu, stream)?;
        let sources = if is_list { clips.len() } else { length };
        check_counts(clips.len().saturating_mul(length), 0)?;
        let wholes = (0..sources).map(|source| Region::new(source, [0.0; 4]));
        let (count, Boxes::Host(regions)) = read_boxes(&mut call, wholes, boxes, flips, false)?
        else {
            unreachable!("the boxes were borrowed on the host");
        };
        let mut rows = vec![Vec::new(); sources];
        for (row, region) in regions.into_iter().enumerate() {
            rows[region.source].push((row, region));
        }
        prepare.settings.check_integers()?;
        let filter = prepare.filter(py)?;
        let clip_length = is_list.then_some(length);
        let shape = [&[count], clip_length.as_slice(), &prepare.shape[..]].concat();
        let memory = call.borrow("out", out, None)?;
        let memory = memory.writable("out", &shape, filter.slot().format().word_type())?;
        let to_shown = prepare.to_shown.get(py, || {
            let chain = media::Video::chain_to_show();
            let chain = chain.map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
            Ok(Converter::from_chain(chain, Backend::InPlace))
        })?;
        let batch = Arc::new(Batch {
            filter,
            to_shown,
            alpha: prepare.settings.alpha,
            samples_corners: prepare.settings.samples_corners(),
            threads: pool(py)?,
            address: memory.start,
            videos: clips.iter().map(|clip| clip.video.clone()).collect(),
            clip_length,
            rows,
            has_boxes: boxes.is_some(),
            is_free: call.place.stream().map(event_on).transpose()?,
            writers: Mutex::default(),
        });
        let filled = batch.clone();
        // SAFETY: the call has borrowed the batch, which has a slot for each frame of each row.
        // `Started` keeps it until no delivery can follow, and the writers' work is ordered or done.
        let deliver = move |delivery: Delivery<'_>| unsafe { filled.accept(delivery) };
        let request = lock(scheduler.inner.get()?).request(&clips, deliver);
        Ok(Self {
            runs: request.run_count(),
            started: Owned::new(Mutex::new(Some(Started {
                request: Some(request),
                batch,
                call: Some(call),
            }))),
        })
    }

    /// Waits for the frames, and makes `stream` follow their filtering. Gives each clip that has
    /// failed with its exception, and fills its slots with padding.
    fn finish(
        &self,
        py: Python<'_>,
        gpu: Option<usize>,
        stream: Handle,
    ) -> PyResult<Vec<(usize, Py<PyAny>)>> {
        let started = lock(self.started.get()?).take();
        let mut started = started.ok_or_else(|| PyValueError::new_err("the call has ended"))?;
        let failures = started.wait(py)?;
        let Some(mut call) = started.call.take() else {
            unreachable!("only this takes the call");
        };
        call.place = Place::new(gpu, stream)?;
        let batch = &started.batch;
        call.run(py, |stream| {
            stream.map_or(Ok(()), |stream| batch.follow_writers(stream))?;
            // SAFETY: the call still has the batch, and no thread of the decoders writes it now.
            failures
                .iter()
                .try_for_each(|failure| unsafe { batch.pad(failure.clip, stream) })
        })?;
        let exception = |it: &Failure| named(&it.video, &it.error).into_value(py).into_any();
        Ok(failures.iter().map(|it| (it.clip, exception(it))).collect())
    }

    /// Gives the call up, if it has not finished.
    fn cancel(&self, py: Python<'_>) {
        let started = self
            .started
            .get()
            .ok()
            .and_then(|started| lock(started).take());
        if let Some(mut started) = started {
            py.detach(|| started.stop());
        }
    }
}

impl Started {
    fn wait(&self, py: Python<'_>) -> PyResult<Vec<Failure>> {
        loop {
            let request = self.request.as_ref();
            if let Some(failures) = py.detach(|| request?.wait_for(SIGNAL_INTERVAL)) {
                return Ok(failures);
            }
            py.check_signals()?;
        }
    }

    /// Returns once nothing writes the batch any more.
    fn stop(&mut self) {
        self.request = None;
        for writer in std::mem::take(&mut *lock(&self.batch.writers)) {
            let _ = writer.synchronize();
        }
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        self.stop();
    }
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

fn event_on(stream: &Stream) -> PyResult<Event> {
    if stream.is_capturing().map_err(raised)? {
        return Err(wrong(
            "images",
            "a CUDA graph cannot capture the decoding of clips",
        ));
    }
    let event = Event::new(stream.context()).map_err(raised)?;
    stream.record(&event).map_err(raised)?;
    Ok(event)
}

impl Batch {
    /// Each slot that a frame fills, with its region.
    fn slots_of(&self, place: FramePlace) -> impl Iterator<Item = (usize, Region)> {
        let (source, length, position) = match self.clip_length {
            Some(length) => (place.clip, length, place.position),
            None => (place.position, 1, 0),
        };
        let rows = self.rows[source].iter();
        rows.map(move |&(row, region)| (row * length + position, region))
    }

    /// The batch's memory must be borrowed. No two deliveries have a place in common.
    unsafe fn accept(&self, delivery: Delivery<'_>) -> media::Result<()> {
        let Delivery {
            frame,
            places,
            stream,
            ..
        } = delivery;
        let tags = self.alpha.tags_that_count(frame.info().desc.tags());
        let frame = frame.with_tags(tags)?;
        let view = match (&self.is_free, stream) {
            (None, _) => frame.view()?,
            (Some(is_free), Some(stream)) => {
                let mut writers = lock(&self.writers);
                if !writers.contains(stream) {
                    stream.wait_for(is_free)?;
                    writers.push(stream.clone());
                }
                frame.view_on(stream)?
            }
            (Some(_), None) => {
                return Err(std::io::Error::from(std::io::ErrorKind::OutOfMemory).into());
            }
        };
        let video = &self.videos[places[0].clip];
        let size = self.has_boxes.then(|| video.size()).transpose()?;
        let fill = |source: FrameRef<'_>| {
            let whole = Region::whole(0, source.desc());
            let mut slots = places.iter().flat_map(|&place| self.slots_of(place));
            slots.try_for_each(|(slot, given)| {
                let mut region = whole.with_flip(given.flip);
                if let Some(size) = size {
                    region.edges = in_frame(given.edges, [size.width, size.height], whole.edges);
                }
                if self.samples_corners {
                    move_centres_to_corners(&mut region, self.filter.slots())?;
                }
                // SAFETY: the caller vouches for the batch, and this slot is this frame's alone.
                unsafe { self.fill(slot, source, region, stream) }
            })
        };
        let desc = view.desc();
        let is_as_shown = desc.field_order() == FieldOrder::Progressive
            && desc
                .sample_aspect()
                .is_none_or(|aspect| aspect == Ratio::ONE);
        Ok(match (view, stream) {
            _ if is_as_shown => fill(view),
            (FrameRef::Device(view), Some(stream)) => {
                let shown = self.to_shown.convert_on_device(view)?;
                fill(shown.view(stream)?.into())
            }
            _ => {
                let shown = self.threads.install(|| self.to_shown.convert(view))?;
                fill(shown.view().into())
            }
        }?)
    }

    /// Makes `stream` wait, on the GPU, for all that has been written so far.
    fn follow_writers(&self, stream: &Stream) -> Result<()> {
        let mut writers = lock(&self.writers);
        let written = Event::new(stream.context())?;
        for writer in &*writers {
            writer.record(&written)?;
            stream.wait_for(&written)?;
        }
        writers.clear();
        Ok(())
    }

    /// Fills a clip's slots with the pad colour. Nothing else may be using the batch.
    unsafe fn pad(&self, clip: usize, stream: Option<&Stream>) -> Result<()> {
        let pixel = HostFrame::new(&FrameDesc::new(PixelFormat::RGB24, 1, 1)?)?;
        let outside = Region::new(0, [64.0, 64.0, 128.0, 128.0]);
        let positions = 0..self.clip_length.unwrap_or(self.rows.len());
        let mut slots = positions.flat_map(|position| self.slots_of(FramePlace { clip, position }));
        // SAFETY: the caller vouches for the batch.
        slots.try_for_each(|(slot, _)| unsafe {
            self.fill(slot, pixel.view().into(), outside, stream)
        })
    }

    /// The slot must be one of the batch's, and nothing else may be using it. With a stream, the batch
    /// must be on its GPU, and stay until its work is done.
    unsafe fn fill(
        &self,
        slot: usize,
        source: FrameRef<'_>,
        region: Region,
        stream: Option<&Stream>,
    ) -> Result<()> {
        let bytes = self.filter.slot().packed_bytes();
        let start = self.address + (slot * bytes) as u64;
        let addresses: Range<u64> = start..start + bytes as u64;
        match (stream, source) {
            (Some(stream), _) => {
                // SAFETY: the caller vouches for the slot.
                let slot = unsafe { DeviceMut::<u8>::from_raw(stream, start, bytes) }?;
                self.filter.run(stream, &[source], &[region][..], slot)
            }
            (None, FrameRef::Host(source)) => {
                // SAFETY: the caller vouches for the slot.
                let slot = unsafe { &mut *host_bytes(addresses) };
                self.threads
                    .install(|| self.filter.run_on_cpu(&[source], &[region], slot))
            }
            (None, FrameRef::Device(_)) => Err(cuda_filters::Error::DeviceSourceForHost(0)),
        }
    }
}

/// A box of a video of this size, in a frame whose picture has the edges `whole`. The two sizes differ
/// if the video's changes.
fn in_frame(edges: [f32; 4], size: [u32; 2], whole: [f32; 4]) -> [f32; 4] {
    [0, 1, 2, 3].map(|edge| {
        let axis = edge % 2;
        whole[axis] + edges[edge] * ((whole[axis + 2] - whole[axis]) / size[axis] as f32)
    })
}
