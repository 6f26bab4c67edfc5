//! Decodes one JPEG at a time on a GPU, for any number of threads. Each call has a stream of its own,
//! so one thread's upload overlaps another's kernels.

use std::sync::{Mutex, MutexGuard, PoisonError};

use cuda_core::{Context, Stream};
use cuda_filters::{DeviceFrameRef, FrameRef};
use jpeg::{Batch, Decoder, Input};

use crate::error::{Error, Result, unsupported};
use crate::pictures::OrdinaryJpeg;

#[derive(Debug)]
pub struct GpuDecoder {
    context: Context,
    decoder: Decoder,
    /// The streams and their memory that no call is using.
    idle: Mutex<Vec<(Stream, Batch)>>,
}

impl GpuDecoder {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            context: context.clone(),
            decoder: Decoder::new(context).map_err(failure)?,
            idle: Mutex::default(),
        })
    }

    /// Lends `work` the decoded frame. Gives `None` if the GPU refuses the file, as it does a
    /// progressive or a damaged one. The host's decoder then decides. Blocks.
    pub fn with_frame<T>(
        &self,
        file: &OrdinaryJpeg,
        work: impl FnOnce(FrameRef<'_>) -> Result<T>,
    ) -> Result<Option<T>> {
        let idle = self.idle().pop();
        let (stream, mut batch) = match idle {
            Some(idle) => idle,
            None => (Stream::new(&self.context)?, Batch::new()),
        };
        let inputs = [Input::new(file.bytes())];
        self.decoder
            .decode(&stream, &inputs, &mut batch)
            .map_err(failure)?;
        let mut result = None;
        if batch.outcomes().map_err(failure)? == [Ok(())] {
            let planes = batch.frame(&stream, 0).map_err(failure)?.planes();
            result = Some(work(
                DeviceFrameRef::from_planes(&file.desc, planes)?.into(),
            )?);
        }
        self.idle().push((stream, batch));
        Ok(result)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(Stream, Batch)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn failure(error: jpeg::Error) -> Error {
    match error {
        jpeg::Error::Cuda(error) => error.into(),
        jpeg::Error::Filters(error) => error.into(),
        error => unsupported!("{error}"),
    }
}
