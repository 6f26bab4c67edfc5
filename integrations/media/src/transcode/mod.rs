//! Takes a source's frames along their routes to their sinks.

mod destination;
mod schedule;

pub use destination::Destination;

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread;

use av::{Packet, Time};
use cuda_core::{Context, Stream};
use cuda_filters::{Backend, Converter, KernelKind};

use self::schedule::{Due, Schedule, Showings};
use crate::error::{Error, Result, ensure};
use crate::route::Route;
use crate::source::{Frame, Item, Source, Warning};

/// What a [`Transcoder`] tells its caller while it runs.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// One more frame has been read.
    Frame,
    /// The source has a warning.
    Warning(Warning),
}

/// How a job ended, if no output failed.
#[derive(Debug)]
#[must_use = "the source may have failed"]
#[non_exhaustive]
pub struct Summary {
    /// The frames of the longest output.
    pub frames: u64,
    /// Why reading stopped early. The outputs have all that came before, and can be finished.
    pub source_error: Option<Error>,
}

/// Reads a source once, and filters and writes it to any number of outputs at the same time.
#[derive(Debug)]
pub struct Transcoder {
    routes: Vec<Route>,
    backend: Backend,
    converters: Vec<Converter>,
    kernels: Vec<Vec<KernelKind>>,
}

enum Message {
    Frame(Arc<Frame>, Showings),
    Packet(Arc<Packet>),
    End(Time),
}

impl Transcoder {
    /// Gets ready to filter on a GPU, or on the CPU if there is none. Blocks while kernels compile.
    pub fn new(source: &Source, routes: Vec<Route>, gpu: Option<&Context>) -> Result<Self> {
        let backend = gpu.cloned().map_or(Backend::Cpu, Backend::Gpu);
        let stream = gpu.map(Stream::new).transpose()?;
        let (mut converters, mut kernels) = (Vec::new(), Vec::new());
        for route in &routes {
            let mut converter = route.converter(backend.clone());
            if source.is_pictures() {
                converter = converter.with_varied_sizes();
            }
            kernels.push(match &stream {
                Some(stream) => converter.prepare(stream, route.plan().source())?,
                None => Vec::new(),
            });
            converters.push(converter);
        }
        if let Some(stream) = &stream {
            cuda_filters::DeviceFrame::new(stream, &source.first().desc)?;
        }
        Ok(Self {
            routes,
            backend,
            converters,
            kernels,
        })
    }

    /// Each output's route.
    pub fn routes(&self) -> &[Route] {
        &self.routes
    }

    /// The kernels that filter an output's first frame. There are none on the CPU.
    pub fn kernels(&self, output: usize) -> &[KernelKind] {
        self.kernels.get(output).map_or(&[], Vec::as_slice)
    }

    /// Why an embedded kernel stands in for a faster one.
    pub fn missing_compiler(&self) -> Option<cuda_core::Error> {
        self.converters.iter().find_map(Converter::missing_compiler)
    }

    /// Reads on this thread until the source ends or fails, an output fails, or all have had their frames.
    pub fn run<D: Destination>(
        &mut self,
        source: &mut Source,
        destinations: impl IntoIterator<Item = D>,
        mut on_event: impl FnMut(Event),
    ) -> Result<Summary, D::Error> {
        let destinations = Vec::from_iter(destinations);
        ensure!(
            destinations.len() == self.routes.len(),
            Error::Misuse("each route needs one destination")
        );
        let this = &*self;
        thread::scope(|scope| {
            let (mut outputs, mut threads) = (Vec::new(), Vec::new());
            for (index, destination) in destinations.into_iter().enumerate() {
                let (sender, messages) = sync_channel(3);
                outputs.push((Schedule::new(&this.routes[index]), sender));
                let write = move || this.write(index, messages, destination);
                threads.push(
                    thread::Builder::new()
                        .spawn_scoped(scope, write)
                        .map_err(Error::from)?,
                );
            }
            let source_error = this.read(source, &mut outputs, &mut on_event).err();
            let frames = outputs
                .into_iter()
                .map(|(schedule, _)| schedule.frames)
                .max();
            for thread in threads {
                thread.join().unwrap_or_else(|panic| resume_unwind(panic))?;
            }
            Ok(Summary {
                frames: frames.unwrap_or(0),
                source_error,
            })
        })
    }

    fn read(
        &self,
        source: &mut Source,
        outputs: &mut [(Schedule, SyncSender<Message>)],
        on_event: &mut impl FnMut(Event),
    ) -> Result<()> {
        let send = |schedule: &Schedule,
                    sender: &SyncSender<Message>,
                    frame: Option<&Arc<Frame>>,
                    showings| {
            let frame = frame.map(|frame| Message::Frame(frame.clone(), showings));
            let mut messages = frame.into_iter().chain(schedule.end.map(Message::End));
            messages.all(|message| sender.send(message).is_ok())
        };
        let mut previous = None;
        let mut outcome = Ok(());
        let mut is_open = true;
        while is_open && let Some(item) = source.next() {
            match item {
                Ok(Item::Frame(frame)) => {
                    let frame = Arc::<Frame>::from(frame);
                    for (schedule, sender) in &mut *outputs {
                        is_open &= match schedule.offer(frame.timing()) {
                            Some(Due::Current(showings)) => {
                                send(schedule, sender, Some(&frame), showings)
                            }
                            Some(Due::Previous(showings)) => {
                                send(schedule, sender, previous.as_ref(), showings)
                            }
                            None => true,
                        };
                    }
                    previous = outputs
                        .iter()
                        .any(|(schedule, _)| schedule.needs_previous())
                        .then_some(frame);
                    on_event(Event::Frame);
                }
                Ok(Item::Packet(packet)) => {
                    let packet = Arc::new(packet);
                    for (_, sender) in &*outputs {
                        is_open &= sender.send(Message::Packet(packet.clone())).is_ok();
                    }
                }
                Ok(Item::Warning(warning)) => on_event(Event::Warning(warning)),
                Err(error) => outcome = Err(error),
            }
            // The audio that goes with the last frames may lie further on.
            let ends: Option<Vec<Time>> =
                outputs.iter().map(|(schedule, _)| schedule.end).collect();
            if let Some(end) = ends.and_then(|ends| ends.into_iter().max()) {
                is_open &= source.end_other_streams_at(end);
            }
        }
        for (schedule, sender) in outputs {
            if let Some(showings) = schedule.finish() {
                send(schedule, sender, previous.as_ref(), showings);
            }
        }
        outcome
    }

    fn write<D: Destination>(
        &self,
        index: usize,
        messages: Receiver<Message>,
        mut destination: D,
    ) -> Result<(), D::Error> {
        let route = &self.routes[index];
        for message in messages {
            match message {
                Message::Frame(frame, showings) => {
                    self.write_frame(index, &frame, showings, &mut destination)?
                }
                _ if !route.kind().is_video() => {}
                Message::Packet(packet) => {
                    destination.with_sink(route, |sink| sink.copy(&packet))?
                }
                Message::End(time) => destination.with_sink(route, |sink| {
                    sink.end_at(time);
                    Ok(())
                })?,
            }
        }
        Ok(())
    }

    fn write_frame<D: Destination>(
        &self,
        index: usize,
        frame: &Frame,
        showings: Showings,
        destination: &mut D,
    ) -> Result<(), D::Error> {
        let failure = |cause| Error::Filter {
            time: showings.first.time,
            cause: Box::new(cause),
        };
        let route = &self.routes[index];
        let in_srgb = route.applies_profile(frame.info()).then(|| frame.to_srgb());
        let in_srgb = in_srgb.transpose().map_err(failure)?;
        let frame = in_srgb.as_ref().unwrap_or(frame);
        let own_route = route.for_later_frame(frame.info()).map_err(failure)?;
        let own_converter = own_route
            .as_ref()
            .map(|route| route.converter(self.backend.clone()));
        let converter = own_converter.as_ref().unwrap_or(&self.converters[index]);
        let route = own_route.as_ref().unwrap_or(route);
        let view = frame.view()?;
        if route.kind().is_video() {
            destination.with_sink(route, |sink| {
                let filtered = match view {
                    cuda_filters::FrameRef::Host(_) => converter.run(view, sink.encoder_frame()?),
                    // The decoder and the encoder have streams of their own.
                    _ => Converter::new(&[], Backend::Cpu)
                        .run(converter.convert(view)?.view(), sink.encoder_frame()?),
                };
                filtered.map_err(|error| failure(error.into()))
            })?;
            return showings
                .each()
                .try_for_each(|timing| destination.with_sink(route, |sink| sink.encode(timing)));
        }
        let packed = converter
            .convert(view)
            .map_err(|error| failure(error.into()))?;
        (0..showings.count)
            .try_for_each(|_| destination.with_sink(route, |sink| sink.write(packed.as_bytes())))
    }
}
