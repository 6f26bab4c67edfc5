//! A JPEG as cameras write it, which can be described before it is decoded. That lets a caller
//! decode it on a GPU, or at a fraction of its size.

use cuda_filters::{FrameDesc, HostFrame, PixelFormat};
use libjpeg_turbo_rs::{Decoder, ScalingFactor};

use super::files::{Coded, Files};
use super::jpeg::{check_runs, libjpeg_failure};
use super::jpeg_file::JpegFile;
use super::kind::JPEG_START;
use super::rest::Rest;
use super::{in_memory, pixels};
use crate::error::Result;
use crate::metadata::{Metadata, hdr_tags};

/// One SDR picture in colour, with all its scans and nothing to warn of.
pub struct OrdinaryJpeg {
    file: JpegFile,
    /// What `decode_picture` would give.
    pub desc: FrameDesc,
    pub metadata: Metadata,
}

impl OrdinaryJpeg {
    /// `None` for any other file, also for one whose headers are damaged or past the limits.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        if !bytes.starts_with(JPEG_START) {
            return None;
        }
        let mut files = Files::new(Rest::new(bytes));
        let Coded::Jpeg(file) = files.next_coded().ok()?? else {
            return None;
        };
        let has_others = files.has_more().ok()? || files.has_left_some_out || file.has_other_views;
        let is_readable = file.refused_kind.is_none() && !file.has_rare_layout;
        if has_others || !is_readable || !file.has_all_scans() {
            return None;
        }
        let decoder = Decoder::new(&file.bytes).ok()?;
        let icc_profile = decoder.icc_profile().ok()?;
        let is_hdr = icc_profile.as_deref().and_then(hdr_tags).is_some();
        if is_hdr || decoder.header().components.len() != 3 {
            return None;
        }
        let size = in_memory::checked(file.size?).ok()?;
        let desc = pixels::desc(PixelFormat::RGB24, size.width, size.height).ok()?;
        let desc = desc.with_sample_aspect(Some(file.density.sample_aspect()));
        Some(Self {
            desc: desc.with_turn(file.turn()),
            metadata: Metadata {
                icc_profile,
                samples_per_metre: file.density.samples_per_metre(),
                ..Metadata::default()
            },
            file,
        })
    }

    /// The file, from its start marker to its end marker.
    pub fn bytes(&self) -> &[u8] {
        &self.file.bytes
    }

    /// Decodes it with a smaller inverse DCT. `divisor` is 1, 2, 4 or 8, and divides both sides.
    pub fn decode(&self, divisor: u32) -> Result<HostFrame> {
        let failure = |error| libjpeg_failure(&self.file, error);
        let size = self.desc.size();
        let desc = pixels::desc(
            self.desc.format(),
            size.width / divisor,
            size.height / divisor,
        )?;
        let desc = desc.with_sample_aspect(self.desc.sample_aspect());
        let mut frame = HostFrame::new(&desc.with_turn(self.desc.turn()))?;
        let mut decoder = Decoder::new(self.bytes()).map_err(failure)?;
        decoder.set_scale(ScalingFactor::try_new(1, divisor).map_err(failure)?);
        decoder
            .decode_image_into(frame.as_bytes_mut())
            .map_err(failure)?;
        check_runs(&self.file)?;
        Ok(frame)
    }
}
