//! One output's two threads. The first filters each frame, and the second hands it to the writer.

use std::fmt;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, SyncSender};

use cuda_core::{Context, Event, Stream};

use super::packed::PackedFrame;
use super::source::Samples;
use crate::{Converter, Error, FrameDesc, FrameMut, FrameRef, KernelKind, Result};

/// One output of a pipeline.
#[derive(Debug)]
pub struct OutputSpec {
    /// What is done to its frames.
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
    source: Arc<Samples>,
    converter: &'a Converter,
    gpu: Option<&'a OnGpu>,
}

impl Unfiltered<'_> {
    /// Filters the frame into `output`, and lets go of the source. For an output in device memory the
    /// work is only queued, on the stream that it is bound to. Otherwise this blocks.
    pub fn filter_into(self, output: FrameMut<'_>) -> Result<()> {
        let reader = self.gpu.map(|gpu| match &output {
            FrameMut::Device(output) => (output.stream(), &gpu.has_read),
            FrameMut::Host(_) => (&gpu.stream, &gpu.has_read),
        });
        self.source.read(reader, |source| match (source, output) {
            (FrameRef::Host(source), FrameMut::Host(output)) => {
                self.converter.run_on_cpu(source, output)
            }
            (source, output) => self.converter.run(source, output),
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
    /// `None` once the source has been filtered into the slot.
    pub source: Result<Option<Arc<Samples>>>,
    pub slot: &'a mut Slot,
    /// The converter that stands in for the output's own, if any.
    pub converter: Option<Arc<Converter>>,
}

#[derive(Debug)]
pub(super) struct Output {
    pub converter: Converter,
    pub kernels: Vec<KernelKind>,
    gpu: Option<OnGpu>,
}

#[derive(Debug)]
struct OnGpu {
    /// The output's kernels and downloads go on it, so no output waits for another.
    stream: Stream,
    /// Tells a source frame's stream when this output has read the frame.
    has_read: Event,
}

impl Output {
    /// Gets the converter ready for the first frame.
    pub fn new(spec: OutputSpec, context: Option<&Context>) -> Result<Self> {
        let converter = spec.converter;
        let source = &spec.first_frame;
        let Some(context) = context else {
            converter.prepare_on_cpu(source)?;
            return Ok(Self {
                converter,
                kernels: Vec::new(),
                gpu: None,
            });
        };
        let stream = spec.stream.map_or_else(|| Stream::new(context), Ok)?;
        if stream.context() != context {
            return Err(cuda_core::Error::WrongContext.into());
        }
        let has_read = Event::new(context)?;
        Ok(Self {
            kernels: converter.prepare(&stream, source)?,
            converter,
            gpu: Some(OnGpu { stream, has_read }),
        })
    }

    pub fn new_slot(&self, target: Target, source: &FrameDesc) -> Result<Slot> {
        if target == Target::Lent {
            return Ok(None);
        }
        let stream = self.gpu.as_ref().map(|gpu| gpu.stream.clone());
        PackedFrame::new(&self.converter.output_desc(source)?, stream).map(Some)
    }

    /// The first thread. On a GPU it only queues the work, so it runs ahead of the writer.
    pub fn filter_all<'a, M>(
        &self,
        parcels: Receiver<Parcel<'a, M>>,
        next: SyncSender<Parcel<'a, M>>,
    ) {
        for mut parcel in parcels {
            if let Some(frame) = &mut parcel.frame {
                self.filter(frame);
            }
            if next.send(parcel).is_err() {
                break;
            }
        }
    }

    pub fn filter(&self, frame: &mut InFlightFrame<'_>) {
        let (Ok(Some(source)), Some(result)) = (&frame.source, &mut *frame.slot) else {
            return;
        };
        let converter = frame.converter.as_deref().unwrap_or(&self.converter);
        let reader = self.gpu.as_ref().map(|gpu| (&gpu.stream, &gpu.has_read));
        let filtered = source.read(reader, |source| result.filter_from(converter, source));
        frame.source = filtered.and_then(|()| result.download()).map(|()| None);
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
                source,
                slot,
                converter,
            }) = frame
            else {
                write(message, Delivery::NoFrame)?;
                continue;
            };
            let delivery = match (source, &*slot) {
                (Err(error), _) => Delivery::Failed(error),
                (Ok(Some(source)), _) => Delivery::Unfiltered(Unfiltered {
                    source,
                    converter: converter.as_deref().unwrap_or(&self.converter),
                    gpu: self.gpu.as_ref(),
                }),
                (Ok(None), Some(result)) => result
                    .bytes()
                    .map_or_else(Delivery::Failed, Delivery::Packed),
                (Ok(None), None) => Delivery::NoFrame,
            };
            write(message, delivery)?;
            // The reader may have ended already.
            let _ = free_slots.send(slot);
        }
        Ok(())
    }
}
