//! A batch that other threads fill, slot by slot, as they decode its pictures.

use std::sync::{Arc, Mutex};

use cuda_core::{DeviceMut, Event, Stream};
use cuda_filters::{
    DeviceFrameRef, Error, FrameDesc, FrameRef, HostFrame, HostFrameRef, PixelFormat, Places,
    Region, RegionFilter, Result, Size,
};
use pyo3::prelude::*;
use rayon::ThreadPool;

use crate::boxes::{Boxes, move_centres_to_corners, read_boxes};
use crate::error::{raised, wrong};
use crate::fork::{lock, pool};
use crate::picture::host_bytes;
use crate::place::Call;
use crate::preprocess::Preprocess;
use crate::settings::AlphaRule;

/// Its memory is borrowed by the call that made it. That call must be kept until no thread can write
/// any more, and the writers' work is done or is followed by the caller's stream.
pub struct Batch {
    filter: Arc<RegionFilter>,
    /// For pictures of floats, or the reason why the settings do not take those.
    for_floats: Result<Arc<RegionFilter>, String>,
    alpha: AlphaRule,
    samples_corners: bool,
    pub threads: Arc<ThreadPool>,
    memory: Memory,
    /// On a GPU, it follows all earlier work on the call's arrays.
    is_free: Option<Event>,
    /// The streams that have written to the batch.
    writers: Mutex<Vec<Stream>>,
}

enum Memory {
    /// The address of slots that follow each other.
    Slots(u64),
    /// Each slot is an array of its own, with its own size.
    Arrays(Vec<(u64, Size)>),
}

/// For each source, the rows of the batch that are made of it.
pub struct Rows {
    pub count: usize,
    pub of_source: Vec<Vec<Row>>,
}

#[derive(Clone, Copy)]
pub struct Row {
    pub index: usize,
    /// Its edges count only if it `has_box`. Otherwise it is all of its source.
    pub region: Region,
    pub has_box: bool,
}

impl Rows {
    /// `boxes` and `flips` are on the host.
    pub fn read(
        prepare: &Preprocess,
        call: &mut Call,
        sources: usize,
        boxes: Option<&Bound<'_, PyAny>>,
        flips: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let wholes = (0..sources).map(|source| Region::new(source, [0.0; 4]));
        let (count, Boxes::Host(regions)) = read_boxes(call, wholes, boxes, flips, false)? else {
            unreachable!("the boxes were borrowed on the host");
        };
        let has_box = boxes.is_some();
        // A wrong box must not pass for a fault of its file.
        if let Some(filter) = boxes.map(|it| prepare.filter(it.py())).transpose()? {
            for (index, region) in regions.iter().enumerate() {
                let mapping = filter.slots().mapping(region);
                mapping.map_err(|error| wrong(format_args!("boxes[{index}]"), error))?;
            }
        }
        let mut of_source = vec![Vec::new(); sources];
        for (index, region) in regions.into_iter().enumerate() {
            of_source[region.source].push(Row {
                index,
                region,
                has_box,
            });
        }
        Ok(Self { count, of_source })
    }
}

impl Batch {
    /// Borrows `out`, whose axes before those of one picture are `shape`.
    pub fn new(
        prepare: &Preprocess,
        call: &mut Call,
        out: &Bound<'_, PyAny>,
        shape: &[usize],
    ) -> PyResult<Self> {
        let word_type = prepare.filter(out.py())?.slot().format().word_type();
        let shape = [shape, &prepare.shape[..]].concat();
        let memory = call
            .borrow("out", out, None)?
            .writable("out", &shape, word_type)?;
        Self::with_memory(out.py(), prepare, call, Memory::Slots(memory.start))
    }

    /// Borrows an HWC array of bytes for each slot. `prepare` must make such pictures.
    pub fn of_arrays(
        py: Python<'_>,
        prepare: &Preprocess,
        call: &mut Call,
        arrays: &[Bound<'_, PyAny>],
    ) -> PyResult<Self> {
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
        let memory = Memory::Arrays(arrays.iter().map(borrow).collect::<PyResult<_>>()?);
        Self::with_memory(py, prepare, call, memory)
    }

    fn with_memory(
        py: Python<'_>,
        prepare: &Preprocess,
        call: &Call,
        memory: Memory,
    ) -> PyResult<Self> {
        prepare.settings.check_integers()?;
        Ok(Self {
            filter: prepare.filter(py)?,
            for_floats: (prepare.filter_for_floats(py))
                .map_err(|error| error.value(py).to_string()),
            alpha: prepare.settings.alpha,
            samples_corners: prepare.settings.samples_corners(),
            threads: pool(py)?,
            memory,
            is_free: call.place.stream().map(event_on).transpose()?,
            writers: Mutex::default(),
        })
    }

    pub fn is_on_gpu(&self) -> bool {
        self.is_free.is_some()
    }

    /// Whether any of these addresses is in one of its first `slots`.
    pub fn overlaps(&self, slots: usize, addresses: std::ops::Range<u64>) -> bool {
        let bytes = (slots * self.filter.slot().packed_bytes()) as u64;
        matches!(self.memory, Memory::Slots(start) if addresses.start < start + bytes && start < addresses.end)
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
    pub fn retagged<'a>(&self, frame: FrameRef<'a>) -> Result<FrameRef<'a>> {
        let desc = frame
            .desc()
            .with_tags(self.alpha.tags_that_count(frame.desc().tags()));
        Ok(match frame {
            FrameRef::Host(frame) => HostFrameRef::from_planes(&desc, frame.planes())?.into(),
            FrameRef::Device(frame) => DeviceFrameRef::from_planes(&desc, frame.planes())?.into(),
        })
    }

    /// A row's region, in a source whose picture has the edges of `whole`.
    pub fn region_of(&self, row: &Row, whole: Region) -> Result<Region> {
        let mut region = if row.has_box {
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
        match &self.memory {
            Memory::Arrays(arrays) if arrays[slot].1 != desc.after(&[])?.size() => Err(
                media::Error::Damaged("its size is not the one that its header gave".to_owned()),
            ),
            _ => Ok(()),
        }
    }

    /// Fills the slots from `first` on, one for each region. The sources must be all floats, or none.
    ///
    /// The slots must be the batch's, and nothing else may be using them. There must be a stream just
    /// if the batch is on a GPU: a writer, or the caller's own.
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
        let arrays = match &self.memory {
            Memory::Arrays(arrays) => &arrays[first..],
            Memory::Slots(address) => {
                let start = address + (first * filter.slot().packed_bytes()) as u64;
                let bytes = regions.len() * filter.slot().packed_bytes();
                return match stream {
                    Some(stream) => {
                        // SAFETY: the caller vouches for the slots.
                        let slots = unsafe { DeviceMut::<u8>::from_raw(stream, start, bytes) }?;
                        filter.run(stream, sources, regions, slots)
                    }
                    None => {
                        // SAFETY: the caller vouches for the slots.
                        let slots = unsafe { &mut *host_bytes(start..start + bytes as u64) };
                        let sources = on_host(sources)?;
                        self.threads
                            .install(|| filter.run_on_cpu(&sources, regions, slots))
                    }
                };
            }
        };
        regions
            .iter()
            .zip(arrays)
            .try_for_each(|(region, &(start, size))| {
                let places = Places::packed(PixelFormat::RGB24, [size])?;
                let bytes = 3 * size.width as usize * size.height as usize;
                let source = [sources[region.source]];
                let mut region = *region;
                region.source = 0;
                // SAFETY: the caller vouches for the slot, which is an array of that size.
                unsafe {
                    match stream {
                        Some(stream) => filter.run_placed(
                            &source,
                            &[region],
                            &places,
                            DeviceMut::<u8>::from_raw(stream, start, bytes)?,
                        ),
                        None => {
                            let array = &mut *host_bytes(start..start + bytes as u64);
                            self.threads
                                .install(|| filter.run_placed(&source, &[region], &places, array))
                        }
                    }
                }
            })
    }

    /// Fills a slot with the pad colour. The rest is as for [`Self::fill`].
    pub unsafe fn pad(&self, slot: usize, stream: Option<&Stream>) -> Result<()> {
        if matches!(self.memory, Memory::Arrays(_)) {
            return Ok(());
        }
        let pixel = HostFrame::new(&FrameDesc::new(PixelFormat::RGB24, 1, 1)?)?;
        let outside = Region::new(0, [64.0, 64.0, 128.0, 128.0]);
        // SAFETY: the caller vouches for the slot.
        unsafe { self.fill(slot, &[pixel.view().into()], &[outside], stream) }
    }
}

fn on_host<'a>(sources: &[FrameRef<'a>]) -> Result<Vec<HostFrameRef<'a>>> {
    let host = |(index, source): (usize, &FrameRef<'a>)| match source {
        FrameRef::Host(frame) => Ok(*frame),
        FrameRef::Device(_) => Err(Error::DeviceSourceForHost(index)),
    };
    sources.iter().enumerate().map(host).collect()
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
