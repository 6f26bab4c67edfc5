//! Chooses where to filter.

use std::cell::OnceCell;
use std::sync::OnceLock;
use std::thread;

use anyhow::Result;
use cuda_core::{Context, Device, Stream};
use cuda_filters::{Converter, KernelKind, Pipeline};

use crate::args::{Args, Backend};
use crate::report::say;
use crate::route::Route;

/// Beyond this, very large frames overlap less.
const IN_FLIGHT_BYTES: usize = 1 << 30;

/// Starting a GPU added over 0.4 s to a job on one photo, on an H100. In that time one core of an
/// EPYC reads and writes 1.4 GB of frames as it scales them. A third of that allows for slower ones.
const SMALL_JOB_BYTES: u64 = 512 << 20;

/// The GPU or the CPU. The GPU is not opened until it is asked for or a video is opened, so a wrong
/// call is refused at once.
pub struct Site<'a> {
    args: &'a Args,
    /// What came of opening the GPU, which another thread may have done.
    opened: OnceLock<cuda_core::Result<Stream>>,
    gpu: OnceCell<Option<Stream>>,
    /// If this is set before the GPU is asked for, `--backend auto` takes the CPU.
    pub is_job_small: bool,
}

impl<'a> Site<'a> {
    pub fn new(args: &'a Args) -> Self {
        Self {
            args,
            opened: OnceLock::new(),
            gpu: OnceCell::new(),
            is_job_small: false,
        }
    }

    fn wants_gpu(&self) -> bool {
        match self.args.backend {
            Backend::Cpu => false,
            Backend::Auto => !self.is_job_small,
            Backend::Cuda => true,
        }
    }

    /// Does `work` while another thread opens the GPU, if that is going to be asked for. Waits for both.
    pub fn while_gpu_starts<T>(&self, work: impl FnOnce() -> T) -> T {
        let (opened, device) = (&self.opened, self.args.device);
        thread::scope(|scope| {
            if self.wants_gpu() {
                // If no thread can be had, the GPU is opened when it is asked for.
                let open = move || opened.get_or_init(|| open_gpu(device));
                let _ = thread::Builder::new().spawn_scoped(scope, open);
            }
            work()
        })
    }

    /// The stream that decoders, filters and encoders share, or `None` on the CPU.
    pub fn gpu(&self) -> Result<Option<&Stream>> {
        if self.gpu.get().is_none() {
            let stream = if self.wants_gpu() {
                let opened = self.opened.get_or_init(|| open_gpu(self.args.device));
                self.or_cpu(opened.clone().map_err(Into::into))?
            } else {
                if self.args.backend == Backend::Auto {
                    say("using the CPU: the job is too small to be worth starting a GPU");
                }
                None
            };
            self.gpu.get_or_init(|| stream);
        }
        Ok(self.gpu.get().and_then(Option::as_ref))
    }

    pub fn name(&self) -> Result<String> {
        Ok(match self.gpu()? {
            Some(stream) => format!("cuda ({})", stream.context().device().name()?),
            None => "cpu".to_owned(),
        })
    }

    /// The pipeline for an input of `length` packed frames, and each route's kernels.
    pub fn pipeline(
        &mut self,
        routes: &[Route],
        length: Option<u64>,
    ) -> Result<(Pipeline, Vec<Vec<KernelKind>>)> {
        let pipeline_on = |backend: cuda_filters::Backend| {
            let converters = routes
                .iter()
                .map(|route| Converter::new(&route.ops, backend.clone()));
            Ok(Pipeline::new(
                converters.collect(),
                routes[0].plan.source(),
                frames_in_flight(routes, length),
            )?)
        };
        if let Some(stream) = self.gpu()?
            && let Some(pipeline) = self.or_cpu(pipeline_on(cuda_filters::Backend::Gpu(
                stream.context().clone(),
            )))?
        {
            let converters = pipeline.converters();
            warn_of_slower_kernel(converters.iter().find_map(Converter::missing_compiler));
            let prepare =
                |converter: &Converter| converter.prepare(stream, routes[0].plan.source());
            let kernels = converters.iter().map(prepare).collect::<Result<_, _>>()?;
            return Ok((pipeline, kernels));
        }
        self.gpu = OnceCell::from(None);
        Ok((pipeline_on(cuda_filters::Backend::Cpu)?, Vec::new()))
    }

    /// What the GPU gave. If it failed, that is an error only for `--backend cuda`.
    fn or_cpu<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(error) if self.args.backend == Backend::Auto => {
                say(format_args!("using the CPU: {}", first_clause(&error)));
                Ok(None)
            }
            outcome => outcome.map(Some),
        }
    }
}

fn open_gpu(device: usize) -> cuda_core::Result<Stream> {
    Stream::new(&Context::primary(&Device::new(device)?)?)
}

/// Whether the CPU would filter `length` frames before a GPU had started.
pub fn is_small(routes: &[Route], length: Option<u64>) -> bool {
    let each = routes.iter().map(|Route { plan, .. }| {
        (plan.source().packed_bytes() + plan.output().packed_bytes()) as u64
            * plan.pass_count() as u64
    });
    length.is_some_and(|frames| frames.saturating_mul(each.sum()) <= SMALL_JOB_BYTES)
}

pub fn warn_of_slower_kernel(cause: Option<cuda_core::Error>) {
    if let Some(cause) = cause {
        say(format_args!("using a slower kernel: {cause}"));
    }
}

/// One frame each for reading, filtering and every output, and one to take up the slack.
fn frames_in_flight(routes: &[Route], length: Option<u64>) -> usize {
    let outputs = routes
        .iter()
        .map(|route| route.plan.output().packed_bytes());
    let frame_bytes = routes[0].plan.source().packed_bytes() + outputs.sum::<usize>();
    let useful = length.unwrap_or(u64::MAX).min(routes.len() as u64 + 3) as usize;
    useful.min(IN_FLIGHT_BYTES / frame_bytes).max(1)
}

/// The message without the list of paths and the advice that may follow it.
fn first_clause(error: &anyhow::Error) -> String {
    let message = error.to_string();
    let end = message.find([';', '\n']).unwrap_or(message.len());
    message[..end].to_owned()
}
