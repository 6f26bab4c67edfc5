//! A safe way to show that a context can compile, launch and copy.

use crate::{
    Context, DeviceBuffer, Error, Kernel, LaunchConfig, PinnedBuffer, Program, Result, Stream,
};

const SOURCE: &str = r#"extern "C" __global__ void self_test(unsigned* word) { *word = ANSWER; }"#;
const ANSWER: u32 = 0x00C0_FFEE;

/// A tiny kernel and its buffer, for diagnosing an installation one step at a time. Each step blocks.
///
/// ```no_run
/// # use cuda_core::{Context, Device, SelfTest};
/// let mut test = SelfTest::compile(&Context::primary(&Device::new(0)?)?)?;
/// test.launch()?;
/// test.copy()?;
/// # Ok::<(), cuda_core::Error>(())
/// ```
#[derive(Debug)]
pub struct SelfTest {
    kernel: Kernel<u64>,
    word: DeviceBuffer<u32>,
    stream: Stream,
}

impl SelfTest {
    /// Compiles the kernel with NVRTC, and loads it.
    pub fn compile(context: &Context) -> Result<Self> {
        let program = Program::new("self_test.cu", SOURCE).define("ANSWER", ANSWER);
        let kernel = context.load_program(&program)?.kernel("self_test")?;
        let stream = Stream::new(context)?;
        Ok(Self {
            kernel,
            word: DeviceBuffer::zeroed(&stream, 1)?,
            stream,
        })
    }

    /// Runs the kernel.
    pub fn launch(&mut self) -> Result<()> {
        let address = self.word.view_mut(&self.stream)?.address();
        // SAFETY: the kernel takes one pointer, and its one thread writes the view's one element.
        unsafe {
            self.stream
                .launch(&self.kernel, LaunchConfig::linear(1, 1), &address)
        }?;
        self.stream.synchronize()
    }

    /// Copies what [`launch`](Self::launch) wrote to pinned memory, to the GPU again and back, and
    /// checks it.
    pub fn copy(&self) -> Result<()> {
        let stream = &self.stream;
        let mut pinned = PinnedBuffer::zeroed(stream.context(), 1)?;
        let mut second = DeviceBuffer::zeroed(stream, 1)?;
        stream.download_async(self.word.view(stream)?, &mut pinned)?;
        stream.upload_async(&mut pinned, second.view_mut(stream)?)?;
        match second.to_vec(stream)?[0] {
            ANSWER => Ok(()),
            found => Err(Error::WrongResult {
                found,
                expected: ANSWER,
            }),
        }
    }
}
