//! Decodes or measures one picture whose file is in memory.

use cuda_filters::Size;

use super::files::Files;
use super::jpeg_file::JpegFile;
use super::kind::{Kind, is_picture};
use super::picture::{Frames, Picture, upright_size};
use super::rest::Rest;
use crate::error::{Error, Result, ensure, too_large};

/// The most pixels that [`decode_picture`] and [`picture_size`] accept: 16,384 squared, as on the GPU.
pub const MAX_PICTURE_PIXELS: u64 = jpeg::MAX_PIXELS;

/// Decodes a picture file's bytes: the first frame, if it has several. Blocks.
///
/// A JPEG gives libjpeg-turbo's RGB, which is Pillow's. A header that declares more than
/// [`MAX_PICTURE_PIXELS`] gives [`Error::TooLarge`], before any memory is taken for pixels.
///
/// Any number of threads may call it at once. AVIF, HEIC, BMP, DPX, OpenEXR, JPEG 2000, PSD and QOI
/// need FFmpeg. [`Source`](crate::Source) gives the later frames, and reads video too.
pub fn decode_picture(bytes: &[u8]) -> Result<Picture> {
    let mut frames = first_frames(&mut open(bytes)?)?;
    (frames.decode_next)()?.with_turn_in_desc()
}

/// As [`decode_picture`], with a warning if the file has further frames.
pub fn decode_first(bytes: &[u8]) -> Result<Picture> {
    let mut files = open(bytes)?;
    let mut frames = first_frames(&mut files)?;
    let mut picture = (frames.decode_next)()?.with_turn_in_desc()?;
    if frames.durations.len() > 1 || files.has_more()? || files.has_left_some_out {
        picture
            .warnings
            .push("it has several frames or pages, and only the first is read");
    }
    Ok(picture)
}

/// The size of the picture that [`decode_picture`] gives, once it is upright. It has the same limit.
///
/// Of a JPEG, a PNG, a GIF, a WebP or a TIFF, only headers are read, so damaged pixels go unseen.
/// For a JPEG, the file's start up to its first scan is enough. The kinds that need FFmpeg are decoded.
pub fn picture_size(bytes: &[u8]) -> Result<Size> {
    let declared = match Kind::of(bytes) {
        Some(Kind::Jpeg) => JpegFile::read_headers(&mut Rest::new(bytes))?.upright_size(),
        Some(Kind::Png | Kind::Gif | Kind::Webp | Kind::Tiff) => {
            first_frames(&mut open(bytes)?)?.declared_size
        }
        _ => None,
    };
    match declared {
        Some(size) => checked(size),
        // If the headers are damaged, the decoder says how.
        None => {
            let desc = *decode_picture(bytes)?.frame.desc();
            Ok(upright_size(desc.size(), desc.turn()))
        }
    }
}

fn open(bytes: &[u8]) -> Result<Files<'_>> {
    ensure!(!bytes.is_empty(), Error::Empty);
    ensure!(is_picture(bytes), Error::NotAPicture);
    Ok(Files::new(Rest::new(bytes)))
}

fn first_frames(files: &mut Files<'_>) -> Result<Frames> {
    let frames = files.next()?;
    let frames = frames.filter(|frames| !frames.durations.is_empty());
    let frames = frames.ok_or(Error::NoFrames)?;
    frames.declared_size.map(checked).transpose()?;
    Ok(frames)
}

pub(super) fn checked(size: Size) -> Result<Size> {
    let width = u64::from(size.width);
    let height = u64::from(size.height);
    ensure!(
        width * height <= MAX_PICTURE_PIXELS,
        too_large!("a picture of {size} is over the limit of {MAX_PICTURE_PIXELS} pixels")
    );
    Ok(Size::checked(width, height)?)
}
