//! A batch that other threads fill, slot by slot, as they decode its pictures.

use std::sync::{Arc, Mutex};

use cuda_core::{Context, Event, Stream};
use cuda_filters::{
    FrameDesc, FrameRef, HostFrame, PixelFormat, Region, RegionFilter, Result, Size, Turn,
};
use pyo3::prelude::*;
use rayon::ThreadPool;

use crate::boxes::move_centres_to_corners;
use crate::error::{raised, wrong};
use crate::fork::{lock, pool};
use crate::place::Call;
use crate::preprocess::Preprocess;
use crate::settings::AlphaRule;
use crate::target::Target;
use crate::task::{List, Plan, WHOLE};

/// Its memory is borrowed by the call that made it. That call must be kept until no thread can write
/// any more, and the writers' work is done or is followed by the caller's stream.
pub struct Batch {
    filter: Arc<RegionFilter>,
    /// For pictures of floats, or the reason why the settings do not take those.
    for_floats: Result<Arc<RegionFilter>, String>,
    alpha: AlphaRule,
    samples_corners: bool,
    pub threads: Arc<ThreadPool>,
    pub target: Target,
    /// It is held while the host fills a place, if places share frames.
    turn: Mutex<()>,
    /// On a GPU, it follows all earlier work on the call's arrays.
    is_free: Option<Event>,
    /// The streams that have written to the batch.
    writers: Mutex<Vec<Stream>>,
}

/// For each source, the rows of the batch that are made of it.
pub type Rows = Vec<Vec<Row>>;

#[derive(Clone, Copy)]
pub struct Row {
    pub index: usize,
    pub region: Region,
}

impl Row {
    /// If not, it is made of all of its source.
    pub fn has_box(&self) -> bool {
        self.region.edges != WHOLE
    }
}

impl Batch {
    /// The batch of a plan that `call` has borrowed, and the rows of each of its `sources`.
    pub fn new(
        py: Python<'_>,
        prepare: &Preprocess,
        call: &Call,
        sources: usize,
        Plan { list, target }: Plan,
    ) -> PyResult<(Self, Rows)> {
        let List::Host(regions) = list else {
            return Err(wrong(
                "images",
                "files need their boxes and matrices on the host",
            ));
        };
        let filter = prepare.filter(py)?;
        let mut rows = vec![Vec::new(); sources];
        for (index, region) in regions.into_iter().enumerate() {
            let row = Row { index, region };
            // A wrong box must not pass for a fault of its file.
            if row.has_box() && matches!(target, Target::Slots(..)) {
                let mapping = filter.slots().mapping(&region);
                mapping.map_err(|error| wrong(format_args!("boxes[{index}]"), error))?;
            }
            rows[region.source].push(row);
        }
        prepare.settings.check_integers()?;
        let batch = Self {
            filter,
            for_floats: (prepare.filter_for_floats(py, &target))
                .map_err(|error| error.value(py).to_string()),
            alpha: prepare.settings.alpha,
            samples_corners: prepare.samples_corners(&target),
            threads: pool(py)?,
            target,
            turn: Mutex::default(),
            is_free: call.place.stream().map(event_on).transpose()?,
            writers: Mutex::default(),
        };
        Ok((batch, rows))
    }

    /// Borrows an HWC array of bytes for each source. `prepare` must make such pictures.
    pub fn of_arrays(
        py: Python<'_>,
        prepare: &Preprocess,
        call: &mut Call,
        arrays: &[Bound<'_, PyAny>],
    ) -> PyResult<(Self, Rows)> {
        if prepare.filter(py)?.slot().format() != PixelFormat::RGB24 {
            return Err(wrong("out", "its pictures must be RGB bytes"));
        }
        let borrow = |array| {
            let array = call.borrow("out", array, None)?;
            let [height, width, ..] = array.shape()[..] else {
                return Err(wrong("out", "a picture has three axes"));
            };
            let memory = array.writable("out", &[height, width, 3], "uint8")?;
            Ok((
                memory.start,
                Size::new(width.try_into()?, height.try_into()?),
            ))
        };
        let wholes = (0..arrays.len()).map(|source| Region::new(source, WHOLE));
        let plan = Plan {
            list: List::Host(wholes.collect()),
            target: Target::Arrays(arrays.iter().map(borrow).collect::<PyResult<_>>()?),
        };
        Self::new(py, prepare, call, arrays.len(), plan)
    }

    pub fn is_on_gpu(&self) -> bool {
        self.is_free.is_some()
    }

    /// Whether only one thread at a time can fill it. No task of its pool may then do so: while that
    /// waited for the pool, its thread could take up another such task, and wait for itself.
    pub fn takes_turns(&self) -> bool {
        self.target.has_shared_frames() && !self.is_on_gpu()
    }

    /// Compiles the kernel that fills plain slots from RGB bytes with this turn. Blocks. The kernel
    /// of any other target is compiled when it first runs.
    pub fn prepare_for_rgb(&self, context: &Context, turn: Option<Turn>) -> Result<()> {
        if matches!(self.target, Target::Slots(_, None)) {
            let source = FrameDesc::new(PixelFormat::RGB24, 1, 1)?.with_turn(turn);
            let tags = self.alpha.tags_that_count(source.tags());
            self.filter.prepare(context, &source.with_tags(tags))?;
        }
        Ok(())
    }

    /// Lets `stream` read the call's arrays and write the batch.
    pub fn add_writer(&self, stream: &Stream) -> Result<()> {
        let mut writers = lock(&self.writers);
        if let Some(is_free) = self.is_free.as_ref().filter(|_| !writers.contains(stream)) {
            stream.wait_for(is_free)?;
            writers.push(stream.clone());
        }
        Ok(())
    }

    /// Makes `stream` wait, on the GPU, for all that has been written so far.
    pub fn follow_writers(&self, stream: &Stream) -> Result<()> {
        let mut writers = lock(&self.writers);
        let written = Event::new(stream.context())?;
        for writer in &*writers {
            writer.record(&written)?;
            stream.wait_for(&written)?;
        }
        writers.clear();
        Ok(())
    }

    /// Blocks until all that has been queued, and is not yet followed, is written.
    pub fn wait_for_writers(&self) {
        for writer in std::mem::take(&mut *lock(&self.writers)) {
            let _ = writer.synchronize();
        }
    }

    /// `frame` with the tags that count for a batch.
    pub fn retagged<'a>(&self, frame: FrameRef<'a>) -> FrameRef<'a> {
        frame.with_tags(self.alpha.tags_that_count(frame.desc().tags()))
    }

    /// A row's region, in a source whose picture has the edges of `whole`.
    pub fn region_of(&self, row: &Row, whole: Region) -> Result<Region> {
        let mut region = if row.has_box() {
            row.region
        } else {
            whole.with_flip(row.region.flip)
        };
        if self.samples_corners {
            move_centres_to_corners(&mut region, self.filter.slots())?;
        }
        Ok(region)
    }

    /// Refuses a picture that the settings cannot take, or that does not fit its own array.
    pub fn check(&self, desc: &FrameDesc, slot: usize) -> media::Result<()> {
        if let (true, Err(reason)) = (desc.format().is_float(), &self.for_floats) {
            return Err(media::Error::Unsupported(reason.clone()));
        }
        match &self.target {
            Target::Arrays(arrays) if arrays[slot].1 != desc.after(&[])?.size() => Err(
                media::Error::Damaged("its size is not the one that its header gave".to_owned()),
            ),
            _ => Ok(()),
        }
    }

    /// Fills the slots from `first` on, one for each region. The sources must be all floats, or none.
    ///
    /// The slots must be the batch's, and nothing else may be using them. There must be a stream just
    /// if the batch is on a GPU: a writer, or the caller's own. On the host, or if the rows are clips,
    /// there must be only one region.
    pub unsafe fn fill(
        &self,
        first: usize,
        sources: &[FrameRef<'_>],
        regions: &[Region],
        stream: Option<&Stream>,
    ) -> Result<()> {
        let holds_floats = sources
            .first()
            .is_some_and(|it| it.desc().format().is_float());
        let filter = self
            .for_floats
            .as_ref()
            .ok()
            .filter(|_| holds_floats)
            .unwrap_or(&self.filter);
        // SAFETY: the caller vouches for the slots. On the host there is one, and if it shares its
        // frame with another, the turn is held.
        let fill = || unsafe { self.target.fill(filter, first, sources, regions, stream) };
        if stream.is_some() {
            return fill();
        }
        let _turn = self.takes_turns().then(|| lock(&self.turn));
        self.threads.install(fill)
    }

    /// Fills a slot with the pad colour. The rest is as for [`Self::fill`].
    pub unsafe fn pad(&self, slot: usize, stream: Option<&Stream>) -> Result<()> {
        let (Target::Slots(slots, _) | Target::Warped(slots, _)) = &self.target else {
            return Ok(());
        };
        let pixel = HostFrame::new(&FrameDesc::new(PixelFormat::RGB24, 1, 1)?)?;
        let sources = &[pixel.view().into()];
        let outside = &[Region::new(0, [64.0, 64.0, 128.0, 128.0])][..];
        let filter = &self.filter;
        let range = slot..slot + 1;
        // SAFETY: the caller vouches for the slot.
        unsafe {
            match stream {
                Some(stream) => {
                    slots.fill_on_gpu(filter, range, sources, outside.into(), None, stream)
                }
                None => (self.threads)
                    .install(|| slots.fill_on_host(filter, range, sources, outside, None)),
            }
        }
    }
}

fn event_on(stream: &Stream) -> PyResult<Event> {
    if stream.is_capturing().map_err(raised)? {
        return Err(wrong(
            "images",
            "a CUDA graph cannot capture the decoding of files",
        ));
    }
    let event = Event::new(stream.context()).map_err(raised)?;
    stream.record(&event).map_err(raised)?;
    Ok(event)
}
