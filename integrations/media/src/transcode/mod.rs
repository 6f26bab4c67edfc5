//! Takes a source's frames along their routes to their sinks, through one `Pipeline`.
//!
//! `feed` reads on the caller's thread, `schedule` tells it which frames each output takes, `dispatch`
//! sends those, and `destination` writes on each output's own thread.

mod destination;
mod dispatch;
mod feed;
mod schedule;

pub use destination::Destination;
pub use feed::Event;

use cuda_core::Context;
use cuda_filters::pipeline::{Delivery, Feeder, OutputSpec, Target};
use cuda_filters::{Backend, KernelKind, Pipeline};

use self::destination::{Failure, Message};
use self::feed::Feed;
use crate::error::{Error, Result};
use crate::route::Route;
use crate::source::Source;

/// Beyond this, very large frames overlap less.
const IN_FLIGHT_BYTES: usize = 1 << 30;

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

/// Reads a source once, and filters and writes it to any number of outputs at the same time. It may
/// move between threads.
///
/// Each frame is uploaded at most once, and not at all if `fps` drops it. y4m and raw frames are read
/// straight into pinned memory, and NVDEC's are filtered where they lie.
#[derive(Debug)]
pub struct Transcoder {
    routes: Vec<Route>,
    pipeline: Pipeline,
}

impl Transcoder {
    /// Compiles the kernels and allocates the frames, on `gpu` or else on the CPU. Blocks. It reads
    /// nothing, so after a failure on a GPU the same source can be tried on the CPU.
    pub fn new(source: &Source, routes: Vec<Route>, gpu: Option<&Context>) -> Result<Self> {
        let backend = gpu.cloned().map_or(Backend::Cpu, Backend::Gpu);
        let outputs = routes.iter().map(|route| {
            let mut converter = route.converter(backend.clone());
            // Pictures after the first seldom have the same size twice.
            if source.is_pictures() {
                converter = converter.with_varied_sizes();
            }
            // The CPU filters ahead of an encoder, whose own thread then only copies each frame.
            let is_on_gpu = gpu.is_some() || route.encoder_stream.is_some();
            let target = match route.kind().is_video() && is_on_gpu {
                true => Target::Lent,
                false => Target::Packed,
            };
            Ok(OutputSpec {
                stages: route.stages(&backend, source.is_pictures())?,
                converter,
                first_frame: *route.source(),
                target,
                stream: route.encoder_stream.clone(),
            })
        });
        let outputs = outputs.collect::<Result<Vec<_>>>()?;
        let frames_in_flight = frames_in_flight(source, &routes);
        let pipeline =
            Pipeline::with_outputs(outputs, &source.first().desc, gpu, frames_in_flight)?;
        // A decoder's own frames will do if they are on the side of the bus that filters.
        if source.is_packed() || source.is_on_gpu() != gpu.is_some() {
            pipeline.reserve_sources()?;
        }
        Ok(Self { routes, pipeline })
    }

    /// Each output's route.
    pub fn routes(&self) -> &[Route] {
        &self.routes
    }

    /// The kernels that filter an output's first frame. There are none on the CPU.
    pub fn kernels(&self, output: usize) -> &[KernelKind] {
        self.pipeline.kernels(output)
    }

    /// Why an embedded kernel stands in for a faster one.
    pub fn missing_compiler(&self) -> Option<cuda_core::Error> {
        self.pipeline.missing_compiler()
    }

    /// Reads on this thread until the source ends or fails, an output fails, or all have had their
    /// frames. There is a destination for each route. The sinks are left for the caller to finish.
    pub fn run<D: Destination>(
        &mut self,
        source: &mut Source,
        destinations: impl IntoIterator<Item = D>,
        on_event: impl FnMut(Event),
    ) -> Result<Summary, D::Error> {
        let routes = &self.routes;
        let read = |feeder: &mut Feeder<'_, Message>| {
            let mut feed = Feed::new(feeder, routes);
            let source_error = feed.read(source, on_event).err();
            Summary {
                frames: feed.finish(),
                source_error,
            }
        };
        let writers = destinations
            .into_iter()
            .enumerate()
            .map(|(index, mut destination)| {
                move |message, delivery: Delivery<'_>| {
                    destination::write(&mut destination, &routes[index], message, delivery)
                        .map_err(Failure)
                }
            });
        self.pipeline
            .feed(read, writers)
            .map_err(|Failure(error)| error)
    }
}

/// One frame each for reading, filtering and every output, and one to take up the slack.
fn frames_in_flight(source: &Source, routes: &[Route]) -> usize {
    let output_bytes = routes
        .iter()
        .map(|route| route.plan().output().packed_bytes());
    let frame_bytes = source.first().desc.packed_bytes() + output_bytes.sum::<usize>();
    // A sheet's cells are in flight too.
    let limits = routes.iter().map(|route| match route.tile() {
        Some(_) => u64::MAX,
        None => route.frame_limit().unwrap_or(u64::MAX),
    });
    let most_frames = limits
        .max()
        .unwrap_or(0)
        .min(source.frame_count().unwrap_or(u64::MAX));
    let useful = most_frames.min(routes.len() as u64 + 3) as usize;
    useful.min(IN_FLIGHT_BYTES / frame_bytes).max(1)
}
