//! Streams frames through one or several converters, with reading, filtering and writing overlapped.
//!
//! [`Pipeline::run`] is all that packed frames need. The other types are for [`Pipeline::feed`], whose
//! caller has frames of its own, chooses each output's frames, filters into an encoder, or runs a [`StagedChain`].

mod feeder;
mod fields;
mod output;
mod packed;
mod scratch;
mod sheet;
mod source;
mod stages;
#[cfg(test)]
mod tests;

pub use crate::chain::{Bwdif, Overlay, Stage, StagedChain, Tile};
pub use feeder::Feeder;
pub use fields::Fields;
pub use output::{Delivery, OutputSpec, Target, Unfiltered};
pub use source::{InputFrame, SourceFrame};
pub use stages::Stages;

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{channel, sync_channel};
use std::thread;

use cuda_core::Context;

use self::feeder::Link;
use self::output::{Output, Slot};
use self::source::SourcePool;
use crate::{Converter, Error, FrameDesc, KernelKind, Result};

/// How many messages with no frame may wait in each of an output's queues.
const WAITING_MESSAGES: usize = 16;

/// Filters a stream of frames, with reading, filtering and writing overlapped and order kept.
///
/// Several converters for one source make a ladder: each frame is read and uploaded once. All memory
/// is allocated at the start, for a fixed number of frames in flight. Three more than there are
/// converters keep every thread busy. A pipeline may move between threads, and may be run again.
///
/// ```
/// use cuda_filters::{Backend, Converter, Error, FrameDesc, Pipeline, PixelFormat};
///
/// let source = FrameDesc::new(PixelFormat::GRAY, 2, 1)?;
/// let mut pipeline = Pipeline::new(vec![Converter::parse("hflip", Backend::Cpu)?], &source, 4)?;
///
/// let mut clip = [[1, 2], [3, 4]].into_iter();
/// let read = |frame: &mut [u8]| Ok(clip.next().map(|next| frame.copy_from_slice(&next)).is_some());
/// let mut mirrored = Vec::new();
/// let write = |frame: &[u8]| Ok::<_, Error>(mirrored.extend_from_slice(frame));
///
/// assert_eq!(pipeline.run(read, [write])?, 2);
/// assert_eq!(mirrored, [2, 1, 4, 3]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct Pipeline {
    source: FrameDesc,
    frames_in_flight: usize,
    pool: Arc<SourcePool>,
    outputs: Vec<(Output, Vec<Slot>)>,
}

impl Pipeline {
    /// A pipeline with an output for each converter, for frames like `source`. All of them filter
    /// on the first converter's [back end](Converter::context). Blocks while kernels compile.
    ///
    /// On a GPU, frames are read into pinned memory, and upload, kernel and download overlap too.
    pub fn new(
        converters: Vec<Converter>,
        source: &FrameDesc,
        frames_in_flight: usize,
    ) -> Result<Self> {
        let context = converters.first().and_then(Converter::context).cloned();
        let outputs = converters.into_iter().map(|converter| OutputSpec {
            stages: Stages::default(),
            converter,
            first_frame: *source,
            target: Target::Packed,
            stream: None,
        });
        let pipeline = Self::with_outputs(outputs, source, context.as_ref(), frames_in_flight)?;
        pipeline.reserve_sources()?;
        Ok(pipeline)
    }

    /// A pipeline for [`Self::feed`] that filters in `context`, or else on the CPU. `source` is what
    /// [`Feeder::fill`] makes. Blocks while kernels compile.
    ///
    /// It allocates source frames of its own only as it needs them, as a decoder's frames may need none.
    pub fn with_outputs(
        outputs: impl IntoIterator<Item = OutputSpec>,
        source: &FrameDesc,
        context: Option<&Context>,
        frames_in_flight: usize,
    ) -> Result<Self> {
        let outputs = Vec::from_iter(outputs);
        require_some("the number of outputs", outputs.len())?;
        require_some("frames_in_flight", frames_in_flight)?;
        let outputs = outputs.into_iter().map(|spec| {
            let target = spec.target;
            let output = Output::new(spec, context)?;
            let slots = (0..frames_in_flight).map(|_| output.new_slot(target));
            let slots = slots.collect::<Result<_>>()?;
            Ok((output, slots))
        });
        Ok(Self {
            source: *source,
            frames_in_flight,
            pool: Arc::new(SourcePool::new(context)),
            outputs: outputs.collect::<Result<_>>()?,
        })
    }

    /// Allocates a source frame for each frame in flight now, so that a lack of memory shows before
    /// anything is written. [`Self::new`] does this itself.
    pub fn reserve_sources(&self) -> Result<()> {
        self.pool.reserve(&self.source, self.frames_in_flight)
    }

    /// The kernels that filter the first frame for an output. There are none on the CPU.
    pub fn kernels(&self, output: usize) -> &[KernelKind] {
        self.outputs
            .get(output)
            .map_or(&[], |(output, _)| &output.kernels)
    }

    /// [Why](Converter::missing_compiler) an embedded kernel stands in for a faster one in any output.
    pub fn missing_compiler(&self) -> Option<cuda_core::Error> {
        self.outputs
            .iter()
            .find_map(|(output, _)| output.missing_compiler())
    }

    /// Filters frames until there are no more, and counts them. Blocks.
    ///
    /// `read` runs on this thread. It fills a frame, laid out as in a raw file, and returns `true`,
    /// or returns `false` at the end. There is a writer for each converter, each on a thread of its own.
    ///
    /// If `read` fails, the frames before that are still written. If a writer fails, reading stops
    /// within the frames in flight. Either way, the error is returned.
    pub fn run<E, W>(
        &mut self,
        mut read: impl FnMut(&mut [u8]) -> Result<bool, E>,
        writers: impl IntoIterator<Item = W>,
    ) -> Result<u64, E>
    where
        E: From<Error> + Send,
        W: FnMut(&[u8]) -> Result<(), E> + Send,
    {
        let output_count = self.outputs.len();
        let read_all = |feeder: &mut Feeder<'_, ()>| {
            let mut frames = 0;
            while let Some((mut frame, ())) =
                feeder.fill(|bytes| read(bytes).map(|more| more.then_some(())))?
            {
                (0..output_count).for_each(|output| feeder.send_frame(output, &mut frame, ()));
                frames += 1;
            }
            Ok(frames)
        };
        let writers = writers.into_iter().map(|mut write| {
            move |(), delivery: Delivery<'_>| match delivery {
                Delivery::Packed(frame) => write(frame),
                Delivery::Failed(error) => Err(error.into()),
                Delivery::Unfiltered(_) | Delivery::NoFrame => Err(Error::LentTarget.into()),
            }
        });
        self.feed(read_all, writers)?
    }

    /// Calls `read` on this thread, and gives what that gives once all that it has sent is written. Blocks.
    ///
    /// There is a writer for each output, each on a thread of its own. It gets each message that was
    /// sent to that output. If a writer fails, the [feeder says so](Feeder::has_failed), and the error is returned.
    pub fn feed<M, T, E, W>(
        &mut self,
        read: impl FnOnce(&mut Feeder<'_, M>) -> T,
        writers: impl IntoIterator<Item = W>,
    ) -> Result<T, E>
    where
        M: Send,
        E: From<Error> + Send,
        W: FnMut(M, Delivery<'_>) -> Result<(), E> + Send,
    {
        let writers = Vec::from_iter(writers);
        if writers.len() != self.outputs.len() {
            let given = writers.len();
            let plans = self.outputs.len();
            return Err(Error::WriterCount { given, plans }.into());
        }
        let has_failed = &AtomicBool::new(false);
        let queue_length = self.frames_in_flight + WAITING_MESSAGES;
        // Every link between threads is a queue, so order is kept. A thread that stops drops its ends:
        // the threads after it finish what they were given, and those before it find no one to send to.
        thread::scope(|scope| {
            let mut links = Vec::new();
            let mut writer_threads = Vec::new();
            for ((output, slots), write) in self.outputs.iter_mut().zip(writers) {
                let output = &*output;
                let (parcels, to_filter) = sync_channel(queue_length);
                let (filtered, to_write) = sync_channel(queue_length);
                let (freed, free_slots) = channel();
                for slot in slots {
                    let _ = freed.send(slot);
                }
                let filter_all = move || output.filter_all(to_filter, filtered);
                let write_all = move || {
                    let written = output.write_all(to_write, freed, write);
                    has_failed.fetch_or(written.is_err(), Ordering::Relaxed);
                    written
                };
                thread::Builder::new()
                    .spawn_scoped(scope, filter_all)
                    .map_err(Error::Thread)?;
                writer_threads.push(
                    thread::Builder::new()
                        .spawn_scoped(scope, write_all)
                        .map_err(Error::Thread)?,
                );
                links.push(Link {
                    parcels,
                    free_slots,
                    next_slot: None,
                    converter: None,
                });
            }
            let outcome = read(&mut Feeder {
                source: self.source,
                pool: &self.pool,
                links,
                has_failed,
            });
            for thread in writer_threads {
                thread.join().unwrap_or_else(|panic| resume_unwind(panic))?;
            }
            Ok(outcome)
        })
    }
}

fn require_some(name: &'static str, count: usize) -> Result<()> {
    match count {
        0 => Err(Error::OutOfRange {
            name,
            value: 0.0,
            allowed: "at least 1",
        }),
        _ => Ok(()),
    }
}
