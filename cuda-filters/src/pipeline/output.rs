//! One output's two threads. The first filters each frame, and the second hands it to the writer.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, SyncSender};
use std::{fmt, mem};

use cuda_core::{Context, Event, Stream};

use super::fields::Fields;
use super::packed::PackedFrame;
use super::scratch::Scratch;
use super::sheet::Cells;
use super::source::Samples;
use super::stages::{self, Stages, convert_into};
use crate::{Converter, Error, FrameDesc, FrameMut, FrameRef, KernelKind, Result};

/// One output of a pipeline.
#[derive(Debug)]
pub struct OutputSpec {
    /// What is done to its frames first.
    pub stages: Stages,
    /// What is done to them last.
    pub converter: Converter,
    /// The first frame that it will be sent. Its kernels and its memory are made ready for that one.
    pub first_frame: FrameDesc,
    /// Where its frames go.
    pub target: Target,
    /// On a GPU, the stream that its frames are filtered on, such as its encoder's. With `None` it
    /// gets a new one.
    pub stream: Option<Stream>,
}

/// Where an output's filtered frames go.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    /// Into the pipeline's own packed frames, which on a GPU are pinned. The writer gets [`Delivery::Packed`].
    Packed,
    /// Into the writer's memory, such as an encoder's. The writer gets [`Delivery::Unfiltered`].
    Lent,
}

/// What a writer gets with each message.
#[derive(Debug)]
pub enum Delivery<'a> {
    /// The message came with no frame.
    NoFrame,
    /// The filtered frame, laid out as in a raw file.
    Packed(&'a [u8]),
    /// A frame for the writer to have filtered into its own memory.
    Unfiltered(Unfiltered<'a>),
    /// The frame could not be uploaded or filtered.
    Failed(Error),
}

/// A source frame and its output's converter.
pub struct Unfiltered<'a> {
    source: Source,
    converter: &'a Converter,
    gpu: Option<&'a OnGpu>,
}

impl Unfiltered<'_> {
    /// Filters the frame into `output`, and lets go of the source. For an output in device memory the
    /// work is only queued, on the stream that it is bound to. Otherwise this blocks.
    pub fn filter_into(self, output: FrameMut<'_>) -> Result<()> {
        let reader = self.gpu.map(|gpu| match &output {
            FrameMut::Device(output) => (output.stream(), &gpu.writer_has_read),
            FrameMut::Host(_) => (&gpu.stream, &gpu.writer_has_read),
        });
        self.source.read(reader, |source| {
            convert_into(self.converter, source, output)
        })
    }
}

impl fmt::Debug for Unfiltered<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Unfiltered").finish_non_exhaustive()
    }
}

/// A place for one frame in flight. An output has a fixed number, which is what makes the reader wait
/// for it. Each has a frame if the output's target is packed.
pub(super) type Slot = Option<PackedFrame>;

/// A message on its way to a writer.
pub(super) struct Parcel<'a, M> {
    pub message: M,
    pub frame: Option<InFlightFrame<'a>>,
}

pub(super) struct InFlightFrame<'a> {
    pub work: Result<Work>,
    pub slot: &'a mut Slot,
    /// The converter that stands in for the output's own, if any.
    pub converter: Option<Arc<Converter>>,
}

/// What is left to do for a frame in flight.
pub(super) enum Work {
    /// All that the output does to a frame.
    Frame(Arc<Samples>),
    /// The same, once a field has become a frame.
    Field(Arc<Samples>, Fields<Arc<Samples>>),
    /// To draw the sheet, and all that follows.
    Sheet,
    /// Only the last converter, which the writer runs.
    Unfiltered(Source),
    /// Nothing: the result is in the slot.
    Packed,
    /// Nothing: the frame has become a cell of the sheet.
    Gathered,
}

/// What an output's last converter reads.
pub(super) enum Source {
    Input(Arc<Samples>),
    Staged(Scratch),
}

/// The stream that reads a frame on a GPU, and the event that tells when it has.
type Reader<'a> = Option<(&'a Stream, &'a Event)>;

impl Source {
    fn read(
        &self,
        reader: Reader<'_>,
        work: impl FnOnce(FrameRef<'_>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Input(samples) => samples.read(reader, work),
            Self::Staged(frame) => work(frame.view(reader.map(|(stream, _)| stream))?),
        }
    }
}

#[derive(Debug)]
pub(super) struct Output {
    stages: Stages,
    converter: Converter,
    /// What the converter makes of the first frame.
    first_result: FrameDesc,
    pub kernels: Vec<KernelKind>,
    gpu: Option<OnGpu>,
}

#[derive(Debug)]
struct OnGpu {
    /// The output's kernels and downloads go on it, so no output waits for another.
    stream: Stream,
    /// Tells a source frame's stream when the filter thread's kernels have read the frame.
    has_read: Event,
    /// The same for the writer's thread, which runs at the same time and may use another stream.
    writer_has_read: Event,
}

impl OnGpu {
    fn new(context: &Context, stream: Option<Stream>) -> Result<Self> {
        let stream = stream.map_or_else(|| Stream::new(context), Ok)?;
        if stream.context() != context {
            return Err(cuda_core::Error::WrongContext.into());
        }
        Ok(Self {
            stream,
            has_read: Event::new(context)?,
            writer_has_read: Event::new(context)?,
        })
    }
}

impl Output {
    /// Gets the stages and the converter ready for the first frame.
    pub fn new(spec: OutputSpec, context: Option<&Context>) -> Result<Self> {
        let gpu = context.map(|context| OnGpu::new(context, spec.stream));
        let gpu = gpu.transpose()?;
        let stream = gpu.as_ref().map(|gpu| &gpu.stream);
        let mut kernels = Vec::new();
        let staged = spec
            .stages
            .prepare(&spec.first_frame, stream, &mut kernels)?;
        kernels.extend(stages::prepare(&spec.converter, &staged, stream)?);
        Ok(Self {
            first_result: spec.converter.output_desc(&staged)?,
            stages: spec.stages,
            converter: spec.converter,
            kernels,
            gpu,
        })
    }

    pub fn missing_compiler(&self) -> Option<cuda_core::Error> {
        (self.converter.missing_compiler()).or_else(|| self.stages.missing_compiler())
    }

    pub fn new_slot(&self, target: Target) -> Result<Slot> {
        if target == Target::Lent {
            return Ok(None);
        }
        PackedFrame::new(&self.first_result, self.stream().cloned()).map(Some)
    }

    fn stream(&self) -> Option<&Stream> {
        self.gpu.as_ref().map(|gpu| &gpu.stream)
    }

    fn reader(&self) -> Reader<'_> {
        self.gpu.as_ref().map(|gpu| (&gpu.stream, &gpu.has_read))
    }

    /// The first thread. On a GPU it only queues the work, so it runs ahead of the writer.
    pub fn filter_all<'a, M>(
        &self,
        parcels: Receiver<Parcel<'a, M>>,
        next: SyncSender<Parcel<'a, M>>,
    ) {
        let mut cells = self.stages.new_cells();
        for mut parcel in parcels {
            if let Some(frame) = &mut parcel.frame {
                self.filter(frame, &mut cells);
            }
            if next.send(parcel).is_err() {
                break;
            }
        }
    }

    pub fn filter(&self, frame: &mut InFlightFrame<'_>, cells: &mut Cells) {
        let converter = frame.converter.as_deref().unwrap_or(&self.converter);
        let work = mem::replace(&mut frame.work, Ok(Work::Gathered));
        let staged = work.and_then(|work| self.run_stages(work, cells));
        frame.work = match (staged, &mut *frame.slot) {
            (Ok(Work::Unfiltered(source)), Some(result)) => source
                .read(self.reader(), |source| {
                    result.filter_from(converter, source)
                })
                .and_then(|()| result.download())
                .map(|()| Work::Packed),
            (work, _) => work,
        };
    }

    /// Does the `work` as far as the last converter.
    fn run_stages(&self, work: Work, cells: &mut Cells) -> Result<Work> {
        let stream = self.stream();
        let is_cell = self.stages.has_tile() && !matches!(work, Work::Sheet);
        let made = match work {
            Work::Frame(frame) if self.stages.is_empty() => {
                return Ok(Work::Unfiltered(Source::Input(frame)));
            }
            Work::Frame(frame) => {
                frame.read(self.reader(), |frame| self.stages.run(frame, None, stream))?
            }
            Work::Field(frame, fields) => self.run_on_field(&frame, &fields)?,
            Work::Sheet => self.stages.draw_sheet(cells, stream)?,
            done => return Ok(done),
        };
        if is_cell {
            cells.push(made);
            return Ok(Work::Gathered);
        }
        Ok(made.map_or(Work::Gathered, |made| {
            Work::Unfiltered(Source::Staged(made))
        }))
    }

    fn run_on_field(
        &self,
        frame: &Samples,
        fields: &Fields<Arc<Samples>>,
    ) -> Result<Option<Scratch>> {
        self.read_neighbour(&fields.previous, |previous| {
            self.read_neighbour(&fields.next, |next| {
                frame.read(self.reader(), |frame| {
                    let fields = fields.with_neighbours(previous, next);
                    self.stages.run(frame, Some(fields), self.stream())
                })
            })
        })
    }

    fn read_neighbour<T>(
        &self,
        neighbour: &Option<Arc<Samples>>,
        work: impl FnOnce(Option<FrameRef<'_>>) -> Result<T>,
    ) -> Result<T> {
        match neighbour {
            Some(frame) => frame.read(self.reader(), |frame| work(Some(frame))),
            None => work(None),
        }
    }

    /// The second thread. It gives each slot back to the reader once its frame is written.
    pub fn write_all<'a, M, E>(
        &self,
        parcels: Receiver<Parcel<'a, M>>,
        free_slots: Sender<&'a mut Slot>,
        mut write: impl FnMut(M, Delivery<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        for Parcel { message, frame } in parcels {
            let Some(InFlightFrame {
                work,
                slot,
                converter,
            }) = frame
            else {
                write(message, Delivery::NoFrame)?;
                continue;
            };
            let delivery = match (work, &*slot) {
                (Err(error), _) => Delivery::Failed(error),
                (Ok(Work::Unfiltered(source)), _) => Delivery::Unfiltered(Unfiltered {
                    source,
                    converter: converter.as_deref().unwrap_or(&self.converter),
                    gpu: self.gpu.as_ref(),
                }),
                (Ok(Work::Packed), Some(result)) => result
                    .bytes()
                    .map_or_else(Delivery::Failed, Delivery::Packed),
                (Ok(_), _) => Delivery::NoFrame,
            };
            write(message, delivery)?;
            // The reader may have ended already.
            let _ = free_slots.send(slot);
        }
        Ok(())
    }
}
