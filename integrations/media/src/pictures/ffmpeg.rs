//! Has FFmpeg decode coded images. `codec` is its name for their coding.

use av::PictureDecoder;
use cuda_filters::HostFrame;

use super::pixels::MOST_PIXELS;
use crate::error::{Error, Result, damaged};

/// A decoder that works on all cores.
pub fn decoder(codec: &str) -> Result<PictureDecoder> {
    Ok(PictureDecoder::new(
        codec,
        rayon::current_num_threads(),
        MOST_PIXELS,
    )?)
}

/// Decodes one whole image.
pub fn decode(codec: &str, packet: Vec<u8>) -> Result<HostFrame> {
    let mut packet = Some(packet);
    let frame = image_decoder(codec)?.next_frame(|| Ok::<_, Error>(packet.take()))?;
    frame.ok_or_else(|| no_image(codec))
}

/// Decodes one whole image, and does not clip its floats. The alpha of floats comes as a gray frame.
pub fn decode_unclipped(codec: &str, packet: Vec<u8>) -> Result<(HostFrame, Option<HostFrame>)> {
    let mut packet = Some(packet);
    let frames = image_decoder(codec)?.next_unclipped(|| Ok::<_, Error>(packet.take()))?;
    frames.ok_or_else(|| no_image(codec))
}

/// One of several images that rayon's threads decode gets no threads of its own.
fn image_decoder(codec: &str) -> Result<PictureDecoder> {
    match rayon::current_thread_index() {
        Some(_) => Ok(PictureDecoder::new(codec, 1, MOST_PIXELS)?),
        None => decoder(codec),
    }
}

fn no_image(codec: &str) -> Error {
    damaged!("it is damaged: its {codec} data has no image")
}
