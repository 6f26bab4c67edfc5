//! Decodes one JPEG at a time on a GPU, for any number of threads. Each call has a stream of its own,
//! so one thread's upload overlaps another's kernels.

use std::sync::Mutex;

use cuda_core::{Context, Stream};
use cuda_filters::{DeviceFrameRef, FrameRef};
use jpeg::{Batch, Decoder, Input};

use crate::error::Result;
use crate::lock;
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
            decoder: Decoder::new(context)?,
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
        let idle = lock(&self.idle).pop();
        let (stream, mut batch) = match idle {
            Some(idle) => idle,
            None => (Stream::new(&self.context)?, Batch::new()),
        };
        let inputs = [Input::new(file.bytes())];
        self.decoder.decode(&stream, &inputs, &mut batch)?;
        let mut result = None;
        if batch.outcomes()? == [Ok(())] {
            let planes = batch.frame(&stream, 0)?.planes();
            result = Some(work(
                DeviceFrameRef::from_planes(&file.desc, planes)?.into(),
            )?);
        }
        lock(&self.idle).push((stream, batch));
        Ok(result)
    }
}
