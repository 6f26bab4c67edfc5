//! Orders the streams that read a decoded frame, and keeps its memory until they are done with it.

use std::sync::{Arc, Mutex, PoisonError};

use cuda_core::{Event, InFlight, Result, Stream};

/// A drop waits if a stream has so many earlier frames unread, which bounds the memory that is kept.
const MOST_UNREAD_FRAMES: usize = 8;

/// The memory of one reader's dropped frames, until the GPU has read it.
pub(super) type Dropped<T> = Arc<InFlight<Arc<T>>>;

/// The uses of one frame whose memory is a `T`.
pub(super) struct OnGpu<T> {
    memory: Arc<T>,
    /// The decoder's.
    pub stream: Stream,
    /// Follows the frame's decoding, but not that of the frames that the decoder makes later.
    decoded: Event,
    /// The streams that have had a view.
    readers: Mutex<Vec<Stream>>,
    dropped: Dropped<T>,
}

impl<T> OnGpu<T> {
    /// All work that writes `memory` must be queued on `stream` by now.
    pub fn new(memory: Arc<T>, stream: &Stream, dropped: &Dropped<T>) -> Result<Self> {
        let decoded = Event::new(stream.context())?;
        stream.record(&decoded)?;
        Ok(Self {
            memory,
            stream: stream.clone(),
            decoded,
            readers: Mutex::default(),
            dropped: dropped.clone(),
        })
    }

    /// Makes `stream` follow the decoding, and the memory outlast the work that is queued there until the drop.
    pub fn add_reader(&self, stream: &Stream) -> Result<()> {
        let mut readers = crate::lock(&self.readers);
        if !readers.contains(stream) {
            stream.wait_for(&self.decoded)?;
            readers.push(stream.clone());
        }
        Ok(())
    }
}

impl<T> Drop for OnGpu<T> {
    fn drop(&mut self) {
        for stream in &*self
            .readers
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
        {
            // After a failure the memory is leaked, which is safe.
            let kept = self.dropped.keep(stream, self.memory.clone());
            let _ = kept.and_then(|()| self.dropped.wait(stream, MOST_UNREAD_FRAMES));
        }
        drop(self.dropped.reap());
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use cuda_core::{DeviceBuffer, DeviceRef, PinnedBuffer};
    use fake_driver::FakeDriver;

    use super::*;

    /// The fake driver runs only what a wait depends on, so a missing event gives stale bytes.
    #[test]
    fn a_reader_follows_the_decoder_and_the_memory_outlasts_its_work_with_no_wait() -> Result<()> {
        let fake = FakeDriver::new();
        let context = fake.context();
        let decoder = Stream::new(&context)?;
        let reader = Stream::new(&context)?;
        let mut surface = DeviceBuffer::from_slice(&decoder, &[0_u8; 4])?;
        let mut copy = PinnedBuffer::<u8>::zeroed(&context, 4)?;
        decoder.fill(surface.view_mut(&decoder)?, 7)?;
        let address = surface.view(&decoder)?.address();
        let memory = Arc::new(surface);
        let dropped = Dropped::default();

        fake.take_calls();
        let frame = OnGpu::new(memory.clone(), &decoder, &dropped)?;
        frame.add_reader(&reader)?;
        // SAFETY: the frame orders the read, and keeps the memory for it.
        let view = unsafe { DeviceRef::from_raw(&reader, address, 4) }?;
        reader.download_async(view, &mut copy)?;
        drop(frame);
        assert!(
            !fake
                .take_calls()
                .iter()
                .any(|call| call.contains("Synchronize"))
        );
        assert_eq!(Arc::strong_count(&memory), 2);

        assert_eq!(copy.as_slice()?, [7; 4]);
        drop(dropped);
        assert_eq!(Arc::strong_count(&memory), 1);
        Ok(())
    }
}
