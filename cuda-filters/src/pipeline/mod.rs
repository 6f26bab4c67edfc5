//! Streams frames from host memory through one or several converters, and back to host memory.

mod circuit;
mod cpu;
mod gpu;
#[cfg(test)]
mod tests;

use self::cpu::CpuCarrier;
use self::gpu::GpuCarrier;
use crate::{Converter, Error, FrameDesc, Plan, Result};

/// Filters a stream of frames, with reading, filtering and writing overlapped and order kept.
///
/// Several plans for one source make a ladder: each frame is read and uploaded once. All memory is
/// allocated at the start, for a fixed number of frames in flight. Three more than there are plans
/// keep every station busy. A pipeline may move between threads, and may be run again.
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
    converters: Vec<Converter>,
    carriers: Carriers,
}

/// The memory of the frames in flight.
#[derive(Debug)]
enum Carriers {
    Cpu(Vec<CpuCarrier>),
    Gpu(Vec<GpuCarrier>),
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
        let plans = converters.iter().map(|converter| converter.plan(source));
        let plans: Vec<Plan> = plans.collect::<Result<_>>()?;
        check_counts(plans.len(), frames_in_flight)?;
        let frames = 0..frames_in_flight;
        let carriers = match converters[0].context() {
            Some(context) => Carriers::Gpu(
                frames
                    .map(|_| GpuCarrier::new(context, &converters, &plans))
                    .collect::<Result<_>>()?,
            ),
            None => {
                for converter in &converters {
                    converter.prepare_on_cpu(source)?;
                }
                Carriers::Cpu(
                    frames
                        .map(|_| CpuCarrier::new(&plans))
                        .collect::<Result<_>>()?,
                )
            }
        };
        Ok(Self {
            converters,
            carriers,
        })
    }

    /// The converter of each output.
    pub fn converters(&self) -> &[Converter] {
        &self.converters
    }

    /// Filters frames until there are no more, and counts them. Blocks.
    ///
    /// `read` runs on this thread. It fills a frame, laid out as in a raw file, and returns `true`,
    /// or returns `false` at the end. There is a writer for each plan, each on a thread of its own.
    ///
    /// If `read` fails, the frames before that are still written. If a writer fails, reading stops
    /// within the frames in flight. Either way, the error is returned.
    pub fn run<E, W>(
        &mut self,
        read: impl FnMut(&mut [u8]) -> Result<bool, E>,
        writers: impl IntoIterator<Item = W>,
    ) -> Result<u64, E>
    where
        E: From<Error> + Send,
        W: FnMut(&[u8]) -> Result<(), E> + Send,
    {
        let writers = Vec::from_iter(writers);
        if writers.len() != self.converters.len() {
            let (given, plans) = (writers.len(), self.converters.len());
            return Err(Error::WriterCount { given, plans }.into());
        }
        let converters = &self.converters;
        match &mut self.carriers {
            Carriers::Cpu(carriers) => circuit::circulate(
                carriers,
                |carrier| carrier.filter(converters),
                read,
                writers,
            ),
            Carriers::Gpu(carriers) => circuit::circulate(
                carriers,
                |carrier| carrier.filter(converters),
                read,
                writers,
            ),
        }
    }
}

fn check_counts(plans: usize, frames_in_flight: usize) -> Result<()> {
    for (name, value) in [
        ("the number of plans", plans),
        ("frames_in_flight", frames_in_flight),
    ] {
        if value == 0 {
            return Err(Error::OutOfRange {
                name,
                value: 0.0,
                allowed: "at least 1",
            });
        }
    }
    Ok(())
}
