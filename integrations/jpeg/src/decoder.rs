//! Compiles the kernels, and queues a batch's upload and launches.

use std::time::Duration;

use cuda_core::{Context, Event, Kernel, LaunchConfig, Program, Stream};

use crate::abi::{Params, THREADS};
use crate::plan::{KERNELS, Plan};
use crate::{Batch, Input, Result};

macro_rules! kernel_files {
    ($($name:literal),+) => {
        [$(($name, include_str!(concat!("../kernels/", $name)))),+]
    };
}

/// The source of all the kernels.
pub fn program() -> Program {
    let included = kernel_files![
        "abi/batch.cuh",
        "common/chunks.cuh",
        "common/hardware.cuh",
        "common/huffman.cuh",
        "common/planes.cuh",
        "blocks.cu",
        "color.cu",
        "locate.cu",
        "synchronize.cu"
    ];
    let program = Program::new("jpeg.cu", include_str!("../kernels/jpeg.cu")).option("--std=c++17");
    let add = |program: Program, (name, source)| program.header(name, source);
    included.into_iter().fold(program, add).split_compile()
}

/// The kernels, loaded in one context. Threads and streams may share a decoder.
#[derive(Debug)]
pub struct Decoder {
    /// One for each of [`KERNELS`].
    kernels: Vec<Kernel<Params>>,
}

impl Decoder {
    /// Compiles the kernels with NVRTC, or finds them in cuda-core's caches. Blocks.
    ///
    /// On a machine with no usable NVRTC, the error is an [`Error::Cuda`](crate::Error::Cuda) whose
    /// [`is_compiler_unavailable`](cuda_core::Error::is_compiler_unavailable) holds.
    pub fn new(context: &Context) -> Result<Self> {
        let module = context.load_program(&program())?;
        let kernels = KERNELS.iter().map(|name| module.kernel(name));
        Ok(Self {
            kernels: kernels.collect::<cuda_core::Result<_>>()?,
        })
    }

    /// Queues the decoding of `inputs` on `stream`, in place of what `batch` held. A bad file does
    /// not fail the call, and [`Batch::outcomes`] tells of it. But its declared size, if that is within
    /// the limits, counts towards the memory that the batch needs. After an error, `batch` is empty.
    ///
    /// The scans are copied to pinned memory on the threads of the current [rayon] pool, so the
    /// files are not needed once this returns. It waits for the GPU only if `batch` must grow, or
    /// if that batch's last upload is still under way. It cannot be captured in a graph.
    pub fn decode(&self, stream: &Stream, inputs: &[Input<'_>], batch: &mut Batch) -> Result<()> {
        self.queue(stream, inputs, batch, |_| Ok(()))
    }

    /// As [`Self::decode`], but blocks, and gives the GPU's time for `"upload"` and then for each
    /// launch, under its kernel's name.
    pub fn decode_timed(
        &self,
        stream: &Stream,
        inputs: &[Input<'_>],
        batch: &mut Batch,
    ) -> Result<Vec<(&'static str, Duration)>> {
        let mut starts = Vec::new();
        self.queue(stream, inputs, batch, |step| {
            let event = Event::timed(stream.context())?;
            stream.record(&event)?;
            starts.push((step, event));
            Ok(())
        })?;
        let steps = starts.iter().zip(starts.iter().skip(1));
        steps
            .map(|((step, start), (_, end))| Ok((*step, end.elapsed_since(start)?)))
            .collect()
    }

    /// Calls `before` with the name of each step that it is about to queue.
    fn queue(
        &self,
        stream: &Stream,
        inputs: &[Input<'_>],
        batch: &mut Batch,
        mut before: impl FnMut(&'static str) -> Result<()>,
    ) -> Result<()> {
        batch.set_pictures(Vec::new());
        let mut plan = Plan::new(inputs)?;
        let launches = plan.launches();
        if !launches.is_empty() {
            let mut staged = batch.stage(stream, &mut plan)?;
            before("upload")?;
            let addresses = staged.upload(stream)?;
            for launch in launches {
                before(launch.name())?;
                let config = LaunchConfig::new([launch.thread_blocks, 1, 1], [THREADS, 1, 1]);
                let params = staged.layout.params(addresses, launch.round);
                // SAFETY: the kernels' `Params` is generated from this one. The three buffers are
                // bound to `stream` for writing, and `staged` borrows them and has the layout's
                // room in each. The plan's upload keeps the kernels inside that layout for any scan,
                // and within a launch no two threads write the same bytes but for atomic flags.
                unsafe { stream.launch(&self.kernels[launch.kernel], config, &params) }?;
            }
            before("download")?;
            staged.download_reports(stream)?;
        }
        batch.set_pictures(plan.pictures);
        Ok(())
    }
}
