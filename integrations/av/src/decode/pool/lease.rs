//! A run's hold on a decoder, which goes back to the pool when the run ends.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use cuda_core::Stream;

use super::{Decoders, Pool, Side};
use crate::decode::decoder::{Failure, Setup};
use crate::decode::frame::RawFrame;
use crate::decode::on_gpu::Dropped;
use crate::decode::track::Track;
use crate::decode::video::VideoDecoder;
use crate::{Packet, Result};

/// A decoder is taken to hold so many frames: its references, its spare surfaces and its output.
const FRAMES_IN_A_DECODER: usize = 24;

/// What NVDEC takes for a decoder beside its frames.
const NVDEC_OVERHEAD_BYTES: usize = 32 << 20;

/// An open decoder that no run has.
pub(super) struct Kept {
    decoder: Box<VideoDecoder>,
    dropped: Dropped<RawFrame>,
    pub side: Side,
    pub bytes: usize,
}

impl Kept {
    /// A decoder in software opens in no time, so it is kept only for its own track.
    pub fn serves(&self, track: &Track, side: Side) -> bool {
        let own = &*self.decoder.track;
        self.side == side
            && match side {
                Side::Cpu => std::ptr::eq(own, track),
                Side::Nvdec => own.shares_decoders_with(track),
            }
    }
}

pub(in crate::decode) struct Lease {
    pool: Arc<Pool>,
    track: Arc<Track>,
    /// It is opened by the run's thread, at its first use.
    decoder: Option<Box<VideoDecoder>>,
    /// The memory of the decoder's frames that the GPU may still be reading.
    pub dropped: Dropped<RawFrame>,
    pub(super) side: Side,
    pub(super) bytes: usize,
    setup: Setup,
    /// Whether the pool waits for this decoder to open, before it lets another.
    is_opening: bool,
    needs_software: bool,
    is_reusable: bool,
}

impl Lease {
    pub(super) fn bytes_for(track: &Track, side: Side) -> usize {
        let overhead = if side == Side::Nvdec {
            NVDEC_OVERHEAD_BYTES
        } else {
            0
        };
        track.frame_bytes() * FRAMES_IN_A_DECODER + overhead
    }

    pub(super) fn new(
        pool: &Arc<Pool>,
        track: Arc<Track>,
        side: Side,
        kept: Option<Kept>,
        software_threads: usize,
    ) -> Self {
        let mut setup = pool.setup;
        if setup.is_shared {
            setup.software_threads = software_threads as _;
        }
        let (mut decoder, dropped) = kept.map(|kept| (kept.decoder, kept.dropped)).unzip();
        if let Some(decoder) = &mut decoder {
            decoder.track = track.clone();
        }
        Self {
            pool: pool.clone(),
            is_opening: side == Side::Nvdec && decoder.is_none(),
            bytes: Self::bytes_for(&track, side),
            track,
            decoder,
            dropped: dropped.unwrap_or_default(),
            side,
            setup,
            needs_software: side == Side::Cpu,
            is_reusable: false,
        }
    }

    /// Makes a decoder that is in mid-stream one of the pool's.
    pub fn adopt(decoders: &Decoders, decoder: VideoDecoder) -> Self {
        let side = if decoder.has_nvdec() {
            Side::Nvdec
        } else {
            Side::Cpu
        };
        decoder.track.note_try_on_nvdec(decoder.has_nvdec());
        let mut lease = Self::new(&decoders.pool, decoder.track.clone(), side, None, 1);
        lease.decoder = Some(Box::new(decoder));
        lease.is_opening = false;
        lease
            .pool
            .change(|queue| queue.begin_lease(side, lease.bytes));
        lease
    }

    pub fn decoder(&mut self) -> Result<&mut VideoDecoder> {
        let decoder = match self.decoder.take() {
            Some(decoder) => decoder,
            None => {
                let gpu = self.pool.gpu.as_ref().filter(|_| !self.needs_software);
                // If the GPU has no room for a stream, it has none for a decoder.
                let stream = gpu.and_then(|context| Stream::new(context).ok());
                Box::new(VideoDecoder::new(
                    self.track.clone(),
                    stream.as_ref(),
                    self.setup,
                )?)
            }
        };
        Ok(self.decoder.insert(decoder))
    }

    /// As [`VideoDecoder::send`]. NVDEC is opened with the first packet.
    pub fn send(&mut self, packet: Option<Packet>) -> Result<Option<Failure>> {
        let outcome = self.decoder()?.send(packet);
        if std::mem::take(&mut self.is_opening) {
            self.pool.change(|queue| queue.end_opening());
        }
        outcome
    }

    /// Makes a decoder that is opened from now on report damage, even in frames that are not looked at.
    pub fn stop_at_damage(&mut self) {
        self.setup.stops_at_damage = true;
    }

    /// Closes the decoder, and makes the next a new one in software.
    pub fn start_again_in_software(&mut self) {
        self.decoder = None;
        self.needs_software = true;
    }

    /// Whether the pool has been closed, so that the run should stop.
    pub fn is_cancelled(&self) -> bool {
        self.pool.is_closed.load(Relaxed)
    }

    /// Says that the run has ended well, so that the decoder can serve another.
    pub fn allow_reuse(&mut self) {
        self.is_reusable = true;
    }

    fn take_decoder_to_keep(&mut self) -> Option<Kept> {
        let mut decoder = self.decoder.take()?;
        if !self.needs_software && self.is_reusable {
            self.track.note_try_on_nvdec(decoder.has_nvdec());
        }
        // In software, a decoder keeps the memory of as many frames as have ever waited for a reader.
        let is_worth_keeping = match self.side {
            Side::Cpu => self.setup.is_shared,
            Side::Nvdec => decoder.has_nvdec(),
        };
        (self.is_reusable && is_worth_keeping && !self.is_cancelled()).then(|| {
            decoder.reset();
            Kept {
                decoder,
                dropped: self.dropped.clone(),
                side: self.side,
                bytes: self.bytes,
            }
        })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let kept = self.take_decoder_to_keep();
        self.pool.change(|queue| {
            if self.is_opening {
                queue.end_opening();
            }
            queue.end_lease(self.side, self.bytes, kept);
        });
    }
}
