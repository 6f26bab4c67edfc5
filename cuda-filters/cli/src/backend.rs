//! Chooses where to filter.

use anyhow::Result;
use cuda_core::{Context, Device};
use cuda_filters::{Converter, GpuFilter, Op, Pipeline, Plan};

use crate::args::{Args, Backend};
use crate::report::say;

/// Beyond this, very large frames overlap less.
const IN_FLIGHT_BYTES: usize = 1 << 30;

/// A pipeline, and where it runs.
pub struct Engine {
    pub pipeline: Pipeline,
    pub name: String,
}

impl Engine {
    /// The pipeline for an input of `length` frames, on the back end that `args` ask for. Each
    /// output has its operations in `rungs`, and their plan in `plans`.
    pub fn new(
        args: &Args,
        rungs: &[Vec<Op>],
        plans: &[Plan],
        length: Option<u64>,
    ) -> Result<Self> {
        let (source, in_flight) = (plans[0].source(), frames_in_flight(plans, length));
        let pipeline_on = |backend: cuda_filters::Backend| {
            let converters = rungs.iter().map(|ops| Converter::new(ops, backend.clone()));
            Pipeline::new(converters.collect(), source, in_flight)
        };
        if args.backend != Backend::Cpu {
            match Self::on_gpu(args.device, pipeline_on) {
                Err(error) if args.backend == Backend::Auto => {
                    say(format_args!("using the CPU: {}", first_clause(&error)));
                }
                engine => return engine,
            }
        }
        Ok(Self {
            pipeline: pipeline_on(cuda_filters::Backend::Cpu)?,
            name: "cpu".to_owned(),
        })
    }

    fn on_gpu(
        ordinal: usize,
        pipeline_on: impl Fn(cuda_filters::Backend) -> cuda_filters::Result<Pipeline>,
    ) -> Result<Self> {
        let device = Device::new(ordinal)?;
        let pipeline = pipeline_on(cuda_filters::Backend::Gpu(Context::primary(&device)?))?;
        if let Some(cause) = pipeline
            .gpu_filters()
            .iter()
            .find_map(GpuFilter::missing_compiler)
        {
            say(format_args!("using the slower, portable kernel: {cause}"));
        }
        let name = format!("cuda ({})", device.name()?);
        Ok(Self { pipeline, name })
    }

    /// Each plan, with the kernels that really run it.
    pub fn explain(&self, plans: &[Plan]) -> String {
        let explained = plans.iter().enumerate().map(|(index, plan)| {
            let filter = self.pipeline.gpu_filters().get(index);
            let kernels = filter.into_iter().flat_map(GpuFilter::kernels);
            let kernels = String::from_iter(kernels.map(|kernel| format!(", {kernel}")));
            format!("{plan}\nback end: {}{kernels}\n", self.name)
        });
        Vec::from_iter(explained).join("\n")
    }
}

/// One frame each for reading, filtering and every output, and one to take up the slack.
fn frames_in_flight(plans: &[Plan], length: Option<u64>) -> usize {
    let outputs = plans.iter().map(|plan| plan.output().packed_bytes());
    let frame_bytes = plans[0].source().packed_bytes() + outputs.sum::<usize>();
    let useful = length.unwrap_or(u64::MAX).min(plans.len() as u64 + 3) as usize;
    useful.min(IN_FLIGHT_BYTES / frame_bytes).max(1)
}

/// The message without the list of paths and the advice that may follow it.
fn first_clause(error: &anyhow::Error) -> String {
    let message = error.to_string();
    let end = message.find([';', '\n']).unwrap_or(message.len());
    message[..end].to_owned()
}
