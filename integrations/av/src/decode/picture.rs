//! Decodes coded images that have no container, for a caller that reads the container itself.

use std::fmt;

use av_sys::{AV_CODEC_FLAG_UNALIGNED, AVCodecContext, AVFrame};
use cuda_filters::{AlphaMode, Backend, Converter, FrameDesc, HostFrame, Ratio};

use super::floats;
use super::repack::Repacker;
use crate::codec::{Codec, Context, Decoded};
use crate::log::{self, Watch};
use crate::raw::{Fields, Owned};
use crate::tags::{format_name, format_of, tags_of, unknown_matrix};
use crate::time::ratio;
use crate::{Error, Ffmpeg, Packet, Result, device};

/// FFmpeg's own decoder of AV1 works only on a GPU.
const AV1_DECODERS: [&str; 2] = ["libdav1d", "libaom-av1"];

/// One of FFmpeg's decoders, in software. It may move between threads.
///
/// Unlike a [`Reader`](crate::Reader), it takes any damage as an error, since a picture has no next
/// frame to make up for it.
pub struct PictureDecoder {
    // The watch's key is the context's address, so the watch is dropped first.
    watch: Watch,
    context: Context,
    repacker: Repacker,
    /// What an error says that FFmpeg could not do.
    action: String,
}

impl PictureDecoder {
    /// Opens the decoder of a `codec` that FFmpeg names so, such as `hevc`, `av1` or `bmp`. It works
    /// on so many `threads`, and refuses a frame of over `most_pixels`.
    pub fn new(codec: &str, threads: usize, most_pixels: u64) -> Result<Self> {
        Ffmpeg::load()?;
        let action = format!("decode {codec}");
        let decoder = match codec {
            "av1" => AV1_DECODERS.into_iter().find_map(Codec::decoder),
            _ => Codec::decoder(codec),
        };
        let missing = || Error::ffmpeg(&action, "this build has no decoder for it");
        let mut context = decoder.ok_or_else(missing)?.context()?;
        // SAFETY: these fields are the user's to set before the context is opened.
        unsafe {
            context.set(AVCodecContext::opaque, context.raw().cast());
            // Without this, a crop on the left is rounded so that the rows stay aligned.
            let flags = context.get(AVCodecContext::flags) | AV_CODEC_FLAG_UNALIGNED;
            context.set(AVCodecContext::flags, flags);
        }
        // HEVC's decoder passes over a damaged slice unless it is told to stop, and others say so
        // only in the log. That of TIFF would stop at any tag that it does not know.
        let stops_at_damage = codec == "hevc" || !log::is_captured() && codec != "tiff";
        let on_damage = if stops_at_damage { "explode" } else { "0" };
        let options = [
            ("threads", threads.to_string()),
            // The threads share each frame, in place of taking one each.
            ("thread_type", "slice".to_owned()),
            ("max_pixels", most_pixels.min(i32::MAX as u64).to_string()),
            ("err_detect", on_damage.to_owned()),
        ];
        let watch = Watch::new(context.raw());
        context.open(
            &action,
            &options.map(|(name, value)| (name.to_owned(), value)),
        )?;
        Ok(Self {
            watch,
            context,
            repacker: Repacker::new(),
            action,
        })
    }

    /// The next frame, with the tags that its own headers give it. `None` if there are no more.
    ///
    /// `next_packet` is called whenever the decoder needs one, and gives `None` at the end. HEVC's
    /// packets have start codes, and the first starts with the parameter sets. Blocks.
    pub fn next_frame<E: From<Error>>(
        &mut self,
        next_packet: impl FnMut() -> Result<Option<Vec<u8>>, E>,
    ) -> Result<Option<HostFrame>, E> {
        let frame = self.receive(next_packet)?;
        Ok(frame.map(|frame| self.copy(frame)).transpose()?)
    }

    /// Like [`next_frame`](Self::next_frame), but floats keep values outside 0 to 1, and may have no
    /// tags. No format has both floats and alpha, so their alpha comes as a second, gray frame.
    pub fn next_unclipped<E: From<Error>>(
        &mut self,
        next_packet: impl FnMut() -> Result<Option<Vec<u8>>, E>,
    ) -> Result<Option<(HostFrame, Option<HostFrame>)>, E> {
        let Some(frame) = self.receive(next_packet)? else {
            return Ok(None);
        };
        Ok(Some(match floats::split(&frame)? {
            Some(parts) => parts,
            None => (self.copy(frame)?, None),
        }))
    }

    fn receive<E: From<Error>>(
        &mut self,
        mut next_packet: impl FnMut() -> Result<Option<Vec<u8>>, E>,
    ) -> Result<Option<Owned<AVFrame>>, E> {
        loop {
            let status = match self.context.receive_frame()? {
                Decoded::Frame(frame) => return Ok(self.check().map(|()| Some(frame))?),
                Decoded::End => return Ok(self.check().map(|()| None)?),
                Decoded::Failure(status) => status,
                Decoded::NeedsPacket => {
                    let packet = next_packet()?.map(|bytes| Packet::with_data(&bytes, Ratio::ONE));
                    match self.context.send_packet(packet.transpose()?.as_ref()) {
                        Ok(()) => continue,
                        Err(status) => status,
                    }
                }
            };
            self.check()?;
            return Err(Error::ffmpeg(&self.action, log::describe(status)).into());
        }
    }

    /// Many decoders hide damage, and say so only in the log.
    fn check(&self) -> Result<()> {
        (self.watch.take()).map_or(Ok(()), |complaint| {
            Err(Error::ffmpeg(&self.action, complaint))
        })
    }

    fn copy(&mut self, frame: Owned<AVFrame>) -> Result<HostFrame> {
        if let Some(number) = unknown_matrix(&frame) {
            let reason = format!("its colour matrix, {number} of H.273, is not supported");
            return Err(Error::ffmpeg(&self.action, reason));
        }
        let frame = self.repacker.readable(frame)?;
        let number = frame.get(AVFrame::format);
        let unknown = || format!("cuframe has no format {}", format_name(number));
        let format = format_of(number).ok_or_else(|| Error::ffmpeg(&self.action, unknown()))?;
        let [width, height] = [AVFrame::width, AVFrame::height].map(|side| frame.get(side) as u32);
        let mut tags = tags_of(&frame);
        // That is FFmpeg's convention.
        tags.alpha = format.has_alpha().then_some(AlphaMode::Straight);
        let desc = FrameDesc::new(format, width, height)?
            .with_tags(tags)
            .with_sample_aspect(ratio(frame.get(AVFrame::sample_aspect_ratio)));
        // SAFETY: the description is the frame's own, and the repacker has left it no negative pitch.
        let view = unsafe { device::view(&frame, &desc, None) }?;
        let mut copy = HostFrame::new(&desc)?;
        Converter::new(&[], Backend::Cpu).run(view, copy.view_mut())?;
        Ok(copy)
    }
}

impl fmt::Debug for PictureDecoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PictureDecoder").finish_non_exhaustive()
    }
}
